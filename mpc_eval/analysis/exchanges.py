"""The text of chosen rows. A scan keeps none, so it is fetched by reading the sources again."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from msgspec import Struct

from mpc_eval.analysis.scan import Scan
from mpc_eval.metrics.slices import answered_turn
from mpc_eval.records import values
from mpc_eval.records.reader import RecordReader
from mpc_eval.records.records import Records
from mpc_eval.support.arrays import Ints
from mpc_eval.support.errors import InputError


class Reply(Struct):
    """A system's reply, without its act token, and the labels that it predicted."""

    text: str
    act: str | None = None
    speaker: str | None = None
    addressee: str | None = None


class Exchange(Struct):
    """One row of the test set, with each system's reply."""

    replies: list[Reply]
    context: list[values.Turn] = []
    references: list[str] = []
    speaker: str | None = None
    addressee: str | None = None
    act: str | None = None
    persona: str | None = None
    reply_to: values.Key | None = None

    @property
    def answers(self) -> int | None:
        """The index of the turn that the reply answers."""
        return answered_turn(self.context, self.reply_to, values.person(self.addressee))


def positions(scan: Scan) -> Ints:
    """Where each row stands among its system's rows in the file, from 0."""
    return np.arange(scan.rows) if scan.positions is None else scan.positions


def reread(scans: Sequence[Scan], rows: Sequence[Ints]) -> Iterator[tuple[int, Ints, Records]]:
    """For the ``rows`` of each scan, in blocks: the scan's index, indices into its ``rows``, and their records.

    A file that holds several systems is read once, and no further than the last row wanted.
    """
    readings: dict[RecordReader, dict[str | None, int]] = {}
    for index, scan in enumerate(scans):
        if scan.origin and len(rows[index]):
            readings.setdefault(scan.origin[0], {})[scan.origin[1]] = index
    wanted = [positions(scan)[own] for scan, own in zip(scans, rows, strict=True)]
    orders = [np.argsort(own) for own in wanted]
    wanted = [own[order] for own, order in zip(wanted, orders, strict=True)]
    for reading, pending in readings.items():
        seen: Counter[str | None] = Counter()
        for system, records in reading.blocks():
            start = seen[system]
            seen[system] += records.size
            if system not in pending:
                continue
            index = pending[system]
            first, last = np.searchsorted(wanted[index], [start, seen[system]])
            if first < last:
                yield index, orders[index][first:last], _take(records, wanted[index][first:last] - start)
            if last == len(wanted[index]):
                del pending[system]
            if not pending:
                break
        else:
            raise InputError(f"{reading.source.label}: changed while it was being read; run this again")


def _take(records: Records, rows: Ints) -> Records:
    if np.array_equal(rows, np.arange(records.size)):
        return records
    chosen = rows.tolist()
    return Records([replace(p, table=p.table.take(chosen)) for p in records.parts], records.act_tokens)


def exchanges(scans: Sequence[Scan], rows: Ints) -> list[Exchange]:
    """These rows of paired scans.

    Each field of the test set comes from the first file that has it. Contexts are most of a file, and the other
    systems' copies are never decoded.
    """
    found = [Exchange([Reply("")] * len(scans)) for _ in rows]
    owners: dict[str, int] = {}
    for system, places, records in reread(scans, [rows] * len(scans)):
        block = [found[place] for place in places.tolist()]
        predicted = (_names(f"predicted_{field}", records) for field in _LABELS)
        for exchange, reply in zip(block, map(Reply, records.predictions, *predicted), strict=True):
            exchange.replies[system] = reply
        for field, read in _SHARED.items():
            if owners.get(field, system) == system:
                for exchange, value in zip(block, read(records), strict=True):
                    if value is not None and value != []:
                        owners[field] = system
                        setattr(exchange, field, value)
    return found


def _names(field: str, records: Records) -> list[str | None]:
    if field.endswith("act"):
        return records.labels(field) or [None] * records.size
    return records.names(field)


_LABELS = ("act", "speaker", "addressee")
_SHARED: dict[str, Callable[[Records], Sequence[object]]] = {
    "context": lambda records: records.contexts,
    "references": lambda records: [records.references[a:b] for a, b in pairwise(records.reference_offsets)],
    "persona": lambda records: records.own_personas,
    "reply_to": lambda records: records.keys("reply_to"),
    **{field: partial(_names, field) for field in _LABELS},
}


def parent(turn: values.Turn, index: int) -> int | None:
    """The index of the earlier turn that the turn at ``index`` answers."""
    link = None if turn.reply_to is None else values.key(turn.reply_to)
    return link if isinstance(link, int) and 0 <= link < index else None


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit:,} more characters]"
