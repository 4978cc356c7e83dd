"""Distinguishing a special token that the model emitted from one that the text only mentions."""

import re
from collections.abc import Iterator, Sequence

from mpc_eval.data.cleaning.special_tokens import REASONING_TAGS, Marker, Role
from mpc_eval.data.cleaning.verbatim import Verbatim

_LOOK_BACK = 40
_SENTENCE_END = re.compile(r"""(?:[.?!…。？！।؟](?<!\n\d\.)["'”’」*)]*|\n)\s*\Z""")
# Scripts without spaces between words (Thai to Myanmar, Khmer, kana, Han) join a mention to its neighbours.
_SEPARATOR = re.compile(r"[\s(\[{=/|,:（：，、\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_PUNCTUATION_FOLLOWS = re.compile(r"[ ]*+(?:[^\w\s<\[!]++(?:\s|\Z)|[，。、）])")
_WORD_FOLLOWS = re.compile(r"[ ]++-*+(\w)")
_INTRODUCTION = re.compile(r"[:：]\s*\n\Z")
_TYPED_BY_PEOPLE = re.compile(r"[<\[]/?(?!INST)[A-Za-z]+[>\]]")


def emitted(text: str, found: Sequence[Marker]) -> list[Marker]:
    """The markers of ``found`` that are not in code, in a quotation or in the middle of a sentence."""
    verbatim, introduced = None, False
    used: list[Marker] = []
    for run in _runs(text, found):
        start, end = run[0].start, run[-1].end
        if run[-1] is found[-1] and not text[end:].strip() and run[0].role not in REASONING_TAGS:
            used += run  # even after code that was never closed, since no words depend on it
        elif run[0] is found[0] and not text[:start].strip():
            is_subject = (
                len(found) == 1
                and run[0].role in (Role.END, *REASONING_TAGS)
                and _lower_case_follows(text, end)
            )
            used += [] if is_subject else run
        elif introduced or _INTRODUCTION.search(text, max(start - _LOOK_BACK, 0), start):
            introduced = True  # a template or a list of tokens is being shown, and its end is unknown
        elif _interrupts(text, run):
            verbatim = verbatim or Verbatim(text)
            used += [] if run[-1].start in verbatim else run
    return used


def _runs(text: str, found: Sequence[Marker]) -> Iterator[list[Marker]]:
    """Markers with only white space between them are all emitted, or all mentioned."""
    run: list[Marker] = []
    for marker in found:
        if run and text[run[-1].end : marker.start].strip():
            yield run
            run = []
        run.append(marker)
    if run:
        yield run


def _interrupts(text: str, run: Sequence[Marker]) -> bool:
    """Whether tokens between two pieces of text are part of neither."""
    start, end = run[0].start, run[-1].end
    before = text[max(start - _LOOK_BACK, 0) : start]
    attached = not _SEPARATOR.match(before[-1])
    after_sentence = bool(_SENTENCE_END.search(before))
    if text[start] == "_":  # such as Perl's __END__
        return False
    if attached and after_sentence:
        return True
    # People write </s> for sarcasm, and [SEP] for an argument.
    ambiguous = len(run) == 1 and run[0].role not in REASONING_TAGS and _TYPED_BY_PEOPLE.match(text, start)
    if _PUNCTUATION_FOLLOWS.match(text, end):
        return False
    if _lower_case_follows(text, end):
        return attached and not ambiguous
    if ambiguous and (not attached or text[start] == "["):
        return after_sentence and before[-1] == "\n" and text[end : end + 1] != " "
    return attached or after_sentence or (len(run) > 1 and run[0].role is Role.END)


def _lower_case_follows(text: str, position: int) -> bool:
    """Whether a sentence continues here. Scripts without letter case count as lower case."""
    word = _WORD_FOLLOWS.match(text, position)
    return bool(word and word[1].isalpha() and not word[1].isupper())
