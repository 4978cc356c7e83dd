"""The leaderboard as text, for a terminal or as Markdown."""

import textwrap
from collections.abc import Iterator, Sequence

from mpc_eval.result import Comparison, Estimate
from reference_models.benchmark.leaderboard import Column, Standing

Cell = tuple[str, str]
"""A figure and its interval, which a terminal puts on two lines."""

_MARKS = {"better": " ↑", "worse": " ↓"}
_LEGEND = (
    "In brackets: 95% intervals. ↑ and ↓: better and worse than the task's best floor, by a paired t-test with Holm's "
    "correction over the column, at p < 0.05."
)
_WIDTH = 100


def render(standings: Sequence[Standing], form: str) -> str:
    """``form`` is ``table`` or ``markdown``. Systems' names are those of folders, and so need no escapes."""
    columns = [column for standing in standings for column in standing.columns]
    markdown = form == "markdown"
    table = _markdown if markdown else _terminal
    notes = [_note(standing) for standing in standings]
    blocks = [table(["system", *(column.title for column in columns)], list(_rows(columns)))]
    if markdown:
        blocks += [_LEGEND, "\n".join(f"- {note}" for note in notes)]
    else:
        wrapped = [
            textwrap.fill(note, _WIDTH, subsequent_indent="  ", break_on_hyphens=False) for note in notes
        ]
        blocks += [textwrap.fill(_LEGEND, _WIDTH), "\n".join(wrapped)]
    if contrasts := [_contrast(column, each) for column in columns for each in column.between_settings]:
        header = ["setting", "metric", "difference", "Holm p", "verdict"]
        blocks += ["Each setting minus the same model's first:", table(header, contrasts)]
    return "\n\n".join(blocks) + "\n"


def _digits(column: Column) -> int:
    return 3 if column.metric == "bits_per_byte" else 1


def _cell(estimate: Estimate | None, digits: int, mark: str = "") -> Cell:
    if estimate is None:
        return "", ""
    spread = "" if estimate.sd is None else f" ± {estimate.sd:.{digits}f}"
    figure = f"{estimate.value:.{digits}f}{spread}{mark}"
    if estimate.low is None:
        return figure, ""
    return figure, f"[{estimate.low:.{digits}f}, {estimate.high:.{digits}f}]"


def _rows(columns: Sequence[Column]) -> Iterator[tuple[str, list[Cell]]]:
    for name in dict.fromkeys(name for column in columns for name in column.models):
        cells = []
        for column in columns:
            test = column.against_floor.get(name)
            mark = _MARKS.get(test.verdict, "") if test else ""
            cells.append(_cell(column.models.get(name), _digits(column), mark))
        yield name, cells
    best = [_cell(column.floors.get(column.best_floor or ""), _digits(column)) for column in columns]
    if any(figure for figure, _ in best):
        yield "best floor", best
    # Chance is a known figure, and has no interval.
    chance = [(_cell(column.floors.get("chance"), _digits(column))[0], "") for column in columns]
    if any(figure for figure, _ in chance):
        yield "chance", chance


def _note(standing: Standing) -> str:
    sentences = [f"{standing.task}: {standing.examples:,} examples."]
    for way, names in standing.scored_by.items():
        who = "" if len(standing.scored_by) == 1 else f": {', '.join(names)}"
        sentences.append(f"Chosen by {way}{who}.")
    for name, count in standing.unreadable.items():
        sentences.append(
            f"{name} gave {count:,} answers that name no one option (see answer_text in its file)."
        )
    for column in standing.columns:
        if column.floors:
            floors = ", ".join(f"{name} {estimate.value:.1f}" for name, estimate in column.floors.items())
            sentences.append(f"Floors: {floors}.")
            if not any(test.verdict == "better" for test in column.against_floor.values()):
                sentences.append("No model is shown to beat the best.")
    return " ".join(sentences)


def _contrast(column: Column, test: Comparison) -> tuple[str, list[Cell]]:
    digits = _digits(column)
    difference = "" if test.difference is None else f"{test.difference:+.{digits}f}"
    interval = "" if test.low is None else f"[{test.low:+.{digits}f}, {test.high:+.{digits}f}]"
    p = ""
    if test.p_adjusted is not None:
        p = "<0.001" if test.p_adjusted < 0.001 else f"{test.p_adjusted:.3f}"
    return test.system, [(column.title, ""), (difference, interval), (p, ""), (test.verdict, "")]


def _markdown(header: Sequence[str], rows: Sequence[tuple[str, list[Cell]]]) -> str:
    lines = [list(header), [":--"] + ["--:"] * (len(header) - 1)]
    for name, cells in rows:
        lines.append([f"`{name}`", *(" ".join(cell).strip() for cell in cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _terminal(header: Sequence[str], rows: Sequence[tuple[str, list[Cell]]]) -> str:
    lines = [list(header)]
    for name, cells in rows:
        lines.append([name, *(figure for figure, _ in cells)])
        if any(interval for _, interval in cells):
            lines.append(["", *(interval for _, interval in cells)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (
        "  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)) for line in lines
    )
    return "\n".join(line.rstrip() for line in padded)
