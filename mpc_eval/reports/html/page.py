"""One page with its style, script and data inside it.

Scores, differences and heat maps are plain HTML. The script draws the slices and the conversations, and puts
users' text on the page only as text nodes.
"""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files

import jinja2

from mpc_eval import __version__
from mpc_eval.reports import cells
from mpc_eval.reports.html.payload import conversations, script_json, slices
from mpc_eval.reports.html.study import Study
from mpc_eval.reports.paper import score_tables
from mpc_eval.reports.plots import MAX_DRAWN, difference_panels, heat_maps, short
from mpc_eval.result import WHOLE, Result

_MAX_NOTES = 100


def page(study: Study, title: str | None) -> bytes:
    result = study.result
    sample = conversations(study)
    script = "\n".join(map(_asset, ("common.js", "slices.js", "browser.js")))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "short": short,
        "number": cells.number,
        "interval": cells.interval,
        "detail": cells.detail,
        "p_value": cells.p_value,
        "count": "{:,}".format,
    }
    names = cells.metric_names(result.systems)
    notes = [
        *result.warnings,
        *_reasons(result),
        *(f"Not computed: {s}" for s in cells.skipped_lines(result)),
    ]
    text = environment.from_string(_asset("report.html.jinja")).render(
        title=title or _title(result),
        version=__version__,
        result=result,
        metrics=[study.metrics[name] for name in names],
        table=next(score_tables(result)),
        tests=" and ".join(cells.TEST_TITLES[test] for test in cells.tests(result)),
        verdicts=list(_verdicts(result)),
        panels=difference_panels(result),
        heat_maps=heat_maps(result),
        undrawn=max(0, len(result.systems) - MAX_DRAWN),
        notes=[short(note, 600) for note in notes[:_MAX_NOTES]],
        more_notes=max(0, len(notes) - _MAX_NOTES),
        sample=sample,
        slices=script_json(slices(study, names)),
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return text.encode("utf-8", "backslashreplace")


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _title(result: Result) -> str:
    names = [short(s.name, 30) for s in result.systems if not s.floor]
    return " · ".join(names) if len(names) <= 4 else f"{names[0]} and {len(names) - 1:,} other systems"


def _verdicts(result: Result) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """For each system, its metrics by verdict against the first."""
    found, metrics = cells.verdicts(result), cells.metric_names(result.systems)
    for system in result.systems[1:MAX_DRAWN]:
        groups = {
            word: [
                result.about(name).title for name in metrics if found.get((WHOLE, system.name, name)) == word
            ]
            for word in ("better", "worse", "higher", "lower", "undecided")
        }
        yield system.name, {word: titles for word, titles in groups.items() if titles}


def _reasons(result: Result) -> Iterator[str]:
    """Why a score has no interval, or a difference no test."""
    reasons = {
        s.name: [(result.about(name).title, each.reason) for name, each in s.metrics.items()]
        for s in result.systems
    }
    for c in result.comparisons:
        if c.slice is None:
            reasons.setdefault(f"{c.system} against {c.baseline}", []).append(
                (result.about(c.metric).title, c.reason)
            )
    return (f"{whose}, {line}" for whose, own in reasons.items() for line in cells.by_reason(own))
