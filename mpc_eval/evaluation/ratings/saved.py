"""Reading the ratings files that the rating page saves."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from mpc_eval.evaluation.ratings.key import SheetKey
from mpc_eval.evaluation.ratings.sheets import MAX_CHARACTERS, RatedItem, rating_parser
from mpc_eval.evaluation.saved_results import decode_saved
from mpc_eval.support.errors import InputError, excerpt, printable
from mpc_eval.support.files import open_input

FORMAT = "mpc-eval ratings"
FORMAT_VERSION = 1
_SIGNATURE = re.compile(rf'"format"\s*:\s*"{FORMAT}"'.encode())
_SEARCHED_BYTES = 1 << 20
_HINT = "ask the rater to save it again with the page's Save button"


class Answers(Struct):
    """One rater's answers to one item."""

    time: float
    """When they last changed, in milliseconds since 1970."""
    ratings: dict[str, str | float]
    """By criterion: ``A``, ``B``, ``tie`` or a number."""


class SavedRatings(Struct):
    """A ratings file. progress.js in the rating page writes it."""

    format: Literal["mpc-eval ratings"]
    format_version: int
    study: str
    rater: Annotated[str, Meta(pattern=r"\S")]
    rater_id: str
    """A random text, which tells two files of one rater from two raters with the same name."""
    items: dict[str, Answers]


def is_saved_ratings(path: Path) -> bool:
    """The content decides, since browsers and mail programs rename files."""
    if not path.is_file():
        return False
    with open_input(path) as stream:
        return bool(_SIGNATURE.search(stream.read(_SEARCHED_BYTES)))


def load_saved(path: Path, key: SheetKey) -> SavedRatings:
    with open_input(path) as stream:
        text = stream.read(MAX_CHARACTERS).decode("utf-8-sig", "replace")
    saved = decode_saved(path, text, SavedRatings, FORMAT_VERSION, "a complete ratings file", _HINT)
    if saved.study != key.study:
        raise InputError(
            f"{path}: belongs to the study {excerpt(saved.study)}, but the key is for {excerpt(key.study)}; "
            "name the key that was written with the rater's page"
        )
    return saved


def latest_answers(files: Sequence[tuple[Path, SavedRatings]], key: SheetKey) -> Iterator[RatedItem]:
    """The ratings in the files of one rater. If the files differ on an item, the latest answer counts."""
    latest: dict[str, tuple[Path, Answers]] = {}
    for path, saved in files:
        for code, answers in saved.items.items():
            if code not in latest or answers.time >= latest[code][1].time:
                latest[code] = path, answers
    index, parse = {code: number for number, code in enumerate(key.lines)}, rating_parser(key)
    rater = printable(files[0][1].rater.strip())
    for code, (path, answers) in latest.items():
        place = f"{path}, item {excerpt(code)}"
        if code not in index or not answers.ratings.keys() <= set(key.criteria):
            raise InputError(f"{place}: the key has no such item or criterion; {_HINT}")
        try:
            ratings = np.array(
                [parse(str(answers.ratings.get(name, ""))) for name in key.criteria], np.float64
            )
        except ValueError as error:
            raise InputError(f"{place}: expected {error}; {_HINT}") from None
        if not np.isnan(ratings).all():
            yield rater, index[code], ratings, place
