"""A task's accuracy against a numeric field, such as attribution accuracy against party size."""

import io

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mpc_eval.reports.figures import STYLE, UNDATED
from mpc_eval.reports.plots import system_labels
from mpc_eval.result import Estimate
from reference_models.benchmark.standings import Standing

_MARKERS = "osD^vP"
_NAME_LENGTH = 36


def curve_files(standing: Standing, field: str) -> dict[str, bytes]:
    """The plot as PNG and as PDF, by suffix."""
    task, result = standing.task, standing.result
    metric, labels = task.slices[field][0], system_labels(result, _NAME_LENGTH)
    chance = dict(sorted((int(value), level) for value, level in task.chance_levels(field).items()))
    files = {}
    with style.context(["default", STYLE]):
        figure = Figure(figsize=(5.5, 3), layout="constrained")
        axes = figure.add_subplot()
        for number, system in enumerate(system for system in result.systems if not system.floor):
            estimates = [system.slices[field][str(value)].metrics.get(metric) for value in chance]
            _draw(axes, list(chance), estimates, labels[system.name], number)
        axes.plot(list(chance), list(chance.values()), "--", color="0.4", label="chance")
        axes.set(xlabel=field.replace("_", " ").capitalize(), xticks=list(chance))
        axes.set(ylabel=f"{result.about(metric).title} (95% interval)", ylim=(-2, 102))
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside right upper", frameon=False)
        for suffix in ("png", "pdf"):
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=200, metadata=UNDATED.get(suffix))
            files[suffix] = content.getvalue()
    return files


def _draw(axes: Axes, places: list[int], estimates: list[Estimate | None], label: str, number: int) -> None:
    """A model's line and band. A model without any readable answer has no estimates, and scores 0."""
    values, lows, highs = [], [], []
    for each in estimates:
        values.append((each.value or 0.0) if each else 0.0)
        lows.append(each.low if each and each.low is not None else values[-1])
        highs.append(each.high if each and each.high is not None else values[-1])
    colour = f"C{number}"
    axes.plot(
        places, values, marker=_MARKERS[number % len(_MARKERS)], color=colour, markersize=3, label=label
    )
    axes.fill_between(places, lows, highs, color=colour, alpha=0.12, linewidth=0)
