"""Word-level tokenisation and the vocabulary of the persona models."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

from mpc_eval.text.characters import space_out, unicode_pattern

UNKNOWN, END = 0, 1  # END is also the decoder's input before the first word
_SPECIAL = ["<unk>", "</s>"]
# Contractions stay whole, as they do in the scorer's tokens.
_WORD = re.compile(r"\w+(?:'\w+)*|\.{3}|--|[^\w\s]")
_LOOSE_SPACE = re.compile(r" (?=[.,!?;:%)\]])|(?<=[(\[$]) |(?<=\w) (?=- \w)|(?<=\w -) (?=\w)")
_INNER_SPACE = re.compile(r"(?<=(\S)) (?=(\S))")


def split_words(text: str, split_characters: bool = True) -> list[str]:
    """Lower-cased words and punctuation.

    With ``split_characters``, each character of Chinese, Japanese, Thai and other scripts without spaces is a
    word, and combining marks stay with their letter, as in the scorer.
    """
    text = text.lower().replace("’", "'")
    if text.isascii() or not split_characters:
        return _WORD.findall(text)
    # Unlike the standard library's, this engine's \w matches combining marks.
    words: list[str] = unicode_pattern(_WORD.pattern).findall(space_out(text))
    return words


class Vocabulary:
    """Words and their ids. ``split_characters`` is false for checkpoints that were trained without it."""

    def __init__(self, words: Sequence[str], split_characters: bool = True) -> None:
        self.words, self.split_characters = list(words), split_characters
        self._ids = {word: index for index, word in enumerate(words)}

    @classmethod
    def most_frequent(cls, texts: Iterable[str], size: int) -> Self:
        counts = Counter(chain.from_iterable(map(split_words, texts)))
        return cls([*_SPECIAL, *sorted(counts, key=lambda word: (-counts[word], word))][:size])

    @classmethod
    def restore(cls, assets: Mapping[str, Any]) -> Self:
        return cls(assets["words"], assets.get("split_characters", False))

    def assets(self) -> dict[str, Any]:
        """The JSON values that a checkpoint stores."""
        return {"words": self.words, "split_characters": self.split_characters}

    def extended(self, words: Sequence[str]) -> Self:
        return type(self)([*self.words, *words], self.split_characters)

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, text: str) -> tuple[int, ...]:
        return tuple([self._ids.get(word, UNKNOWN) for word in split_words(text, self.split_characters)])

    def decode(self, ids: Iterable[int]) -> str:
        """Detokenised text, which can be compared with unprocessed references."""
        text = _LOOSE_SPACE.sub("", " ".join(self.words[index] for index in ids))
        if not self.split_characters:
            return text
        # Remove exactly the spaces that tokenisation would insert again.
        return _INNER_SPACE.sub(lambda match: "" if " " in space_out(match[1] + match[2]) else " ", text)
