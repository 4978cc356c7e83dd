"""BERTScore (Zhang et al. 2020), as the bert-score package gives it without idf or rescaling.

Each token takes the cosine of its closest token in the other text. Precision is the mean over the reply's tokens
and recall over the reference's. Each of P, R and F takes its own best reference. An empty text scores 0.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mpc_eval.lm import loading
from mpc_eval.lm.encoder import Encoder
from mpc_eval.lm.sentence_encoder import unit_length
from mpc_eval.metrics.learned.inputs import RowScore
from mpc_eval.metrics.learned.normalisation import MAX_CHARACTERS, encodable
from mpc_eval.support.arrays import Array, Bools
from mpc_eval.support.errors import InputError

# The layer that bert-score reads, which its authors chose on translation ratings. The usual models are known by
# their type and depth, so that a copy in a folder of any name scores alike. Other models give their last layer.
_LAYER_BY_NAME = {
    "roberta-large-mnli": 19,
    "bert-base-chinese": 8,
    "deberta-large-mnli": 18,
    "deberta-xlarge-mnli": 40,
}
_LAYER_BY_SHAPE = {
    ("roberta", 24): 17,
    ("roberta", 12): 10,
    ("roberta", 6): 5,
    ("xlm-roberta", 24): 17,
    ("xlm-roberta", 12): 9,
    ("bert", 24): 18,
    ("bert", 12): 9,
    ("distilbert", 6): 5,
}

_TOKENS_KEPT = 8192
_CHARACTERS_AT_ONCE = 80_000

Pair = tuple[str, str]
"""A reply and one reference."""


class Match(NamedTuple):
    f1: float
    precision: float
    recall: float
    truncated: bool


class _Tokens(NamedTuple):
    vectors: Array
    """[token, dimension], at unit length."""
    counted: Bools
    """False for the first and last special token, which have no weight but can be another token's best match."""
    truncated: bool


class TokenEncoder(Encoder):
    max_tokens = 512

    @cached_property
    def layer(self) -> int:
        config = self.files.config()
        depth = config.get("num_hidden_layers") or config.get("n_layers")
        if not isinstance(depth, int) or config.get("is_encoder_decoder"):
            raise InputError(f"bertscore needs an encoder such as BERT, and {self.files.name} is not one")
        by_shape = _LAYER_BY_SHAPE.get((config.get("model_type", ""), depth), depth)
        return min(_LAYER_BY_NAME.get(self.files.name.rpartition("/")[2], by_shape), depth)

    def tags(self) -> list[str]:
        return [str(self.layer), *super().tags()]

    @property
    def signature(self) -> str:
        return f"{self.files.signature}/L{'/'.join(self.tags())}"

    def settings(self) -> dict[str, Any]:
        """Later layers are neither loaded nor run."""
        config = loading.load_config(self.files)
        config.num_hidden_layers = self.layer
        return {"config": config}

    def matches(self, pairs: Sequence[Pair]) -> list[Match]:
        """Vectors are too large to cache, so a text's are kept in memory while other pairs still need them."""
        uses = Counter(text for pair in set(pairs) for text in pair)
        kept: dict[str, _Tokens] = {}

        def compute(batch: list[Pair]) -> list[Match]:
            texts = dict.fromkeys(text for pair in batch for text in pair)
            kept.update(self._encoded([text for text in texts if text not in kept]))
            found = [_match(kept[reply], kept[reference]) for reply, reference in batch]
            uses.subtract(text for pair in batch for text in pair)
            room = _TOKENS_KEPT
            for text in sorted(kept, key=lambda text: -uses[text]):
                room -= len(kept[text].vectors)
                if room < 0 or not uses[text]:
                    del kept[text]
            return found

        characters = sum(len(reply) + len(reference) for reply, reference in pairs)
        at_once = min(max(_CHARACTERS_AT_ONCE * len(pairs) // (characters + 1), 1), 1024)
        return self.cached("BERTScore", Match, pairs, compute, lambda pair: pair[1], at_once)

    def _encoded(self, texts: list[str]) -> Iterator[tuple[str, _Tokens]]:
        if not texts:
            return
        # RoBERTa tokenises a word differently after a space, and bert-score puts one before the first word.
        space = " " if self.model.config.model_type == "roberta" else ""
        ends = (self.tokenizer.cls_token_id, self.tokenizer.sep_token_id)
        for index, ids, states in self.run([space + text if text else text for text in texts]):
            counted = np.array([token not in ends for token in ids], bool)
            yield texts[index], _Tokens(unit_length(states), counted, len(ids) == self.limit)


def _match(reply: _Tokens, reference: _Tokens) -> Match:
    truncated = reply.truncated or reference.truncated
    if not reply.counted.any() or not reference.counted.any():
        return Match(0, 0, 0, truncated)
    cosines = (reply.vectors @ reference.vectors.T).clip(-1, 1)
    precision = float(cosines.max(axis=1)[reply.counted].mean())
    recall = float(cosines.max(axis=0)[reference.counted].mean())
    f1 = 2 * precision * recall / (precision + recall) if precision * recall > 0 else 0
    return Match(f1, precision, recall, truncated)


def _readable(text: str) -> str:
    return encodable(text.strip()[:MAX_CHARACTERS])


def bertscore(rows: Sequence[tuple[str, list[str]]], encoder: TokenEncoder) -> Iterator[RowScore]:
    """F, P and R for each reply with its references."""
    pairs = [(_readable(reply), _readable(each)) for reply, references in rows for each in references]
    found = iter(encoder.matches(pairs))
    for _, references in rows:
        *scores, truncated = map(max, zip(*(next(found) for _ in references), strict=True))
        yield RowScore([100 * score for score in scores], bool(truncated))
