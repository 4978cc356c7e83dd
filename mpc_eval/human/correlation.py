"""``human correlate``: the correlation of each metric with human ratings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from mpc_eval.evaluation.collect import scan_sources
from mpc_eval.evaluation.pipeline import complete
from mpc_eval.evaluation.plan import Plan
from mpc_eval.evaluation.ratings.conversations import item_scores
from mpc_eval.evaluation.ratings.key import load_key
from mpc_eval.evaluation.ratings.matching import rated_in_fields, rated_on_sheets
from mpc_eval.evaluation.run_stats import RunStats
from mpc_eval.evaluation.signature import signature
from mpc_eval.human_result import FORMAT_VERSION, Correlation, Correlations
from mpc_eval.options import Options
from mpc_eval.stats.correlation import correlation
from mpc_eval.support.arrays import Codes, Floats, Ints
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike


def correlate_ratings(
    sources: Sequence[Any],
    fields: list[str],
    sheets: PathLike | Iterable[PathLike] | None,
    key: PathLike | None,
    chosen: Options,
) -> Correlations:
    """The arguments are those of ``mpc_eval.human_correlate``."""
    if bool(fields) == bool(sheets) or bool(sheets) != bool(key):
        raise InputError("name the ratings either with --ratings FIELD, or with --sheet FILE and --key FILE")
    plan = Plan.of(sources, chosen)
    if chosen.metrics is None:
        of_items = {
            name: each
            for name, each in plan.metrics.items()
            if not each.pooled or each.level == "conversation"
        }
        plan = replace(plan, metrics=of_items)
    scanned = scan_sources(plan)
    if sheets and key:
        find_ratings = partial(rated_on_sheets, sheets=sheets, key=load_key(key), encoding=chosen.encoding)
    else:
        find_ratings = partial(rated_in_fields, fields=fields)
    rated = find_ratings(scanned.scans)  # fails on bad ratings before any slow metric runs
    evaluation = complete(scanned)
    scans, metrics = evaluation.scans, evaluation.metrics
    if any(scan.positions is not None for scan in scans):  # pairing has moved rows
        rated = find_ratings(scans)
    units, found = _contexts(scans, chosen.unit)[rated.replies], []
    lacking: dict[str, str] = {}

    @cache
    def scores(name: str, of_conversations: bool) -> Floats:
        return np.concatenate([item_scores(scan, metrics[name], of_conversations) for scan in scans])

    for criterion, given in rated.ratings.items():
        level = "conversation" if criterion in rated.of_conversations else "reply"
        for name, metric in metrics.items():
            column = scores(name, level == "conversation")
            if np.isnan(column).all():
                lacking[name] = f"{name} needs {metric.needs}"
            elif metric.level == "conversation" and level == "reply":
                lacking[name] = f"{name} scores whole conversations, but {criterion} rates single replies"
            else:
                own = column[rated.replies] - (0 if rated.baselines is None else column[rated.baselines])
                pearson, spearman = (correlation(own, given, units, ranked) for ranked in (False, True))
                found.append(Correlation(criterion, name, pearson, spearman, metric.title, level))
    if not found:
        raise InputError(f"{scans[0].label}: no metric can be computed: {'; '.join(lacking.values())}")
    if rated.of_conversations:
        evaluation = replace(evaluation, signature={**evaluation.signature, "rated": "conversations"})
    warnings = [*evaluation.notes, *rated.warnings, *(lacking.values() if chosen.metrics is not None else ())]
    return Correlations(
        FORMAT_VERSION, warnings, signature(evaluation, scans), rated.baselines is not None, found
    )


def _contexts(scans: Sequence[RunStats], unit: str) -> Ints:
    """A number that dependent rows share: those of one dialogue, or else with one reference, id or position."""

    def names(scan: RunStats) -> Iterator[tuple[str, object]]:
        columns = (scan.dialogues.tolist(), scan.references.tolist(), scan.ids or range(scan.rows))
        for dialogue, references, row in zip(*columns, strict=True):
            if dialogue >= 0 and unit == "dialogue":
                yield "dialogue", dialogue
            else:
                yield ("references", references) if references else ("row", row)

    return Codes[tuple[str, object]]().encode([name for scan in scans for name in names(scan)])
