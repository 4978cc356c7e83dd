"""The key of a study: how its sample was drawn, and which system wrote each reply. Raters never see it."""

import hashlib
import re
from typing import Annotated, Literal
from unicodedata import normalize

import msgspec
from msgspec import Meta, Struct

from mpc_eval.data import values
from mpc_eval.evaluation.saved_results import decode_saved
from mpc_eval.support.errors import InputError, excerpt, printable
from mpc_eval.support.files import PathLike, open_input
from mpc_eval.support.names import plain_name

FORMAT_VERSION = 1
MAX_SCALE = 1_000
_MAX_BYTES = 200_000_000

Index = Annotated[int, Meta(ge=0, lt=1 << 40)]
End = Annotated[int, Meta(ge=-MAX_SCALE, le=MAX_SCALE)]
Level = Literal["reply", "conversation"]


class _Stored(Struct, omit_defaults=True, repr_omit_defaults=True):
    """Item codes hash the ``repr`` of a key, so a new field with a default does not change them."""


class Shown(_Stored):
    """One reply, or one whole conversation, that raters see."""

    system: str
    position: Index
    """Its position among the system's rows in the file, from 0. For a conversation, that of its first row."""
    digest: str
    """A hash of its text, to detect a file that has changed since."""
    id: values.Key | None = None
    """For a conversation, the id of its first row, which can differ between systems."""


class Line(_Stored):
    """One item: a line of a sheet, or a screen of the rating page."""

    sample: Index
    """The number of the sampled row or conversation. All items about it share the number."""
    id: values.Key | None
    replies: list[Shown]
    """A and B, or the single one that is rated on a scale."""
    not_asked: list[str] = []
    """The criteria that need something that this row lacks, such as a persona."""
    chance: Annotated[float, Meta(gt=0, le=1)] = 1.0
    """The probability with which the row or conversation was sampled. It has a meaning only with a design."""
    part: Index | None = None
    """The rater who gets this item, from 1, or None if all raters get it."""


class Design(Struct):
    """How the sample was drawn and divided."""

    level: Level
    method: Literal["uniform", "dialogue first"]
    population: Index
    """The number of rows or conversations that it was drawn from."""
    raters: Index


class Rubric(Struct):
    """What raters are asked about a criterion."""

    question: str
    levels: dict[int, str]
    """The meaning of some points of the scale."""
    lower_is_better: bool


class SheetKey(_Stored):
    """A study: its items, and the system behind each reply."""

    format_version: int
    systems: Annotated[list[str], Meta(min_length=1)]
    """The first is the baseline."""
    criteria: Annotated[list[str], Meta(min_length=1)]
    scale: tuple[End, End] | None
    seed: int
    lines: Annotated[dict[str, Line], Meta(min_length=1)]
    """The items, by their code."""
    design: Design | None = None
    """Keys written before release 0.4 have none."""
    rubrics: dict[str, Rubric] = {}
    """By criterion. A criterion that is only a name has none."""

    @property
    def study(self) -> str:
        """The letters with which all item codes start."""
        return next(iter(self.lines)).partition("-")[0]

    @property
    def of_conversations(self) -> bool:
        return self.design is not None and self.design.level == "conversation"

    @property
    def lower_is_better(self) -> list[str]:
        """The criteria on which a lower number is better. In a pair, raters always choose the better side."""
        return [name for name, rubric in self.rubrics.items() if self.scale and rubric.lower_is_better]

    def heading(self, criterion: str) -> str:
        """The name of the criterion's column, which tells raters what to write."""
        hint = f"{self.scale[0]} to {self.scale[1]}" if self.scale else "A/B/tie"
        if criterion in self.rubrics and self.rubrics[criterion].lower_is_better:
            hint += ", lower is better" if self.scale else ", choose the one with less"
        return f"{criterion} ({hint})"

    def contender(self, line: Line) -> int:
        """Which side, A (0) or B (1), is compared with the baseline."""
        return int(line.replies[0].system == self.systems[0])


def plain_heading(heading: str) -> str:
    """A column name without differences of case and spacing, and without the hint in brackets."""
    return plain_name(re.sub(r"\([^()]*\)\s*$", "", normalize("NFKC", heading)))


def stored_id(row_id: values.Key | None) -> values.Key | None:
    """The id as the key stores it, since JSON cannot hold every Python string."""
    return printable(row_id) if isinstance(row_id, str) else row_id


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode("utf-8", "backslashreplace")).hexdigest()[:12]


def encoded(key: SheetKey) -> bytes:
    return msgspec.json.format(msgspec.json.encode(key)) + b"\n"


def load_key(path: PathLike) -> SheetKey:
    with open_input(path) as stream:
        text = stream.read(_MAX_BYTES).decode("utf-8-sig", "replace")
    remedy = "name the .key.json file that `human sample` wrote"
    key = decode_saved(path, text, SheetKey, FORMAT_VERSION, "the key of a sheet", remedy)
    known = set(key.systems)
    for code, line in key.lines.items():
        named = [reply.system for reply in line.replies]
        fits = len(named) == 1 if key.scale else len(named) == 2 and named.count(key.systems[0]) == 1
        if not (fits and known.issuperset(named) and line.sample < len(key.lines)):
            raise InputError(f"{path}: the item {excerpt(code)} does not fit the rest of the key; {remedy}")
    return key
