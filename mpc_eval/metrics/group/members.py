"""Finding the members of a group in a text: by an exact name, or where the text addresses them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from mpc_eval.data.values import person
from mpc_eval.text.characters import space_out

_WORD = re.compile(r"[^\W_]+")
_DECORATION = "*_`[]<>\"'“”"
_HONORIFICS = "さん|くん|ちゃん|さま|様|君|氏|先生|老师|老師|同学|님|씨|아|야|-san|-kun|-chan"
_AFTER_NAME = re.compile(rf"[*_`\]>]*(?:{_HONORIFICS})?[*_]*(?P<space>\s*)(?P<mark>[,:;!?.、。،؟—–]|-\s|$)?")
_BEFORE_NAME = re.compile(r"(?:^|[,:;、،—–]|\s-|@\S+)\s*$")
_VOCATIVE_PARTICLE = re.compile(r"(?:(?<!\w)يا|请问|請問)\s*$")
_TITLE = re.compile(r"(?:\b(?:mr|mrs|ms|dr|user|player|agent)\.?\s+|คุณ\s*)$")
_ONE_WORD = re.compile(r"\W*\w+\W*")
_SECOND_PERSON = re.compile(r"\b(?:you|your|u|ya)\b|[你您]|あなた|คุณ")
_THIRD_PERSON = re.compile(
    r"(?:is|was|has) (?!(?:it|th\w+|your?)\b.*\?)"
)  # "@Bo is right", not "@Bo is it dry?"
_LOOK_BEHIND = 40
_SMALL_GROUP = 40


def folded(text: str) -> str:
    """The spelling in which names are compared. Fullwidth punctuation becomes ASCII."""
    return unicodedata.normalize("NFKC", text).casefold()


member_key = lru_cache(maxsize=1 << 14)(person)
"""One spelling of a speaker's name, or None for no particular person."""


class Members:
    """The members of one conversation. Names are keys, as ``member_key`` spells them."""

    def __init__(self, names: Iterable[str | None]) -> None:
        self.keys = frozenset(filter(None, map(member_key, names)))

    def __contains__(self, key: str | None) -> bool:
        return key in self.keys

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def _by_first_word(self) -> dict[str, list[tuple[str, str]]]:
        """Each spelling with its member, longest first. A first name counts if only one member has it."""
        first_names = Counter(key.split()[0] for key in self.keys)
        spellings = {key.split()[0]: key for key in self.keys if first_names[key.split()[0]] == 1}
        spellings |= {key.replace("_", " "): key for key in sorted(self.keys)} | {
            key: key for key in self.keys
        }
        index: dict[str, list[tuple[str, str]]] = {}
        for spelling in sorted(spellings, key=len, reverse=True):
            if word := _WORD.search(space_out(spelling)):
                index.setdefault(word[0], []).append((spelling, spellings[spelling]))
        return index

    def named_in(self, text: str) -> set[str]:
        """The first words of the members' names that may occur in a folded text."""
        if len(self._by_first_word) <= _SMALL_GROUP:  # a few searches are faster than splitting the text
            return {word for word in self._by_first_word if word in text}
        return self._by_first_word.keys() & _WORD.findall(space_out(text))

    def addressed_in(self, sentence: str) -> set[str]:
        """The members that a folded sentence speaks to, as opposed to those that it speaks about."""
        return {
            key
            for word in self.named_in(sentence)
            for spelling, key in self._by_first_word[word]
            if any(_is_vocative(sentence, *span) for span in _occurrences(spelling, sentence))
        }


def _occurrences(name: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(name)
    while start >= 0:
        end = start + len(name)
        if not _one_word(text[max(start - 1, 0) : start + 1] if start else "") and (
            not _one_word(text[end - 1 : end + 1]) or not name.isascii()  # an honorific may follow directly
        ):
            yield start, end
        start = text.find(name, end)


@lru_cache(maxsize=1 << 12)
def _one_word(pair: str) -> bool:
    """Whether two adjacent characters belong to one word, in a script that separates words by spaces."""
    return len(pair) == 2 and pair.isalnum() and space_out(pair) == pair


def _is_vocative(sentence: str, start: int, end: int) -> bool:
    """A name addresses its bearer if punctuation sets it off on both sides. One side suffices for an @mention."""
    before = sentence[max(start - _LOOK_BEHIND, 0) : start].rstrip(_DECORATION)
    after = _AFTER_NAME.match(sentence, end)
    assert after is not None
    closed = after["mark"] is not None
    if not closed and not after["space"] and not _SECOND_PERSON.match(sentence, after.end()):
        return False  # part of a longer word, or a possessive
    mention = before.endswith("@")
    before = _TITLE.sub("", before.removesuffix("@").rstrip(_DECORATION))
    if _VOCATIVE_PARTICLE.search(before):
        return True
    first = not _WORD.search(before)
    opened = first or _BEFORE_NAME.search(before) is not None
    greeted = _ONE_WORD.fullmatch(before) is not None  # "Hey Bob," or "And @bob"
    if not closed and _THIRD_PERSON.match(sentence, after.end()):
        return False
    if mention:
        return opened or (greeted and after["mark"] in (None, ",", ":", "!")) or after["mark"] in ("?", "؟")
    if closed:
        return opened or (greeted and after["mark"] in (",", "،", "、", "!"))
    # Without punctuation, "Bob can you help?" addresses Bob and "Bob is here?" does not.
    unspaced = not _one_word(sentence[end - 1] * 2) and bool(after["space"])
    return first and (unspaced or _SECOND_PERSON.search(sentence, end) is not None)
