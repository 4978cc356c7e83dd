"""Lists of chat messages in the form of OpenAI or ShareGPT."""

from functools import partial

from mpc_eval.data import chats
from mpc_eval.data.adapters.base import Shape, View
from mpc_eval.data.columns.inference import rival_reply, two_replies
from mpc_eval.data.formats.wanted import Wanted
from mpc_eval.data.schema import CHATS, names_side
from mpc_eval.data.table import Table


def _ends_with_the_reply(column: str, table: Table, wanted: Wanted) -> bool:
    """Raise an error if another column may hold the reply, since the last message is then probably the gold one."""
    chat = table.first(column)
    if chats.are_group_chats(table, column, wanted) or any(hasattr(each, "model_dump") for each in chat):
        return False
    if wanted.side != "prediction" or "prediction" in wanted.requested or chats.last_reply(chat) is None:
        return True
    has_gold = any(names_side(name, "reference") for name in (*table.names, *wanted.supplied))
    others = table.names - {*wanted.requested.values()}
    any_name = not (has_gold or wanted.requested.get("reference"))
    if rival := rival_reply(table, others, any_name, lambda rows: map(chats.last_reply, rows.parsed(column))):
        raise two_replies(table.place(0), chats.last_path(column, chat), rival)
    return True


SHAPES = tuple(
    Shape(
        "chats that end with the reply",
        (column,),
        (f"{column}.0.role", f"{column}.0.from"),
        {"prediction": View(column, chats.last_reply)},
        last_resort=True,
        fits=partial(_ends_with_the_reply, column),
    )
    for column in CHATS
)
