"""Noticing that texts are not in English, for metrics whose default model or stop list knows only English."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from mpc_eval.text.characters import unicode_pattern
from mpc_eval.text.stopwords import load_stopwords

ENGLISH_STOPWORDS = load_stopwords(None, "utf-8")
_PROBED_TEXTS = 10  # if each of these is plain English, the larger sample is not needed
_SAMPLED_TEXTS = 100
_SAMPLED_CHARACTERS = 400
_MIN_LETTERS = 24  # fewer Latin letters do not identify a language
_PASSAGE_LETTERS = 100
_MIN_STOPWORD_SHARE = 0.25  # a passage with this many English function words needs no classifier
_MIN_OTHER_SHARE = 0.4
# Log-likelihood above English, per character. Other languages get about 1 or more. English slang, names and code
# may resemble another language, but get much less.
_MIN_MARGIN = 0.7
_NO_LANGUAGE = "zxx"
_CODE = re.compile(
    r"```.*?(?:```|$)|`[^`\n]*`|(?<![!-~])[!-~]*?(?:[0-9_/\\=@{}<>\[\]]|\w[.(]\w)[!-~]*", re.DOTALL
)
_WORD = r"[\p{L}\p{M}]+"
_OTHER_SCRIPT = r"(?V1)[\p{L}--[\p{Latin}\p{Common}]]"


def other_language(texts: Sequence[str]) -> str | None:
    """The ISO 639 code of the main other language, if a large share of the texts is not in English.

    Short texts are joined into passages, because a single chat message says little about its language. Code,
    addresses and numbers are ignored.
    """
    distinct = sorted(set(texts))  # so that the order of the rows does not matter
    if all(_is_plain_english(_words(text)) for text in _sample(distinct, _PROBED_TEXTS)):
        return None
    passages = list(_passages(_sample(distinct, _SAMPLED_TEXTS)))
    doubtful = [words for words in passages if not _is_plain_english(words)]
    if not doubtful or len(doubtful) < _MIN_OTHER_SHARE * len(passages):
        return None
    others = Counter(filter(None, (_clearly_other_language(" ".join(words)) for words in doubtful)))
    return others.most_common(1)[0][0] if others.total() >= _MIN_OTHER_SHARE * len(passages) else None


def _clearly_other_language(passage: str) -> str | None:
    import py3langid  # its model takes half a second to load, and most English never needs it

    ranking = py3langid.rank(passage)
    code, score = ranking[0]
    is_clear = score - dict(ranking)["en"] >= _MIN_MARGIN * len(passage)
    return str(code) if is_clear and code != _NO_LANGUAGE else None


def _sample(texts: Sequence[str], size: int) -> Sequence[str]:
    return texts[:: -(-len(texts) // size) or 1]


def _words(text: str) -> list[str]:
    return list(unicode_pattern(_WORD).findall(_CODE.sub(" ", text[:_SAMPLED_CHARACTERS]).lower()))


def _passages(texts: Sequence[str]) -> Iterator[list[str]]:
    words: list[str] = []
    letters = 0
    for text in texts:
        new = _words(text)
        words, letters = words + new, letters + sum(map(len, new))
        if letters >= _PASSAGE_LETTERS:
            yield words
            words, letters = [], 0
    if letters >= _MIN_LETTERS or 2 * len(unicode_pattern(_OTHER_SCRIPT).findall("".join(words))) > letters:
        yield words


def _is_plain_english(words: Sequence[str]) -> bool:
    """Two different stop words must have three letters or more, since other languages also have "a" and "no"."""
    known = [word for word in words if word in ENGLISH_STOPWORDS]
    longer = {word for word in known if len(word) > 2}
    return len(known) >= _MIN_STOPWORD_SHARE * len(words) and len(longer) >= 2
