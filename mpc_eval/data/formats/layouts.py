"""Finding the rows in a JSON object or a Python mapping: as columns, keyed by row, or wrapped in a key."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import CHATS, FIELDS, NUMBERED_REFERENCE, ROWS, names_a_text, names_side, option
from mpc_eval.data.table import INDEX, follow
from mpc_eval.data.values import key
from mpc_eval.support.errors import InputError, excerpt

GROUP = "key"
"""The column that says which of several lists a row came from."""
_DEEPEST = 3
_SAMPLE = 100
# Turns under these keys are part of one record, and are not rows themselves.
_TURN_LISTS = ("context", "history", "conversation", "turns", *CHATS)


class Columns(dict[Any, Any]):
    """Each value is one column: a sequence, or a mapping from the rows' keys."""


class Found(NamedTuple):
    rows: list[Any] | Columns
    path: str = ""
    """The keys that they were wrapped in."""


def find_rows(document: list[Any] | Mapping[Any, Any], name: str, wanted: Wanted) -> Found | None:
    """None if the document is itself one record."""
    if isinstance(document, list):
        return Found(document)
    if wanted.rows:
        chosen = document.get(wanted.rows) or follow(document, wanted.rows.split("."))
        if isinstance(chosen, list | dict):
            inner = find_rows(chosen, name, replace(wanted, requested={**wanted.requested, ROWS: ""}))
            return Found(inner.rows if inner else [chosen], wanted.rows)
    if _is_surely_a_record(document, wanted):
        return None
    rows = _replies_by_key(document, wanted.side) or _rows_here(document, wanted)
    found = [Found(rows)] if rows else list(_wrapped(document, wanted, _DEEPEST))
    if _has_fields_of_a_row(document):
        # These may also be the settings of a run, such as its id or where its output went.
        found = [each for each in found if _hold_replies(each.rows)]
    likely = [each for each in found if _names_known(each.rows, wanted)] or found
    if len(likely) < 2:
        return likely[0] if likely else None
    if GROUP in wanted.requested.values():
        return Found([{**row, GROUP: each.path} for each in likely for row in _as_records(each.rows)])
    raise InputError(
        f"{name}: holds rows under {', '.join(excerpt(each.path) for each in likely[:9])}; choose, as in "
        f"{option(ROWS, likely[0].path)}, or say what the keys mean, with --field system={GROUP} or "
        f"--field dialogue_id={GROUP}"
    )


def _as_records(rows: list[Any] | Columns) -> list[Any]:
    if isinstance(rows, list):
        return rows
    keyed = {
        name: column if isinstance(column, dict) else dict(enumerate(column)) for name, column in rows.items()
    }
    keys = dict.fromkeys(each for column in keyed.values() for each in column)
    return [{name: column.get(each) for name, column in keyed.items()} for each in keys]


def is_record(mapping: Mapping[Any, Any], wanted: Wanted) -> bool:
    """Whether it holds the reply, the reference or the turns of one row."""
    if any(isinstance(value, str) and names_a_text(str(name)) for name, value in mapping.items()):
        return True
    return _is_surely_a_record(mapping, wanted)


def _is_surely_a_record(mapping: Mapping[Any, Any], wanted: Wanted) -> bool:
    paths = ["prediction", "custom_id", "prediction.0.utterance", "dialog.0.0.text", "turns.0"]
    paths += [wanted.requested.get(field, "") for field in ("prediction", "reference")]
    if any(isinstance(follow(mapping, path.split(".")), str) for path in paths):
        return True
    if any(name in mapping for name in (*wanted.record_keys, "filtered_resps")) or isinstance(
        follow(mapping, ["turns", "0"]), list
    ):
        return True
    return any(
        _is_turn(follow(mapping, [name, "0"])) for name in (*_TURN_LISTS, wanted.requested.get("turns", ""))
    )


def _has_fields_of_a_row(mapping: Mapping[Any, Any]) -> bool:
    for name, value in mapping.items():
        if name in ("candidate_scores", "reference_logprobs") and isinstance(
            follow(value, ["0"]), int | float
        ):
            return True
        is_field = names_a_text(str(name)) or (name in FIELDS and name not in ("system", "run"))
        if is_field and not isinstance(value, list | dict):
            return True
    return False


def _hold_replies(rows: list[Any] | Columns) -> bool:
    names = rows if isinstance(rows, Columns) else rows[0]
    if isinstance(rows, list) and _is_surely_a_record(rows[0], Wanted("prediction")):
        return True
    return any(names_side(str(name), "prediction") for name in names)


def _is_turn(value: Any) -> bool:
    """A mapping that holds neither a reply nor turns of its own."""
    if not isinstance(value, dict) or any(
        isinstance(inner, list) for name, inner in value.items() if name in _TURN_LISTS
    ):
        return False
    return not any(names_a_text(str(name)) for name in value)


def _rows_here(mapping: Mapping[Any, Any], wanted: Wanted) -> list[Any] | Columns | None:
    return _split_frame(mapping) or _rows_by_key(mapping, wanted) or _columns(mapping)


def _split_frame(mapping: Mapping[Any, Any]) -> list[Any] | None:
    """pandas' ``orient="split"``, and the tables of Weights & Biases."""
    titles, rows = mapping.get("columns"), mapping.get("data")
    if not isinstance(titles, list) or not isinstance(rows, list):
        return None
    if not all(isinstance(row, list) and len(row) == len(titles) for row in rows):
        return None
    return [dict(zip(map(str, titles), row, strict=True)) for row in rows]


def _rows_by_key(mapping: Mapping[Any, Any], wanted: Wanted) -> list[Any] | None:
    """Plain values beside the rows, such as a score, are ignored."""
    rows = {name: value for name, value in mapping.items() if isinstance(value, Mapping)}
    if not rows or any(isinstance(value, list) for value in mapping.values()):
        return None
    if not (_look_like_keys(rows) or any(is_record(row, wanted) for row in rows.values())):
        return None
    if any(wanted.is_known(str(name)) for name in rows):
        return None
    if all(_holds_reply_lists(row) for row in rows.values()):
        return None  # each holds columns
    column = key_column(rows, next(iter(rows.values())))
    return [{column: name, **row} for name, row in rows.items()]


def _replies_by_key(mapping: Mapping[Any, Any], side: str) -> Columns | None:
    def is_one_row(value: Any) -> bool:
        if isinstance(value, list):
            return all(isinstance(text, str) for text in value) and (side == "reference" or len(value) == 1)
        return isinstance(value, str | None)

    if not _look_like_keys(mapping) or any(NUMBERED_REFERENCE.fullmatch(str(name)) for name in mapping):
        return None
    return Columns({side: mapping}) if all(map(is_one_row, mapping.values())) else None


def _holds_reply_lists(mapping: Mapping[Any, Any]) -> bool:
    if any(isinstance(value, str) for value in mapping.values()):
        return False
    return any(
        names_side(str(name), "prediction") and isinstance(follow(value, ["1"]), str)
        for name, value in mapping.items()
    )


def _look_like_keys(mapping: Mapping[Any, Any]) -> bool:
    """The keys of rows contain digits, which is rarely true of all field names."""
    return bool(mapping) and all(re.search(r"\d", str(name)) for name in mapping)


def key_column(keys: Mapping[Any, Any], taken: Mapping[Any, Any]) -> str:
    """Numbers often only count the rows of one shard or frame, so they are not ids."""
    if all(isinstance(key(name), int) for name in keys):
        return INDEX
    return GROUP if "id" in taken else "id"


def _columns(mapping: Mapping[Any, Any]) -> Columns | None:
    """The text columns set the length. Other values, such as a model's name or its scores, are ignored."""
    given = {name: value for name, value in mapping.items() if isinstance(value, list | dict) and value}
    texts = [name for name, value in given.items() if _holds_texts(value)]
    texts = [name for name in texts if names_a_text(str(name))] or texts
    if not texts:
        return None
    model = given[texts[0]]
    if not names_a_text(str(texts[0])) and any(map(_may_be_rows, given.values())):
        return None
    columns = Columns()
    for name, value in given.items():
        if isinstance(model, dict):
            fits = isinstance(value, dict) and not value.keys().isdisjoint(model)
        else:
            fits = isinstance(value, list) and len(value) == len(model)
        if fits or names_a_text(str(name)):
            columns[name] = value
    return columns


def _holds_texts(column: list[Any] | dict[Any, Any]) -> bool:
    values = list(column.values()) if isinstance(column, dict) else column
    first = next((value for value in values if value is not None), None)
    if isinstance(first, list) and first:
        first = first[0]
    return isinstance(first, str)


def _may_be_rows(value: Any) -> bool:
    if isinstance(value, dict):
        return any(isinstance(inner, dict | list) for inner in value.values())
    return _are_records(value)


def _are_records(rows: Any) -> bool:
    return isinstance(rows, list) and bool(rows) and all(isinstance(row, dict) for row in rows)


def _wrapped(mapping: Mapping[Any, Any], wanted: Wanted, depth: int) -> Iterator[Found]:
    for name, value in mapping.items():
        if _are_records(value):
            yield Found(value, str(name))
        elif isinstance(value, dict) and not is_record(value, wanted):
            rows = _rows_here(value, wanted)
            if rows is not None and _names_known(rows, wanted):
                yield Found(rows, str(name))
            elif depth > 1:
                yield from (
                    Found(rows, f"{name}.{path}") for rows, path in _wrapped(value, wanted, depth - 1)
                )


def _names_known(rows: list[Any] | Columns, wanted: Wanted) -> bool:
    if isinstance(rows, Columns):
        return any(names_a_text(str(name)) or name in wanted.requested.values() for name in rows)
    names = {name for row in rows[:_SAMPLE] for name in row}  # the first row may be a failure without a reply
    return is_record(rows[0], wanted) or any(names_a_text(str(name)) for name in names)
