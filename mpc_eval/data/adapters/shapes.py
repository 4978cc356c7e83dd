"""The records that other tools write, read as they come. A further tool is one more row of ``SHAPES``."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mpc_eval.data import chats, values
from mpc_eval.data.adapters import parlai
from mpc_eval.data.columns.reply_columns import rival_reply, two_replies
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import CHATS, may_name_a_reply, names_side, view_name
from mpc_eval.data.table import Order, Table, follow
from mpc_eval.support.errors import InputError


@dataclass(frozen=True)
class View:
    """Where a shape keeps one field."""

    column: str
    convert: Callable[[Any], Any] | None = None
    """From the column's value to the field's. It passes on what it does not know, for the field to refuse."""
    otherwise: str | None = None
    """The field that it is, if the file or a file of references has this one already."""


@dataclass(frozen=True)
class Shape:
    """How to know one tool's records, and where they keep our fields. A column of our own name still wins."""

    name: str
    columns: tuple[str, ...]
    """Each of these is there. The last holds the reply, if one does."""
    signs: tuple[str, ...]
    """One of these paths leads to a value, in the first row that fills its column."""
    views: Mapping[str, View] = field(default_factory=dict)
    """By field. In a file of references the prediction is the reference, unless that has a view."""
    replaces: tuple[str, ...] = ()
    """Fields whose name the tool uses for something else."""
    last_resort: bool = False
    """Whether it holds only if no other column may be the reply."""
    order: Order = Order.KEPT
    remarks: Callable[[Table], Iterable[str]] = lambda _: ()
    """One for each row that the user should know of."""
    unfold: Callable[[Table, int], Table] | None = None
    """For records that hold several rows each; it is told how many records came before."""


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


_FAILED = "{count} of its requests failed, and are scored as empty replies"
_CUT_OFF = "{count} of its replies were cut off at the limit of tokens"


def _batch_remarks(table: Table) -> Iterator[str]:
    for response in table.parsed("response"):
        body = _body(response)
        if _batch_reply(response) is None:
            yield _FAILED
        if follow(body, ["choices", "0", "finish_reason"]) == "length":
            yield _CUT_OFF
        if follow(body, ["choices", "1"]):
            yield "{count} of its requests have several choices, of which the first is scored"


def _anthropic_reply(result: Any) -> Any:
    return values.message_text(follow(result, ["message", "content"]))


def _anthropic_remarks(table: Table) -> Iterator[str]:
    for result in table.parsed("result"):
        if follow(result, ["type"]) != "succeeded":
            yield _FAILED
        elif follow(result, ["message", "stop_reason"]) == "max_tokens":
            yield _CUT_OFF


def _is_likelihood(responses: Any) -> bool:
    """For each choice lm-evaluation-harness writes a log-likelihood, and whether the choice is the greedy one."""
    return str(follow(responses, ["0", "1"])) in ("True", "False")


def _harness_reply(responses: Any) -> Any:
    if _is_likelihood(responses):
        return None
    return responses[0] if isinstance(responses, list) and len(responses) == 1 else responses


def _harness_remarks(table: Table) -> Iterator[str]:
    for responses in table.parsed("filtered_resps"):
        if _is_likelihood(responses):
            yield "{count} samples hold likelihoods of choices, not replies; name their metric with --score"


def _harness_target(target: Any) -> Any:
    """It is saved through ``str``, so a list of references arrives written out."""
    try:
        return values.from_cell(target, values.texts)
    except ValueError:
        return None if target is None else str(target)


def _harness_prompt(arguments: Any) -> str | None:
    prompt = follow(arguments, ["gen_args_0", "arg_0"]) or follow(arguments, ["0", "0"])
    return prompt if isinstance(prompt, str) else None


def _pipeline_reply(messages: Any) -> Any:
    reply = chats.last_reply(messages)
    return messages if reply is None else reply


def _pipeline_context(messages: Any) -> Any:
    return messages[:-1] if isinstance(messages, list) else None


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
    Shape(
        "lm-evaluation-harness samples",
        ("doc_id", "filtered_resps"),
        ("filtered_resps",),
        {
            "id": View("doc_id"),
            "prediction": View("filtered_resps", _harness_reply),
            "reference": View("target", _harness_target),
            "context": View("arguments", _harness_prompt),
            "system": View("filter"),
        },
        order=Order.NUMBERED,
        remarks=_harness_remarks,
    ),
    Shape(
        "OpenCompass predictions",
        ("origin_prompt", "prediction"),
        ("origin_prompt",),
        {"context": View("origin_prompt")},
    ),
    Shape(
        "MPCEval's next messages",
        ("next_message",),
        ("next_message",),
        {"prediction": View("next_message"), "speaker": View("next_speaker", otherwise="predicted_speaker")},
        last_resort=True,
    ),
    Shape(
        "MPCEval's continuations", ("prediction",), ("prediction.0.utterance",), {"turns": View("prediction")}
    ),
    Shape(
        "chats from a Transformers pipeline",
        ("generated_text",),
        ("generated_text.0.role",),
        {
            "prediction": View("generated_text", _pipeline_reply),
            "context": View("generated_text", _pipeline_context),
        },
    ),
    Shape("a ParlAI world log", ("dialog",), ("dialog.0.0.text",), last_resort=True, unfold=parlai.unfold),
    *(
        Shape(
            "chats that end with the reply",
            (column,),
            (f"{column}.0.role", f"{column}.0.from"),
            {"prediction": View(column, chats.last_reply)},
            last_resort=True,
        )
        for column in CHATS
    ),
)


def reshaped(tables: Iterable[Table], wanted: Wanted, supplied: Collection[str] = ()) -> Iterator[Table]:
    """Each table with the fields that its shape implies. Files of references have ``supplied`` some fields."""
    shape, records = None, 0
    for table in tables:
        if shape is None:
            shape = next((shape for shape in SHAPES if _fits(shape, table, wanted)), None)
            if shape and shape.columns[-1] in CHATS:
                _check_other_replies(shape.columns[-1], table, wanted, supplied)
        elif shape.columns[-1] not in table.names and any(
            names_side(name, wanted.side) for name in table.names
        ):
            raise InputError(f"{table.place(0)}: the rows before were {shape.name}; give all rows one form")
        if shape is None:
            yield table
            continue
        shaped = (
            shape.unfold(table, records)
            if shape.unfold
            else _with_views(table.cached(), shape, wanted, supplied)
        )
        records += table.size
        if shaped.size:
            yield shaped.remarking({f"read as {shape.name}": 1})


def _check_other_replies(column: str, table: Table, wanted: Wanted, supplied: Collection[str]) -> None:
    """Beside another reply, a chat's last message is more likely the gold one."""
    chat = table.first(column)
    if wanted.side != "prediction" or "prediction" in wanted.requested or chats.last_reply(chat) is None:
        return
    has_gold = any(names_side(name, "reference") for name in (*table.names, *supplied))
    others = table.names - {*wanted.requested.values()}
    any_name = not (has_gold or wanted.requested.get("reference"))
    if rival := rival_reply(table, others, any_name, lambda rows: map(chats.last_reply, rows.parsed(column))):
        raise two_replies(table.place(0), chats.last_path(column, chat), rival)


def _fits(shape: Shape, table: Table, wanted: Wanted) -> bool:
    if not table.names.issuperset(shape.columns):
        return False
    if wanted.requested.get("turns") == shape.columns[-1] and "prediction" in shape.views:
        return False
    if shape.last_resort:
        if any(names_side(name, wanted.side) or may_name_a_reply(name) for name in table.names):
            return False
        if wanted.requested.get(wanted.side) or wanted.requested.get("turns"):
            return False
        if wanted.requested.get("reference", "").partition(".")[0] in shape.columns:
            return False
    return any(_shows(table, sign) for sign in shape.signs)


def _shows(table: Table, sign: str) -> bool:
    column, *steps = sign.split(".")
    return follow(table.first(column), steps) is not None


def _with_views(table: Table, shape: Shape, wanted: Wanted, supplied: Collection[str]) -> Table:
    views = dict(shape.views)
    if wanted.side == "reference" and "prediction" in views:
        views.setdefault("reference", views.pop("prediction"))
    implied, shaped = {}, table
    for name, view in views.items():
        if view.otherwise and (name in table.names or name in supplied):
            name = view.otherwise
        if view.column not in table.names or (name in table.names and name not in shape.replaces):
            continue
        implied[name] = view.column
        if view.convert:
            implied[name] = view_name(view.column, name)
            shaped = shaped.deriving(implied[name], partial(_converted, view.column, view.convert))
        if shape.last_resort and shaped.first(implied[name]) is None:
            del implied[name]
    shaped = replace(shaped, implied=implied, order=shape.order)
    return shaped.remarking(Counter(shape.remarks(table)))


def _converted(column: str, convert: Callable[[Any], Any], table: Table) -> list[Any]:
    return list(map(convert, table.parsed(column)))
