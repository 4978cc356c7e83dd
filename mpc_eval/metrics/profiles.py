"""Profiles: whose recipe each family of metrics follows."""

from dataclasses import dataclass, replace
from typing import Literal

from mpc_eval.support.errors import unknown
from mpc_eval.text.paper_tokenisers import COCO, SENTENCES, TREEBANK
from mpc_eval.text.tokenisers import ASCII_WORDS, MTEVAL, STANDARD, WHITE_SPACE, WORDS, Tokeniser, stemmed


@dataclass(frozen=True)
class Profile:
    """A recipe for the counted metrics: ours, or one that repeats another tool."""

    name: str
    bleu: Literal["sacrebleu", "coco", "product", "method7"] = "sacrebleu"
    rouge: Literal["rouge-score", "coco", "sets"] = "rouge-score"
    tokeniser: Tokeniser = STANDARD
    """For BLEU, Distinct and the diagnostics."""
    rouge_tokeniser: Tokeniser = WORDS
    vector_tokeniser: Tokeniser = STANDARD
    drops_wordless_rows: bool = False
    unknown_is_an_act: bool = False
    accuracy_per_reply: bool = False
    all_personas: bool = False
    notice: str | None = None

    @property
    def repeats_a_tool(self) -> bool:
        """Then texts are scored as they stand, since that tool does not clean them."""
        return self.name != "standard"


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("standard"),
        Profile("sacrebleu", tokeniser=MTEVAL, rouge_tokeniser=ASCII_WORDS),
        Profile("coco", "coco", "coco", COCO, COCO),
        Profile(
            "discourse",
            "product",
            "sets",
            TREEBANK,
            SENTENCES,
            drops_wordless_rows=True,
            unknown_is_an_act=True,
        ),
        Profile(
            "personatkg",
            bleu="method7",
            tokeniser=WHITE_SPACE,
            rouge_tokeniser=WHITE_SPACE,
            vector_tokeniser=WHITE_SPACE,
            accuracy_per_reply=True,
            notice=(
                "the personatkg profile is inferred, not published, and its BLEU can exceed 100; "
                "use it only to set a figure beside that paper's Table 4"
            ),
        ),
    )
}


def choose_profile(name: str, tokenize: str, stem: bool, all_personas: bool) -> Profile:
    if name not in PROFILES:
        raise unknown("profile", name, PROFILES)
    profile = replace(PROFILES[name], all_personas=all_personas)
    if tokenize == "none":
        # The `rouge` package cuts at full stops whatever it is given.
        rouge = SENTENCES if profile.rouge == "sets" else WHITE_SPACE
        profile = replace(profile, tokeniser=WHITE_SPACE, rouge_tokeniser=rouge, vector_tokeniser=WHITE_SPACE)
    return replace(profile, rouge_tokeniser=stemmed(profile.rouge_tokeniser)) if stem else profile
