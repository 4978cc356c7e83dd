"""The batch APIs of OpenAI, vLLM and Anthropic: their results, and the files of requests."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from mpc_eval.data import values
from mpc_eval.data.adapters.base import CUT_OFF, FAILED, Shape, View
from mpc_eval.data.table import Order, Table, follow


def _body(response: Any) -> Any:
    """Early versions of vLLM wrote the completion in place of the response."""
    return response.get("body", response) if isinstance(response, dict) else response


def _batch_reply(response: Any) -> Any:
    """From chat completions, plain completions or the Responses API. None if the request failed."""
    body = _body(response)
    if not isinstance(body, dict):
        return body
    if isinstance(body.get("output"), list):
        messages = [item for item in body["output"] if follow(item, ["type"]) == "message"]
        return values.message_text(messages[-1].get("content")) if messages else ""
    choice = follow(body, ["choices", "0"])
    if not isinstance(choice, dict):
        return None
    said = (
        follow(choice, ["message", "content"]) or follow(choice, ["message", "refusal"]) or choice.get("text")
    )
    return values.message_text(said or "")


def _batch_remarks(table: Table) -> Iterator[str]:
    for response in table.parsed("response"):
        body = _body(response)
        if _batch_reply(response) is None:
            yield FAILED
        reasons = (
            follow(body, ["choices", "0", "finish_reason"]),
            follow(body, ["incomplete_details", "reason"]),
        )
        if reasons[0] == "length" or reasons[1] == "max_output_tokens":
            yield CUT_OFF
        if follow(body, ["choices", "1"]):
            yield "{count} of its requests have several choices, of which the first is scored"


def _anthropic_reply(result: Any) -> Any:
    return values.message_text(follow(result, ["message", "content"]))


def _anthropic_remarks(table: Table) -> Iterator[str]:
    for result in table.parsed("result"):
        if follow(result, ["type"]) != "succeeded":
            yield FAILED
        elif follow(result, ["message", "stop_reason"]) == "max_tokens":
            yield CUT_OFF


SHAPES = (
    Shape(
        "OpenAI or vLLM batch output",
        ("custom_id", "response"),
        ("response.body", "response.status_code", "response.choices", "error.message", "error.code"),
        {"id": View("custom_id"), "prediction": View("response", _batch_reply)},
        replaces=("id",),
        order=Order.LOST,
        remarks=_batch_remarks,
    ),
    Shape(
        "Anthropic batch output",
        ("custom_id", "result"),
        ("result.type",),
        {"id": View("custom_id"), "prediction": View("result", _anthropic_reply)},
        order=Order.LOST,
        remarks=_anthropic_remarks,
    ),
    Shape(
        "batch requests",
        ("custom_id", "body"),
        ("body.messages",),
        {"id": View("custom_id"), "context": View("body", partial(follow, steps=["messages"]))},
    ),
)
