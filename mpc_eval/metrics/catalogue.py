"""Metrics by name."""

from functools import lru_cache

from mpc_eval.metrics import bleu, diagnostics, distinct, embedding, labels, likelihood, persona, rouge
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.profiles import PROFILES, Profile
from mpc_eval.support.errors import InputError, unknown
from mpc_eval.support.names import Names, listed, plain_name

FAMILIES = (likelihood, bleu, rouge, distinct, embedding, persona, labels, diagnostics)
GROUPS = {
    "bleu": "bleu1 bleu2 bleu3 bleu4",
    "rouge": "rouge1 rouge2 rougeL",
    "dist": "dist1 dist2",
    "emb": "emb_average emb_extrema emb_greedy",
    "persona": "persona_recall persona_precision persona_f1",
    "act": "act_accuracy act_macro_f1",
    "diagnostics": "persona_specificity length empty_rate top10_share repetition context_copy",
}
# Figures about a whole set of replies, which say little of a single one.
POOLED = ("dist1", "dist2", "top10_share", "act_macro_f1", "persona_chance")
# A figure that means nothing without another beside it.
_COMPANIONS = {"persona_specificity": "persona_chance"}


@lru_cache(maxsize=16)
def catalogue(profile: Profile = PROFILES["standard"]) -> dict[str, Metric]:
    return {metric.name: metric for family in FAMILIES for metric in family.metrics(profile)}


def _plain(name: str) -> str:
    return plain_name(name.replace(".", ""))


@lru_cache(maxsize=1)
def _spellings() -> dict[str, str]:
    return {_plain(each): name for name, metric in catalogue().items() for each in (metric.title, name)}


def metric_name(spelling: str) -> str:
    """``BLEU-1`` and ``bleu1`` are one name."""
    if _plain(spelling) not in _spellings():
        raise unknown("metric", spelling, catalogue())
    return _spellings()[_plain(spelling)]


def select_metrics(wanted: Names, profile: Profile = PROFILES["standard"]) -> dict[str, Metric]:
    """The metrics for some names and groups, by our names and in the order asked for."""
    known = catalogue(profile)
    groups = {group: names.split() for group, names in GROUPS.items()}
    groups |= {"all": list(known), "default": [name for name, metric in known.items() if metric.default]}
    groups |= {"distinct": groups["dist"], "embedding": groups["emb"]}
    names = [
        name
        for spelling in listed(wanted)
        for name in groups.get(_plain(spelling)) or [metric_name(spelling)]
    ]
    if not names:
        raise InputError("the list of metrics is empty; `mpc-eval metrics` shows the names")
    return {each: known[each] for name in names for each in (name, _COMPANIONS.get(name, name))}
