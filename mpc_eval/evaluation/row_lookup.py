"""Looking up the text of selected rows. Scoring keeps no text, so the sources are read again."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from mpc_eval.data import values
from mpc_eval.data.cleaning.removals import Removal
from mpc_eval.data.conversation import Conversation, Turn
from mpc_eval.data.records import Records
from mpc_eval.data.row import Row, rows_of
from mpc_eval.data.source_info import SourceInfo
from mpc_eval.data.system_runs import RunKey
from mpc_eval.data.turn_rows import spoken_turns
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.support.arrays import Ints
from mpc_eval.support.errors import InputError

_SHARED = ("context", "references", "persona", "answers", "act", "speaker", "addressee")


class Reply(Struct):
    """A system's reply, without its act token, and the labels that it predicted."""

    text: str
    act: str | None = None
    speaker: str | None = None
    addressee: str | None = None
    removed: list[Removal] = []
    """What cleaning removed from it."""


class Transcript(NamedTuple):
    """One conversation that a system generated, with the rows that score it."""

    conversation: Conversation
    """Its scored turns are cleaned."""
    opening: int
    """The number of turns that come from the record's ``context``."""
    rows: list[int]
    positions: list[int]
    """For each of ``rows``, the position of its turn."""
    replies: Callable[[], list[Reply]]
    """Gives the reply of each of ``rows``. Few callers need them, so they are read on demand."""


class Exchange(Struct):
    """One row of the test set, with each system's reply."""

    replies: list[Reply]
    context: list[Turn] = []
    references: list[str] = []
    speaker: str | None = None
    addressee: str | None = None
    act: str | None = None
    persona: str | None = None
    answers: int | None = None
    """The index of the turn that the reply answers."""


def reread(scans: Sequence[RunStats], rows: Sequence[Ints]) -> Iterator[tuple[int, Ints, Records]]:
    """For the ``rows`` of each scan, in blocks: the scan's index, indices into its ``rows``, and their records.

    A file that holds several systems is read once, and no further than the last row wanted.
    """
    sources: dict[SourceInfo, dict[RunKey | None, int]] = {}
    for index, scan in enumerate(scans):
        if scan.source and len(rows[index]):
            sources.setdefault(scan.source, {})[scan.author] = index
    wanted = [scan.file_positions()[own] for scan, own in zip(scans, rows, strict=True)]
    orders = [np.argsort(own) for own in wanted]
    wanted = [own[order] for own, order in zip(wanted, orders, strict=True)]
    for source, pending in sources.items():
        seen: Counter[RunKey] = Counter()
        for run_key, records in source.read_again():
            start = seen[run_key]
            seen[run_key] += records.size
            if run_key not in pending:
                continue
            index = pending[run_key]
            first, last = np.searchsorted(wanted[index], [start, seen[run_key]])
            if first < last:
                yield index, orders[index][first:last], _take(records, wanted[index][first:last] - start)
            if last == len(wanted[index]):
                del pending[run_key]
            if not pending:
                break
        else:
            raise InputError(f"{source.label}: changed while it was being read; run this again")


def _take(records: Records, rows: Ints) -> Records:
    if np.array_equal(rows, np.arange(records.size)):
        return records
    chosen = rows.tolist()
    return records.take(chosen)


def exchanges(scans: Sequence[RunStats], rows: Ints) -> list[Exchange]:
    """These rows of paired scans.

    Each field of the test set comes from the first file that has it. Contexts are most of a file, and the other
    systems' copies are never decoded.
    """
    found = [Exchange([Reply("")] * len(scans)) for _ in rows]
    owners: dict[str, int] = {}
    for system, places, records in reread(scans, [rows] * len(scans)):
        block = [found[place] for place in places.tolist()]
        rows_read = rows_of(records)
        for exchange, reply in zip(block, _replies(records, rows_read), strict=True):
            exchange.replies[system] = reply
        for field in _SHARED:
            if owners.get(field, system) != system:
                continue
            for exchange, row in zip(block, rows_read, strict=True):
                if row[field] not in (None, []):
                    owners[field] = system
                    setattr(exchange, field, row[field])
    return found


def transcripts(scans: Sequence[RunStats], rows: Sequence[Ints]) -> Iterator[tuple[int, Transcript]]:
    """The conversations that the ``rows`` of each scan belong to, each with the index of its scan.

    A system that is compared with whole conversations may have single replies. Its replies in one dialogue then
    follow the context of the first of them.
    """
    singles: dict[tuple[int, values.Key | None], list[tuple[int, Row, Reply]]] = {}
    for index, places, records in reread(scans, rows):
        numbers, rows_read = rows[index][places].tolist(), rows_of(records)
        if (spoken := spoken_turns(records.parts[0])) is None:
            for number, row, reply in zip(numbers, rows_read, _replies(records, rows_read), strict=True):
                singles.setdefault((index, row.dialogue_id), []).append((number, row, reply))
            continue
        start = 0
        for record, turns in groupby(spoken, itemgetter(0)):
            positions = [position for _, position in turns]
            own = slice(start, start + len(positions))
            replies = partial(_replies, records, rows_read[own], start)
            yield index, Transcript(record.conversation, record.opening, numbers[own], positions, replies)
            start = own.stop
    for (index, dialogue), found in singles.items():
        context = [structs.replace(turn, target=False) for turn in found[0][1].context]
        whole = [*context, *(Turn(reply.text, reply.speaker or row.speaker) for _, row, reply in found)]
        numbers, positions = [number for number, _, _ in found], list(range(len(context), len(whole)))
        conversation, own_replies = Conversation(str(dialogue), whole), [reply for _, _, reply in found]
        yield index, Transcript(conversation, len(context), numbers, positions, own_replies.copy)


def _replies(records: Records, rows: Sequence[Row], start: int = 0) -> list[Reply]:
    removed = records.removed if records.cleaner and not records.cleaner.raw else {}
    replies = []
    for index, row in enumerate(rows, start):
        labels = (row.predicted_act, row.predicted_speaker, row.predicted_addressee)
        replies.append(Reply(row.prediction, *labels, removed.get(index, [])))
    return replies


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit:,} more characters]"
