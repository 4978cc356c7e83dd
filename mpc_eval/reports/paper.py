"""The content of the tables for a paper, which Markdown, LaTeX and HTML share. Each row is a system."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mpc_eval.reports import cells
from mpc_eval.result import UNDECIDED, WHOLE, Estimate, Result
from mpc_eval.support.errors import InputError, excerpt

BETTER, WORSE, DIFFERS = "*", "†", "‡"
_MARKS = {"better": BETTER, "worse": WORSE, "higher": DIFFERS, "lower": DIFFERS}


@dataclass(frozen=True)
class PaperStyle:
    """What the tables show in addition to the scores."""

    intervals: bool = False
    p_values: bool = False
    label: str | None = None

    def __post_init__(self) -> None:
        if self.label is not None and not re.fullmatch(r"[A-Za-z0-9:._-]+", self.label):
            raise InputError(
                f"the label {excerpt(self.label)} may hold letters, digits and : . _ -, as in tab:main"
            )

    def label_of(self, index: int) -> str | None:
        """Further tables are numbered."""
        return f"{self.label}-{index + 1}" if self.label and index else self.label


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    mark: str = ""
    detail: str = ""
    """What follows the mark: the deviation over runs, the interval."""


@dataclass(frozen=True)
class PaperTable:
    header: list[str]
    rows: list[list[Cell]]
    caption: str
    names: int = 1
    """How many columns at the left hold names or words."""

    @staticmethod
    def of_text(header: list[str], rows: list[list[str]], caption: str, names: int) -> "PaperTable":
        return PaperTable(header, [list(map(Cell, row)) for row in rows], caption, names)


def paper_tables(result: Result, style: PaperStyle) -> Iterator[PaperTable]:
    if result.checks:
        yield check_table(result)
        return
    yield from score_tables(result, style.intervals or len(result.systems) == 1)
    several_baselines = len({comparison.baseline for comparison in result.comparisons}) > 1
    if result.comparisons and (style.p_values or several_baselines):
        yield comparison_table(result)
    if len(result.systems) == 1 and (confusion := result.systems[0].confusion):
        gold = zip(confusion.per_label, confusion.counts, strict=False)
        rows = [[label, *map(str, counts)] for label, counts in gold]
        yield PaperTable.of_text(
            ["Gold act", *confusion.labels], rows, "Confusion matrix of acts; columns are predicted acts.", 1
        )


def score_tables(result: Result, intervals: bool = False) -> Iterator[PaperTable]:
    """The whole test set, then one table for each field that it is sliced by."""
    systems, scores = result.systems, _Scores(result, intervals)
    header = [each.title + (" ↓" if each.direction < 0 else "") for each in map(result.about, scores.names)]
    caption = _caption(result, intervals)
    yield PaperTable(
        ["System", *header], scores.rows({each.name: each.metrics for each in systems}, WHOLE), caption
    )
    for field in systems[0].slices:
        rows = []
        for value in dict.fromkeys(value for system in systems for value in system.slices[field]):
            parts = {each.name: each.slices[field][value] for each in systems if value in each.slices[field]}
            scored = scores.rows({name: part.metrics for name, part in parts.items()}, (field, value))
            for (name, *figures), part in zip(scored, parts.values(), strict=True):
                rows.append([Cell(value), name, Cell(f"{part.rows:,}"), *figures])
        yield PaperTable([field, "System", "Rows", *header], rows, f"By {field}. {caption}", names=2)


class _Scores:
    """Makes the rows of a result's tables of scores."""

    def __init__(self, result: Result, intervals: bool) -> None:
        self.result, self.intervals = result, intervals
        self.names = cells.metric_names(result.systems)
        self.incomparable, self.verdicts = result.incomparable(), cells.verdicts(result)

    def rows(self, systems: Mapping[str, Mapping[str, Estimate]], where: tuple[str, str]) -> list[list[Cell]]:
        rows = {system: [Cell(system)] for system in systems}
        for name in self.names:
            about = self.result.about(name)
            estimates = {system: metrics.get(name) for system, metrics in systems.items()}
            shown = {
                system: cells.number(each.value if each else None, about)
                for system, each in estimates.items()
            }
            best = self._best(name, [text for text in shown.values() if text != cells.NOTHING])
            for system, estimate in estimates.items():
                mark = _MARKS.get(self.verdicts.get((where, system, name), ""), "")
                detail = cells.detail(estimate, about, self.intervals) if estimate else ""
                rows[system].append(Cell(shown[system], shown[system] == best, mark, detail))
        return list(rows.values())

    def _best(self, name: str, shown: list[str]) -> str | None:
        """The best score. Rounded scores are compared, so that all scores that look equal are bold."""
        direction = self.result.about(name).direction
        if len(shown) < 2 or not direction or name in self.incomparable:
            return None
        return max(shown, key=lambda text: direction * float(text))


def _caption(result: Result, intervals: bool) -> str:
    first = result.systems[0]
    sizes = " or ".join(dict.fromkeys(f"{system.rows:,}" for system in result.systems))
    caption = f"Scores with 95% intervals, on {sizes} replies" if intervals else f"Scores on {sizes} replies"
    caption += "." if len(result.systems) == 1 else ", the best in bold."
    if runs := cells.runs_sentence(result):
        caption += f" {runs}"
    if result.comparisons:
        units = f"runs and {first.unit}s" if runs else f"{first.unit}s"
        caption += (
            f" {BETTER} better and {WORSE} worse than {first.name} by the {cells.tests_in_words(result)} over"
            f" {units}, two-sided, at p < {result.alpha:g} after Holm's correction."
        )
        if any(_MARKS.get(comparison.verdict) == DIFFERS for comparison in result.comparisons):
            caption += f" {DIFFERS} higher or lower, where neither is better."
    if incomparable := ", ".join(result.about(name).title for name in result.incomparable()):
        caption += f" Not comparable, since token counts or gold fields differ: {incomparable}."
    return caption


def comparison_table(result: Result) -> PaperTable:
    """The table of tests. A column with the same value in every row is described in the caption instead."""
    tested = result.comparisons
    words = {
        "Slice": [" = ".join(each.where) if each.slice else "all" for each in tested],
        "Baseline": [each.baseline for each in tested],
        "System": [each.system for each in tested],
        "Metric": [result.about(each.metric).title for each in tested],
        "Test": [each.test for each in tested],
        "Verdict": [each.verdict.replace(UNDECIDED, "not significant") for each in tested],
    }
    for column in ("Slice", "Baseline", "Test"):
        if len(set(words[column])) == 1:
            del words[column]
    rows = []
    for each, *names in zip(tested, *words.values(), strict=True):
        about = result.about(each.metric)
        difference = f"{cells.number(each.difference, about, '+')} {cells.interval(each, about, '+')}".strip()
        rows.append([*names, difference, cells.p_value(each.p), cells.p_value(each.p_adjusted)])
    baseline = "its baseline" if "Baseline" in words else tested[0].baseline
    caption = (
        f"Each system minus {baseline}, with the 95% interval, by the {cells.tests_in_words(result)}, two-sided. "
        f"Significant means p < {result.alpha:g} after Holm's correction."
    )
    return PaperTable.of_text([*words, "Difference", "p", "Holm p"], rows, caption, len(words))


def check_table(result: Result) -> PaperTable:
    """A gate's checks, the failed ones first."""
    rows = [
        [
            Cell("ok") if check.passed else Cell("FAIL", bold=True),
            *map(Cell, (cells.check_title(result, check), check.rule, check.message)),
        ]
        for check in sorted(result.checks, key=lambda check: check.passed)
    ]
    return PaperTable(["Result", "Metric", "Rule", "Why"], rows, cells.gate_summary(result), 4)
