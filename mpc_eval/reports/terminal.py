"""The table for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from mpc_eval.reports import cells
from mpc_eval.reports.cells import interval, number, title
from mpc_eval.reports.grid import grid, paragraph
from mpc_eval.result import Comparison, Confusion, Estimate, Result, System

_MAX_MATRIX_LABELS = 16


def terminal(result: Result, width: int = 80) -> str:
    if result.checks:
        return "\n".join(_gate(result, width)) + "\n"
    systems = result.systems
    lines = _one_system(systems[0], width) if len(systems) == 1 else _side_by_side(systems, width)
    if result.comparisons:
        lines += _comparisons(result, width)
    else:
        for system in systems:
            lines += _acts(system.name, system.confusion, width) if system.confusion else []
            lines += _slices(system, width)
    return "\n".join([*lines, *_notes(result, width)]) + "\n"


def _size(system: System) -> str:
    dialogues = (
        f" in {system.units:,} dialogue{'s' * (system.units != 1)}" if system.unit == "dialogue" else ""
    )
    return f"{system.rows:,} row{'s' * (system.rows != 1)}{dialogues}"


def _one_system(system: System, width: int) -> list[str]:
    rows = [
        [title(name), number(estimate.value), interval(estimate) or "-", f"{estimate.rows:,}"]
        for name, estimate in system.metrics.items()
    ]
    table = grid(["metric", "score", "95% interval", "rows"], rows, width)
    return [*paragraph(f"{system.name}: {_size(system)}", width), "", *table]


def _column(estimates: Sequence[Estimate | None], sizes: Sequence[int]) -> list[str]:
    """Values aligned on their right, each with its interval, and its rows where those are not all."""
    tails = [
        f" {interval(each)}{f' n={each.rows:,}' if each.rows != size else ''}".replace("  ", " ").rstrip()
        if each
        else ""
        for each, size in zip(estimates, sizes, strict=True)
    ]
    longest = max(map(len, tails))
    return [
        number(each.value if each else None) + tail.ljust(longest)
        for each, tail in zip(estimates, tails, strict=True)
    ]


def _side_by_side(systems: Sequence[System], width: int) -> list[str]:
    names = cells.metric_names(systems)
    columns = [_column([s.metrics.get(name) for name in names], [s.rows] * len(names)) for s in systems]
    rows = [list(row) for row in zip(map(title, names), *columns, strict=True)]
    sizes = dict.fromkeys(map(_size, systems))
    if len(sizes) > 1:
        rows.append(["rows", *(f"{system.rows:,}" for system in systems)])
    heading = "Scores with 95% intervals" + (f", on {_size(systems[0])}" if len(sizes) == 1 else "")
    return [heading, "", *grid(["metric", *(system.name for system in systems)], rows, width)]


def _slices(system: System, width: int) -> Iterator[str]:
    for field, slices in system.slices.items():
        sizes = [part.rows for part in slices.values()]
        columns = [
            _column([part.metrics[name] for part in slices.values()], sizes) for name in system.metrics
        ]
        rows = list(zip(slices, (f"{size:,}" for size in sizes), *columns, strict=True))
        yield from [*paragraph(f"{system.name} by {field}", width), ""]
        yield from grid([field, "rows", *map(title, system.metrics)], rows, width)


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
    layout = "rows are gold, numbered columns predicted" if small else "the matrix is in --format json"
    yield from [*paragraph(f"Acts of {name} ({layout})", width), ""]
    yield from grid(["act", "P", "R", "F1", *(header if small else ["rows"])], rows, width)[:-1]
    floor = confusion.majority
    text = f"Always {floor.label} would score: accuracy {floor.accuracy:.2f}, macro-F1 {floor.macro_f1:.2f}"
    yield from [*paragraph(text, width), ""]


def _verdict(comparison: Comparison) -> str:
    if comparison.decided:
        return comparison.verdict.upper()
    if comparison.p is None:
        return "untested" if comparison.difference is not None else comparison.verdict
    size = comparison.detectable
    return "undecided" + (f" ({size:.2f})" if size and size >= 0.01 else f" ({size:.1g})" if size else "")


def _comparisons(result: Result, width: int) -> Iterator[str]:
    tables: dict[tuple[tuple[str, str], str, str, str], list[Comparison]] = {}
    for c in result.comparisons:
        tables.setdefault((c.where, c.baseline, c.system, c.test), []).append(c)
    for ((field, value), baseline, system, test), table in tables.items():
        where = f", {field} = {value}" if field else ""
        rows = [
            [
                title(c.metric),
                number(c.difference, "+"),
                interval(c, "+").replace(" ", "") or "-",
                cells.p_value(c.p),
                cells.p_value(c.p_adjusted),
                _verdict(c),
            ]
            for c in table
        ]
        yield from [*paragraph(f"{system} minus {baseline}{where}: {cells.TEST_TITLES[test]}", width), ""]
        header = ["metric", "diff", "95% interval", "p", "Holm p", "verdict"]
        yield from grid(header, rows, width, (0, 5))[:-1]
        yield from _indented(cells.by_reason((c.metric, c.reason) for c in table), width)
        yield ""
    unit = result.systems[0].unit
    text = f"Tests pair {unit}s, and a verdict needs Holm p < {result.alpha:g}."
    if any(comparison.detectable for comparison in result.comparisons):
        text += " In brackets: the smallest difference that this test set would detect four times in five."
    yield from paragraph(text, width)


def _indented(lines: Iterable[str], width: int) -> list[str]:
    return [piece for line in lines for piece in paragraph(line, width, "  ")]


def _notes(result: Result, width: int) -> Iterator[str]:
    reasons = (
        (name, estimate.reason) for system in result.systems for name, estimate in system.metrics.items()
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
    column = max(len(title(check.metric)) for check in result.checks)
    for check in result.checks:
        lead = f"{'ok  ' if check.passed else 'FAIL'}  {title(check.metric):<{column}}  "
        first, *rest = paragraph(check.message, width - len(lead))
        yield from [lead + first, *(" " * len(lead) + line for line in rest)]
    yield from ["", *paragraph(gate_summary(result), width)]


def gate_summary(result: Result) -> str:
    failed, total = sum(not check.passed for check in result.checks), len(result.checks)
    against = f" against {result.systems[0].name}" if len(result.systems) > 1 else ""
    outcome = f"FAILED {failed} of {total}" if failed else f"passed {total} of {total}"
    return f"Gate: {result.systems[-1].name} {outcome} checks{against}."
