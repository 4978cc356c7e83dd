"""The judge's metrics by name. Every command imports this, so it imports no client."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from mpc_eval.data.row import Row, rows_of
from mpc_eval.metrics.base import Basis, Coverage, Metric, Scored
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.formula import Formula, percentage
from mpc_eval.metrics.judge import length_control
from mpc_eval.metrics.judge.criteria import BUILT_IN, Criterion, load_criteria
from mpc_eval.metrics.judge.prompts import context_of
from mpc_eval.options import JudgeOptions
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
    from mpc_eval.metrics.judge.scorer import score

    return score(rows, names, options)


def metrics(options: JudgeOptions) -> Sequence[Metric]:
    # Naming a judge and no metric would otherwise do nothing.
    by_default = bool(options.judge) and not options.calibrate
    settings = (options.judge_turns, options.judge_max_missing, by_default)
    if options.judge_criteria is None:
        return _built_in(*settings)
    return _metrics(load_criteria(options.judge_criteria), *settings)


@lru_cache(maxsize=8)
def _built_in(turns: int | None, max_missing: float, by_default: bool) -> Sequence[Metric]:
    """Cached, since every call of ``score`` needs them."""
    return _metrics(BUILT_IN, turns, max_missing, by_default)


def _metrics(
    criteria: Mapping[str, Criterion], turns: int | None, max_missing: float, by_default: bool
) -> Sequence[Metric]:
    basis = Basis("conversations shown to the judge", partial(_fingerprints, turns))
    found = []
    for name, criterion in criteria.items():
        rating, default = _rating(name, criterion, max_missing), by_default and name == "overall"
        if criterion.level == "conversation":
            needs = "whole conversations" + " with personas" * (criterion.needs == "persona")
            found.append(replace(rating, needs=needs, level="conversation", groups=("conversation",)))
        else:
            found.append(replace(rating, basis=basis, default=default, groups=("judge",)))
            found += _win_rates(name, criterion, max_missing)
    return found


def _rating(name: str, criterion: Criterion, max_missing: float) -> Metric:
    low, high = criterion.scale
    return Metric(
        f"judge_{name}",
        f"Judge {name}",
        f"An LLM's mean rating from {low} to {high}: {' '.join(criterion.question.split())}",
        _NEEDS[criterion.needs],
        formula=Formula(lowest=low, highest=high, evidence=None),
        scorer=ask_the_judge,
        direction=-1 if criterion.lower_is_better else 1,
        named_only=True,
        sparse=criterion.needs in ("addressee", "persona"),
        remarks=partial(_remarks, f"judge_{name}", criterion, max_missing),
    )


def _win_rates(name: str, criterion: Criterion, max_missing: float) -> Iterator[Metric]:
    plain = replace(
        _rating(name, criterion, max_missing),
        name=f"win_{name}",
        title=f"Win {name}",
        definition=f"How often an LLM prefers the reply to the first system's for {name}. A tie counts half.",
        formula=Formula(evidence=None),
        direction=1,
        against_first=True,
        companions=(f"win_{name}_lc", f"win_{name}_flips"),
        remarks=partial(_remarks, f"win_{name}", criterion, max_missing),
    )
    yield plain
    companion = replace(plain, companions=(plain.name,), gated=False, pooled=True)
    yield replace(
        companion,
        name=f"win_{name}_lc",
        title=f"Win {name} LC",
        definition=f"The length-controlled win_{name}: an estimate for replies of equal length.",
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
        definition=f"The share of pairs for win_{name} whose verdict changed with their order.",
        formula=Formula(percentage, explain=lambda _: "no pair was judged"),
        neutral=True,
        tested=False,
    )


def _remarks(metric: str, criterion: Criterion, max_missing: float, coverage: Coverage) -> Iterator[str]:
    from mpc_eval.metrics.judge.scorer import refuse_many_missing

    missing, asked = coverage.tallies[f"{metric} missing"], coverage.tallies[f"{metric} asked"]
    refuse_many_missing(metric, criterion, missing, asked, max_missing, "These figures are for one system")
    if missing:
        yield f"the judge gave no verdict for {missing:,} of {asked:,} {criterion.units}, which {metric} excludes"


def _fingerprints(turns: int | None, block: Block) -> Array:
    """Ratings of two systems are comparable only if one file does not tell the judge more than the other."""
    return np.array(
        [zlib.crc32(context_of(row, turns).text.encode()) for row in rows_of(block.records)], np.uint32
    )
