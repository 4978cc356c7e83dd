"""Warnings after a source has been read: what was inferred about its columns, and which options may help."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

from mpc_eval.data import chats
from mpc_eval.data.columns.field_map import FieldMap
from mpc_eval.data.columns.inference import is_numeric
from mpc_eval.data.joins import Join, names_a_key
from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.schema import CHATS, EITHER_SIDE, holds_references, may_name_a_reply, option
from mpc_eval.data.table import INDEX, Table
from mpc_eval.support.errors import excerpt
from mpc_eval.support.names import plain_name

_VAGUE_NAMES = ("text", "utterance", "message", "content", "result", "out")


def of_tables(remarks: Mapping[str, int]) -> Iterator[str]:
    return (remark.replace("{count}", f"{count:,}") for remark, count in remarks.items() if count)


def of_joins(fields: FieldMap, joins: Sequence[Join]) -> Iterator[str]:
    for join in joins:
        both_have_columns = all(len(each.names - {INDEX}) > 1 for each in (fields, join.gold.fields))
        if join.key and not join.by_id:
            yield f"joined to {join.gold.label} by {join.key}"
        elif join.doubt:
            yield join.doubt
        elif join.by_position and "id" not in fields.requested and both_have_columns:
            yield f"joined to {join.gold.label} by position, since the files share no key"


def of_fields(fields: FieldMap, sample: MappedTable, has_references: bool) -> Iterator[str]:
    """``sample`` is the first block."""
    columns, rejected = fields.columns, fields.checks.rejected
    if not has_references and "turns" not in columns:
        yield from _on_missing_references(fields, sample)
    if columns.keys() & {"nll", "mean_nll"} and not columns.keys() & {"n_tokens", "reference_logprobs"}:
        yield "has losses but no n_tokens, which is needed to compute perplexity"
    for name, field in rejected.items():
        if field == "run":
            yield f"not split by {excerpt(name)}, because its groups do not answer the same rows, as runs would"
        elif field == "turns" and name == "turns" and isinstance(sample.table.first(name), list):
            yield f"scoring its replies; to score each of its turns instead, pass {option(field, name)}"


def _on_missing_references(fields: FieldMap, sample: MappedTable) -> Iterator[str]:
    replies = [name for name in fields.unused() if plain_name(name) in EITHER_SIDE]
    chat = fields.columns.get("context")
    if replies:
        yield f"if {replies[0]!r} is the gold reply, pass {option('reference', replies[0])}"
    elif chat in CHATS and "prediction" in sample.columns:
        last = map(chats.last_reply, sample.table.parsed(sample.columns["context"]))
        if None not in last and not sample.table.implied:
            path = chats.last_path(chat, sample.table.first(chat))
            yield f"if its last messages are the gold replies, pass {option('reference', path)}"
    for name, field in fields.checks.rejected.items():
        if field == "reference" and not replies and sample.table.typed(name, str):
            yield f"{excerpt(name)} holds only numbers; if they are the gold replies, pass {option(field, name)}"
    if fields.names - {INDEX} == {"prediction"}:
        yield "holds only replies; pass the gold replies with --references"


def reply_option(fields: FieldMap, table: Table) -> str | None:
    """For a file without replies, the option for the one column that may hold them."""
    firsts = {name: table.first(name) for name in fields.unused() if not names_a_key(name)}
    texts = [name for name, first in firsts.items() if isinstance(first, str) and not is_numeric(first)]
    texts = [name for name in texts if may_name_a_reply(name) or plain_name(name) in _VAGUE_NAMES]
    if len(texts) == 1:
        return option("prediction", texts[0])
    lists = [name for name, first in firsts.items() if isinstance(first, list) and first]
    if len(lists) == 1 and isinstance(firsts[lists[0]][0], dict) and "speaker" in firsts[lists[0]][0]:
        return option("turns", lists[0])
    return None


def respelt_option(field: str, column: str, names: Sequence[str]) -> str | None:
    close = get_close_matches(column, names, n=1, cutoff=0.8)
    return option(field, close[0]) if close and close[0] != column else None


def has_references(maps: Sequence[FieldMap]) -> bool:
    return any(holds_references(field) for fields in maps for field in fields.columns)
