"""The metrics that ``--calibrate`` adds."""

from dataclasses import replace
from math import inf

from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.formula import Formula
from mpc_eval.stats import ppi
from mpc_eval.support.errors import InputError

CALIBRATED = Formula(
    ppi.estimate,
    -inf,
    inf,
    evidence=ppi.RATED_COLUMN,
    evidence_sets_freedom=True,
    explain=lambda _: "no row is rated",
)


def calibrated_metrics(metric: Metric) -> list[Metric]:
    """The metrics that calibrating ``metric`` adds to the plan."""
    if metric.pooled and metric.level == "row":
        raise InputError(
            f"{metric.name} describes a set of replies; calibrate a metric that scores each reply"
        )
    calibrated = Metric(
        f"{metric.name}_calibrated",
        f"{metric.title} calibrated",
        f"The mean human rating of all rows, estimated from the rated rows and from {metric.name}.",
        f"{metric.needs}, and human ratings of some rows",
        formula=CALIBRATED,
        pooled=True,
        reads_reply=False,
        sparse=metric.sparse,
        named_only=True,
    )
    companions = {
        "bias": ("The metric's mean minus the mean human rating.", replace(CALIBRATED, score=ppi.bias)),
        "agreement": (
            "Pearson's r with the human ratings.",
            replace(
                CALIBRATED, score=ppi.agreement, lowest=-1, highest=1, explain=lambda _: "nothing varies"
            ),
        ),
        "worth": (
            "The number of human ratings that would give the same precision without the metric.",
            replace(CALIBRATED, score=ppi.worth, lowest=0),
        ),
    }
    return [calibrated] + [
        replace(
            calibrated,
            name=f"{metric.name}_{ending}",
            title=f"{metric.title} {ending}",
            definition=definition,
            formula=own_formula,
            neutral=True,
            tested=False,
            gated=False,
        )
        for ending, (definition, own_formula) in companions.items()
    ]
