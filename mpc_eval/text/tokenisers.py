"""The tokenisers. Each works on a batch of chunks at once, so that its patterns run in one pass."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from mpc_eval.text.characters import code_points, keep_words, letters, space_out, unicode_pattern
from mpc_eval.text.interning import END
from mpc_eval.text.ragged import Ragged

_QUOTES = dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"')
_MARKUP = {"<skipped>": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
_SYMBOLS = {symbol: f" {symbol} " for symbol in '!"#$%&()*+/:;<=>?@[\\]^_`{|}~'}
_OTHER_SPACES = "\x1c\x1d\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


@dataclass(frozen=True)
class Tokeniser:
    """Splits texts into tokens. A chunk is the text between ASCII white space, and is split only once in a run."""

    name: str
    """The name in the signature."""
    split: Callable[[str], str]
    """From chunks, each closed by ``END``, to the same with ASCII spaces between tokens."""
    prepare: Callable[[str], str] | None = None
    """A step on the whole text, for rules that look beyond a chunk."""
    trigger: str = ""
    """``prepare`` changes only texts that contain this."""
    by_character: Callable[[Sequence[str]], Ragged] | None = None
    """Replaces the steps above, for tokens that are characters and so need no vocabulary."""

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
    """mteval-v13a, which sacrebleu uses. Its patterns would each look at every character; these steps do not."""
    text = _replace(text, _MARKUP)  # its replacements of SGML entities
    text = _replace(text, _SYMBOLS)  # its first pattern: ASCII symbols stand alone, but for ' - . and ,
    text = _space_stops(text)  # its second and third: so do . and , unless they are between digits
    text = re.sub("-(?<=[0-9]-)", " - ", text)  # its fourth: so does a dash after a digit
    return white_space(text)


def _space_stops(text: str) -> str:
    """Only a run of stops and commas before a digit needs the two patterns. Every other one just stands alone."""
    pieces = re.split("([.,](?<![.,]{2})[.,]*+[0-9][0-9.,]*)", text)
    for index in range(1, len(pieces), 2):
        lead = pieces[index - 1][-1:]
        pieces[index] = _space_number(lead.isascii() and lead.isdigit(), pieces[index])
    pieces[::2] = [piece.replace(".", " . ").replace(",", " , ") for piece in pieces[::2]]
    return "".join(pieces)


def _space_number(after_digit: bool, run: str) -> str:
    """The two patterns as they are, since the order in which they consume characters matters in ``1..2``."""
    before = "0" if after_digit else "x"  # this and the final x represent the neighbouring characters
    text = re.sub("([^0-9])([.,])", r"\1 \2 ", f"{before}{run}x")
    return re.sub("([.,])([^0-9])", r" \1 \2", text)[1:-1]


def _join_hyphenated_lines(text: str) -> str:
    """mteval's one rule that looks across white space."""
    return text.rstrip().replace("-\n", "")


def _standard(text: str) -> str:
    """mteval on one spelling in lower case, and a token for each character of a script without spaces."""
    return space_out(_mteval(normalise(text).lower()))


def _words(text: str) -> str:
    """Runs of letters, marks and digits."""
    return keep_words(text, END)


def _persona_words(text: str) -> str:
    """Words, with tags such as ``DeadpanSnarker`` split at their capitals."""
    camel_case = unicode_pattern(r"(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})")
    # "won't" would otherwise leave the content word "won".
    return _words(camel_case.sub(" ", normalise(text)).lower().replace("won't", "will not"))


@cache
def porter_stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(maxsize=1 << 18)(PorterStemmer().stem)


def stemmed(tokeniser: Tokeniser) -> Tokeniser:
    """Porter stems for words of more than three characters, as in rouge-score."""
    stem = porter_stemmer()

    def split(text: str) -> str:
        return re.sub(r"\S{4,}", lambda word: stem(word[0]), tokeniser.split(text))

    return replace(tokeniser, name=f"{tokeniser.name}+stem", split=split)


WHITE_SPACE = Tokeniser("none", white_space)
MTEVAL = Tokeniser("13a", _mteval, _join_hyphenated_lines, "-\n")
STANDARD = replace(MTEVAL, name="13a-lower", split=_standard)
WORDS = Tokeniser("words", lambda text: _words(normalise(text).lower()))
ASCII_WORDS = Tokeniser("ascii-words", lambda text: _words(re.sub("[^\0-\x7f]+", " ", text.lower())))
PERSONA_WORDS = Tokeniser("persona-words", _persona_words)
CHARACTERS = Tokeniser("characters", white_space, by_character=code_points)
LETTERS = Tokeniser("letters", white_space, by_character=letters)
