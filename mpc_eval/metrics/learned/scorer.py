"""One pass for all systems and learned metrics: choose the rows, find the models, and gather the scores."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mpc_eval.data.row import Row
from mpc_eval.lm import loading
from mpc_eval.lm.batching import Model, RowScore
from mpc_eval.lm.encoder import Encoder
from mpc_eval.lm.language_model import LanguageModel
from mpc_eval.metrics.base import Scored, Statistics
from mpc_eval.metrics.learned import bertscore, consistency, quality, similarity
from mpc_eval.metrics.learned.catalogue import DEFAULT_MODELS
from mpc_eval.metrics.learned.english_only import require_english
from mpc_eval.metrics.learned.inputs import Situation
from mpc_eval.options import Options
from mpc_eval.support import launcher
from mpc_eval.support.errors import unknown


class _Recipe(NamedTuple):
    score: Callable[..., Iterable[RowScore]]
    """From the rows that serve, and the models in order."""
    serves: Callable[[Any], object]
    """Whether a row has what it needs."""
    models: Mapping[str, type[Model]]
    """By the metric whose model it is."""
    companions: tuple[str, ...] = ()


def _has_context(situation: Situation) -> bool:
    return bool(situation.turns)


_RECIPES = {
    "quality": _Recipe(quality.quality, _has_context, {"quality": LanguageModel, "relevance": Encoder}),
    "relevance": _Recipe(similarity.relevance, _has_context, {"relevance": Encoder}),
    "novelty": _Recipe(similarity.novelty, _has_context, {"novelty": Encoder}),
    "voice": _Recipe(similarity.voice, similarity.voices, {"voice": Encoder}, ("voice_chance",)),
    "consistency": _Recipe(
        consistency.consistency,
        consistency.own_words,
        {"consistency": consistency.Inference, "relevance": Encoder},
    ),
    "bertscore": _Recipe(
        bertscore.bertscore,
        lambda row: row[1],
        {"bertscore": bertscore.TokenEncoder},
        ("bertscore_precision", "bertscore_recall"),
    ),
}


def _model_names(given: Mapping[str, str]) -> dict[str, str]:
    """One encoder serves three metrics, so naming it for relevance names it for the others too."""
    for name in given:
        if name not in DEFAULT_MODELS:
            raise unknown("metric for a model", name, DEFAULT_MODELS)
    shared = dict.fromkeys(("novelty", "voice"), given["relevance"]) if "relevance" in given else {}
    return {name: str(model) for name, model in (DEFAULT_MODELS | shared | dict(given)).items()}


def score(rows: Sequence[Row], names: Sequence[str], options: Options) -> Scored:
    model_names = _model_names(options.models)
    chosen = {name: each for name, each in _RECIPES.items() if not {name, *each.companions}.isdisjoint(names)}
    require_english(rows, [owner for each in chosen.values() for owner in each.models], options.models)
    situations = [Situation.of(row) for row in rows] if chosen.keys() - {"bertscore"} else []
    notes: list[str] = []
    resolve = cache(loading.resolve)
    models: dict[tuple[type[Model], str], Model] = {}

    # Every model is found before any is run, so that a wrong name costs no time.
    jobs = []
    for name, recipe in chosen.items():
        inputs = [(row.prediction, row.references) for row in rows] if name == "bertscore" else situations
        served = {index: each for index, each in enumerate(inputs) if recipe.serves(each)}
        if served:
            keys = [(kind, model_names[owner]) for owner, kind in recipe.models.items()]
            for kind, model in keys:
                models.setdefault((kind, model), kind(resolve(model), options.device, notes))
            jobs.append((name, recipe, served, [models[key] for key in keys]))
    models.clear()

    statistics, signature, tallies = {}, {}, {}
    while jobs:  # a model's memory is freed with the last job that uses it
        name, recipe, served, used = jobs.pop(0)
        scores = list(recipe.score(list(served.values()), *used))
        columns = np.full((1 + len(recipe.companions), len(rows)), np.nan)
        columns[:, list(served)] = np.transpose([each.values for each in scores])
        for metric, column in zip((name, *recipe.companions), columns, strict=True):
            statistics[metric] = Statistics.of_scores(column)
        cut = np.zeros(len(rows), bool)
        cut[list(served)] = [each.cut for each in scores]
        tallies[f"cut {name}"] = cut
        signature[name] = "+".join(model.signature for model in used)
    launcher.leave_reporting_to_first()
    return Scored(statistics, signature, tallies, notes=notes)
