"""The fields of a prediction file that come from the corpus."""

from collections.abc import Mapping
from typing import Any

from mpc_eval.data.schema import is_reserved
from reference_models.corpora.conversation import Target

Row = dict[str, Any]


def _metadata(meta: Mapping[str, str], fields: Row) -> Row:
    """The scorer would take a key such as ``model`` for the name of a system, and ``ref1`` for a reference."""
    row = {}
    for key, value in meta.items():
        name = key
        while is_reserved(name) or name in fields or (name != key and name in meta):
            name = f"meta_{name}"
        row[name] = value
    return row


def corpus_fields(target: Target, window: int | None = None) -> Row:
    """The gold side of a prediction, with the last ``window`` turns as its context."""
    conversation, turn, context = target.conversation, target.turn, target.context(window)
    start = target.position - len(context)

    def present(**fields: Any) -> Row:
        return {name: value for name, value in fields.items() if value is not None}

    def within(position: int | None) -> int | None:
        return None if position is None or position < start else position - start

    fields = {
        "id": target.id,
        "dialogue_id": conversation.unit,
        "reference": turn.text,
        "speaker": turn.speaker,
        "addressee": target.addressee,
        "reply_to": within(turn.reply_to),
        "act": turn.act,
        "act_source": "model-labelled" if turn.model_labelled else None,
        "party_size": len({other.speaker for other in [*context, turn]} - {None}),
        "context": [
            present(speaker=other.speaker, text=other.text, reply_to=within(other.reply_to), act=other.act)
            for other in context
        ],
    }
    return _metadata(conversation.meta, fields) | present(**fields)
