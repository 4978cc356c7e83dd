"""Trivial baselines: a constant reply, and n-gram language models that ignore the context."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mpc_eval import InputError
from reference_models.corpora.conversation import Corpus, Target
from reference_models.model import Model, Row
from reference_models.persona.batches import Words
from reference_models.persona.examples import (
    PersonaSettings,
    encode_reply,
    prediction_fields,
    reply_vocabulary,
)
from reference_models.persona.vocabulary import END, UNKNOWN, Vocabulary
from reference_models.settings import Decoding


class ConstantSettings(PersonaSettings, frozen=True):
    reply: str = "i don't know."
    last_speaker: bool = False
    """Address the reply to the last other speaker: the baseline for ``predicted_addressee``."""


class Constant(Model[Row, list[Row]]):
    """Gives the same reply in every context."""

    settings_type = ConstantSettings

    def __init__(self, settings: ConstantSettings) -> None:
        super().__init__()
        self.settings = settings

    @classmethod
    def create(cls, settings: ConstantSettings, corpus: Corpus) -> Self:
        return cls(settings)

    @classmethod
    def restore(cls, settings: ConstantSettings, assets: Mapping[str, Any]) -> Self:
        return cls(settings)

    def assets(self) -> dict[str, Any]:
        return {}

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Row]:
        rows = []
        for target in targets:
            row = {"prediction": self.settings.reply}
            spoken = [turn.speaker for turn in target.context(self.settings.context_turns)]
            others = [speaker for speaker in spoken if speaker is not None and speaker != target.turn.speaker]
            if self.settings.last_speaker and others:
                row["predicted_addressee"] = others[-1]
            rows.append(row)
        return rows

    def collate(self, examples: Sequence[Row]) -> list[Row]:
        return list(examples)

    def decode(self, batch: list[Row], decoding: Decoding) -> list[Row]:
        return batch

    def record(self, corpus: Corpus, target: Target) -> Row:
        return prediction_fields(self.settings, corpus, target)


class NgramSettings(PersonaSettings, frozen=True):
    order: Literal[1, 2] = 2


class Ngram(Model[Words, list[Words]]):
    """A language model of the replies alone, on the networks' vocabulary and training replies.

    Order 1 is the add-one unigram model. Order 2 is interpolated Kneser-Ney:
    P(w | v) = (max(c(v, w) - D, 0) + D types(v) P_cont(w)) / c(v), with D = n1 / (n1 + 2 n2).
    P_cont counts the words that w follows, plus one so that no word is impossible.
    """

    settings_type = NgramSettings

    def __init__(self, settings: NgramSettings, vocabulary: Vocabulary, bigrams: list[list[int]]) -> None:
        super().__init__()
        self.settings, self.vocabulary, self.bigrams = settings, vocabulary, bigrams
        previous, word, count = np.array(bigrams).T
        self.counts = csr_array((count, (previous, word)), shape=(len(vocabulary),) * 2)
        lower = np.bincount(word, count if settings.order == 1 else None, len(vocabulary)) + 1
        self.lower = lower / lower.sum()
        once, twice = max(1, np.sum(count == 1)), np.sum(count == 2)
        self.discount = once / (once + 2 * twice)

    @classmethod
    def create(cls, settings: NgramSettings, corpus: Corpus) -> Self:
        vocabulary, counts = reply_vocabulary(settings, corpus), Counter[tuple[int, int]]()
        for target in corpus.targets("train"):
            counts.update(
                pairwise((END, *encode_reply(settings, vocabulary.encode(target.turn.text), target)))
            )
        return cls(settings, vocabulary, [[*pair, count] for pair, count in counts.items()])

    @classmethod
    def restore(cls, settings: NgramSettings, assets: Mapping[str, Any]) -> Self:
        return cls(settings, Vocabulary.restore(assets), assets["bigrams"])

    def assets(self) -> dict[str, Any]:
        return self.vocabulary.assets() | {"bigrams": self.bigrams}

    def after(self, previous: int) -> NDArray[np.float64]:
        """The probability of each word after the word ``previous``."""
        seen = slice(*self.counts.indptr[previous : previous + 2])
        counts = self.counts.data[seen]
        probabilities: NDArray[np.float64] = self.lower.copy()
        if self.settings.order == 2 and len(counts):
            probabilities *= self.discount * len(counts)
            probabilities[self.counts.indices[seen]] += counts - self.discount
            probabilities /= counts.sum()
        return probabilities

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Words]:
        return [encode_reply(self.settings, self.vocabulary.encode(t.turn.text), t) for t in targets]

    def collate(self, examples: Sequence[Words]) -> list[Words]:
        return list(examples)

    def score(self, batch: list[Words]) -> list[Row]:
        rows = []
        for reply in batch:
            nll, correct = 0.0, 0
            for previous, word in pairwise((END, *reply)):
                probabilities = self.after(previous)
                nll -= float(np.log(probabilities[word]))
                correct += int(probabilities.argmax() == word)
            rows.append({"nll": nll, "n_tokens": len(reply), "n_correct": correct})
        return rows

    def decode(self, batch: list[Words], decoding: Decoding) -> list[Row]:
        if decoding.strategy != "greedy":
            raise InputError(
                "an n-gram model supports only greedy decoding; set `decodings = []` for its system"
            )
        reply = [END]
        while len(reply) <= decoding.max_tokens:
            probabilities = self.after(reply[-1])
            probabilities[[UNKNOWN, END] if len(reply) == 1 else [UNKNOWN]] = 0
            if (word := int(probabilities.argmax())) == END:
                break
            reply.append(word)
        return [{"prediction": self.vocabulary.decode(reply[1:])} for _ in batch]

    def record(self, corpus: Corpus, target: Target) -> Row:
        return prediction_fields(self.settings, corpus, target)
