"""The one parser of turns, for the scorer's input and for corpora.

A turn is a text, a ``[speaker, text]`` pair, a ``Turn``, or a mapping with the keys of any common tool. As in
``values``, a parser raises ValueError with what it expected.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from mpc_eval.data import values
from mpc_eval.data.conversation import Turn
from mpc_eval.data.speech import silent_role
from mpc_eval.data.values import plain

_TEXT_KEYS = ("text", "content", "utterance", "value", "message", "prompt")
_SPEAKER_KEYS = ("speaker", "name", "agent", "author", "role", "from")
_ADDRESSEE_KEYS = ("addressee", "addressees")
_TIME_KEYS = ("time", "timestamp")
KEYS = frozenset(("id", *Turn.__struct_fields__, *_TEXT_KEYS, *_SPEAKER_KEYS, *_ADDRESSEE_KEYS, *_TIME_KEYS))
"""All keys of a turn that the parser reads."""

_LATEST_SECOND = 1e11  # the year 5138; larger times are in milliseconds, microseconds or nanoseconds


def parse_context(value: Any) -> list[Turn]:
    """A list of turns, or a single one."""
    try:
        return parse_turns(value if isinstance(value, list | tuple) else [value])
    except ValueError:
        raise ValueError("text, a list of texts, or a list of {speaker, text} turns") from None


def parse_turns(given: Sequence[Any], start: int = 0) -> list[Turn]:
    """Consecutive turns, of which the first has the position ``start`` in its conversation.

    ``reply_to`` is the ``id`` of an earlier turn, or else a position. Where a turn has a numeric id, a number
    cannot refer to it by position. A link to a missing or later turn is dropped.
    """
    turns = []
    positions: dict[values.Key | None, int] = {}
    numbered = set()
    for position, each in enumerate(given, start):
        turn = parse_turn(each, position - start)
        link: values.Key | None = turn.reply_to
        if isinstance(each, Mapping):
            link = _key(each.get("reply_to"))
        if link is not None:
            is_position = isinstance(link, int) and 0 <= link < position and link not in numbered
            turn = replace(turn, reply_to=positions.get(link, link if is_position else None))
        if isinstance(each, Mapping) and (own := _key(each.get("id"))) is not None:
            positions[own] = position
            if isinstance(own, int):
                numbered.add(position)
        turns.append(turn)
    return turns


def parse_turn(given: Any, index: int) -> Turn:
    """One turn, without its reply link. A system prompt or a tool's output has no speaker and is not a target."""
    if isinstance(given, Turn):
        return given
    if isinstance(given, str):
        return Turn(given)
    given = as_mapping(given)
    if given.keys().isdisjoint((*_TEXT_KEYS, "tool_calls")):
        raise ValueError("a turn")
    text = values.message_text(first_of(given, _TEXT_KEYS))
    if not isinstance(text, str | None):
        raise ValueError("a turn")
    spoken = not silent_role(given, role(given), index)
    return Turn(
        text or "",
        _name(first_of(given, _SPEAKER_KEYS)) if spoken else None,
        act=_name(given.get("act")),
        model_labelled=given.get("model_labelled") is True,
        addressee=_addressee(first_of(given, _ADDRESSEE_KEYS)),
        target=spoken and given.get("target") is not False,
        time=seconds(first_of(given, _TIME_KEYS)),
    )


def as_mapping(given: Any) -> Mapping[str, Any]:
    """A turn in any form but ``Turn``, as a mapping."""
    given = plain(given)
    if isinstance(given, list | tuple) and len(given) == 2:
        return {"speaker": given[0], "text": given[1]}
    return given if isinstance(given, Mapping) else {"text": given}


def role(given: Any) -> str | None:
    """The role of a chat message, in OpenAI's or ShareGPT's form."""
    found = first_of(given, ("role", "from")) if isinstance(given, Mapping) else None
    return found.lower() if isinstance(found, str) else None


def kept_turns(turns: Sequence[Turn], positions: Sequence[int]) -> list[Turn]:
    """Only the turns at these positions. Links are renumbered, and links to removed turns are dropped."""
    renumbered: dict[int | None, int] = {old: new for new, old in enumerate(positions)}
    return [replace(turns[old], reply_to=renumbered.get(turns[old].reply_to)) for old in positions]


def seconds(time: Any) -> float | None:
    """A Unix time or an ISO 8601 date and time, which is UTC unless it names its zone. Anything else is None."""
    try:
        if isinstance(time, str):
            time = float(time) if time.replace(".", "", 1).isdigit() else datetime.fromisoformat(time)
        if isinstance(time, datetime):
            return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        number = time if time is None or type(time) is float else values.number(time)
    except ValueError:
        return None
    if not number or number <= _LATEST_SECOND:
        return number
    return next((number / unit for unit in (1e3, 1e6, 1e9) if number / unit <= _LATEST_SECOND), None)


def first_of(given: Mapping[str, Any], keys: Sequence[str]) -> Any:
    """The first value under these keys that is not missing."""
    for key in keys:
        if key in given and (type(value := given[key]) is str or (value := plain(value)) is not None):
            return value
    return None


def _name(value: Any) -> str | None:
    if type(value) is str:
        return values.repeated_name(value)
    return None if (value := plain(value)) is None else values.name(value)


def _key(value: Any) -> values.Key | None:
    value = plain(value)
    return None if value is None or isinstance(value, list | tuple | dict) else values.key(value)


def _addressee(value: Any) -> str | tuple[str, ...] | None:
    if not isinstance(value, list | tuple):
        return _name(value)
    names = tuple(filter(None, map(_name, value)))
    return names[0] if len(names) == 1 else names or None
