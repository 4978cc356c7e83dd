"""The data for the page's script, cut to a size that does not depend on the size of the input."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

from markupsafe import Markup

from mpc_eval.analysis.exchanges import clip
from mpc_eval.records.row import parent
from mpc_eval.records.values import Key, Turn
from mpc_eval.reports import cells
from mpc_eval.reports.html.study import Sampled, Study
from mpc_eval.reports.plots import MAX_DRAWN, short
from mpc_eval.result import Estimate

_ROOM_BYTES = 7_000_000  # for the conversations and the table of scores, which alone has every system
_SCORE_BYTES = 120
_TEXT_LENGTH = 1_500
_MAX_TURNS = 30
_MAX_REFERENCES = 5
_MAX_SLICE_VALUES = 50
_MAX_SLICE_POINTS = 50_000


def script_json(data: Any) -> Markup:
    """Without a single ``<``, nothing in it can end the script element or open a comment."""
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _rounded(value: float | None) -> float | None:
    return round(value, 2) if value is not None and isfinite(value) else None


def _point(estimate: Estimate | None, verdict: str | None) -> list[Any] | None:
    if estimate is None or estimate.value is None:
        return None
    return [*map(_rounded, (estimate.value, estimate.low, estimate.high)), *filter(None, [verdict])]


def slices(study: Study, metrics: Sequence[str]) -> dict[str, Any]:
    """Each field's largest slices, with a point [value, low, high, verdict?] for each metric and system."""
    systems, first = study.result.systems[:MAX_DRAWN], study.result.systems[0]
    room = _MAX_SLICE_POINTS // (len(systems) * len(metrics) * max(1, len(first.slices)))
    verdicts = {place: word for place, word in cells.verdicts(study.result).items() if word != "undecided"}
    fields = []
    for field, parts in first.slices.items():
        ranked = sorted(parts.items(), key=lambda item: -item[1].rows)
        largest = dict(ranked[: max(1, min(room, _MAX_SLICE_VALUES))])
        shown = [
            {
                "name": short(value),
                "rows": part.rows,
                "points": [
                    [
                        _point(
                            s.slices[field][value].metrics.get(m), verdicts.get(((field, value), s.name, m))
                        )
                        for s in systems
                    ]
                    for m in metrics
                ],
            }
            for value, part in parts.items()
            if value in largest
        ]
        fields.append({"name": short(field), "total": len(parts), "values": shown})
    return {
        "systems": [short(system.name) for system in systems],
        "metrics": [study.metrics[name].title for name in metrics],
        "cautions": [
            f" {each}." if each else "" for each in (study.metrics[name].slice_caution for name in metrics)
        ],
        "leading": metrics.index(study.row_metrics[0]) if study.row_metrics else 0,
        "fields": fields,
    }


@dataclass(frozen=True)
class Conversations:
    legend: Markup
    rows: Markup
    shown: int
    extreme: int
    """How many of them were chosen for their difference in ``metric``."""
    metric: str
    seed: int


def conversations(study: Study) -> Conversations:
    rows: list[tuple[int, str]] = []
    room = _ROOM_BYTES - _SCORE_BYTES * len(study.result.systems) * len(study.metrics)
    for sampled in study.sample:
        row = script_json(_row(sampled))
        room -= len(row.encode("utf-8", "backslashreplace"))
        if room < 0:
            break
        rows.append((sampled.row, row))
    metrics = [study.metrics[name] for name in study.row_metrics]
    listed = ",".join(row for _, row in sorted(rows))
    legend = {
        "systems": list(map(short, study.browsed)),
        "metrics": [{"title": m.title, "direction": 0 if m.neutral else m.direction} for m in metrics],
        "fields": list(map(short, study.result.systems[0].slices)),
    }
    extreme = sum(sampled.extreme for sampled in study.sample[: len(rows)])
    return Conversations(
        script_json(legend),
        Markup(f"[{listed}]"),
        len(rows),
        extreme,
        metrics[0].title if metrics else "",
        study.seed,
    )


def _name(value: Key | None) -> str | None:
    return None if value is None else short(str(value))


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None and value != []}


def _turn(index: int, turn: Turn) -> dict[str, Any]:
    link = parent(turn, index)
    return _present(
        n=index + 1,
        text=clip(turn.text or "", _TEXT_LENGTH),
        speaker=_name(turn.speaker),
        act=_name(turn.act),
        to=None if link is None else link + 1,
    )


def _row(sampled: Sampled) -> dict[str, Any]:
    """Turns are numbered from 1. A long context keeps its end, and the turn that is answered."""
    row = sampled.exchange
    kept = {*range(len(row.context))[-_MAX_TURNS:], *([] if row.answers is None else [row.answers])}
    return _present(
        row=sampled.row,
        id=_name(sampled.id),
        turns=[_turn(index, row.context[index]) for index in sorted(kept)],
        to=None if row.answers is None else row.answers + 1,
        speaker=_name(row.speaker),
        addressee=_name(row.addressee),
        act=_name(row.act),
        persona=row.persona and clip(row.persona, _TEXT_LENGTH),
        references=[clip(text, _TEXT_LENGTH) for text in row.references[:_MAX_REFERENCES]],
        moreReferences=len(row.references[_MAX_REFERENCES:]) or None,
        replies=[
            _present(
                text=clip(reply.text, _TEXT_LENGTH),
                act=_name(reply.act),
                speaker=_name(reply.speaker),
                addressee=_name(reply.addressee),
            )
            for reply in row.replies
        ],
        scores=[list(map(_rounded, scores)) for scores in sampled.scores.tolist()],
        slices=list(map(short, sampled.slices.values())),
    )
