"""Judging a column by its values, where its name is not enough.

A column may have the name of a field and another use: class numbers, system prompts, a count of turns. A column
with an unknown name may hold the system's replies, while ``answer`` or ``output`` holds the references.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from mpc_eval.data import values
from mpc_eval.data.schema import (
    CHATS,
    FIELDS,
    LOOSE_NAMES,
    NUMBERED_REFERENCE,
    SESSION_NAMES,
    names_a_field,
    option,
)
from mpc_eval.data.table import Table
from mpc_eval.data.turns import parse_context
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.names import plain_name

_CLASS_COLUMNS = ("label", "labels", "target", "targets", "gold")
_ITEM_FIELDS = ("id", "reference", "references", "context")
_INSTRUCTION = re.compile(r"You |.*\n.|.{120}")
_SENTENCE = re.compile(r"(\S* ){6}|\S* .*[.!?]$|.*[。！？]")

_SAMPLE = 16
_WRITTEN = re.compile(
    r"(result|output|out|response|completion|generation|gen|generate|decoded?|inference)(text)?s?"
    r"|(chat)?gpt.*|(llama|qwen|claude|gemini|gemma|mistral|deepseek).*"
)
_ASKED = re.compile(
    r"question|query|prompt|instruction|input|problem|context|history|source|src|user|human|^q$"
    r"|^(dialog|transcript|previous)|^last(turn|message|utterance)"
)
_ABOUT = re.compile(
    r"passage|document|article|evidence|knowledge|title|topic|subject|category|domain|task|scenario|situation"
    r"|description|persona|name|speaker|author|reason|rationale|explanation|think|thought|note|comment|feedback"
    r"|error|date|time|path|file|url"
)
_BARE = ("text", "utterance", "message", "content", "sentence", "post")
_PROSE = re.compile(r"[^\W\d]\W? +[^\W\d]|[\u3040-\u9fff]{4}")


class ColumnChecks:
    """Checks each column in the block where it first appears, and raises an error if a later block contradicts it.

    ``others`` has the likeliest column of each field. A column that the user named is never judged.
    """

    def __init__(self, label: str) -> None:
        self.label = label
        self.rejected: dict[str, str] = {}
        """The rejected columns, each with the field that its name suggested."""
        self._sole_prompts: dict[str, Any] = {}

    def judge(self, field: str, name: str, table: Table, others: Mapping[str, str]) -> bool:
        fits = self._fits(field, name, table, others)
        if not fits:
            self.rejected[name] = field
        return fits

    def recheck(self, table: Table, others: Mapping[str, str]) -> None:
        for name, field in self.rejected.items():
            if field == "reference" and field not in others and not _only_numbers(table, name):
                raise InputError(
                    f"{self.label}: {excerpt(name)} holds numbers in some rows and text in others; "
                    f"if it is the gold reply pass {option(field, name)}, or else --field reference="
                )
        for name, prompt in self._sole_prompts.items():
            later = [value for value in table.values(name) if isinstance(value, str) and value != prompt]
            if "system" not in others and not all(map(_is_instruction, later)):
                raise self._prompt_or_name(name)

    def _fits(self, field: str, name: str, table: Table, others: Mapping[str, str]) -> bool:
        if field == "reference" and (plain_name(name) in _CLASS_COLUMNS or _is_loose(field, name)):
            return table.first(name) is None or not _only_numbers(table, name)
        if _is_loose(field, name):
            return isinstance(table.first(name), str | None)
        if field == "context" and name in CHATS:
            return _are_turns(table.first(name))
        if field == "turns":
            has_replies = "prediction" in others and table.first(others["prediction"]) is not None
            return not has_replies and isinstance(table.first(name), list)
        if field == "system" and plain_name(name) in ("system", "model"):
            return self._names_systems(name, table, others)
        if field == "dialogue_id" and plain_name(name) in map(plain_name, SESSION_NAMES):
            # A logging session may cover the whole file, or be new in each run of the same conversations.
            is_constant = table.size > 1 and len(set(map(str, table.values(name)))) == 1
            return not is_constant and not {"turns", "id"} <= others.keys()
        if field == "run":
            return self._names_runs(name, table, others)
        return True

    def _names_systems(self, name: str, table: Table, others: Mapping[str, str]) -> bool:
        """Different systems answer the same rows. The different prompts of one system do not."""
        given = list(map(values.plain, table.values(name)))
        if any(isinstance(value, dict | list) for value in given):
            return False
        distinct = {str(value) for value in set(given) - {None}}
        if not any(_is_instruction(value) or _SENTENCE.match(value) for value in distinct):
            return True
        if len(distinct) == 1:
            self._sole_prompts[name] = distinct.pop()
            return False
        if any(_answer_the_same(given, table.values(column)) for column in _item_columns(table, others)):
            if not all(map(_is_instruction, distinct)):
                return True
        elif any(map(_is_instruction, distinct)) or 2 * len(distinct) > len(given):
            return False
        raise self._prompt_or_name(name)

    def _prompt_or_name(self, name: str) -> InputError:
        return InputError(
            f"{self.label}: {excerpt(name)} may hold the names of systems or system prompts; "
            f"to split the file by it pass {option('system', name)}, or to keep it whole --field system="
        )

    def _names_runs(self, name: str, table: Table, others: Mapping[str, str]) -> bool:
        """The runs of a system answer the same rows. A column that numbers rows, shards or batches does not."""
        runs = list(map(values.plain, table.values(name)))
        if any(isinstance(value, dict | list) for value in runs):
            return False
        systems = list(map(str, table.values(others["system"]))) if "system" in others else [""] * table.size
        if len(set(zip(systems, runs, strict=True))) == len(set(systems)):
            return True
        columns = _item_columns(table, others)
        if not columns:
            return 2 * len(set(runs)) <= len(runs)
        items = (list(zip(systems, table.values(column), strict=True)) for column in columns)
        return any(_answer_the_same(runs, each) for each in items)


def _are_turns(value: Any) -> bool:
    try:
        return value is None or (isinstance(value, list) and parse_context(value) is not None)
    except ValueError:
        return False


def _item_columns(table: Table, others: Mapping[str, str]) -> list[str]:
    """The columns that distinguish the rows of a test set."""
    columns = dict.fromkeys(others[field] for field in _ITEM_FIELDS if field in others)
    return [column for column in columns if table.first(column) is not None]


def _answer_the_same(groups: Sequence[Any], items: Sequence[Any]) -> bool:
    """Whether the groups of rows repeat each other's items, beyond a few common replies."""
    pairs = set(zip(groups, map(str, items), strict=True))
    if 2 * len(pairs) < len(groups):
        return False
    groups_of_item = Counter(item for _, item in pairs)
    # A block may end before the other groups have reached most rows of the largest.
    largest = Counter(groups).most_common(1)[0][0]
    repeated = [groups_of_item[item] > 1 for group, item in pairs if group != largest]
    return any(repeated) and 2 * sum(repeated) >= len(repeated)


def _is_instruction(value: str) -> bool:
    """Whether the text is clearly a system prompt, and not the name of a system."""
    return bool(_INSTRUCTION.match(value))


def _is_loose(field: str, name: str) -> bool:
    if field not in LOOSE_NAMES or plain_name(name) in map(plain_name, FIELDS[field].aliases):
        return False
    return bool(LOOSE_NAMES[field].fullmatch(plain_name(name)))


def _only_numbers(table: Table, name: str) -> bool:
    """Class numbers and token ids are not references."""
    if table.typed(name, int | list[int]) is not None:
        return True
    return all(value is None or is_numeric(value) for value in table.parsed(name))


def is_numeric(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(r"\s*-?\d+(\.0*)?\s*", value))
    return isinstance(value, int | float) or (isinstance(value, list) and all(map(is_numeric, value)))


def rival_reply(
    table: Table, names: Iterable[str], any_name: bool, weak_replies: Callable[[Table], Iterable[Any]]
) -> str | None:
    """The first of these columns whose values look like replies, and whose name does not explain them otherwise.

    Without ``any_name``, the name must also suggest a model's output. ``weak_replies`` returns the values of the
    ambiguous column, such as ``answer``, in a sample of the rows.
    """
    sample = table.take(range(min(table.size, _SAMPLE)))
    has_question = any(_ASKED.search(plain_name(name)) for name in table.names)
    for name in sorted(names, key=lambda name: (not _WRITTEN.fullmatch(plain_name(name)), name)):
        spelling = plain_name(name)
        if any(pattern.search(spelling) for pattern in (_ASKED, _ABOUT, NUMBERED_REFERENCE)):
            continue
        is_question = spelling in _BARE and not has_question
        suspect = _WRITTEN.fullmatch(spelling) or (any_name and not is_question)
        if suspect and not names_a_field(name):
            values = list(map(_sole, sample.parsed(name)))
            if _read_like_replies(values) or any(map(_same_answer, values, weak_replies(sample))):
                return name
    return None


def two_replies(label: str, weak: str, rival: str) -> InputError:
    return InputError(
        f"{label}: {excerpt(weak)} and {excerpt(rival)} could each be the prediction; pass "
        f"{option('prediction', rival)} {option('reference', weak)}, or if there is no gold reply, "
        f"{option('prediction', weak)}"
    )


def _same_answer(one: Any, other: Any) -> bool:
    """Short answers look like labels, but a system gets some of them right."""
    if not isinstance(one, str) or not isinstance(other, str):
        return False
    one, other = (text.strip(" .\n").casefold() for text in (one, other))
    return bool(one and one == other)


def _read_like_replies(values: Iterable[Any]) -> bool:
    """Unlike labels to slice by, they have several words and seldom repeat."""
    texts = [text for text in values if isinstance(text, str)]
    return 2 * len(set(texts)) > len(texts) and any(map(_PROSE.search, texts))


def _sole(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value
