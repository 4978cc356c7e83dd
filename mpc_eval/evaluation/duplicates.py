"""Inferring the independent units of a file that has no dialogue ids.

Rows whose contexts overlap belong to one dialogue. A file may also hold its test set several times, as when seeds
or samples are stacked; the copies of a row are not independent either.
"""

from dataclasses import replace

import numpy as np

from mpc_eval.data.records import Records
from mpc_eval.evaluation.column_hints import run_option
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.overlapping_contexts import connected_rows
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.metrics.block import Block
from mpc_eval.support.arrays import Array, Codes, Ints
from mpc_eval.support.names import counted
from mpc_eval.text.lexicon import fingerprints

ITEM = "distinct item"
# With fewer distinct rows or fewer words than this, the texts are common replies or labels, not a test set.
_FEWEST_ITEMS = 5
_FEWEST_WORDS = 2


def item_hashes(block: Block, references: Array) -> Array:
    """A hash that identifies each row's item: that of its references, or else its context, or else its reply."""
    in_dialogues = block.records.part_with("dialogue_id") and None not in block.records.dialogue_ids
    if block.records.references or in_dialogues:  # dialogues are units already, whatever repeats
        return references
    if block.records.part_with("context"):
        return context_hashes(block.records)
    block.tallies["reply words"] += len(block.prediction_texts.words.hashes)
    return block.prediction_texts.hashes()


def context_hashes(records: Records) -> Array:
    return fingerprints([" ".join(turn.text for turn in turns or ()) for turns in records.contexts])


def infer_units(evaluation: Evaluation, paired: bool) -> Evaluation:
    """Group the dependent rows of systems without dialogue ids. Paired systems share one grouping."""
    if evaluation.plan.options.unit == "row":
        return evaluation
    scans: list[RunStats] = []
    notes: list[str] = []
    for together in [evaluation.scans] if paired else [[scan] for scan in evaluation.scans]:
        first = together[0]
        if first.source and first.dialogues.max() < 0:
            overlaps = next((scan.overlaps for scan in together if scan.overlaps is not None), None)
            grouped = _grouped(first, overlaps, notes)
            together = [replace(scan, dialogues=grouped.dialogues, unit=grouped.unit) for scan in together]
        scans += together
    return replace(evaluation, scans=scans).noting(notes)


def _grouped(scan: RunStats, overlaps: Ints | None, notes: list[str]) -> RunStats:
    if (items := _repeated_items(scan)) is not None:
        hint = "give each row a field 'run'; if they are independent, pass --unit row"
        if found := run_option(scan, items.tolist()):
            hint = f"pass {found}"
        notes.append(
            f"{scan.label}: its {scan.rows:,} rows repeat {items.max() + 1:,} items, so the copies of each count as "
            f"one unit. If they are seeds or samples, {hint}"
        )
        scan = replace(scan, dialogues=items, unit=ITEM)
    if overlaps is None:
        return scan
    groupings = [first_rows(each) for each in (overlaps, items) if each is not None]
    dialogues = connected_rows(
        scan.rows, np.tile(np.arange(scan.rows), len(groupings)), np.concatenate(groupings)
    )
    if (count := int(dialogues.max()) + 1) == scan.rows:
        return scan
    notes.append(
        f"{scan.label}: has no dialogue_id, so its {scan.rows:,} rows were grouped into {counted(count, 'dialogue')} "
        "by their overlapping contexts. If the rows are independent, pass --unit row"
    )
    return replace(scan, dialogues=dialogues, unit="dialogue")


def first_rows(groups: Ints) -> Ints:
    """For each row, the first row of its group. Equal groupings give equal results, whatever their numbers."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return np.where(groups < 0, -1, first[inverse])


def _repeated_items(scan: RunStats) -> Ints | None:
    """A number for each row's item, if the test set repeats."""
    assert scan.source is not None
    if scan.ids and len(set(scan.ids)) < scan.rows and None not in scan.ids:
        return Codes[int | str]().encode(scan.ids)
    if not _mostly_repeated(scan.items):
        return None
    items = scan.items
    if "context" not in scan.source.fields:
        words = scan.tallies["reference words"] + scan.tallies["reply words"]
        if words < _FEWEST_WORDS * scan.rows or (scan.ids and not run_option(scan, items.tolist())):
            return None
    elif scan.references.any():
        items = items.copy()
        for _, places, records in reread([scan], [np.arange(scan.rows)]):
            items[places] += context_hashes(records)
        if not _mostly_repeated(items):
            return None
    return np.unique(items, return_inverse=True)[1]


def _mostly_repeated(items: Array) -> bool:
    """In real dialogue a few common replies recur and most occur once. In stacked copies, all of them recur."""
    counts = np.unique(items, return_counts=True)[1]
    return len(counts) >= _FEWEST_ITEMS and 2 * int((counts > 1).sum()) >= len(counts)
