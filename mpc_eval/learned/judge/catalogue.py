"""The judge's metrics by name. Every command imports this, so it imports no client."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mpc_eval.learned.judge import length_control
from mpc_eval.learned.judge.criteria import Criterion, load_criteria
from mpc_eval.learned.judge.options import JudgeOptions
from mpc_eval.learned.judge.prompts import scene
from mpc_eval.metrics.base import Basis, Coverage, Metric, Scored
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.formula import Formula, percentage
from mpc_eval.records.row import Row, rows_of
from mpc_eval.support.arrays import Array

if TYPE_CHECKING:
    from mpc_eval.options import Options

_NEEDS = {
    None: "a reply",
    "context": "a context",
    "addressee": "a context, and an addressee or reply_to",
    "persona": "the speaker's persona",
}


def ask_the_judge(rows: Sequence[Row], names: Sequence[str], options: "Options") -> Scored:
    from mpc_eval.learned.judge.scoring import score

    return score(rows, names, options)


def metrics(options: JudgeOptions) -> Iterator[Metric]:
    basis = Basis("conversations shown to the judge", partial(_fingerprints, options.judge_turns))
    for name, criterion in load_criteria(options.judge_criteria).items():
        # Naming a judge and no metric would otherwise do nothing.
        default = name == "overall" and bool(options.judge) and not options.calibrate
        yield replace(_rating(name, criterion, options), basis=basis, default=default, groups=("judge",))
        yield from _win_rates(name, criterion, options)


def _rating(name: str, criterion: Criterion, options: JudgeOptions) -> Metric:
    low, high = criterion.scale
    return Metric(
        f"judge_{name}",
        f"Judge {name}",
        f"An LLM's mean rating from {low} to {high}: {' '.join(criterion.question.split())}",
        _NEEDS[criterion.needs],
        formula=Formula(lowest=low, highest=high, evidence=None),
        scorer=ask_the_judge,
        named_only=True,
        sparse=criterion.needs in ("addressee", "persona"),
        remarks=partial(_remarks, f"judge_{name}", options),
    )


def _win_rates(name: str, criterion: Criterion, options: JudgeOptions) -> Iterator[Metric]:
    plain = replace(
        _rating(name, criterion, options),
        name=f"win_{name}",
        title=f"Win {name}",
        definition=f"How often an LLM prefers the reply to the first system's for {name}, a tie counting half",
        formula=Formula(evidence=None),
        against_first=True,
        companions=(f"win_{name}_lc", f"win_{name}_flips"),
        remarks=partial(_remarks, f"win_{name}", options),
    )
    yield plain
    companion = replace(plain, companions=(plain.name,), gated=False, pooled=True)
    yield replace(
        companion,
        name=f"win_{name}_lc",
        title=f"Win {name} LC",
        definition=f"win_{name} as it would be with replies of equal length",
        formula=Formula(
            length_control.controlled_rate,
            evidence=None,
            explain=lambda _: "one system's replies are always the longer",
        ),
        finish=length_control.fit,
    )
    yield replace(
        companion,
        name=f"win_{name}_flips",
        title=f"Flips {name}",
        definition=f"The share of pairs for win_{name} whose verdict changed with their order",
        formula=Formula(percentage, explain=lambda _: "no pair was judged"),
        neutral=True,
        tested=False,
    )


def _remarks(metric: str, options: JudgeOptions, coverage: Coverage) -> Iterator[str]:
    from mpc_eval.learned.judge.scoring import refuse_many_missing

    missing, asked = coverage.tallies[f"{metric} missing"], coverage.tallies[f"{metric} asked"]
    refuse_many_missing(metric, missing, asked, options, "Those are one system's rows")
    if missing:
        yield f"the judge gave no verdict for {missing:,} of {asked:,} rows, which {metric} leaves out"


def _fingerprints(turns: int | None, block: Block) -> Array:
    """Ratings of two systems compare only if one file does not tell the judge more than the other."""
    return np.array(
        [zlib.crc32(scene(row, turns).text.encode()) for row in rows_of(block.records)], np.uint32
    )
