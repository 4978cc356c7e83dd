"""The table for a paper, before it is Markdown or LaTeX: systems as rows, the best in bold, significance marks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mpc_eval.metrics.catalogue import catalogue
from mpc_eval.reports import cells
from mpc_eval.result import WHOLE, Estimate, Result

BETTER, WORSE = "*", "†"
_MARKS = {"better": BETTER, "higher": BETTER, "worse": WORSE, "lower": WORSE}


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    mark: str = ""


@dataclass(frozen=True)
class PaperTable:
    header: list[str]
    rows: list[list[Cell]]
    caption: str
    names: int = 1
    """How many columns at the left hold names."""


def paper_tables(result: Result) -> Iterator[PaperTable]:
    names, systems = cells.metric_names(result.systems), result.systems
    header = [cells.title(name) + (" ↓" if _direction(name) < 0 else "") for name in names]
    caption, apart, verdicts = _caption(result), result.apart(), cells.verdicts(result)
    rows = _rows(names, apart, {system.name: system.metrics for system in systems}, verdicts, WHOLE)
    yield PaperTable(["System", *header], rows, caption)
    for field in systems[0].slices:
        rows = []
        for value in dict.fromkeys(value for system in systems for value in system.slices[field]):
            parts = {s.name: s.slices[field][value] for s in systems if value in s.slices[field]}
            scored = _rows(
                names, apart, {name: part.metrics for name, part in parts.items()}, verdicts, (field, value)
            )
            sizes = (Cell(f"{part.rows:,}") for part in parts.values())
            rows += [[Cell(value), row[0], size, *row[1:]] for row, size in zip(scored, sizes, strict=True)]
        yield PaperTable([field, "System", "Rows", *header], rows, f"By {field}. {caption}", names=2)
    if len(systems) == 1 and (confusion := systems[0].confusion):
        gold = zip(confusion.per_label, confusion.counts, strict=False)
        rows = [[Cell(label), *(Cell(str(count)) for count in counts)] for label, counts in gold]
        yield PaperTable(["Gold act", *confusion.labels], rows, "Confusion of acts; columns are predicted.")


def _direction(name: str) -> int:
    metric = catalogue().get(name)
    return metric.direction if metric and not metric.neutral else 0


def _rows(
    names: list[str],
    apart: list[str],
    systems: Mapping[str, Mapping[str, Estimate]],
    verdicts: cells.Verdicts,
    where: tuple[str, str],
) -> list[list[Cell]]:
    rows = {system: [Cell(system)] for system in systems}
    for name in names:
        estimates = {system: metrics.get(name) for system, metrics in systems.items()}
        shown = {
            system: cells.number(estimate.value if estimate else None)
            for system, estimate in estimates.items()
        }
        scores = [float(text) for text in shown.values() if text != "-"]
        # Bold goes by the digits shown, so that what looks like a tie is one.
        rank = _direction(name) if len(scores) > 1 and name not in apart else 0
        best = max(scores, key=lambda score: rank * score) if rank else None
        for system, estimate in estimates.items():
            text = shown[system]
            bold = text != "-" and float(text) == best
            if len(systems) == 1 and estimate:
                text = f"{text} {cells.interval(estimate)}".rstrip()
            mark = _MARKS.get(verdicts.get((where, system, name), ""), "")
            rows[system].append(Cell(text, bold, mark))
    return list(rows.values())


def _caption(result: Result) -> str:
    sizes = " or ".join(dict.fromkeys(f"{system.rows:,}" for system in result.systems))
    if len(result.systems) == 1:
        return f"Scores with 95% intervals, on {sizes} replies."
    caption = f"Scores on {sizes} replies, the best in bold."
    if result.comparisons:
        tests = " and the ".join(cells.TEST_TITLES[test] for test in cells.tests(result))
        caption += (
            f" {BETTER} better and {WORSE} worse than {result.systems[0].name} by the {tests} over"
            f" {result.systems[0].unit}s, two-sided, at p < {result.alpha:g} after Holm's correction."
        )
    if apart := ", ".join(map(cells.title, result.apart())):
        caption += f" Not comparable, since token counts or gold fields differ: {apart}."
    return caption
