"""Do the tests reject 5% of true nulls, and do the intervals cover 95%?

A null is two independent draws, with replacement, from one pool of real outputs. Rows come from three HeterMPC
systems. Dialogues come from four Few-Shot Bot systems, so the rows of one are correlated. Losses are simulated.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks import real_outputs
from mpc_eval.choices import TESTS
from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.significance import compared
from mpc_eval.options import Options, Testing

METRICS = ("bleu2", "rougeL", "dist2", "ppl")
OTHERS = ("bleu1", "bleu4", "rouge1", "rouge2", "dist1", "acc")


class Pool:
    """Scored rows to draw from. ``clusters`` lists the rows of each dialogue."""

    def __init__(self, rows: list[dict], metrics: tuple[str, ...], unit: str = "dialogue") -> None:
        self.evaluation = scan_sources(Plan.of([rows], Options(metrics=metrics, unit=unit)))
        (self.scan,) = self.evaluation.scans
        keys = self.scan.units("dialogue")
        self.clusters = (
            np.split(np.arange(len(rows)), np.flatnonzero(np.diff(keys)) + 1) if keys is not None else None
        )

    def draw(self, random: np.random.Generator, size: int) -> Evaluation:
        """Two systems' scans. A pair of dialogues is cut to the shorter one."""
        if self.clusters is None:
            rows, dialogues = random.integers(self.scan.rows, size=(2, size)), np.full(size, -1)
        else:
            pairs = [
                [self.clusters[i] for i in both]
                for both in random.integers(len(self.clusters), size=(size, 2))
            ]
            lengths = [min(map(len, both)) for both in pairs]
            rows = np.concatenate([[a[:n], b[:n]] for (a, b), n in zip(pairs, lengths, strict=True)], axis=1)
            dialogues = np.repeat(np.arange(size), lengths)
        scans = [
            replace(self.scan.take(side), name=name, dialogues=dialogues)
            for name, side in zip("ab", rows, strict=True)
        ]
        self._simulate_losses(random, scans, dialogues)
        return replace(self.evaluation, scans=scans)

    @staticmethod
    def _simulate_losses(random: np.random.Generator, scans: list, dialogues: np.ndarray) -> None:
        """Both systems get the first's token counts. Loss and accuracy vary by row and by dialogue."""
        tokens = scans[0].statistics["ppl"].values[1].copy()
        for scan in scans:
            scan.statistics["token counts"] = scans[0].statistics["token counts"]
            effect = random.normal(0, 0.1, len(tokens))[
                np.where(dialogues < 0, np.arange(len(tokens)), dialogues)
            ]
            scan.statistics["ppl"].values[:] = (
                tokens * random.gamma(9, 0.4, len(tokens)) * np.exp(effect),
                tokens,
            )
            if "acc" in scan.statistics:
                scan.statistics["acc"].values[:] = (
                    random.binomial(tokens.astype(int), 0.3 * np.exp(-effect)),
                    tokens,
                )


def with_token_counts(rows: list[dict]) -> list[dict]:
    return [row | {"nll": 1.0, "n_correct": 0, "n_tokens": len(row["reference"].split()) + 1} for row in rows]


def calibrate(
    pool: Pool, size: int, trials: int, resamples: int = 999
) -> dict[tuple[str, str], tuple[float, float]]:
    """(metric, what) to (rate, share of trials that printed it); what is a test, ``score`` or ``TEST interval``.

    The true score is that of one very large draw. Distinct depends on the size, so its truth is the trials' mean.
    """
    random, found, scores = np.random.default_rng(size), defaultdict(list), defaultdict(list)
    for trial in range(trials):
        result = compared(pool.draw(random, size), Testing(TESTS, resamples, trial))
        for comparison in result.comparisons:
            if comparison.p is not None:
                found[comparison.metric, comparison.test].append(comparison.p <= 0.05)
            if comparison.low is not None:
                found[comparison.metric, f"{comparison.test} interval"].append(
                    comparison.low <= 0 <= comparison.high
                )
        for name, estimate in result.systems[0].metrics.items():
            scores[name].append(estimate)
    truth = compared(pool.draw(random, 20_000 if pool.clusters else 200_000), Testing()).scores()
    for name, estimates in scores.items():
        true = np.mean([e.value for e in estimates]) if name.startswith("dist") else truth[name]
        found[name, "score"] = [e.low <= true <= e.high for e in estimates if e.low is not None]
    return {key: (float(np.mean(hits)), len(hits) / trials) for key, hits in found.items() if hits}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--all-metrics", action="store_true", help=f"also {', '.join(OTHERS)}")
    arguments = parser.parse_args()
    data, metrics = real_outputs.data_folder(), METRICS + OTHERS * arguments.all_metrics
    rows = [
        row
        for system in ("HeterBERT", "HeterBART", "FHeterBART")
        for row in real_outputs.hetermpc(data, system)
    ]
    talks = [
        row | {"dialogue_id": f"{system} {row['dialogue_id']}"}
        for system in ("0_gpt2", "0_gpt2-xl", "0_gpt-j-6B", "6_gpt-j-6B")
        for row in real_outputs.few_shot_bot(data, system)
    ]
    by_row, by_dialogue = (Pool(with_token_counts(pool), metrics) for pool in (rows, talks))
    cases = [(f"{size:,} rows", by_row, size) for size in (50, 150, 1000)]
    cases += [(f"{size} dialogues", by_dialogue, size) for size in (5, 10, 20, 200)]
    cases += [("200 dialogues, `--unit row`", Pool(with_token_counts(talks), metrics, "row"), 200)]
    columns, missed = (*TESTS, "score", "ttest interval", "bootstrap interval"), []
    print("| Sample | Metric | " + " | ".join(columns) + " |\n|---|---|" + "--:|" * len(columns))
    for label, pool, size in cases:
        rates = calibrate(pool, size, arguments.trials)
        for metric in metrics:
            cells = []
            for column in columns:
                rate, printed = rates.get((metric, column), (None, 1))
                cells.append(
                    "-" if rate is None else f"{100 * rate:.1f}" + f" ({printed:.0%})" * (printed < 0.995)
                )
                low, high = (0.9, 1) if column not in TESTS else (0.03, 0.07) if size >= 200 else (0, 0.08)
                if rate is not None and not low <= rate <= high and "unit row" not in label:
                    missed.append(f"{label}, {metric}, {column}")
            print(f"| {label} | {metric} | {' | '.join(cells)} |", flush=True)
    sys.exit(f"Outside the targets: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
