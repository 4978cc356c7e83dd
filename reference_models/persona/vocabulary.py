"""Words and their ids."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Self

UNKNOWN, END = 0, 1  # END also stands before a reply's first word
_SPECIAL = ["<unk>", "</s>"]
# Contractions stay whole, as they do in the scorer's tokens.
_WORD = re.compile(r"\w+(?:'\w+)*|\.{3}|--|[^\w\s]")
_LOOSE_SPACE = re.compile(r" (?=[.,!?;:%)\]])|(?<=[(\[$]) |(?<=\w) (?=- \w)|(?<=\w -) (?=\w)")


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'"))


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: place for place, word in enumerate(words)}

    @classmethod
    def most_frequent(cls, texts: Iterable[str], size: int) -> Self:
        counts = Counter(chain.from_iterable(map(split_words, texts)))
        return cls([*_SPECIAL, *sorted(counts, key=lambda word: (-counts[word], word))][:size])

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, text: str) -> tuple[int, ...]:
        return tuple([self._ids.get(word, UNKNOWN) for word in split_words(text)])

    def decode(self, ids: Iterable[int]) -> str:
        """Text spaced as people write it, so that it compares with untouched references."""
        return _LOOSE_SPACE.sub("", " ".join(self.words[place] for place in ids))
