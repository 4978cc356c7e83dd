"""The data that the page's script needs besides the rows: the slice charts, and the size of each linked set of rows."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from mpc_eval.reports import cells
from mpc_eval.reports.html.conversations import Conversations
from mpc_eval.reports.html.findings import Finding
from mpc_eval.reports.html.speakers import NO_SPEAKER
from mpc_eval.reports.plots import MAX_DRAWN, labels
from mpc_eval.result import UNDECIDED, System
from mpc_eval.support.arrays import Ints


def _metric(conversations: Conversations, name: str) -> dict[str, Any]:
    about = conversations.result.about(name)
    key = conversations.metric_keys[name]
    level = conversations.evaluation.metrics[name].level
    return {
        "key": key,
        "title": about.title,
        "direction": about.direction,
        "decimals": about.decimals,
        "level": level,
    }


def slice_charts(
    conversations: Conversations, charted: Mapping[str, list[str]], found: Sequence[Finding]
) -> dict[str, Any]:
    """A point for each value, metric and system: [score, low, high, deviation over runs, verdict]."""
    result, metrics = conversations.result, conversations.evaluation.metrics
    systems, names = result.systems[:MAX_DRAWN], cells.metric_names(result.systems)
    verdicts = cells.verdicts(result)

    def point(system: System, field: str, value: str, metric: str) -> list[Any] | None:
        part = system.slices[field].get(value)
        estimate = part.metrics.get(metric) if part else None
        if estimate is None or estimate.value is None:
            return None
        decimals, verdict = result.about(metric).decimals, verdicts.get(((field, value), system.name, metric))
        numbers = [
            round(each, decimals) if each is not None and isfinite(each) else None
            for each in (estimate.value, estimate.low, estimate.high, estimate.sd)
        ]
        return numbers if verdict in (None, UNDECIDED) else [*numbers, verdict]

    fields = []
    for field, values in charted.items():
        sizes = conversations.slices[field].sizes().tolist()
        size_of = dict(zip(conversations.values[field], sizes, strict=True))
        shown = [
            {
                "name": conversations.value_labels[field][value],
                "size": size_of[value],
                "points": [[point(system, field, value, name) for system in systems] for name in names],
            }
            for value in values
        ]
        total = len(sizes) - sizes.count(0)
        fields.append({"name": conversations.field_labels[field], "total": total, "values": shown})
    start = {}
    if found:
        start["field"] = conversations.field_labels[found[0].field]
        start["metric"] = conversations.metric_keys[found[0].comparisons[0].metric]
    elif conversations.metrics:
        start["metric"] = conversations.metric_keys[conversations.metrics[0].name]
    return {
        "systems": [conversations.names[system.name] for system in systems],
        "metrics": [
            _metric(conversations, name) | {"caution": metrics[name].slice_caution} for name in names
        ],
        "start": start,
        "fields": fields,
    }


def legend(conversations: Conversations, kept: Ints, linked: Mapping[str, list[str]]) -> dict[str, Any]:
    """Sizes count all conversations, so that the page can say how many it has of them.

    ``linked`` holds the values of each field that a link names, even if none of their conversations is ``kept``.
    """
    fields = []
    for field, groups in conversations.slices.items():
        present = set(groups.codes[np.isin(groups.conversations, kept)].tolist())
        sizes, named = groups.sizes().tolist(), set(linked[field])
        values = [
            [label, sizes[code]]
            for code, (value, label) in enumerate(conversations.value_labels[field].items())
            if code in present or value in named
        ]
        fields.append({"name": conversations.field_labels[field], "values": values})
    matrices: list[dict[str, Any] | None] = [None] * len(conversations.systems)
    for system, groups in conversations.cells.items():
        heat = conversations.heat_maps[system]
        acts = labels([*heat.predicted, *heat.gold])
        matrices[conversations.systems.index(system)] = {
            "gold": [acts[name] for name in heat.gold],
            "predicted": [acts[name] for name in heat.predicted],
            "replies": heat.counts.ravel().tolist(),
            "sizes": groups.sizes().tolist(),
        }
    scored = [metric.name for metric in conversations.metrics]
    pooled = [name for name in cells.metric_names(conversations.result.systems) if name not in scored]
    return {
        "flags": [_metric(conversations, each.name) for each in conversations.flags],
        "speakers": conversations.speakers.coloured if conversations.speakers else [],
        "noSpeaker": NO_SPEAKER,
        "noun": "conversation" if conversations.evaluation.by_dialogue else "row",
        "total": conversations.count,
        "systems": [conversations.names[name] for name in conversations.systems],
        "metrics": [
            _metric(conversations, name) | {"differing": conversations.differing(name)} for name in scored
        ],
        "pooled": [_metric(conversations, name) for name in pooled],
        "fields": fields,
        "matrices": matrices,
    }
