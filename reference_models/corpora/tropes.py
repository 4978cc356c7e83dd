"""Characters, their tropes, what the tropes mean, and the labels under which characters speak."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from mpc_eval import InputError
from mpc_eval.support.files import open_input
from reference_models.corpora.conversation import Explanation, stable_fraction
from reference_models.corpora.storage import read_json_lines
from reference_models.corpora.transcripts import decode_text, tidy

_WORD_START = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_TITLES = {"dr", "mr", "mrs", "ms", "miss", "lt", "detective", "uncle", "aunt", "the"}


class Character(Struct):
    show: str
    character: str
    tropes: list[str]


class _Trope(Struct):
    key: str | None = None
    name: str | None = None
    laconic: str | None = None
    main: str | None = None


@lru_cache(maxsize=2**16)
def normal(name: str) -> str:
    """The key on which tags, shows and speakers join: ``Butt-Monkey`` is ``ButtMonkey``."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def tag_words(tag: str) -> str:
    """``TookALevelInBadass`` as ``Took A Level In Badass``."""
    return _WORD_START.sub(" ", tag)


def read_explanations(path: Path, tags: Iterable[str]) -> dict[str, Explanation]:
    """The explanations of those tags that the file knows, keyed by the tags as they were given."""
    spellings = defaultdict(list)
    for tag in tags:
        spellings[normal(tag)].append(tag)
    found: dict[str, Explanation] = {}
    for place, trope in read_json_lines(path, _Trope):
        if not (name := trope.key or trope.name):
            raise InputError(f'{place}: expected "name" or "key", with "laconic" and "main"')
        for tag in spellings.get(normal(name), ()) if trope.laconic or trope.main else ():
            old = found.get(tag, Explanation())
            found[tag] = Explanation(
                old.sentence or tidy(trope.laconic or ""), old.document or tidy(trope.main or "")
            )
    return found


def read_characters(paths: Iterable[Path]) -> list[Character]:
    """Entries for one character are merged."""
    characters: dict[tuple[str, str], Character] = {}
    for path in paths:
        for place, entry in read_json_lines(path, Character):
            if not normal(entry.character):
                raise InputError(f'{place}: "character" is empty; give a name')
            blank = Character(entry.show, tidy(entry.character), [])
            merged = characters.setdefault((normal(entry.show), normal(entry.character)), blank)
            merged.tropes += [tidy(tag) for tag in entry.tropes if normal(tag)]
    return list(characters.values())


def choose_tags(
    characters: list[Character], explanations: Mapping[str, Explanation], limit: int
) -> list[Character]:
    """Keep the best explained tags, and of those the ones that the fewest characters share.

    Ties are broken by a hash, since alphabetical order would give everybody tags that begin with A.
    """
    owners = Counter(key for character in characters for key in set(map(normal, character.tropes)))

    def rank(tag: str) -> tuple[int, int, float]:
        known = explanations.get(tag, Explanation())
        return (not known.sentence) + (not known.document), owners[normal(tag)], stable_fraction(normal(tag))

    return [
        Character(c.show, c.character, sorted({normal(t): t for t in c.tropes}.values(), key=rank)[:limit])
        for c in characters
    ]


def read_speaker_map(path: Path) -> list[tuple[str, str, str, str]]:
    """Place, show, label and character of each row. The separator is inferred from the header."""
    with open_input(path) as stream:
        text = decode_text(stream.read(), path)
    for separator in "\t,;":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator)
        try:
            rows = [(f"{path}, line {reader.line_num}", row) for row in reader if "".join(row).strip()]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from error
        for start, (_, header) in enumerate(rows):
            if {"show", "speaker", "character"} <= set(names := [normal(cell) for cell in header]):
                columns = [names.index(name) for name in ("show", "speaker", "character")]
                return [_map_row(place, row, columns) for place, row in rows[start + 1 :] if row != header]
    raise InputError(f"{path}: expected a table with the columns show, speaker and character")


def _map_row(place: str, row: list[str], columns: list[int]) -> tuple[str, str, str, str]:
    show, speaker, character = (tidy(row[column]) if column < len(row) else "" for column in columns)
    if not (show and speaker and character):
        raise InputError(f"{place}: show, speaker or character is empty; fill it in or delete the row")
    return place, show, speaker, character


class Cast:
    """Finds the character that a speaker label refers to.

    A full name always matches. If the speaker map has rows for a show, only those are used in addition. In
    other shows, a first or last name matches if only one character has it.
    """

    def __init__(self, characters: list[Character], speaker_map: list[tuple[str, str, str, str]]) -> None:
        named = {(normal(c.show), normal(c.character)): c for c in characters}
        shows, mapped_shows = {show for show, _ in named}, {normal(row[1]) for row in speaker_map}
        self._fits: dict[tuple[str, str], list[Character]] = defaultdict(list)
        for (show, _), character in named.items():
            words = [word for word in map(normal, character.character.split()) if word not in _TITLES]
            if words and show not in mapped_shows:
                for label in {words[0], words[-1], "".join(words)}:
                    self._fits[show, label].append(character)
        self._fits.update({key: [character] for key, character in named.items()})
        given: dict[tuple[str, str], Character] = {}
        for place, show, label, name in speaker_map:
            if normal(show) not in shows:
                continue
            if not (meant := named.get((normal(show), normal(name)))):
                raise InputError(
                    f"{place}: the characters file has no {name!r} in {show!r}; check the spelling"
                )
            if given.setdefault((normal(show), normal(label)), meant) is not meant:
                raise InputError(f"{place}: an earlier row assigns {label!r} to another character; keep one")
        self._fits.update({key: [character] for key, character in given.items()})

    def candidates(self, show: str, label: str) -> list[Character]:
        return self._fits.get((normal(show), normal(label)), [])
