"""The key: which system wrote each reply on a sheet. Raters never see it."""

import hashlib
import re
from typing import Annotated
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


class Shown(Struct):
    """One reply on a sheet."""

    system: str
    position: Index
    """Among its system's rows in the file, from 0."""
    digest: str
    """Of its text, to notice a file that has changed since."""


class Line(Struct):
    sample: Index
    """Which of the sampled rows this is. All lines about one row share it."""
    id: values.Key | None
    replies: list[Shown]
    """A and B, or the one reply that is rated on a scale."""


class SheetKey(Struct):
    format_version: int
    systems: Annotated[list[str], Meta(min_length=1)]
    """The first is the baseline."""
    criteria: Annotated[list[str], Meta(min_length=1)]
    scale: tuple[End, End] | None
    seed: int
    lines: Annotated[dict[str, Line], Meta(min_length=1)]
    """By the code in the sheet's item column."""

    def heading(self, criterion: str) -> str:
        """The column's name, which tells raters what to write."""
        return f"{criterion} ({f'{self.scale[0]} to {self.scale[1]}' if self.scale else 'A/B/tie'})"

    def contender(self, line: Line) -> int:
        """Whether A (0) or B (1) is the reply that is set against the baseline's."""
        return int(line.replies[0].system == self.systems[0])


def plain_heading(heading: str) -> str:
    """One spelling, whatever a rater did to its case, its spaces or the hint in brackets."""
    return plain_name(re.sub(r"\([^()]*\)\s*$", "", normalize("NFKC", heading)))


def stored_id(row_id: values.Key | None) -> values.Key | None:
    """JSON cannot hold every string that Python can."""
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
