"""promptfoo's results, as JSON or JSON Lines. Each provider is a system, and each test case is a dialogue."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from mpc_eval.data import values
from mpc_eval.data.adapters.base import CUT_OFF, FAILED, Shape
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import names_side, view_name
from mpc_eval.data.table import Table, follow
from mpc_eval.data.turns import role

_COMPARISONS = ("equals", "similar", "rouge-n", "bleu", "gleu", "meteor", "levenshtein", "factuality")
"""The assertions whose value is a reference."""


def _unfold(tables: Iterator[Table], wanted: Wanted) -> Iterator[Table]:
    tests: dict[str, int] = {}
    attempts: Counter[tuple[str, str]] = Counter()
    by_prompt = wanted.requested.get("system", "").startswith("prompt")
    for table in tables:
        rows, remarks = [], Counter[str]()
        for result in table.rows():
            test = result.get("testIdx")
            if test is None:  # early versions do not number the tests
                test = tests.setdefault(repr(result.get("vars")), len(tests))
            provider = follow(result, ["provider", "label"]) or follow(result, ["provider", "id"])
            prompt = follow(result, ["prompt", "label"]) or follow(result, ["prompt", "display"])
            system, item = (prompt, f"{test}/{provider}") if by_prompt else (provider, f"{test}/{prompt}")
            attempts[str(system), item] += 1
            attempt = attempts[str(system), item]
            rows.append(
                {
                    **_fields(result),
                    "id": item if attempt == 1 else f"{item}/{attempt}",
                    "dialogue_id": test,
                    "system": system,
                }
            )
            remarks[FAILED] += rows[-1]["prediction"] is None
            remarks[CUT_OFF] += follow(result, ["response", "finishReason"]) == "length"
        own = Table.of_rows(rows, table.place)
        if wanted.side == "reference":
            sources = {"reference": "prediction", "id": "id", "context": "context"}
        else:
            sources = {
                name: name for name in own.names if own.first(name) is not None or name == "prediction"
            }
        implied = {
            field: view_name("provider" if field == "system" else "response", field) for field in sources
        }
        table = table.adding({implied[field]: partial(own.column, name) for field, name in sources.items()})
        yield replace(table.hiding(["id"]), implied=implied).remarking(remarks)


def _fields(result: dict[str, Any]) -> dict[str, Any]:
    output = follow(result, ["response", "output"])
    prompt = follow(result, ["prompt", "raw"])
    messages = values.from_cell(prompt, lambda parsed: parsed)
    return {
        "prediction": output if isinstance(output, str | None) else json.dumps(output, ensure_ascii=False),
        "reference": _reference(result),
        "context": messages if role(follow(messages, ["0"])) else prompt,
    }


def _reference(result: dict[str, Any]) -> Any:
    """A variable with the name of a reference, such as ``gold``, or else the value of a comparing assertion."""
    variables = result.get("vars")
    for name, value in variables.items() if isinstance(variables, dict) else ():
        if isinstance(value, str) and names_side(name, "reference") and not names_side(name, "prediction"):
            return value
    assertions = follow(result, ["testCase", "assert"]) or []
    expected = [follow(each, ["value"]) for each in assertions if follow(each, ["type"]) in _COMPARISONS]
    return [
        text for text in expected if isinstance(text, str) and "{{" not in text and "://" not in text
    ] or None


SHAPES = (
    Shape(
        "promptfoo results",
        ("prompt", "provider"),
        ("provider.id",),
        fits=lambda table, _: not table.names.isdisjoint(("vars", "testIdx", "testCase")),
        unfold=_unfold,
    ),
)
