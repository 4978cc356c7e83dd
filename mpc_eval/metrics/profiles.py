"""Profiles, which select the variant of each family of metrics."""

from dataclasses import dataclass, replace
from typing import Literal

from mpc_eval.support.errors import unknown
from mpc_eval.text.paper_tokenisers import COCO, JIEBA, SENTENCES, TREEBANK
from mpc_eval.text.sacrebleu_tokenisers import sacrebleu_tokeniser
from mpc_eval.text.tokenisers import (
    ASCII_WORDS,
    CHARACTERS,
    MTEVAL,
    STANDARD,
    WHITE_SPACE,
    WORDS,
    Tokeniser,
    stemmed,
)


@dataclass(frozen=True)
class Profile:
    """The definitions of the metrics that need no model: the standard ones, or those of another tool or paper."""

    name: str
    bleu: Literal["sacrebleu", "coco", "product", "method3", "method7"] = "sacrebleu"
    rouge: Literal["rouge-score", "coco", "sets", "chinese"] = "rouge-score"
    tokeniser: Tokeniser = STANDARD
    """For BLEU, Distinct and the diagnostics."""
    rouge_tokeniser: Tokeniser = WORDS
    vector_tokeniser: Tokeniser = STANDARD
    bleu_tokeniser: Tokeniser | None = None
    """Set if BLEU has its own tokeniser."""
    folds_case: bool = False
    """Whether a tokeniser that the user names gets lower-case text, as the profile's own does."""
    default_bleu: tuple[int, ...] = (1, 2)
    """The orders in the default table."""
    drops_wordless_rows: bool = False
    unknown_is_an_act: bool = False
    accuracy_per_reply: bool = False
    all_personas: bool = False
    notice: str | None = None

    @property
    def repeats_a_tool(self) -> bool:
        """Whether it reproduces another tool. Texts are then scored without cleaning, as that tool does."""
        return self.name != "standard"


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("standard", folds_case=True),
        Profile("sacrebleu", tokeniser=MTEVAL, rouge_tokeniser=ASCII_WORDS),
        Profile("coco", "coco", "coco", COCO, COCO, folds_case=True),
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
                "use it only to compare a score with that paper's Table 4"
            ),
        ),
        Profile(
            "llamafactory",
            bleu="method3",
            rouge="chinese",
            rouge_tokeniser=JIEBA,
            bleu_tokeniser=CHARACTERS,
            default_bleu=(1, 2, 4),
            notice="on Chinese this profile's ROUGE counts characters, and LLaMA-Factory's counts jieba's words",
        ),
    )
}


def choose_profile(name: str, tokenize: str, stem: bool, all_personas: bool) -> Profile:
    if name not in PROFILES:
        raise unknown("profile", name, PROFILES)
    profile = replace(PROFILES[name], all_personas=all_personas)
    if tokenize == "none":
        # The `rouge` package always splits text at full stops.
        rouge = SENTENCES if profile.rouge == "sets" else WHITE_SPACE
        profile = replace(profile, tokeniser=WHITE_SPACE, rouge_tokeniser=rouge, vector_tokeniser=WHITE_SPACE)
    elif tokenize != "profile":
        profile = replace(profile, tokeniser=sacrebleu_tokeniser(tokenize, profile.folds_case))
    if tokenize != "profile":
        profile = replace(profile, bleu_tokeniser=None)
    return replace(profile, rouge_tokeniser=stemmed(profile.rouge_tokeniser)) if stem else profile
