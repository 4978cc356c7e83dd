"""The table for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from mpc_eval.reports import cells
from mpc_eval.reports.cells import interval, number
from mpc_eval.reports.grid import fitted, grid, paragraph
from mpc_eval.result import Comparison, Confusion, Description, Estimate, Result, System
from mpc_eval.support.names import counted

_MAX_MATRIX_LABELS = 16


def terminal(result: Result, width: int = 80) -> str:
    if result.checks:
        return "\n".join(_gate(result, width)) + "\n"
    lines = _one_system(result, width) if len(result.systems) == 1 else _side_by_side(result, width)
    if result.comparisons:
        lines += _comparisons(result, width)
    else:
        for system in result.systems:
            if system.confusion:
                lines += _acts(system.name, system.confusion, width)
            lines += _slices(result, system, width)
    return "\n".join([*lines, *_notes(result, width)]) + "\n"


def _size(system: System) -> str:
    rows = counted(system.rows, "row")
    return rows if system.unit == "row" else f"{rows} in {counted(system.units, system.unit)}"


def _heading(text: str, result: Result, width: int) -> list[str]:
    return [*paragraph(text, width), *paragraph(cells.runs_sentence(result), width), ""]


def _one_system(result: Result, width: int) -> list[str]:
    [system], rows = result.systems, []
    for name, estimate in system.metrics.items():
        about = result.about(name)
        score = f"{number(estimate.value, about)} {cells.deviation(estimate, about)}".rstrip()
        rows.append([about.title, score, interval(estimate, about) or cells.NOTHING, f"{estimate.rows:,}"])
    table = grid(["metric", "score", "95% interval", "rows"], rows, width)
    return [*_heading(f"{system.name}: {_size(system)}", result, width), *table]


def _column(entries: Iterable[tuple[Estimate | None, Description, int]]) -> list[str]:
    """From estimates and the rows that each might have had: values aligned on their right, then their details."""
    values, tails = [], []
    for estimate, about, size in entries:
        values.append(number(estimate.value if estimate else None, about))
        tail = f" {cells.detail(estimate, about)}".rstrip() if estimate else ""
        tails.append(f"{tail} n={estimate.rows:,}" if estimate and estimate.rows != size else tail)
    longest = max(map(len, tails))
    return [value + tail.ljust(longest) for value, tail in zip(values, tails, strict=True)]


def _side_by_side(result: Result, width: int) -> list[str]:
    systems = result.systems
    metrics = {name: result.about(name) for name in cells.metric_names(systems)}
    columns = [
        _column((system.metrics.get(name), about, system.rows) for name, about in metrics.items())
        for system in systems
    ]
    rows = [list(row) for row in zip((about.title for about in metrics.values()), *columns, strict=True)]
    heading = "Scores with 95% intervals"
    if len(set(map(_size, systems))) > 1:
        rows.append(["rows", *(f"{system.rows:,}" for system in systems)])
    else:
        heading += f", on {_size(systems[0])}"
    return [
        *_heading(heading, result, width),
        *grid(["metric", *(each.name for each in systems)], rows, width),
    ]


def _slices(result: Result, system: System, width: int) -> Iterator[str]:
    metrics = {name: result.about(name) for name in system.metrics}
    for field, slices in system.slices.items():
        columns = [
            _column((part.metrics[name], about, part.rows) for part in slices.values())
            for name, about in metrics.items()
        ]
        rows = list(zip(slices, (f"{part.rows:,}" for part in slices.values()), *columns, strict=True))
        yield from [*paragraph(f"{system.name} by {field}", width), ""]
        yield from grid([field, "rows", *(about.title for about in metrics.values())], rows, width)


def _acts(name: str, confusion: Confusion, width: int) -> Iterator[str]:
    """Columns carry the numbers of the rows' labels, which keeps ten acts within 80 characters."""
    small = len(confusion.labels) <= _MAX_MATRIX_LABELS
    header = [
        str(i + 1) if label in confusion.per_label else "none" for i, label in enumerate(confusion.labels)
    ]
    rows = [
        [f"{index + 1:>2} {label}" if small else label]
        + [f"{score:.1f}" for score in (scores.precision, scores.recall, scores.f1)]
        + ([str(count or ".") for count in confusion.counts[index]] if small else [f"{scores.rows:,}"])
        for index, (label, scores) in enumerate(confusion.per_label.items())
    ]
    layout = (
        "rows are gold acts, numbered columns are predicted acts"
        if small
        else "the matrix is in --format json"
    )
    yield from [*paragraph(f"Acts of {name} ({layout})", width), ""]
    yield from grid(["act", "P", "R", "F1", *(header if small else ["rows"])], rows, width)[:-1]
    majority = confusion.majority
    text = f"Majority baseline ({majority.label}): "
    text += f"accuracy {majority.accuracy:.2f}, macro-F1 {majority.macro_f1:.2f}"
    yield from [*paragraph(text, width), ""]


def _verdict(comparison: Comparison) -> str:
    if comparison.decided:
        return comparison.verdict.upper()
    if comparison.p is None:
        return "untested" if comparison.difference is not None else comparison.verdict
    if not (size := comparison.detectable):
        return "not significant"
    return f"not significant ({size:{'.2f' if size >= 0.01 else '.1g'}})"


def _comparisons(result: Result, width: int) -> Iterator[str]:
    tables: dict[tuple[tuple[str, str], str, str, str], list[Comparison]] = {}
    for each in result.comparisons:
        tables.setdefault((each.where, each.baseline, each.system, each.test), []).append(each)
    for ((field, value), baseline, system, test), table in tables.items():
        where = f", {field} = {value}" if field else ""
        yield from paragraph(f"{system} minus {baseline}{where}: {cells.TEST_TITLES.get(test, test)}", width)
        yield from ["", *_test_table(result, table, width), ""]
    runs = " and include the variance between runs" if cells.runs_sentence(result) else ""
    text = f"Tests are paired by {result.systems[0].unit}{runs}. Significant means Holm p < {result.alpha:g}."
    if any(comparison.detectable for comparison in result.comparisons):
        text += " In brackets: the smallest difference that is detectable with 80% power."
    yield from paragraph(text, width)


def _test_table(result: Result, table: Sequence[Comparison], width: int) -> list[str]:
    rows, notes = [], []
    for each in table:
        about = result.about(each.metric)
        bounds = interval(each, about, "+").replace(" ", "") or cells.NOTHING
        p_values = (cells.p_value(each.p), cells.p_value(each.p_adjusted))
        rows.append([about.title, number(each.difference, about, "+"), bounds, *p_values, _verdict(each)])
        notes.append((about.title, each.reason or cells.ratio(each)))
    header = ["metric", "diff", "95% interval", "p", "Holm p", "verdict"]
    return [*grid(header, rows, width, (0, 5))[:-1], *_indented(cells.by_reason(notes), width)]


def _indented(lines: Iterable[str], width: int) -> list[str]:
    return [piece for line in lines for piece in paragraph(line, width, "  ")]


def _notes(result: Result, width: int) -> Iterator[str]:
    reasons = (
        (result.about(name).title, estimate.reason)
        for system in result.systems
        for name, estimate in system.metrics.items()
    )
    if notes := _indented(cells.by_reason(reasons), width):
        yield from ["Notes:", *notes]
    for system in result.systems:
        if system.vector_coverage and not system.floor:
            shares = ", ".join(f"{share:.1f}% in {side}" for side, share in system.vector_coverage.items())
            yield from paragraph(f"Tokens with a vector ({system.name}): {shares}", width)
    if skipped := _indented(cells.skipped_lines(result), width):
        yield from ["Not computed:", *skipped]
    signature = paragraph("Signature: " + result.signature.replace("|", "| "), width)
    yield from (line.replace("| ", "|") for line in signature)


def _gate(result: Result, width: int) -> Iterator[str]:
    titles = [fitted(result.about(check.metric).title, width // 3) for check in result.checks]
    column = max(map(len, titles))
    for check, title in zip(result.checks, titles, strict=True):
        lead = f"{'ok  ' if check.passed else 'FAIL'}  {title:<{column}}  "
        where = "".join(f"{field} = {value}: " for field, value in (check.slice or {}).items())
        first, *rest = paragraph(where + check.message, width - len(lead))
        yield from [lead + first, *(" " * len(lead) + line for line in rest)]
    yield from ["", *paragraph(cells.gate_summary(result), width)]
