"""How often does the gate fail equal systems, and how often broken ones?

Each trial draws a test set, with replacement, from real outputs: rows from the Ubuntu systems, and whole dialogues
from the PersonaChat ones. Equal systems take each unit's replies from one of the real systems at random.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from benchmarks import real_outputs
from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.differences import Differences
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.plan import Plan
from mpc_eval.gating.pipeline import add_checks
from mpc_eval.gating.rules import Limit, Rules
from mpc_eval.options import Options
from mpc_eval.result import FORMAT_VERSION, Estimate, Result, System

SIZES = (30, 100, 300, 1000, 3000)
COLLAPSE = "top10_share"
GUARDS = ("empty_rate", "leak_rate", COLLAPSE)
SLICED_BY = "reference_length"
DAMAGES = {
    "constant": lambda _: "I don't know.",
    "blank": lambda _: "",
    "leak": lambda reply: f"<think>What should I say?</think>{reply}",
}


class Pool:
    """All systems' replies to one test set, then the first system's under each damage, scored once."""

    def __init__(self, systems: list[list[dict]]) -> None:
        clean = [all(row["prediction"].strip() for row in rows) for rows in zip(*systems, strict=True)]
        systems = [[row for row, kept in zip(rows, clean, strict=True) if kept] for rows in systems]
        self.real, self.size = len(systems), len(systems[0])
        systems += [
            [row | {"prediction": f(row["prediction"])} for row in systems[0]] for f in DAMAGES.values()
        ]
        plan = Plan.of([list(chain(*systems))], Options(metrics=["default", *GUARDS], by=SLICED_BY))
        self.metrics = {name: metric for name, metric in plan.metrics.items() if metric.gated}
        unfinished = {name: replace(metric, finish=None) for name, metric in self.metrics.items()}
        self.evaluation = scan_sources(replace(plan, metrics=unfinished))
        (self.scan,) = self.evaluation.scans
        self.metrics = {name: metric for name, metric in self.metrics.items() if name in self.scan.statistics}
        dialogues = self.scan.dialogues[: self.size]
        self.has_dialogues = dialogues.max() >= 0
        ends = np.flatnonzero(np.diff(dialogues)) + 1 if self.has_dialogues else np.arange(1, self.size)
        self.starts, self.lengths = np.r_[0, ends], np.diff(np.r_[0, ends, self.size])

    def damaged(self, name: str) -> int:
        return self.real + list(DAMAGES).index(name)

    def test_set(self, random: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows, and the number of each one's unit."""
        drawn = random.integers(len(self.starts), size=size)
        lengths = self.lengths[drawn]
        units = np.repeat(np.arange(size), lengths)[:size]
        within = np.arange(size) - (np.cumsum(lengths) - lengths)[units]
        return self.starts[drawn][units] + within, units

    def paired(self, rows: np.ndarray, units: np.ndarray, authors: list, sliced: bool = False) -> Evaluation:
        """``authors`` says for each run, the new one last, which system wrote each row."""
        scans = []
        for number, author in enumerate(authors):
            scan = self.scan.take(author * self.size + rows)
            scan.statistics[COLLAPSE] = self.metrics[COLLAPSE].finish(scan.statistics[COLLAPSE])
            is_new = number == len(authors) - 1
            run = None if is_new or len(authors) == 2 else str(number)
            dialogues = units if self.has_dialogues else scan.dialogues
            scans.append(replace(scan, name="new" if is_new else "old", run=run, dialogues=dialogues))
        slices = self.evaluation.slices if sliced else {}
        return replace(self.evaluation, scans=scans, metrics=self.metrics, slices=slices)

    def score(self, system: int, metric: str) -> float:
        rows = system * self.size + np.arange(self.size)
        return float(self.scan.row_scores(self.metrics[metric], rows).mean())


Trial = Callable[[Pool, np.random.Generator, int], bool]
"""Whether the gate fails, on a test set of this size."""


def _scores(evaluation: Evaluation, runs: list) -> System:
    """A system without its intervals, which no check reads and which would double the time of a trial."""
    metrics = {}
    for name, metric in evaluation.metrics.items():
        counts = [scan.statistics[name] for scan in runs]
        totals = np.transpose([[each.counted.sum(), *each.values.sum(axis=1)] for each in counts]).astype(
            float
        )
        metrics[name] = Estimate(float(metric.formula.score(totals).mean()), None, None, int(totals[0, 0]))
    return System(runs[0].name, runs[0].rows, metrics, bases=dict.fromkeys(metrics, ""))


def fails(evaluation: Evaluation, within: dict[str, Limit] | None = None) -> bool:
    """With ``within``, by that rule alone."""
    result = Result(
        FORMAT_VERSION, "", [], [_scores(evaluation, runs) for runs in evaluation.systems().values()], []
    )
    rules = Rules({}, {}, {}, within or {}, watched=tuple(evaluation.metrics))
    add_checks(evaluation, result, rules, Differences(evaluation))
    return any(not check.passed for check in result.checks if not within or check.rule == "within")


def equal(baseline_runs: int = 1, sliced: bool = False) -> Trial:
    def trial(pool: Pool, random: np.random.Generator, size: int) -> bool:
        rows, units = pool.test_set(random, size)
        authors = random.integers(pool.real, size=(baseline_runs + 1, size))
        if baseline_runs == 1:  # never the same reply on both sides, which would make the test easier
            authors[1] = (authors[0] + random.integers(1, pool.real, size)) % pool.real
        return fails(pool.paired(rows, units, list(authors[:, units]), sliced))

    return trial


def broken(damage: str, share: float) -> Trial:
    def trial(pool: Pool, random: np.random.Generator, size: int) -> bool:
        author = np.where(random.permutation(size) < share * size, pool.damaged(damage), 0)
        return fails(pool.paired(*pool.test_set(random, size), [0, author]))

    return trial


def replaced(old: int, new: int) -> Trial:
    return lambda pool, random, size: fails(pool.paired(*pool.test_set(random, size), [old, new]))


def true_drop(pool: Pool, random: np.random.Generator, size: int) -> bool:
    """From the best real system to the worst, with their difference on all rows as the limit."""
    scores = [pool.score(system, "rougeL") for system in range(pool.real)]
    evaluation = pool.paired(*pool.test_set(random, size), [np.argmax(scores), np.argmin(scores)])
    return fails(_only(evaluation, "rougeL"), {"rougeL": Limit(max(scores) - min(scores))})


def rare_drop(pool: Pool, random: np.random.Generator, size: int) -> bool:
    """Each reply is lost with a chance of a fifth, and the limit is 20%."""
    author = np.where(random.random(size) < 0.2, pool.damaged("blank"), 0)
    evaluation = pool.paired(*pool.test_set(random, size), [0, author])
    return fails(_only(evaluation, "rougeL", "empty_rate"), {"rougeL": Limit(20, percent=True)})


def _only(evaluation: Evaluation, *names: str) -> Evaluation:
    return replace(evaluation, metrics={name: evaluation.metrics[name] for name in names})


def rate(trial: Trial, pool: Pool, size: int, trials: int) -> float:
    random = np.random.default_rng(size)
    return float(np.mean([trial(pool, random, size) for _ in range(trials)]))


# The case, whether it is a null, and the least and the most that it may fail.
CASES: list[tuple[str, Trial, bool, float, float]] = [
    ("Equal systems", equal(), True, 0, 0.06),
    ("Equal, with `--by`", equal(sliced=True), True, 0, 0.06),
    ("Equal, with 3 baseline runs", equal(baseline_runs=3), True, 0, 0.06),
    ("One constant reply", broken("constant", 1), False, 0.95, 1),
    ("A fifth blank", broken("blank", 0.2), False, 1, 1),
    ("A fifth with reasoning", broken("leak", 0.2), False, 1, 1),
    ("`--within` the true drop", true_drop, True, 0.94, 1),
    ("`--within` 20%, a fifth lost", rare_drop, True, 0.94, 1),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="for each null; other cases get a fifth")
    parser.add_argument("words", nargs="*", help="choose the lines whose case or outputs contain one")
    given, data = parser.parse_args(), real_outputs.data_folder()
    ubuntu = Pool([real_outputs.hetermpc(data, name) for name in ("HeterBART", "HeterBERT", "FHeterBART")])
    names = ("6_gpt-j-6B", "0_gpt-j-6B", "0_gpt2-xl", "0_gpt2")
    talks = [real_outputs.few_shot_bot(data, name) for name in names]
    persona = Pool(talks)
    lone_rows = Pool([[row | {"dialogue_id": None} for row in rows] for rows in talks])
    lines = [
        (case, name, pool) for case in CASES for name, pool in (("Ubuntu", ubuntu), ("PersonaChat", persona))
    ]
    weaker = ("GPT-J (6-shot) to GPT-2 XL", replaced(0, 2), False, 0, 1)
    lines += [(weaker, "PersonaChat", persona), (weaker, "PersonaChat, by rows", lone_rows)]
    print(
        "| Case | Outputs | "
        + " | ".join(f"{size:,}" for size in SIZES)
        + " |\n|---|---|"
        + "--:|" * len(SIZES)
    )
    missed = []
    for (label, trial, is_null, least, most), name, pool in lines:
        if given.words and not any(word in f"{label}, {name}" for word in given.words):
            continue
        rates = [rate(trial, pool, size, given.trials // (1 if is_null else 5)) for size in SIZES]
        print(f"| {label} | {name} | " + " | ".join(f"{100 * each:.1f}" for each in rates) + " |", flush=True)
        if not least <= min(rates) <= max(rates) <= most or (
            "GPT-J" in label and rates[SIZES.index(300)] < 0.75
        ):
            missed.append(f"{label}, {name}")
    sys.exit(f"Outside the targets: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
