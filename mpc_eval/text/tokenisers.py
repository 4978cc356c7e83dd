"""The tokenisers. Each works on a batch of chunks at once, so that its patterns run in one pass."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from mpc_eval.text.characters import keep_words, space_out, unicode_pattern
from mpc_eval.text.interning import END

_QUOTES = dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"')
_MARKUP = {"<skipped>": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
_SYMBOLS = {symbol: f" {symbol} " for symbol in '!"#$%&()*+/:;<=>?@[\\]^_`{|}~'}
_OTHER_SPACES = "\x1c\x1d\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


@dataclass(frozen=True)
class Tokeniser:
    name: str
    split: Callable[[str], str]
    """From chunks, each closed by ``END``, to the same with ASCII spaces between tokens."""
    prepare: Callable[[str], str] | None = None
    """A step on the whole text, for rules that look beyond a chunk."""
    trigger: str = ""
    """``prepare`` changes only texts that contain this."""

    def needs_preparing(self, text: str) -> bool:
        """One character is found much faster than two."""
        return self.trigger[-1:] in text and self.trigger in text


def _replace(text: str, replacements: Mapping[str, str]) -> str:
    """In order. Looking for a character is many times faster than a replacement that finds nothing."""
    for old, new in replacements.items():
        if old[0] in text:
            text = text.replace(old, new)
    return text


def normalise(text: str) -> str:
    """NFC and ASCII quotes."""
    return _replace(unicodedata.normalize("NFC", text), _QUOTES)


def white_space(text: str) -> str:
    return _replace(text, dict.fromkeys(_OTHER_SPACES, " "))


def _mteval(text: str) -> str:
    """The rules of mteval-v13a, which sacrebleu uses."""
    text = _replace(_replace(text, _MARKUP), _SYMBOLS)
    # A full stop or comma stays only between digits. Runs of them that touch a digit follow the order in
    # which the original's two patterns consume characters, so those few get both patterns as they are.
    pieces = re.split("([.,](?<![.,]{2})[.,]*+[0-9][0-9.,]*)", text)
    for index in range(1, len(pieces), 2):
        lead = pieces[index - 1][-1:]
        pieces[index] = _pad_numbers(lead.isascii() and lead.isdigit(), pieces[index])
    pieces[::2] = [piece.replace(".", " . ").replace(",", " , ") for piece in pieces[::2]]
    return white_space(re.sub("-(?<=[0-9]-)", " - ", "".join(pieces)))


def _pad_numbers(after_digit: bool, run: str) -> str:
    text = re.sub("([^0-9])([.,])", r"\1 \2 ", f"{'0' if after_digit else 'x'}{run}x")
    return re.sub("([.,])([^0-9])", r" \1 \2", text)[1:-1]


def _join_hyphenated_lines(text: str) -> str:
    return text.rstrip().replace("-\n", "")


def _words(text: str) -> str:
    return keep_words(text, END)


def _persona_words(text: str) -> str:
    camel_case = unicode_pattern(r"(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})")
    # "won't" would otherwise leave the content word "won".
    return _words(camel_case.sub(" ", normalise(text)).lower().replace("won't", "will not"))


def stemmed(tokeniser: Tokeniser) -> Tokeniser:
    """Porter stems for words of more than three characters, as in rouge-score."""
    from nltk.stem.porter import PorterStemmer

    stem = cache(PorterStemmer().stem)

    def split(text: str) -> str:
        return re.sub(r"\S{4,}", lambda word: stem(word[0]), tokeniser.split(text))

    return replace(tokeniser, name=f"{tokeniser.name}+stem", split=split)


WHITE_SPACE = Tokeniser("none", white_space)
MTEVAL = Tokeniser("13a", _mteval, _join_hyphenated_lines, "-\n")
STANDARD = replace(MTEVAL, name="13a-lower", split=lambda text: space_out(_mteval(normalise(text).lower())))
WORDS = Tokeniser("words", lambda text: _words(normalise(text).lower()))
ASCII_WORDS = Tokeniser("ascii-words", lambda text: _words(re.sub("[^\0-\x7f]+", " ", text.lower())))
PERSONA_WORDS = Tokeniser("persona-words", _persona_words)
