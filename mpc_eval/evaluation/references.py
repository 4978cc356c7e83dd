"""Checking whether two systems have the same references."""

from dataclasses import replace

import numpy as np

from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.row_lookup import reread
from mpc_eval.support.arrays import Array, Ints, run_sums
from mpc_eval.text.lexicon import Texts
from mpc_eval.text.tokenisers import WHITE_SPACE, normalise


def reference_hashes(references: Texts, offsets: Ints) -> Array:
    """One for each row. Scrambled, so that a sum over rows still tells which references share a row."""
    sums = run_sums(references.hashes(), offsets)
    return np.asarray((sums ^ (sums >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15))


def with_like_references(evaluation: Evaluation) -> Evaluation:
    """References that differ only in Unicode form or curly quotes get one hash, as they get the same tokens.

    That takes a second read, and so is done only where the hashes differ.
    """
    scans, profile = evaluation.scans, evaluation.plan.profile
    sums = {int(scan.references.sum()) for scan in scans} - {0}
    if len(sums) < 2 or profile.repeats_a_tool or profile.tokeniser is WHITE_SPACE:
        return evaluation
    hashes = [scan.references.copy() for scan in scans]
    for index, rows, records in reread(scans, [np.arange(scan.rows) for scan in scans]):
        normalised = Texts(list(map(normalise, records.references)))
        hashes[index][rows] = reference_hashes(normalised, records.reference_offsets)
    normalised_scans = [
        # A trivial baseline uses the first system's rows.
        replace(scan, references=hashes[0] if scan.floor else own, written_references=scan.references)
        for scan, own in zip(scans, hashes, strict=True)
    ]
    return replace(evaluation, scans=normalised_scans)
