"""The samples that lm-evaluation-harness writes with ``--log_samples``."""

from collections.abc import Iterator
from typing import Any

from mpc_eval.data import values
from mpc_eval.data.adapters.base import Shape, View
from mpc_eval.data.table import Order, Table, follow


def _is_likelihood(responses: Any) -> bool:
    """For each choice lm-evaluation-harness writes a log-likelihood, and whether the choice is the greedy one."""
    return str(follow(responses, ["0", "1"])) in ("True", "False")


def _reply(responses: Any) -> Any:
    if _is_likelihood(responses):
        return None
    return responses[0] if isinstance(responses, list) and len(responses) == 1 else responses


def _remarks(table: Table) -> Iterator[str]:
    for responses in table.parsed("filtered_resps"):
        if _is_likelihood(responses):
            yield "{count} samples hold likelihoods of choices, not replies; select their metric with --score"


def _target(target: Any) -> Any:
    """The target is saved with ``str``, so a list of references arrives as a printed list."""
    try:
        return values.from_cell(target, values.texts)
    except ValueError:
        return None if target is None else str(target)


def _prompt(arguments: Any) -> str | None:
    prompt = follow(arguments, ["gen_args_0", "arg_0"]) or follow(arguments, ["0", "0"])
    return prompt if isinstance(prompt, str) else None


SHAPES = (
    Shape(
        "lm-evaluation-harness samples",
        ("doc_id", "filtered_resps"),
        ("filtered_resps",),
        {
            "id": View("doc_id"),
            "prediction": View("filtered_resps", _reply),
            "reference": View("target", _target),
            "context": View("arguments", _prompt),
            "system": View("filter"),
        },
        order=Order.NUMBERED,
        remarks=_remarks,
    ),
)
