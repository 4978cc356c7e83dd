"""The text of chosen rows. A scan keeps none, so it is fetched by reading the sources again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from msgspec import Struct

from mpc_eval.analysis.scan import Scan
from mpc_eval.arrays import Ints
from mpc_eval.errors import InputError
from mpc_eval.metrics.slices import answered_turn
from mpc_eval.records import values
from mpc_eval.records.acts import label
from mpc_eval.records.reading import Reading
from mpc_eval.records.records import Records


class Reply(Struct, omit_defaults=True):
    """A system's reply, without its act token, and the labels that it predicted."""

    text: str
    act: str | None = None
    speaker: str | None = None
    addressee: str | None = None


class Exchange(Struct, omit_defaults=True):
    """One row of the test set, with each system's reply."""

    replies: list[Reply]
    context: list[values.Turn] = []
    references: list[str] = []
    speaker: str | None = None
    addressee: str | None = None
    act: str | None = None
    persona: str | None = None
    answers: int | None = None
    """The index of the turn that the reply answers."""


_SHARED = Exchange.__struct_fields__[1:]


def positions(scan: Scan) -> Ints:
    """Where each row stands among its system's rows in the file, from 0."""
    return np.arange(scan.rows) if scan.positions is None else scan.positions


def reread(scans: Sequence[Scan], rows: Sequence[Ints]) -> Iterator[tuple[int, Ints, Records]]:
    """For the ``rows`` of each scan, in blocks: the scan's index, indices into its ``rows``, and their records.

    A file that holds several systems is read once, and no further than the last row wanted.
    """
    readings: dict[Reading, dict[str | None, int]] = {}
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
    """These rows of paired scans. Each field of the test set comes from the first system whose file has it."""
    found = [Exchange([Reply("")] * len(scans)) for _ in rows]
    for system, places, records in reread(scans, [rows] * len(scans)):
        for place, own in zip(places.tolist(), _one_system(records), strict=True):
            found[place].replies[system] = own.replies[0]
            for field in _SHARED:
                if getattr(found[place], field) in (None, []):
                    setattr(found[place], field, getattr(own, field))
    return found


def _one_system(records: Records) -> Iterator[Exchange]:
    def names(field: str) -> list[str | None]:
        if field.endswith("act"):
            return records.labels(field) or [None] * records.size
        return records.read(field, values.name)

    labels = ("act", "speaker", "addressee")
    replies = map(Reply, records.predictions, *(names(f"predicted_{field}") for field in labels))
    references = [records.references[start:end] for start, end in pairwise(records.reference_offsets)]
    for reply, context, gold, persona, reply_to, act, speaker, addressee in zip(
        replies,
        records.contexts,
        references,
        records.personas,
        records.read("reply_to", values.key),
        *map(names, labels),
        strict=True,
    ):
        answers = answered_turn(context or (), reply_to, label(addressee))
        yield Exchange([reply], context or [], gold, speaker, addressee, act, persona.get(None), answers)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit:,} more characters]"
