"""The networks as model families, for the shared training loop and prediction writer."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

import mpc_eval
from reference_models.corpora.conversation import Corpus, Target
from reference_models.model import Model, Row
from reference_models.persona import dialogue_gcn, personatkg, postks, search, seq2seq, sirnn
from reference_models.persona.batches import Batch, Example, collate
from reference_models.persona.decoder import Encoding, Output
from reference_models.persona.examples import (
    PersonaSettings,
    encode_examples,
    encode_reply,
    persona_words,
    prediction_fields,
    reply_vocabulary,
)
from reference_models.persona.rates import slow_encoders
from reference_models.persona.vocabulary import Vocabulary
from reference_models.settings import Decoding

_BF16_HIDDEN = 512


class PersonaModel(Model[Example, Batch]):
    settings_type = PersonaSettings
    network_type: ClassVar[type[seq2seq.Seq2Seq]]

    def __init__(
        self, settings: PersonaSettings, vocabulary: Vocabulary, extra_words: list[str], embedding: int
    ) -> None:
        super().__init__()
        self.settings, self.vocabulary, self.extra_words = settings, vocabulary, extra_words
        self.network = self.network_type(
            seq2seq.Sizes(len(vocabulary), embedding, settings.hidden, settings.dropout, len(extra_words))
        )
        slow_encoders(self.network, settings.encoder_rate)

    @classmethod
    def create(cls, settings: PersonaSettings, corpus: Corpus) -> Self:
        vectors = mpc_eval.load_vectors(settings.vectors) if settings.vectors else None
        vocabulary = reply_vocabulary(settings, corpus)
        extra_words = persona_words(settings, corpus, vocabulary)
        model = cls(settings, vocabulary, extra_words, vectors.dimensions if vectors else settings.embedding)
        replies = (encode_reply(settings, vocabulary.encode(t.turn.text), t) for t in corpus.targets("train"))
        counts = np.bincount(np.fromiter(chain.from_iterable(replies), int), minlength=len(vocabulary)) + 1
        with torch.no_grad():
            # Starting as the unigram model spares the hundreds of updates that learning it would take.
            for layer in model.modules():
                if isinstance(layer, Output):
                    layer.bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
            if vectors:
                matrix, known = map(torch.tensor, vectors.lookup([*vocabulary.words, *extra_words]))
                if not known.any():
                    raise mpc_eval.InputError(f"{settings.vectors}: has no word of the corpus; choose others")
                table = model.network.embedding.weight
                table.mul_(matrix[known].square().mean().sqrt())[known] = matrix[known]
        return model

    @classmethod
    def restore(cls, settings: PersonaSettings, assets: Mapping[str, Any]) -> Self:
        return cls(settings, Vocabulary(assets["words"]), assets["persona_words"], assets["embedding"])

    def assets(self) -> dict[str, Any]:
        embedding = self.network.embedding.embedding_dim
        return {"words": self.vocabulary.words, "persona_words": self.extra_words, "embedding": embedding}

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Example]:
        return encode_examples(self.settings, self.vocabulary, self.extra_words, corpus, targets)

    def collate(self, examples: Sequence[Example]) -> Batch:
        return collate(examples)

    def weights(self, examples: Sequence[Example]) -> dict[str, float]:
        # One divisor for both parts keeps the proportion of equation 7.
        return dict.fromkeys(["nll", "selection"], sum(len(example.reply) for example in examples))

    def _small_products(self) -> AbstractContextManager[Any]:
        """A CPU compiles a bf16 kernel for each new shape, which costs a small network more than it gains."""
        return torch.autocast("cpu", enabled=False) if self.settings.hidden < _BF16_HIDDEN else nullcontext()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Equation 7. Only training sees the gold reply before it is predicted."""
        with self._small_products():
            encoding = self.network.encode(batch.context, batch.gold if self.training else None)
            states, words, _ = self.network.teacher_force(encoding, batch.gold.reply)
        nll = self.network.output.loss(self.network.dropout(states), words)
        return {"nll": nll, "selection": torch.zeros_like(nll) + encoding.loss}

    def score(self, batch: Batch) -> list[Row]:
        nll, correct = self.network.judge(self.network.encode(batch.context, None), batch.gold.reply)
        columns = zip(nll.tolist(), batch.gold.reply.lengths.tolist(), correct.tolist(), strict=True)
        return [{"nll": loss, "n_tokens": tokens, "n_correct": hits} for loss, tokens, hits in columns]

    def decode(self, batch: Batch, decoding: Decoding) -> list[Row]:
        with self._small_products():
            encoding = self.network.encode(batch.context, None)
            replies = self._search(encoding, batch.keys, decoding)
        rows: list[Row] = [{"prediction": self.vocabulary.decode(reply)} for reply in replies]
        if encoding.addressee is not None:
            for row, names, slot in zip(
                rows, batch.names, encoding.addressee.argmax(1).tolist(), strict=True
            ):
                if len(names) > 1:
                    row["predicted_addressee"] = names[slot]
        return rows

    def _search(self, encoding: Encoding, keys: Sequence[int], decoding: Decoding) -> list[list[int]]:
        if decoding.strategy == "greedy":
            return search.greedy(self.network, encoding, decoding.max_tokens)
        if decoding.strategy == "beam":
            return search.beam(self.network, encoding, decoding.max_tokens, decoding.beams)
        draws = np.stack(
            [np.random.default_rng([decoding.seed, k]).random(decoding.max_tokens) for k in keys]
        )
        on_device = torch.tensor(draws, dtype=torch.float32, device=encoding.start.device)
        return search.sample(self.network, encoding, on_device, decoding.top_k, decoding.temperature)

    def record(self, corpus: Corpus, target: Target) -> Row:
        return prediction_fields(self.settings, corpus, target)


def family_of(network: type[seq2seq.Seq2Seq]) -> type[PersonaModel]:
    """The family that trains and runs a network. Give it to ``register_family``."""
    return type(network.__name__, (PersonaModel,), {"network_type": network})


Seq2Seq = family_of(seq2seq.Seq2Seq)
PerSeq2Seq = family_of(seq2seq.PerSeq2Seq)
DialogueGCN = family_of(dialogue_gcn.DialogueGCN)
PerDialogueGCN = family_of(dialogue_gcn.PerDialogueGCN)
SIRNN = family_of(sirnn.SIRNN)
PerSIRNN = family_of(sirnn.PerSIRNN)
PostKS = family_of(postks.PostKS)
PersonaTKG = family_of(personatkg.PersonaTKG)
WithoutGCN = family_of(personatkg.WithoutGCN)
WithoutAddressee = family_of(personatkg.WithoutAddressee)
