"""What ROUGE counts for each reference: the overlap, the reply's size and the reference's."""

from itertools import chain

import numpy as np

from mpc_eval.metrics.block import Block
from mpc_eval.support.arrays import Array, offsets_of
from mpc_eval.text.interning import split_texts
from mpc_eval.text.lexicon import Texts
from mpc_eval.text.overlap import overlap
from mpc_eval.text.paper_tokenisers import SENTENCE_END
from mpc_eval.text.ragged import Ragged
from mpc_eval.text.tokenisers import Tokeniser
from mpc_eval.text.union_lcs import union_lcs

Sizes = tuple[Array, Array, Array]
_LINE_END = -1


def counted_sizes(block: Block, tokeniser: Tokeniser, kind: str) -> Sizes:
    """The sizes as rouge-score computes them. ``kind`` is 1, 2 or L."""
    found, reference = block.overlap(tokeniser), block.references(tokeniser).lengths
    reply = block.for_each_reference(block.predictions(tokeniser).lengths)
    if kind == "2":
        return found.shared[1], np.maximum(reply - 1, 0), np.maximum(reference - 1, 0)
    return found.lcs if kind == "L" else found.shared[0], reply, reference


def summary_sizes(block: Block, tokeniser: Tokeniser) -> Sizes:
    """rouge-score's ROUGE-Lsum, in which each line is a sentence and no word of the reply is matched twice."""
    shared, reply, reference = counted_sizes(block, tokeniser, "L")
    sides = block.spelt_alike(block.prediction_texts), block.spelt_alike(block.reference_texts)
    if any("\n" in side.words.joined for side in sides):
        replies, references = (_lines(block, side, tokeniser) for side in sides)
        common = union_lcs(replies, references, block.pairs, _LINE_END, tie=1)
        shared = overlap(block.predictions(tokeniser), common, block.pairs).shared[0]
    return shared, reply, reference


def _lines(block: Block, side: Texts, tokeniser: Tokeniser) -> Ragged:
    """Each text's tokens, with ``_LINE_END`` after each line."""
    lines = [text.split("\n") for text in side.texts]
    tokens = block.shared.lexicon.tokenise(Texts(list(chain.from_iterable(lines))), tokeniser)
    first_lines = offsets_of(list(map(len, lines)))
    return Ragged(
        np.insert(tokens.values, tokens.offsets[1:], _LINE_END), tokens.offsets[first_lines] + first_lines
    )


def set_sizes(block: Block, tokeniser: Tokeniser, kind: str, stop_word: str | None = SENTENCE_END) -> Sizes:
    """As in the `rouge` package 1.0.1: sets of n-grams, and the set of words in a union of sentence LCSs."""
    lexicon = block.shared.lexicon
    stop = (
        int(lexicon.vocabulary(tokeniser).encode(split_texts([stop_word])).values[0])
        if stop_word
        else _LINE_END
    )
    marked = block.predictions(tokeniser), block.references(tokeniser)
    words = [side.filter(side.values != stop) for side in marked]
    replies, references = (
        (lexicon.bigrams(side, tokeniser) if kind == "2" else side).distinct() for side in words
    )
    if kind == "L":
        shared = union_lcs(*marked, block.pairs, stop, tie=0).distinct().lengths
    else:
        shared = overlap(replies, references, block.pairs).shared[0]
    return shared, block.for_each_reference(replies.lengths), references.lengths
