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
_SPREAD = 0.3  # models are drawn side by side, so that their intervals do not hide each other


def curve_files(standing: Standing, field: str) -> dict[str, bytes]:
    """The plot as PNG and as PDF, by suffix."""
    task, result = standing.task, standing.result
    metric, labels = task.slices[field][0], system_labels(result, _NAME_LENGTH)
    chance = dict(sorted((int(value), level) for value, level in task.chance_levels(field).items()))
    files = {}
    with style.context(["default", STYLE]):
        figure = Figure(figsize=(6.5, 3), layout="constrained")
        axes = figure.add_subplot()
        models = [system for system in result.systems if not system.floor]
        for number, system in enumerate(models):
            estimates = [system.slices[field][str(value)].metrics[metric] for value in chance]
            shift = _SPREAD * (number - (len(models) - 1) / 2) / len(models)
            _draw(axes, [value + shift for value in chance], estimates, labels[system.name], number)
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


def _draw(axes: Axes, places: list[float], estimates: list[Estimate], label: str, number: int) -> None:
    """A model's line, with a bar for each interval. A slice with too few correct or wrong answers has none."""
    colour, marker = f"C{number}", _MARKERS[number % len(_MARKERS)]
    axes.plot(
        places,
        [each.value or 0.0 for each in estimates],
        marker=marker,
        color=colour,
        markersize=3,
        label=label,
    )
    for place, each in zip(places, estimates, strict=True):
        if each.low is not None and each.high is not None:
            axes.vlines(place, each.low, each.high, color=colour, alpha=0.4, linewidth=1)
