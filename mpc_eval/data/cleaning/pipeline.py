"""Cleaning a column of texts, so that a reply is what its user would have seen.

Most files are clean, so the check must be cheap. Markers that only a model writes are found by searching the whole
block for their first character. Systematic artefacts are detected in a sample of its rows.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from mpc_eval.data.cleaning import special_tokens as markers
from mpc_eval.data.cleaning.prompt_echo import find_echo
from mpc_eval.data.cleaning.removals import REASONING, SPECIAL, Artefact, Draft, Removal
from mpc_eval.data.cleaning.rules import BARE_HEADER, LINE_SIGN, SIGN, SIGN_CHARACTERS, strip

# The minimum share and number of sampled rows that make an artefact systematic. In 365,000 human-written lines from
# TV, Reddit and IRC, none reaches a tenth of its share.
_ENOUGH = {
    Artefact.PLAIN_ECHO: (0.02, 1),
    Artefact.SHORT_ECHO: (0.3, 2),
    Artefact.OWN_NAME: (0.01, 1),
    Artefact.BARE_HEADERS: (0.0, 1),
    Artefact.EDGE_WORDS: (0.3, 1),
    Artefact.USER_TURNS: (0.1, 2),
    Artefact.SPACED_END: (0.3, 1),
    Artefact.WORD_PIECES: (0.02, 2),
    Artefact.BYTE_PIECES: (0.3, 1),
}
_ECHOES = {Artefact.PLAIN_ECHO, Artefact.SHORT_ECHO}
_SIGNED = {Artefact.USER_TURNS, Artefact.SPACED_END}  # only in rows that suspect_rows finds
_SAMPLE_ROWS, _WIDEST_STEP = 200, 20
_PROBES = 12
_BETWEEN = "\x1e"
_BARE_HEADER = re.compile(rf"{_BETWEEN}\s*(?:{BARE_HEADER})")
# At the start of a text, or after white space there. To Python, _BETWEEN is white space too.
_ACT_TOKEN = rf"(?:(?<={_BETWEEN})|(?<=\s\s))<[^<>\n]{{1,80}}>"
_SIGN = re.compile(f"{_ACT_TOKEN}|{SIGN}|<s>|(?P<candidate>(?x:{markers.CANDIDATE.pattern}))")
_FIRST_CHARACTERS = "".join(dict.fromkeys(markers.FIRST_CHARACTERS + SIGN_CHARACTERS))
_USUAL_FORM = re.compile(
    r"""(<think> \s*+ [^<]++ </think>) (?<![`"'“‘]</think>) ([^<]*+)
        (?: (?<!\ ) (<\|(?:im_end|endoftext|eot_id)\|> | <｜end▁of▁sentence｜> | </s>) \s*+ )?""",
    re.VERBOSE,
)


def sampled_rows(size: int) -> range:
    """All rows of a small block. In a larger block, evenly spaced rows, at least one in twenty."""
    return range(0, size, min(max(size // _SAMPLE_ROWS, 1), _WIDEST_STEP))


@dataclass(frozen=True)
class Column:
    """Replies or references, with functions that return the speakers and prompts of some rows."""

    texts: list[str]
    speakers: Callable[[Sequence[int]], Sequence[str | None]] | None = None
    """None if the file has no speakers."""
    prompts: Callable[[Sequence[int]], Sequence[Sequence[str]]] | None = None
    """The text of each turn; None if the texts cannot echo one."""

    def speakers_of(self, rows: Sequence[int]) -> list[str]:
        """A row that names no speaker is the assistant's."""
        names = self.speakers(rows) if self.speakers else [None] * len(rows)
        return [name or "assistant" for name in names]


class ArtefactCleaner:
    """Cleans one system's replies or references, and detects their systematic artefacts block by block."""

    def __init__(self, of_references: bool = False) -> None:
        self._of_references = of_references
        self.known: set[Artefact] = set()
        self._counts: Counter[Artefact] = Counter()
        self._rows = 0
        self._late = self._settled = False

    def clean(self, column: Column, suspects: Sequence[int]) -> dict[int, Draft]:
        """The texts that change, by position. ``suspects`` is what ``suspect_rows`` found."""
        if not self._settled:
            self._learn(column, suspects)
        rows = range(len(column.texts)) if self.known - _SIGNED else suspects
        return dict(_stripped(column, rows, self.known, bool(self.known & _ECHOES), self._of_references))

    def learnt_too_late(self) -> bool:
        """Whether an artefact was detected after the first block, so that a second read is needed. Ends detection."""
        late, self._late, self._settled = self._late, False, True
        return late

    def _learn(self, column: Column, suspects: Sequence[int]) -> None:
        sample = sampled_rows(len(column.texts))
        texts = column.texts[:: sample.step]
        echoes = _any_echo(column, sample, texts)
        joined = _BETWEEN.join(["", *texts])
        rows: Sequence[int] = sample
        if not (echoes or _BARE_HEADER.search(joined)):
            named = _maybe_named(column, sample, texts) if column.speakers or "ssistant" in joined else ()
            pieces = [row for row in sample if _has_pieces(column.texts[row])] if _has_pieces(joined) else ()
            rows = sorted({*(row for row in suspects if row in sample), *named, *pieces})
        for _, draft in _stripped(column, rows, set(Artefact), echoes, self._of_references):
            shown = {removal.artefact for removal in draft.removed if removal.artefact}
            self._counts.update(shown | _ECHOES if Artefact.PLAIN_ECHO in shown else shown)
        first, self._rows = not self._rows, self._rows + len(sample)
        for artefact in self._counts.keys() - self.known:
            share, fewest = _ENOUGH[artefact]
            if self._counts[artefact] >= max(share * self._rows, fewest):
                self.known.add(artefact)
                self._late = self._late or not first


@dataclass(frozen=True)
class Cleaner:
    """The cleaning state of one run of one system."""

    raw: bool = False
    """Whether leaks are only counted, and the texts left as they are."""
    replies: ArtefactCleaner = field(default_factory=ArtefactCleaner)
    references: ArtefactCleaner = field(default_factory=lambda: ArtefactCleaner(of_references=True))

    def learnt_too_late(self) -> bool:
        answers = self.replies.learnt_too_late(), self.references.learnt_too_late()
        return any(answers)


def without_usual_reasoning(column: Column) -> tuple[Column, dict[int, list[Removal]]]:
    """Remove the commonest form of reasoning from a whole block, with one match for each row.

    This is only a shortcut: ``strip`` removes the same. Most rows are then clean, and need no further work.
    """
    texts, prompts = column.texts, column.prompts
    if not any(text.startswith("<think>") for text in texts[:_PROBES]):
        return column, {}
    texts, removed = texts.copy(), {}
    end_token = cache(lambda token: [Removal(SPECIAL, token)] if token else [])
    for row, usual in enumerate(map(_USUAL_FORM.fullmatch, column.texts)):
        if usual:
            reasoning, reply, token = usual.groups()
            texts[row] = reply.strip()
            removed[row] = [Removal(REASONING, reasoning), *end_token(token)]

    def prompts_to_echo(rows: Sequence[int]) -> list[Sequence[str]]:
        """An echo starts at the start, so none follows reasoning."""
        given = prompts(rows) if prompts else ()
        return [() if row in removed else turns for row, turns in zip(rows, given, strict=True)]

    return replace(column, texts=texts, prompts=prompts_to_echo if prompts else None), removed


def _stripped(
    column: Column, rows: Sequence[int], artefacts: set[Artefact], echoes: bool, references: bool
) -> Iterator[tuple[int, Draft]]:
    if not rows:
        return
    speakers = column.speakers_of(rows)
    prompts = column.prompts(rows) if echoes and column.prompts else [()] * len(rows)
    for row, speaker, turns in zip(rows, speakers, prompts, strict=True):
        draft = strip(column.texts[row], speaker, turns, artefacts, references)
        if draft.removed:
            yield row, draft


def suspect_rows(texts: Sequence[str]) -> list[int]:
    """The rows that may have an act token, a marker, a wrapper or a subword mark."""
    joined, places = _BETWEEN.join(["", *texts, ""]), []
    if "\n" in joined:  # too frequent for the loop below
        places += [found.start() for found in LINE_SIGN.finditer(joined)]
    for character in _FIRST_CHARACTERS:
        place = joined.find(character)
        while place >= 0:
            sign = _SIGN.match(joined, place)
            if sign and (not sign["candidate"] or markers.role_of(sign[0])):
                places.append(place)
                place = joined.find(_BETWEEN, place)  # skip the rest of the row
            place = joined.find(character, place + 1)
    if not places:
        return []
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    return sorted(set(np.searchsorted(ends, places, side="right").tolist()))


def _any_echo(column: Column, sample: range, texts: Sequence[str]) -> bool:
    """Contexts are most of a file, and slow to decode. If a system echoes them, its longest replies do."""
    if column.prompts is None:
        return False
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    longest = [sample[index] for index in np.argsort(lengths, kind="stable")[-_PROBES:].tolist()]
    prompts = column.prompts(longest)
    return any(find_echo(column.texts[row], turns) for row, turns in zip(longest, prompts, strict=True))


def _has_pieces(text: str) -> bool:
    return "Ġ" in text or ("#" in text and " ##" in text)


def _maybe_named(column: Column, sample: range, texts: Sequence[str]) -> Iterable[int]:
    rows = [
        row for row, text in zip(sample, texts, strict=True) if ":" in text or "：" in text or "[" in text
    ]
    if not rows:
        return ()
    first_names = (speaker.replace("_", " ").partition(" ")[0] for speaker in column.speakers_of(rows))
    return [
        row for row, name in zip(rows, first_names, strict=True) if name in column.texts[row][:80].casefold()
    ]
