"""Text as a model expects it. Tokenised and lower-cased text is easy for people to read, but misleads models."""

import re
from functools import lru_cache

# Far more than a model reads of one text, so that a runaway reply costs no more than a long one.
MAX_CHARACTERS = 20_000

_CLITIC = re.compile(r" ?' ?(s|m|t|d|re|ve|ll)\b")
_NEGATION = re.compile(r" n't\b")
_SPACE_BY_PUNCTUATION = re.compile(r" (?=[.,!?;:%)])|(?<=[($]) ")
_NEEDS_CAPITAL = re.compile(r"\bi\b|(?:^|(?<=[.!?] ))[a-z]")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?]) |(?<=[。！？])")


def encodable(text: str) -> str:
    """Without lone surrogates, which JSON allows and tokenisers refuse."""
    return text.encode(errors="replace").decode()


@lru_cache(maxsize=1 << 14)
def tidy(text: str) -> str:
    """``i ' m fine , thanks`` becomes ``I'm fine, thanks.``"""
    text = " ".join(encodable(text[-MAX_CHARACTERS:]).replace("’", "'").split())
    text = _NEGATION.sub("n't", _CLITIC.sub(r"'\1", text))
    text = _SPACE_BY_PUNCTUATION.sub("", text)
    text = _NEEDS_CAPITAL.sub(lambda match: match[0].upper(), text)
    return text + "." if text[-1:].isalnum() else text


def sentences(text: str) -> list[str]:
    """The normalised sentences of a text. A line break ends a sentence too."""
    parts = (part.strip() for line in text.splitlines() for part in _SENTENCE_BREAK.split(tidy(line)))
    return [part for part in parts if part]
