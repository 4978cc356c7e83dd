"""Tokenisers that reproduce the evaluation scripts of published papers."""

import re
from collections.abc import Callable
from functools import cache

from mpc_eval.text.interning import END
from mpc_eval.text.tokenisers import Tokeniser, normalise, white_space

SENTENCE_END = "."
CLITICS = "n't|'s|'m|'d|'ll|'re|'ve"
FUSED_WORDS = "can(?=not)|gim(?=me)|gon(?=na)|got(?=ta)|lem(?=me)|wan(?=na)"

# Treebank's rules see where a text starts and ends, and distinguish a space from other white space. These marks keep
# that knowledge inside the chunks: all three are white space to Python, but chunks are not cut at them.
_EDGE, _SPACE, _OTHER_SPACE = "\x1c", "\x1d", "\x1f"
_ODD_SPACES = re.compile("[\t-\r\x1c-\x1f]")
# Most chunks are a word with a bracket, 's or one punctuation mark, and need none of nltk's 25 patterns.
_WORD = "[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*"
_PLAIN_CHUNK = re.compile(
    rf"(?!(?i:.*?(?:{FUSED_WORDS}))){_EDGE}?([(\[]?)"
    rf"(?:({_WORD}\.)|({_WORD})('s)?(?:([,:;?!)\]]?|\.\.\.){_EDGE}?|(\.)([)\]]?){_EDGE}))"
)


def _mark_edges(text: str) -> str:
    text = _ODD_SPACES.sub(_OTHER_SPACE, text)
    body = text.rstrip()
    start = "" if body[:1].isalnum() else _EDGE
    return start + body + text[len(body) :].replace(" ", _SPACE) + _EDGE


@cache
def _nltk_treebank() -> Callable[[str], list[str]]:
    from nltk.tokenize.treebank import TreebankWordTokenizer

    tokenise: Callable[[str], list[str]] = TreebankWordTokenizer().tokenize
    return tokenise


def _treebank_chunk(chunk: str) -> str:
    if plain := _PLAIN_CHUNK.fullmatch(chunk):
        return " ".join(plain.groups(""))
    first, last = chunk.startswith(_EDGE), chunk.endswith(_EDGE)
    body = chunk.strip(_EDGE).replace(_SPACE, " ").replace(_OTHER_SPACE, "\n")
    text = ("" if first else "x ") + body + ("" if last else " x")
    return " ".join(_nltk_treebank()(text)[0 if first else 1 : None if last else -1])


def _mark_sentences(text: str) -> str:
    """The `rouge` package splits at full stops, and reads a piece of white space as one word, the empty one."""
    pieces = (piece if piece.strip() else "<.>" for piece in text.split(".") if piece)
    return f" {SENTENCE_END} ".join(pieces)


_STANFORD_TOKEN = re.compile(
    rf"""
      {END}
    | (?:https?://|www\.)[^\s"<>|(){{}}]*[^\s"<>|.!?(){{}},-]           # addresses
    | \w[\w.+-]{{0,64}}@\w+(?:[.-]\w+)+
    | </?[a-z][\w:.-]*/?>                                               # tags
    | [<>]?[:;=][-o*']?[()\[\]dpo\\{{@|](?![a-z0-9])                    # smileys
    | (?:[a-z]\.){{2,}}(?![a-z]) | (?:mrs?|ms|dr|etc|vs|st|inc|jr)\.    # abbreviations
    | (?:{FUSED_WORDS})(?=(?:not|me|na|ta)\b)
    | [a-z]+(?=n't\b) | (?:{CLITICS})(?![a-z])
    | [-+]?\d*(?:[.:,]\d+)+(?:-\w+)* | [-+]\d+
    | [a-z][a-z0-9]*(?:[.!?][a-z][a-z0-9]*)+(?:-\w+)*                   # file names, missing spaces
    | [#@][a-z]\w*
    | (?:[dlo]'(?=\w\w))?[^\W_]+(?:[-_/][^\W_]+)*
    | [?!]+ | \*+ | _+ | \#+ | \S
    """,
    re.VERBOSE,
)
_COCO_DROPS = frozenset(".?!,:-;'`\"…–—")
# coco-caption intends to drop brackets too, but looks for their upper-case names in lower-cased text.


def _coco(text: str) -> str:
    tokens = _STANFORD_TOKEN.findall(white_space(normalise(text).lower()))
    return " ".join([token for token in tokens if token not in _COCO_DROPS])


def _mark_blank_lines(text: str) -> str:
    """rouge-chinese splits at line ends and after some marks, and reads a blank piece as one word, the empty one."""
    return re.sub(r"(?:\A[^\S\n]+|(?<=[\n。！？?])[^\S\n]*)\n", " \ue000\n", text.rstrip())


def _jieba(text: str) -> str:
    """jieba's rules for all but Chinese words, which it looks up in a dictionary."""
    return " ".join(re.findall(rf"AT&T|[cC](?:#|\+\+)|[a-zA-Z0-9]+(?:\.\d+)?%?|[-+#&._%]+|{END}|\S", text))


JIEBA = Tokeniser("jieba-like", _jieba, _mark_blank_lines, "\n")
TREEBANK = Tokeniser("treebank", lambda text: END.join(map(_treebank_chunk, text.split(END))), _mark_edges)
SENTENCES = Tokeniser("sentences", white_space, _mark_sentences)
COCO = Tokeniser("ptb-like", _coco)
