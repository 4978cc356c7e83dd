"""A paper's claims as a Markdown table, by the scorer's test over runs and dialogues."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import mpc_eval
from mpc_eval.reports.cells import p_value
from mpc_eval.stats.paired import holm

ALPHA = 0.05


class Claim(NamedTuple):
    """That ``system`` is better than ``baseline`` on a metric. Both are names of a recipe's systems."""

    text: str
    system: str
    baseline: str
    metric: str


def seeds_of(runs: Path, system: str, file: str) -> list[Path]:
    """The prediction files of a system's seeds."""
    name = re.compile(rf"{re.escape(system)}(-seed\d+)?")
    return sorted(path for path in runs.glob(f"*/{file}") if name.fullmatch(path.parent.name))


def claims_table(claims: Sequence[Claim], runs: Path, file: str = "predictions.jsonl", **options) -> str:
    """Holm's correction covers the claims whose systems are in ``runs``; the others are listed as not run."""
    tested, missing = [], []
    for claim in claims:
        files = {name: seeds_of(runs, name, file) for name in (claim.baseline, claim.system)}
        if all(files.values()):
            result = mpc_eval.compare(files, runs=True, metrics=[claim.metric], **options)
            tested.append((claim, result, [len(files[claim.system]), len(files[claim.baseline])]))
        else:
            missing.append(claim)
    p_values = [result.comparisons[0].p for _, result, _ in tested]
    adjusted = holm([1.0 if p is None else p for p in p_values])

    lines = [
        "| Claim | Systems | Seeds | Metric | Change [95%] | Holm p | Here |",
        "|:--|:--|--:|:--|--:|--:|:--|",
    ]
    for (claim, result, seeds), p in zip(tested, adjusted, strict=True):
        change, verdict = _judged(result, p)
        if min(seeds) == 1:
            verdict += "; the luck of the seed is untested"
        cells = [claim.text, f"{claim.system} against {claim.baseline}", f"{seeds[0]}, {seeds[1]}"]
        cells += [result.about(result.comparisons[0].metric).title, change, p_value(p), verdict]
        lines.append(f"| {' | '.join(cells)} |")
    for claim in missing:
        lines.append(f"| {claim.text} | {claim.system} against {claim.baseline} | | | | | not run |")
    return "\n".join(lines)


def _judged(result: mpc_eval.Result, adjusted_p: float) -> tuple[str, str]:
    """The change with its interval, and the verdict. PPL changes in percent, as it is tested on the log scale."""
    (test,) = result.comparisons
    if test.p is None or test.low is None:
        return "-", f"undecided: {test.reason or 'no interval'}"
    change, low, high, unit = test.difference, test.low, test.high, ""
    if test.ratio is not None:
        change, low, high = (100 * (ratio - 1) for ratio in (test.ratio, test.ratio_low, test.ratio_high))
        unit = "%"
    direction = result.about(test.metric).direction
    largest_gain = max(direction * low, direction * high)
    if adjusted_p < ALPHA:
        verdict = "holds" if direction * change > 0 else "reversed"
    elif largest_gain > 0:
        verdict = f"undecided: rules out a gain above {largest_gain:.2f}{unit}"
    else:
        verdict = "undecided: leans the other way"
    return f"{change:+.2f}{unit} [{low:+.2f}, {high:+.2f}]", verdict
