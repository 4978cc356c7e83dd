"""The built-in metrics that need no model, and the selection of metrics by name."""

from collections.abc import Mapping
from functools import lru_cache

from mpc_eval.metrics import (
    bleu,
    chrf,
    diagnostics,
    distinct,
    embedding,
    labels,
    likelihood,
    meteor,
    nist,
    persona,
    ranking,
    rouge,
    timing,
)
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.group import catalogue as group
from mpc_eval.metrics.profiles import PROFILES, Profile
from mpc_eval.support.errors import InputError, unknown
from mpc_eval.support.names import Names, listed, plain_name

FAMILIES = (
    *(likelihood, bleu, rouge, meteor, chrf, nist, distinct, embedding),
    *(persona, labels, timing, ranking, group, diagnostics),
)


@lru_cache(maxsize=16)
def catalogue(profile: Profile = PROFILES["standard"]) -> dict[str, Metric]:
    return {metric.name: metric for family in FAMILIES for metric in family.metrics(profile)}


def groups(known: Mapping[str, Metric]) -> dict[str, list[str]]:
    """The members of each group."""
    members = {
        "default": [name for name, metric in known.items() if metric.default],
        "all": [name for name, metric in known.items() if not metric.named_only],
    }
    for name, metric in known.items():
        for label in metric.groups:
            members.setdefault(label, []).append(name)
    return members


@lru_cache(maxsize=1 << 10)
def _plain(name: str) -> str:
    return plain_name(name.replace(".", ""))


def metric_name(spelling: str, known: Mapping[str, Metric] | None = None) -> str:
    """``BLEU-1`` and ``bleu1`` are one name. ``known`` defaults to the metrics that need no model."""
    known = known or catalogue()
    if spelling in known:
        return spelling
    spellings = {_plain(metric.title): name for name, metric in known.items()}
    spellings |= {_plain(name): name for name in known}
    if _plain(spelling) not in spellings:
        raise InputError(
            f"{unknown('metric', spelling, known)}. "
            "Use --score for a field of your file, or --plugin for a function"
        )
    return spellings[_plain(spelling)]


def select_metrics(wanted: Names, known: Mapping[str, Metric] | None = None) -> dict[str, Metric]:
    """The metrics for some names and groups, in the order asked for, each followed by its companions."""
    known = known or catalogue()
    members = groups(known)
    names: list[str] = []
    for spelling in listed(wanted):
        is_group = spelling not in known and _plain(spelling) in members
        names += members[_plain(spelling)] if is_group else [metric_name(spelling, known)]
    if not names:
        raise InputError("the list of metrics is empty; `mpc-eval metrics` shows the names")
    return {each: known[each] for name in names for each in (name, *known[name].companions)}
