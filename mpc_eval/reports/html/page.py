"""The report as one HTML page that contains its style, script and data.

Speakers, scores, significant slices, differences and heat maps are plain HTML. The script draws the slices and the
conversations, and puts users' text on the page only as text nodes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import jinja2
import numpy as np
from markupsafe import Markup

from mpc_eval.reports import cells
from mpc_eval.reports.html.assets import TURN_SCRIPTS, TURN_STYLES, assets, script_hash, script_json
from mpc_eval.reports.html.conversations import Conversations
from mpc_eval.reports.html.findings import MAX_FINDINGS, Finding, charted, findings
from mpc_eval.reports.html.links import Links
from mpc_eval.reports.html.payload import legend, slice_charts
from mpc_eval.reports.html.rows import encoded_rows
from mpc_eval.reports.html.sample import draw
from mpc_eval.reports.html.study import Study
from mpc_eval.reports.paper import score_tables
from mpc_eval.reports.plots import (
    MAX_DRAWN,
    difference_panels,
    labels,
    share_text,
    short,
    system_labels,
)
from mpc_eval.result import WHOLE, Result
from mpc_eval.support.names import counted, letter
from mpc_eval.version import __version__

_MAX_NOTES = 100
_ROOM_BYTES = 8_000_000  # for the conversations, the differences and the table of scores
_LEAST_ROOM_BYTES = 1_000_000
_SCORE_BYTES = 200
_BAR_BYTES = 600
_SPEAKER_BYTES = 900
_MAX_SPEAKER_ROWS = 2_400  # of all systems together
_MAX_SPEAKERS = 500
_HEADER_CHARACTERS = 80
_SCRIPTS = (
    "common.js",
    "address.js",
    "search.js",
    "slices.js",
    "cards.js",
    "strips.js",
    "transcripts.js",
    "conditions.js",
    "browser.js",
    "start.js",
)


def page(study: Study, title: str | None) -> bytes:
    result = study.result
    conversations, found = Conversations(study.evaluation, result), findings(result)
    names = cells.metric_names(result.systems)
    panels = {
        each.systems[0].name: difference_panels(each, conversations.names)
        for each in (result, *study.rebased)
    }
    bars = sum(len(panel.bars) for own in panels.values() for panel in own)
    room = _ROOM_BYTES - _SCORE_BYTES * len(result.systems) * len(names) - _BAR_BYTES * bars
    groups = conversations.speakers.by_system.values() if conversations.speakers else []
    most_speakers = min(_MAX_SPEAKERS, _MAX_SPEAKER_ROWS // len(conversations.systems))
    room -= _SPEAKER_BYTES * sum(min(len(group.speakers), most_speakers) for group in groups)
    notes = [
        *result.warnings,
        *_reasons(result),
        *(f"Not computed: {s}" for s in cells.skipped_lines(result)),
    ]
    script = assets(*TURN_SCRIPTS, *_SCRIPTS)
    text = _template().render(
        title=title or _title(result),
        version=__version__,
        study=study,
        result=result,
        conversations=conversations,
        most_speakers=most_speakers,
        names=conversations.names,
        links=Links(conversations),
        metrics=[study.evaluation.metrics[name] for name in names],
        table=next(score_tables(result)),
        tests=" and ".join(cells.TEST_TITLES[test] for test in cells.tests(result)),
        verdicts=dict(_verdicts(result)),
        lettered=_needs_letters(conversations.names),
        findings=found[:MAX_FINDINGS],
        more_findings=len(found[MAX_FINDINGS:]),
        panels=panels if any(panels.values()) else {},
        undrawn=len(result.systems[MAX_DRAWN:]),
        notes=[short(note, 600) for note in notes[:_MAX_NOTES]],
        more_notes=len(notes[_MAX_NOTES:]),
        data=_data(conversations, found[:MAX_FINDINGS], max(room, _LEAST_ROOM_BYTES), study.testing.seed),
        style=assets(*TURN_STYLES, "report.css", "groups.css", "small.css"),
        script=script,
        script_hash=script_hash(script),
    )
    return text.encode("utf-8", "backslashreplace")


@dataclass(frozen=True)
class _Data:
    """The JSON for the script, and how many conversations are in it."""

    slices: Markup
    legend: Markup
    rows: Markup
    shown: int
    random: int


def _data(conversations: Conversations, found: list[Finding], room: int, seed: int) -> _Data:
    drawn = charted(conversations.result, found)
    sample = draw(conversations, found, drawn, seed)
    rows = encoded_rows(conversations, sample.chosen, room)
    kept = sample.chosen[: len(rows)]
    linked = {
        field: [*values, *(each.value for each in found if each.field == field)]
        for field, values in drawn.items()
    }
    return _Data(
        script_json(slice_charts(conversations, drawn, found)),
        script_json(legend(conversations, kept, linked)),
        Markup(f"[{','.join(rows[place] for place in np.argsort(kept).tolist())}]"),
        len(rows),
        sample.random_among(len(rows)),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(assets),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "short": short,
        "labels": labels,
        "number": cells.number,
        "interval": cells.interval,
        "detail": cells.detail,
        "p_value": cells.p_value,
        "share": share_text,
        "rate": _rate,
        "letter": letter,
        "in_map": lambda key, mapping: mapping[key],
        "count": "{:,}".format,
        "counted": counted,
    }
    return environment.get_template("report.html.jinja")


def _title(result: Result) -> str:
    label_of = system_labels(result, 36)
    names = [label_of[system.name] for system in result.systems if not system.floor]
    return " · ".join(names) if len(names) <= 4 else f"{names[0]} and {len(names) - 1:,} other systems"


def _rate(percentage: float) -> str:
    """A rare flag must not look like none at all."""
    return "<0.1%" if 0 < percentage < 0.05 else f"{percentage:.1f}%".replace("100.0", "100")


def _needs_letters(names: dict[str, str]) -> bool:
    """Whether the names are too long to head the columns of the table of scores."""
    return len(names) > 2 and sum(map(len, names.values())) > _HEADER_CHARACTERS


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
