"""Writes the difference plot and the confusion matrices as figure files for a paper."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mpc_eval.reports.plots import (
    HeatMap,
    Panel,
    difference_panels,
    heat_maps,
    labels,
    share_text,
    system_labels,
)
from mpc_eval.result import Result
from mpc_eval.support.names import unique_names

_INK = "#1f4e8c"
STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "mpc-eval",
    "text.parse_math": False,  # dollar signs in a name are not a formula
}
UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_PAGE_INCHES = 7.0
_NAME_LENGTH = 36
_ACT_LENGTH = 24


def figure_files(result: Result, folder: Path, formats: Sequence[str]) -> tuple[dict[Path, bytes], list[str]]:
    """The content of each file, and any warnings. The same result always gives the same bytes."""
    files = {}
    with style.context(["default", STYLE]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for name, figure in _figures(result):
            figure.draw_without_rendering()
            figure.set_layout_engine("none")  # laid out once, not again for each format
            for format in formats:
                content = io.BytesIO()
                figure.savefig(content, format=format, dpi=300, metadata=UNDATED.get(format))
                files[folder / f"{name}.{format}"] = content.getvalue()
    notes = (
        []
        if files
        else [
            "no figure was written: the difference plot needs two systems, and a confusion matrix needs acts"
        ]
    )
    if any("missing from" in str(warning.message) for warning in caught):
        notes.append(
            "the font of the figures lacks some characters of your labels; use the SVG files, which keep them as text"
        )
    return files, notes


def _figures(result: Result) -> Iterator[tuple[str, Figure]]:
    names = system_labels(result, _NAME_LENGTH)
    if panels := difference_panels(result, names):
        yield "differences", _differences(result, panels, names)
    maps = heat_maps(result)
    stems = unique_names(
        re.sub(r"\W+", "-", each.system[:50].lower()).strip("-") or "system" for each in maps
    )
    for stem, each in zip(stems, maps, strict=True):
        yield f"confusion-{stem}-counts", _confusion(each, names[each.system], shares=False)
        yield f"confusion-{stem}-shares", _confusion(each, names[each.system], shares=True)


def _differences(result: Result, panels: Sequence[Panel], names: dict[str, str]) -> Figure:
    ticks = list(dict.fromkeys(label for panel in panels for label, _ in panel.bars))
    columns = min(len(panels), 4 if max(map(len, ticks)) < 20 else 3)
    rows = -(-len(panels) // columns)
    height = sum(0.18 if _wrapped(tick) == tick else 0.3 for tick in ticks)
    size = (min(_PAGE_INCHES, 2.5 + 2 * columns), 0.5 + rows * (0.55 + height))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(grid[divmod(index, columns)])
        _panel(axes, panel, ticks)
        if index % columns == 0:
            axes.set_yticks(range(len(ticks)), [_wrapped(tick) for tick in ticks])
    baselines = {c.baseline for c in result.comparisons}
    against = f" from {names[result.systems[0].name]}" if len(baselines) == 1 else ""
    figure.supxlabel(f"Difference{against}, with 95% interval\nFilled: Holm p < {result.alpha:g}", size=8)
    return figure


def _wrapped(tick: str) -> str:
    """A pair of long names takes two lines."""
    return tick.replace(" − ", "\n− ", 1) if len(tick) > _NAME_LENGTH + 8 else tick


def _panel(axes: Axes, panel: Panel, ticks: list[str]) -> None:
    axes.axvline(0, color="0.45", linewidth=0.7)
    for label, bar in panel.bars:
        place, face = ticks.index(label), _INK if bar.decided else "white"
        if bar.low is not None and bar.high is not None:
            axes.plot([bar.low, bar.high], [place, place], color=_INK, linewidth=1.2)
        axes.plot([bar.difference or 0], [place], "o", color=_INK, markerfacecolor=face, markersize=4.5)
    axes.set(xlim=(-panel.reach, panel.reach), ylim=(len(ticks) - 0.4, -0.6), yticks=[])
    axes.set_title(f"{panel.about.title} ↓" if panel.about.direction < 0 else panel.about.title)
    axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]))
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _confusion(heat: HeatMap, title: str, shares: bool) -> Figure:
    values = heat.shares if shares else heat.counts
    top = 100 if shares else int(values.max())
    acts = labels([*heat.predicted, *heat.gold], _ACT_LENGTH)
    gold, predicted = ([acts[name] for name in side] for side in (heat.gold, heat.predicted))
    cell, margin = max(0.3, 0.075 * len(str(top))), 0.065 * max(map(len, predicted))
    size = (max(2.8, 0.6 + margin + cell * len(predicted)), 0.9 + 0.7 * margin + cell * len(gold))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    across, down = np.arange(len(predicted) + 1) - 0.5, np.arange(len(gold) + 1) - 0.5
    axes.pcolormesh(across, down, values, cmap="Blues", vmin=0, vmax=top, edgecolors="white", linewidth=0.5)
    for row, column in np.argwhere(heat.counts):
        value = values[row, column]
        text = share_text(value) if shares else str(value)
        colour = "white" if value > 0.6 * top else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour, size=7, in_layout=False)
    axes.set_xticks(range(len(predicted)), predicted, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(gold)), gold)
    axes.set(xlabel="Predicted act", ylabel="Gold act")
    axes.set_title(f"{title} (% of row)" if shares else title)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
