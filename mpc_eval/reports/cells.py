"""The formatting of numbers and names that all human-readable formats share."""

from collections.abc import Iterable, Iterator

from mpc_eval.result import Check, Comparison, Description, Estimate, Result, System
from mpc_eval.support.names import counted

NOTHING = "-"
TEST_TITLES = {"ttest": "paired t-test", "bootstrap": "paired bootstrap", "permutation": "permutation test"}

Verdicts = dict[tuple[tuple[str, str], str, str], str]
"""By slice, system and metric."""


def number(value: float | None, about: Description | None = None, sign: str = "") -> str:
    if value is None:
        return NOTHING
    return f"{value:{sign}.{about.decimals if about else 2}f}" if abs(value) < 1e6 else f"{value:{sign}.2e}"


def interval(bounded: Estimate | Comparison, about: Description | None = None, sign: str = "") -> str:
    if bounded.low is None:
        return ""
    return f"[{number(bounded.low, about, sign)}, {number(bounded.high, about, sign)}]"


def deviation(estimate: Estimate, about: Description) -> str:
    return "" if estimate.sd is None else f"± {number(estimate.sd, about)}"


def detail(estimate: Estimate, about: Description, with_interval: bool = True) -> str:
    """What follows a score: its deviation over runs, and its interval."""
    return f"{deviation(estimate, about)} {interval(estimate, about) if with_interval else ''}".strip()


def ratio(comparison: Comparison) -> str | None:
    if comparison.ratio is None:
        return None
    text = f"tested as a ratio, which is {comparison.ratio:.4g}"
    if comparison.low is not None and comparison.ratio_low and comparison.ratio_high:
        text += f" [{comparison.ratio_low:.4g}, {comparison.ratio_high:.4g}]"
    return text


def p_value(p: float | None, digits: int = 3) -> str:
    if p is None:
        return NOTHING
    return f"<{10**-digits:.{digits}f}" if p < 10**-digits else f"{p:.{digits}f}"


def metric_names(systems: Iterable[System]) -> list[str]:
    """The metrics that any system has, in the order in which they were requested."""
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
    """The verdict of each system against the first, where a test could be made. Several tests must agree."""
    found: Verdicts = {}
    for c in result.comparisons:
        if c.p is not None and c.baseline == result.systems[0].name:
            place = (c.where, c.system, c.metric)
            found[place] = c.verdict if found.get(place, c.verdict) == c.verdict else "undecided"
    return found


def tests_in_words(result: Result) -> str:
    return " and the ".join(TEST_TITLES.get(test, test) for test in tests(result))


def runs_sentence(result: Result) -> str:
    """Empty unless some system has several runs."""
    counts = {
        system.name: len(system.runs) if system.runs else 1 for system in result.systems if not system.floor
    }
    if max(counts.values(), default=1) == 1:
        return ""
    if len(set(counts.values())) == 1:
        return f"Mean ± s.d. over {max(counts.values())} runs."
    listed = ", ".join(f"{counted(count, 'run')} of {name}" for name, count in counts.items())
    return f"Mean ± s.d. over {listed}."


def check_title(result: Result, check: Check) -> str:
    where = "".join(f", {field} = {value}" for field, value in (check.slice or {}).items())
    return result.about(check.metric).title + where


def gate_summary(result: Result) -> str:
    failed, total = sum(not check.passed for check in result.checks), len(result.checks)
    against = f" against {result.systems[0].name}" if len(result.systems) > 1 else ""
    outcome = f"FAILED {failed} of {total}" if failed else f"passed {total} of {total}"
    return f"Gate: {result.systems[-1].name} {outcome} checks{against}."


def by_reason(reasons: Iterable[tuple[str, str | None]]) -> list[str]:
    """From metrics' titles and why each lacks a figure, one line for each reason."""
    groups: dict[str, dict[str, None]] = {}
    for title, reason in reasons:
        if reason:
            groups.setdefault(reason, {})[title] = None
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
