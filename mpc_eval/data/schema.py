"""The fields of a record: what each is called in files, and who supplies it."""

import re
import shlex
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from mpc_eval.support.names import plain_name


class Owner(Enum):
    """Who supplies a field, which determines whether a reference file can override it."""

    SYSTEM = "the system's own file alone"
    TEST_SET = "a file of references, or else the system's file"
    EITHER = "the system's file, or else a file of references"


@dataclass(frozen=True)
class Field:
    """One field of the record."""

    name: str
    owner: Owner
    aliases: tuple[str, ...] = ()
    """Column names that need no option. Letter case, spaces, hyphens and underscores are ignored."""
    nested: bool = False
    """Whether it may be a list or a mapping, which a spreadsheet cell holds as text."""
    scorable: bool = False
    """Whether a file that has it can be scored without replies."""


CHATS = ("messages", "conversations")
"""Columns of chat messages, whose last may be the reply."""
MESSAGE_LISTS = (*CHATS, "chat_history", "history")
"""Columns that may hold the log of a group chat."""
MESSAGE_TEXTS = ("text", "content", "message", "mes", "msg", "body", "utterance", "message_text")
"""Columns that may hold the text, where each row is one message."""
TRANSCRIPTS = ("transcript", "turns", "conversation", "dialogue", "dialog", "chat")
"""Columns that may hold a whole conversation as text."""
TURN_FIELDS = "fields of the turns"
"""An adapter's hidden column, with the further fields of each of a record's turns."""
ALIASES = "aliases of the members"
"""An adapter's hidden column, with all names of each member. Such records are already split into sessions."""
ROWS = "rows"
"""``--field rows=NAME`` names no column, but the JSON key or the sheet that holds the rows."""
ORDER = "order"
"""``--field order=NAME`` names the column of a system's file by which a file of references is sorted."""
SESSION_NAMES = ("dial_id", "scene_id", "episode_id", "chat_id", "session_id")
"""Names of ``dialogue_id`` that sometimes identify something else, such as one run of a program."""

_PREDICTION = (
    *("predictions", "predict", "predicted", "pred", "preds", "hypothesis", "hyp", "candidate"),
    *("generated", "generation", "generated_text", "generated_response", "predicted_response"),
    *("model_output", "model_response", "system_output"),
)
_REFERENCE = (
    *("target", "targets", "tgt", "gold", "label", "labels", "ref", "refs", "ground_truth", "truth"),
    *("gold_response", "reference_response", "target_text", "expected", "expected_output"),
)
_TABLE = (
    Field("prediction", Owner.SYSTEM, _PREDICTION),
    Field("reference", Owner.TEST_SET, _REFERENCE, nested=True),
    Field("references", Owner.TEST_SET, nested=True),
    Field("id", Owner.EITHER, ("example_id", "sample_id", "custom_id")),
    Field(
        "dialogue_id",
        Owner.TEST_SET,
        ("dialog_id", "conversation_id", "conv_id", "thread_id", *SESSION_NAMES),
    ),
    Field("system", Owner.SYSTEM, ("model", "system_name", "model_name")),
    Field("run", Owner.SYSTEM),
    Field(
        "context",
        Owner.TEST_SET,
        ("history", "dialogue_history", "prompt", *CHATS, "instruction"),
        nested=True,
    ),
    Field("turns", Owner.SYSTEM, ("conversation",), nested=True),
    Field("reply_to", Owner.TEST_SET),
    Field("speaker", Owner.TEST_SET),
    Field("predicted_speaker", Owner.SYSTEM, scorable=True),
    Field("addressee", Owner.TEST_SET),
    Field("predicted_addressee", Owner.SYSTEM, scorable=True),
    Field("persona", Owner.TEST_SET, nested=True),
    Field("personas", Owner.TEST_SET, nested=True),
    Field("participants", Owner.TEST_SET, nested=True),
    Field("act", Owner.TEST_SET),
    Field("predicted_act", Owner.SYSTEM, scorable=True),
    Field("attribution", Owner.TEST_SET),
    Field("predicted_attribution", Owner.SYSTEM, scorable=True),
    Field("should_reply", Owner.TEST_SET),
    Field("nll", Owner.SYSTEM, scorable=True),
    Field("n_tokens", Owner.SYSTEM),
    Field("n_correct", Owner.SYSTEM, scorable=True),
    Field("n_bytes", Owner.EITHER),
    Field("mean_nll", Owner.SYSTEM, scorable=True),
    Field("reference_logprobs", Owner.SYSTEM, nested=True, scorable=True),
    Field("candidate_scores", Owner.SYSTEM, nested=True, scorable=True),
    Field("gold_candidate", Owner.EITHER),
)
FIELDS = {field.name: field for field in _TABLE}

EITHER_SIDE = ("response", "output", "reply", "completion", "answer")
"""A model's reply in a file of outputs, but the gold reply in a corpus."""
NUMBERED_REFERENCE = re.compile(r"(?:ref|reference|target|gold)([0-9]+)")
_REPLY = "(answer|response|reply|output|completion|generation|prediction|utterance)"
LOOSE_NAMES = {
    "prediction": re.compile(f"(generated|gen|predicted|pred|model|llm|system|ai)({_REPLY}|text)s?"),
    "reference": re.compile(
        f"(gt|gold|golden|true|ref|reference|expected|correct|target|groundtruth)({_REPLY}|text)s?"
    ),
}
"""Plain names such as ``gtanswer``, which count only where no alias does."""
_ANY_REPLY = re.compile(f".+{_REPLY}")

_TEXT_NAMES = set(map(plain_name, ("prediction", "reference", "references", *EITHER_SIDE, *_PREDICTION)))
_KNOWN_NAMES = _TEXT_NAMES | {plain_name(name) for field in _TABLE for name in (field.name, *field.aliases)}


def holds_references(field: str) -> bool:
    """Numbered columns, such as ``ref1`` and ``ref2``, are the fields ``reference 1`` and ``reference 2``."""
    return field in ("reference", "references") or field.startswith("reference ")


def owner_of(field: str) -> Owner:
    return Owner.TEST_SET if holds_references(field) else FIELDS[field].owner


def names_a_text(name: str) -> bool:
    return plain_name(name) in _TEXT_NAMES


def names_a_field(name: str) -> bool:
    spelling = plain_name(name)
    return spelling in _KNOWN_NAMES or any(pattern.fullmatch(spelling) for pattern in LOOSE_NAMES.values())


def names_side(name: str, side: str) -> bool:
    """Whether a column of this name would be read as the ``prediction`` or the ``reference``."""
    spelling = plain_name(name)
    if spelling in map(plain_name, (side, f"{side}s", *FIELDS[side].aliases, *EITHER_SIDE)):
        return True
    return bool(LOOSE_NAMES[side].fullmatch(spelling))


def may_name_a_reply(name: str) -> bool:
    """``gpt4_answer`` is not a known name, but it suggests that ``answer`` is the gold reply."""
    return bool(_ANY_REPLY.fullmatch(plain_name(name))) and not names_a_field(name)


@lru_cache(maxsize=1 << 10)
def is_reserved(name: str) -> bool:
    """Whether a column of this name is read as a field even in a row that has our own names for its texts and ids."""
    reserved = map(plain_name, (*FIELDS, *FIELDS["system"].aliases))
    return plain_name(name) in reserved or bool(NUMBERED_REFERENCE.fullmatch(plain_name(name)))


def option(field: str, column: str) -> str:
    """A ``--field`` option for a message, quoted so that it can be pasted into a shell."""
    return f"--field {shlex.quote(f'{field}={column}')}"


def view_name(column: str, field: str) -> str:
    """The name of a hidden column, which holds a field extracted from one of the file's columns."""
    return f"{column} as {field}"
