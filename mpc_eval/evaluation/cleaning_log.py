"""Counting what cleaning did to the texts before they were scored, for the user and for the signature."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mpc_eval.data.cleaning.pipeline import suspect_rows
from mpc_eval.data.cleaning.removals import KINDS, TURNS
from mpc_eval.data.cleaning.rules import TURN_LABEL
from mpc_eval.data.records import Records
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.run_stats import RunStats

LEAKED = "leaked"
"""The tally of replies that cleaning changed, or under ``--raw`` would have."""
_SIDES = {"replies": LEAKED, "references": "leaked references"}
_LITERAL = {"replies": "literal", "references": "literal-references"}
_STEPS = {**_SIDES, **{step: step for step in (*_LITERAL.values(), "turns")}}
"""The tally behind each step that a signature may list."""


def is_raw(plan: Plan) -> bool:
    return plan.options.raw or plan.profile.repeats_a_tool


def removal_tallies(records: Records) -> dict[str, int]:
    tallies: Counter[str] = Counter()
    for side, removed in (("replies", records.removed), ("references", records.removed_from_references)):
        if not removed:
            continue
        tallies[_SIDES[side]] = len(removed)
        kinds = Counter([kind for row in removed.values() for kind in {removal.kind for removal in row}])
        tallies.update({f"{kind} in {side}": count for kind, count in kinds.items()})
        cleaned = records.predictions if side == "replies" else records.references
        tallies[_LITERAL[side]] = len(suspect_rows(cleaned))
        if kinds[TURNS]:
            tallies["turns"] = sum(
                bool(TURN_LABEL.match(each.text)) for row in removed.values() for each in row
            )
    return tallies


def leaks_by_kind(runs: Sequence[RunStats]) -> dict[str, int]:
    """The number of replies with each kind of leak that occurs, averaged over the runs."""
    totals = {kind: sum(scan.tallies[f"{kind} in replies"] for scan in runs) for kind in KINDS}
    return {kind: round(total / len(runs)) for kind, total in totals.items() if total}


def repairs_made(evaluation: Evaluation, scans: Sequence[RunStats]) -> list[str]:
    """The steps for the signature. A file that is scored as written has none."""
    real = [scan for scan in scans if not scan.floor]
    repairs = []
    if not is_raw(evaluation.plan):
        repairs += [step for step, tally in _STEPS.items() if any(scan.tallies[tally] for scan in real)]
    if evaluation.shared.spellings.differ:
        repairs.append("spacing")
    if any(scan.source and scan.source.kept_tags for scan in real):
        repairs.append("tags")
    return repairs


def repair_notes(evaluation: Evaluation) -> Iterator[str]:
    """One line for each system, and one for the run."""
    options = evaluation.plan.options
    for scan in evaluation.scans:
        totals = {"replies": scan.rows, "references": scan.tallies["references"]}
        found = [_found(scan, side, total) for side, total in totals.items() if scan.tallies[_SIDES[side]]]
        if not found or scan.floor:
            continue
        if is_raw(evaluation.plan):
            cause = "--raw" if options.raw else f"the {options.profile} profile"
            yield f"{scan.title}: {cause} scores as words the leaks in {' and '.join(found)}"
        else:
            yield f"{scan.title}: cleaned {' and '.join(found)}; --raw scores them as they are"
    if evaluation.shared.spellings.differ:
        yield "only some texts are tokenised (as in do n't), so all were detokenised; --raw scores them as they are"


def _found(scan: RunStats, side: str, total: int) -> str:
    """``4 of 30 replies (reasoning in 4, special tokens in 1)``."""
    kinds = [f"{kind} in {count:,}" for kind in KINDS if (count := scan.tallies[f"{kind} in {side}"])]
    return f"{scan.tallies[_SIDES[side]]:,} of {total:,} {side} ({', '.join(kinds)})"
