"""How numbers and names read in every format that is meant for people."""

from collections.abc import Iterable, Iterator

from mpc_eval.metrics.catalogue import catalogue
from mpc_eval.result import Comparison, Estimate, Result, System

TEST_TITLES = {"ttest": "paired t-test", "bootstrap": "paired bootstrap", "permutation": "permutation test"}

Verdicts = dict[tuple[tuple[str, str], str, str], str]
"""By slice, system and metric."""


def title(metric: str) -> str:
    return catalogue()[metric].title if metric in catalogue() else metric


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:{sign}.2f}" if abs(value) < 1e6 else f"{value:{sign}.2e}"


def interval(bounded: Estimate | Comparison, sign: str = "") -> str:
    return "" if bounded.low is None else f"[{number(bounded.low, sign)}, {number(bounded.high, sign)}]"


def p_value(p: float | None, digits: int = 3) -> str:
    return "-" if p is None else f"<{10**-digits:.{digits}f}" if p < 10**-digits else f"{p:.{digits}f}"


def metric_names(systems: Iterable[System]) -> list[str]:
    """Those that any system has, in the order in which they were asked for."""
    names: list[str] = []
    for system in systems:
        position = 0
        for name in system.metrics:
            if name not in names:
                names.insert(position, name)
            position = names.index(name) + 1
    return names


def tests(result: Result) -> list[str]:
    return list(dict.fromkeys(comparison.test for comparison in result.comparisons))


def verdicts(result: Result) -> Verdicts:
    """Of each system against the first, where a test could be made. Several tests must agree."""
    found: Verdicts = {}
    for c in result.comparisons:
        if c.p is not None and c.baseline == result.systems[0].name:
            place = (c.where, c.system, c.metric)
            found[place] = c.verdict if found.get(place, c.verdict) == c.verdict else "undecided"
    return found


def by_reason(reasons: Iterable[tuple[str, str | None]]) -> list[str]:
    """From metrics and why each lacks a figure, one line for each reason."""
    groups: dict[str, dict[str, None]] = {}
    for metric, reason in reasons:
        if reason:
            groups.setdefault(reason, {})[title(metric)] = None
    return [f"{', '.join(titles)}: {reason}" for reason, titles in groups.items()]


def skipped_lines(result: Result) -> Iterator[str]:
    """What could not be computed, with metrics that need the same thing on one line."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    real = [system for system in result.systems if not system.floor]
    for metric, need in {m: need for system in real for m, need in system.skipped.items()}.items():
        lacking = tuple(system.name for system in real if metric in system.skipped)
        groups.setdefault((need, () if len(lacking) == len(real) else lacking), []).append(metric)
    for (need, lacking), metrics in groups.items():
        whose = f" of {', '.join(lacking)}" if lacking else ""
        family = metrics[0].partition("_")[0] + "_"
        short = len(metrics) > 2 and all(metric.startswith(family) for metric in metrics)
        yield f"{family + '*' if short else ', '.join(metrics)}{whose}: {need}"
