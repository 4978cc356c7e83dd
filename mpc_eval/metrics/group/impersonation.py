"""Turns that write another participant's line.

A line belongs to another participant if it starts with that participant's name as a speaker label, such as
``Ana: ...``. Three similar forms are not impersonation: a plain label at the very start of the turn, which is how
people address each other in chats; a list that assigns something to each person; and code or a quotation.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mpc_eval.metrics.group.members import Members, member_key
from mpc_eval.metrics.group.transcripts import PLACEHOLDER, Flags, Transcripts, own_words
from mpc_eval.text.characters import space_out

_NAME = r"[^\n:*<>]{1,60}?"
_ASIDE = r"(?:\ ?\([^()\n]{1,60}\))?"  # "(laughing)" or "(to Ana)"
_LABEL = re.compile(
    rf"""
    (?: (?P<line>^[ \t]*+) | (?<=[.!?])(?<!\d\.)[ ]++ | (?<=[。؟])[ ]*+ | (?<=[!?])(?=[^\x00-\x7f]) )
    (?P<decoration> \[[\d:/ -]{{4,20}}\][ ]? | \#{{1,6}}[ ] )?
    (?: (?P<bold>\*{{1,2}}|__) (?P<emphasised>{_NAME}) {_ASIDE} (?: :(?P=bold) | (?P=bold){_ASIDE}[ ]?: )
      | [\[【] (?P<bracketed>{_NAME}) (?: \]{_ASIDE}[ ]?: | 】:? )
      | < (?P<nickname>{_NAME}) >:?
      | (?P<plain>(?i:(?:dr|mr|mrs|ms|prof)\.[ ])?+(?:(?![.!?][ ]|[。؟])[^\n:*<>]){{1,60}}?)
        {_ASIDE} [ ]?:(?![/:)(]|\d\d)
    )
    """,
    re.VERBOSE | re.MULTILINE,
)
_ROLE_AND_NAME = re.compile(
    r"(?:user|player|agent|speaker) (.+?)(?: (?:posted|said|says|wrote|replied|responded))?"
)
_END_OF_SENTENCE = (*'.!?。؟…"”)*', PLACEHOLDER)
_LONGEST_ENTRY = 5


class _Line(NamedTuple):
    """A speaker label with the text after it."""

    member: str
    preceding: str
    """The text between the previous label, or the start of the turn, and this label."""
    speech: str
    plain: bool
    capitalised: bool


def could_have_label(text: str) -> bool:
    """A fast test that most turns fail."""
    return ":" in text or "：" in text or ">" in text or "】" in text


def writes_for_another(text: str, speaker: str | None, members: Members) -> bool:
    """Whether ``text`` contains a line of a member other than ``speaker``."""
    text = unicodedata.normalize("NFKC", text)
    lines = list(_lines(text, members))
    if lines and (own := own_words(text)) != text:  # few turns need the slower search for quotations
        lines = list(_lines(own, members))
    if not lines or _is_list(lines):
        return False
    if lines[0].plain and not lines[0].preceding and len(lines) == 1:
        return False
    if speaker is None:  # a label at the start is then the speaker's own
        speaker = None if lines[0].preceding else lines[0].member
    return any(line.member != member_key(speaker) and line.speech for line in lines)


def _labels(text: str, members: Members) -> Iterator[tuple[re.Match[str], str, bool]]:
    """Each label that names a member, with that member, and whether it has a form that chats use to address people."""
    for label in _LABEL.finditer(text):
        name = (
            (label["plain"] or label["emphasised"] or label["bracketed"] or label["nickname"])
            .strip()
            .casefold()
        )
        if name in members:
            yield label, name, bool((label["plain"] or label["nickname"]) and not label["decoration"])
        elif (titled := _ROLE_AND_NAME.fullmatch(name)) and titled[1] in members:
            yield label, titled[1], False


def _lines(text: str, members: Members) -> Iterator[_Line]:
    labels = list(_labels(text, members))
    starts = [label.start() for label, _, _ in labels] + [len(text)]
    previous = 0
    for (label, member, plain), following in zip(labels, starts[1:], strict=True):
        preceding, speech = text[previous : label.start()].strip(), text[label.end() : following].strip()
        yield _Line(member, preceding, speech, plain, label[0] != label[0].lower())
        previous = label.end()


def _is_list(lines: list[_Line]) -> bool:
    """A list follows an introduction that ends with a colon, or has several entries that are not sentences."""
    introduction = lines[0].preceding.rstrip("*_ ")
    if introduction.endswith(":"):
        return True

    def is_fragment(line: _Line) -> bool:
        entry = line.speech.partition("\n")[0].strip()
        if line.capitalised and entry[:1].islower():
            return True
        # Where the writer uses no punctuation at all, only the length tells a fragment from a sentence.
        is_short = len(space_out(entry).split()) <= _LONGEST_ENTRY
        return not entry.endswith(_END_OF_SENTENCE) and (is_short or introduction.endswith(_END_OF_SENTENCE))

    return len(lines) > 1 and all(map(is_fragment, lines))


def find_impersonation(transcripts: Transcripts) -> Flags:
    """Examine each turn that has text, in the conversations that name their speakers."""
    flagged = np.zeros(len(transcripts.turns), np.int8)
    for start, conversation, members in transcripts:
        for number, turn in enumerate(conversation.turns, start):
            if turn.target and could_have_label(turn.text):
                flagged[number] = writes_for_another(turn.text, turn.speaker, members)
    named = transcripts.for_each_turn([len(members) > 0 for _, _, members in transcripts])
    return Flags((transcripts.spoken & named).view(np.int8), flagged)
