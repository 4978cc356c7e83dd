"""Noticing a test set that stands in a file several times, as when seeds or samples are stacked.

Copies of a row are not independent evidence, so they form one unit, as the rows of a dialogue do.
"""

from dataclasses import replace

import numpy as np

from mpc_eval.data.records import Records
from mpc_eval.evaluation.column_hints import run_option
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.evaluation.run_stats import Scan
from mpc_eval.metrics.block import Block
from mpc_eval.support.arrays import Array, Codes, Ints
from mpc_eval.text.lexicon import fingerprints

ITEM = "distinct item"
# Fewer distinct rows than this, or texts of fewer words, are stock answers or labels rather than a test set.
_FEWEST_ITEMS = 5
_FEWEST_WORDS = 2


def item_hashes(block: Block, references: Array) -> Array:
    """What tells the rows of a test set apart: the references, or else the context, or else the reply."""
    in_dialogues = block.records.part_with("dialogue_id") and None not in block.records.dialogue_ids
    if block.records.references or in_dialogues:  # dialogues are units already, whatever repeats
        return references
    if block.records.part_with("context"):
        return _context_hashes(block.records)
    block.tallies["reply words"] += len(block.prediction_texts.words.hashes)
    return block.prediction_texts.hashes()


def _context_hashes(records: Records) -> Array:
    return fingerprints([" ".join(turn.text or "" for turn in turns or ()) for turns in records.contexts])


def group_repeats(evaluation: Evaluation, paired: bool) -> Evaluation:
    """Paired scans answer the same rows, so the first one settles the units for all."""
    if evaluation.plan.options.unit == "row":
        return evaluation
    scans, notes = list(evaluation.scans), []
    for index, scan in enumerate(scans[:1] if paired else scans):
        if scan.origin is None or scan.dialogues.max() >= 0 or (items := _repeated_items(scan)) is None:
            continue
        for each in range(len(scans)) if paired else [index]:
            scans[each] = replace(scans[each], dialogues=items, unit=ITEM)
        remedy = "give each row a field 'run'; if they are independent, pass --unit row"
        if found := run_option(scan, items.tolist()):
            remedy = f"pass {found}"
        notes.append(
            f"{scan.label}: its {scan.rows:,} rows repeat {items.max() + 1:,} items, so the copies of each count as "
            f"one unit. If they are seeds or samples, {remedy}"
        )
    return replace(evaluation, scans=scans).noting(notes)


def _repeated_items(scan: Scan) -> Ints | None:
    """A number for each row's item, if the test set repeats."""
    assert scan.origin is not None
    if scan.ids and len(set(scan.ids)) < scan.rows and None not in scan.ids:
        return Codes[int | str]().encode(scan.ids)
    if not _mostly_repeated(scan.items):
        return None
    items = scan.items
    if not any("context" in fields.columns for fields in scan.origin.reader.field_maps()):
        words = scan.tallies["reference words"] + scan.tallies["reply words"]
        if words < _FEWEST_WORDS * scan.rows or (scan.ids and not run_option(scan, items.tolist())):
            return None
    elif scan.references.any():
        items = items.copy()
        for _, places, records in reread([scan], [np.arange(scan.rows)]):
            items[places] += _context_hashes(records)
        if not _mostly_repeated(items):
            return None
    return np.unique(items, return_inverse=True)[1]


def _mostly_repeated(items: Array) -> bool:
    """In real talk a few stock replies recur and most are said once. In stacked copies every one recurs."""
    counts = np.unique(items, return_counts=True)[1]
    return len(counts) >= _FEWEST_ITEMS and 2 * int((counts > 1).sum()) >= len(counts)
