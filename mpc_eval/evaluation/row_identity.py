"""Checking, for systems whose ids do not identify the rows, that row i of each answers the same question."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mpc_eval.data.joins import names_a_key
from mpc_eval.data.schema import holds_references, option
from mpc_eval.evaluation.column_hints import read_columns
from mpc_eval.evaluation.duplicates import context_hashes
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.support.arrays import Array, Ints
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.text.lexicon import fingerprints


class Pairing(NamedTuple):
    """How the content of the rows pairs the systems."""

    rows: list[Ints] | None = None
    """For each system, its row for each of the first system's rows, or -1. None leaves the rows as they are."""
    notes: Sequence[str] = ()


def pair_by_content(scans: Sequence[RunStats], have_ids: bool) -> Pairing:
    """Contexts decide if all systems have them. Without ids, so does any other column that identifies the rows.

    The files are read again, unless their references already confirm their order.
    """
    real = [scan for scan in scans if scan.source]
    sources = [scan.source for scan in scans if scan.source]
    if len(real) < 2 or _references_confirm_the_order(real):
        return Pairing()
    found = Pairing()
    if all("context" in (source.own_fields if have_ids else source.fields) for source in sources):
        contexts = None
        with suppress(InputError):  # a field that no metric reads may hold anything
            contexts = _contexts(real)
        if contexts is not None:
            found = _by_contexts(real, contexts)
    if found.rows is None and not have_ids:
        shared = sorted(set.intersection(*(set(source.unused_columns) for source in sources)))
        found = _by_other_columns(real, shared) or found
    if found.rows is None:
        return found
    return found._replace(rows=found.rows + found.rows[:1] * (len(scans) - len(real)))  # baselines come last


def _references_confirm_the_order(scans: Sequence[RunStats]) -> bool:
    first = scans[0].references
    have_their_own = all(scan.source and any(map(holds_references, scan.source.own_fields)) for scan in scans)
    same = have_their_own and all(np.array_equal(scan.references, first) for scan in scans)
    return same and _mostly_distinct(first)


def _mostly_distinct(hashes: Array) -> bool:
    return 2 * len(np.unique(hashes)) > len(hashes)


def _contexts(scans: Sequence[RunStats]) -> list[Array]:
    hashes = [np.zeros(scan.rows, np.uint64) for scan in scans]
    for index, places, records in reread(scans, [np.arange(scan.rows) for scan in scans]):
        hashes[index][places] = context_hashes(records)
    return hashes


def _by_contexts(scans: Sequence[RunStats], contexts: Sequence[Array]) -> Pairing:
    """Systems may have different prompts, so contexts that differ are no sign of another order by themselves."""
    first, rows, notes, reordered = scans[0], _matching_rows(scans, contexts), [], False
    for scan, own, index in zip(scans[1:], contexts[1:], rows[1:], strict=True):
        unmatched = int((index < 0).sum())
        if scan.rows != first.rows:
            reordered |= 2 * (first.rows - unmatched) > min(first.rows, scan.rows)
            continue
        differing = int((own != contexts[0]).sum())
        reordered |= differing > 2 * unmatched
        if differing:
            notes.append(
                f"{first.title} and {scan.title} have different contexts in {differing:,} of {scan.rows:,} rows; "
                "rows are paired in the order of the files, so check that they answer the same questions"
            )
    return Pairing(rows, [_note("their contexts")]) if reordered else Pairing(None, notes)


def _by_other_columns(scans: Sequence[RunStats], names: Sequence[str]) -> Pairing | None:
    """A column with the same values in another order. A key may only be numbering the rows, so the user decides."""
    columns = [read_columns(scan, names) for scan in scans] if names else []
    for name in sorted(names, key=lambda name: not names_a_key(name)):
        if not all(name in each for each in columns):
            continue
        hashes = [fingerprints(each[name]) for each in columns]
        moved = [index for index, own in enumerate(hashes) if not np.array_equal(own, hashes[0])]
        same_values = all(np.array_equal(np.sort(hashes[index]), np.sort(hashes[0])) for index in moved)
        if not (moved and same_values and _mostly_distinct(hashes[0])):
            continue
        if names_a_key(name) and len(set(columns[0][name])) == scans[0].rows:
            raise InputError(
                f"{scans[0].label} and {scans[moved[0]].label} have the same values of {excerpt(name)} in a "
                f"different order. To pair their rows by it, pass {option('id', name)}; to pair them by position, "
                "pass --field id="
            )
        if any(text and (" " in text or not text.isascii()) for text in columns[0][name]):
            return Pairing(_matching_rows(scans, hashes), [_note(excerpt(name))])
    return None


def _note(evidence: str) -> str:
    return f"the systems' rows are not in the same order, so they are paired by {evidence}"


def _matching_rows(scans: Sequence[RunStats], hashes: Sequence[Array]) -> list[Ints]:
    """Rows with the same hash are matched in the order of their references, and then of the file."""
    keys = [_numbered(own, scan.references) for scan, own in zip(scans, hashes, strict=True)]
    indexes = [dict(zip(own, range(len(own)), strict=True)) for own in keys]
    return [np.array([index.get(key, -1) for key in keys[0]]) for index in indexes]


def _numbered(hashes: Array, references: Array) -> list[tuple[int, int]]:
    order = np.lexsort((references, hashes))
    numbers = np.empty(len(hashes), np.int64)
    numbers[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return list(zip(hashes.tolist(), numbers.tolist(), strict=True))
