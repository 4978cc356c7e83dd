"""A corpus in the line format of HLA-Chat++, for code that expects the release."""

import re
from pathlib import Path

from mpc_eval.support.files import atomic_write
from reference_models.corpora.conversation import SPLITS, Corpus, Target, Turn
from reference_models.corpora.hla import PERSONA_SEPARATOR, TAG_SEPARATOR, TURN_SEPARATOR
from reference_models.corpora.statistics import CONTEXT_TURNS

_NOT_IN_LABELS = re.compile(r"[:()\[\]!?#]")


def _camel_case(tag: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", tag.replace("'", "")))


def _label(speaker: str) -> str:
    return " ".join(_NOT_IN_LABELS.sub(" ", speaker).upper().split())


def _labelled(turn: Turn) -> str:
    return turn.text if turn.speaker is None else f"{_label(turn.speaker)}: {turn.text}"


def release_line(target: Target, tags: dict[str, list[str]]) -> str:
    context, responder = target.context(CONTEXT_TURNS), target.turn.speaker

    def entry(speaker: str | None) -> str:
        if speaker is None:
            return ""
        persona = [_label(speaker), *tags[speaker]] if tags.get(speaker) else []
        return " ".join([*persona, *(_labelled(turn) for turn in context if turn.speaker == speaker)])

    speakers = dict.fromkeys([responder, *(turn.speaker for turn in context if turn.speaker is not None)])
    columns = [
        TURN_SEPARATOR.join(map(_labelled, context)),
        target.turn.text,
        PERSONA_SEPARATOR.join(map(entry, speakers)),
        TAG_SEPARATOR.join(tags.get(responder or "", [])),
    ]
    return "\t".join(columns) + "\n"


def write_release(corpus: Corpus, folder: Path) -> None:
    """``train.tsv``, ``dev.tsv`` and ``test.tsv``. Texts must be free of tabs and line breaks."""
    spelled = {tag for c in corpus.conversations for tags in c.personas.values() for tag in tags}
    camel = {tag: _camel_case(tag) for tag in spelled}
    for split in SPLITS:
        with atomic_write(folder / f"{split}.tsv") as stream:
            for target in corpus.targets(split):
                tags = {name: [camel[t] for t in own] for name, own in target.conversation.personas.items()}
                stream.write(release_line(target, tags).encode())
