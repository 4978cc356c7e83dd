"""What every page of this package needs: its style sheets, scripts and templates, and data for its script."""

import base64
import hashlib
import json
from functools import lru_cache
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from mpc_eval.data.conversation import EVERYONE, Turn
from mpc_eval.data.row import parent
from mpc_eval.data.values import Key
from mpc_eval.evaluation.row_lookup import clip
from mpc_eval.support.errors import printable

TURN_SCRIPTS = ("dom.js", "turns.js")
TURN_STYLES = ("theme.css", "turns.css")
"""These scripts and style sheets draw turns, and need no other file."""

_ABSENT: tuple[Any, ...] = (None, [], {})
_NAME_LENGTH = 300
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def assets(*names: str) -> str:
    """The text of these files of this package, joined."""
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def script_hash(script: str) -> str:
    """The hash with which a Content-Security-Policy allows an inline script."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def script_json(data: Any) -> Markup:
    """JSON without any ``<``, so that nothing in it can end a script element or open a comment."""
    return Markup(_ENCODER.encode(data).replace("<", "\\u003c"))


def present(**fields: Any) -> dict[str, Any]:
    """The fields that have a value. Omitting the others keeps the page small."""
    return {name: value for name, value in fields.items() if value not in _ABSENT}


@lru_cache(maxsize=1 << 12)
def display_name(value: Key | None) -> str | None:
    """A name, an id or a label, of limited length and without control characters."""
    return None if value is None else printable(clip(str(value), _NAME_LENGTH))


def turn_data(position: int, turn: Turn, characters: int) -> dict[str, Any]:
    """A turn as ``turnList`` in turns.js takes it. ``position`` counts from 0, and the page counts from 1."""
    link = parent(turn, position)
    addressees = turn.addressee and ", ".join(
        "everyone" if name == EVERYONE else name for name in turn.addressees
    )
    return present(
        n=position + 1,
        text=clip(turn.text, characters),
        speaker=display_name(turn.speaker),
        addressee=display_name(addressees or None),
        act=display_name(turn.act),
        to=None if link is None else link + 1,
    )
