"""The networks as model families, for the shared training loop and prediction writer."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor

import mpc_eval
from reference_models.batching import chunks
from reference_models.corpora.conversation import Corpus, Target
from reference_models.corpora.personas import warn_without_personas
from reference_models.model import Model, Row
from reference_models.persona import addressees, dialogue_gcn, mmi, personatkg, postks, search, seq2seq, sirnn
from reference_models.persona.batches import NOBODY, Batch, Example, collate
from reference_models.persona.decoder import Encoding, Output
from reference_models.persona.examples import (
    PersonaSettings,
    encode_examples,
    encode_reply,
    labelled_addressee,
    persona_words,
    prediction_fields,
    reply_vocabulary,
)
from reference_models.persona.rates import slow_encoders
from reference_models.persona.vocabulary import Vocabulary
from reference_models.settings import Decoding

_BF16_HIDDEN = 512
_REVIEW_BATCH = 128


class PersonaModel(Model[Example, Batch]):
    """A persona network with its vocabulary, loss and decoding."""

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
        self.names_addressees = False
        """Whether predictions get ``predicted_addressee`` by default. ``review`` decides."""

    @classmethod
    def create(cls, settings: PersonaSettings, corpus: Corpus) -> Self:
        if settings.addressee_weight and not _labelled(corpus.targets("train")):
            raise mpc_eval.InputError(
                f"the train split of corpus {corpus.name!r} has no reply with an addressee or reply_to; "
                "add these labels, or pass --set model.addressee_weight=0"
            )
        vectors = mpc_eval.load_vectors(settings.vectors) if settings.vectors else None
        vocabulary = reply_vocabulary(settings, corpus)
        extra_words = persona_words(settings, corpus, vocabulary)
        model = cls(settings, vocabulary, extra_words, vectors.dimensions if vectors else settings.embedding)
        replies = (encode_reply(settings, vocabulary.encode(t.turn.text), t) for t in corpus.targets("train"))
        counts = np.bincount(np.fromiter(chain.from_iterable(replies), int), minlength=len(vocabulary)) + 1
        with torch.no_grad():
            # Initialising the output bias to the unigram distribution saves hundreds of updates.
            for layer in model.modules():
                if isinstance(layer, Output):
                    layer.bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
            if vectors:
                matrix, known = map(torch.tensor, vectors.lookup([*vocabulary.words, *extra_words]))
                if not known.any():
                    raise mpc_eval.InputError(
                        f"{settings.vectors}: has no word of the corpus; set model.vectors to other vectors"
                    )
                table = model.network.embedding.weight
                table.mul_(matrix[known].square().mean().sqrt())[known] = matrix[known]
        return model

    @classmethod
    def restore(cls, settings: PersonaSettings, assets: Mapping[str, Any]) -> Self:
        model = cls(settings, Vocabulary.restore(assets), assets["persona_words"], assets["embedding"])
        # Checkpoints that were saved without the check on dev labels always predict an addressee.
        model.names_addressees = assets.get("names_addressees", True)
        return model

    def assets(self) -> dict[str, Any]:
        return self.vocabulary.assets() | {
            "persona_words": self.extra_words,
            "embedding": self.network.embedding.embedding_dim,
            "names_addressees": self.names_addressees,
        }

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Example]:
        if self.network.reads_personas:
            warn_without_personas(self.network_type.__name__, corpus)
        return encode_examples(self.settings, self.vocabulary, self.extra_words, corpus, targets)

    def collate(self, examples: Sequence[Example]) -> Batch:
        return collate(examples)

    def weights(self, examples: Sequence[Example]) -> dict[str, float]:
        # The NLL and the selection loss share a divisor, which keeps their ratio as in equation 7.
        words = sum(len(example.reply) for example in examples)
        labels = sum(example.label != NOBODY for example in examples)
        return {"nll": words, "selection": words, "addressee": labels}

    def _fp32_if_small(self) -> AbstractContextManager[Any]:
        """Keep small networks in fp32 on a CPU, where compiling a bf16 kernel per shape is a net loss."""
        return torch.autocast("cpu", enabled=False) if self.settings.hidden < _BF16_HIDDEN else nullcontext()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The loss of equation 7. The encoder sees the gold reply in training only."""
        with self._fp32_if_small():
            encoding = self.network.encode(batch.context, batch.gold if self.training else None)
            states, words, _ = self.network.teacher_force(encoding, batch.gold.reply)
        nll = self.network.output.loss(self.network.dropout(states), words)
        parts = {"nll": nll, "selection": torch.zeros_like(nll) + encoding.loss}
        if self.settings.addressee_weight and encoding.addressee is not None:
            loss = addressees.supervised_loss(encoding.addressee, batch.gold.label)
            parts["addressee"] = self.settings.addressee_weight * loss
        return parts

    @torch.no_grad()
    def review(self, corpus: Corpus, targets: Sequence[Target]) -> dict[str, float]:
        """Enable addressee prediction only if these weights beat chance on the dev labels."""
        self.eval()
        self.names_addressees = False
        labelled = _labelled(targets)
        examples, dialogues = [], []
        for target, example in zip(labelled, self.examples(corpus, labelled), strict=True):
            if example.label != NOBODY and len(example.names) > 2:
                examples.append(example)
                dialogues.append(target.conversation.unit)
        if not examples:
            return {}
        hits: list[float] = []
        for indices in chunks(range(len(examples)), _REVIEW_BATCH):
            batch = send_to_device(collate([examples[i] for i in indices]), self.network.output.weight.device)
            prior = self.network.encode(batch.context, None).addressee
            if prior is None:
                return {}
            hits += addressees.hits(prior, batch.gold.label)
        check = addressees.check(hits, [len(example.names) - 1 for example in examples], dialogues)
        self.names_addressees = check.beats_chance
        return {"prior_accuracy": check.accuracy, "prior_chance": check.chance}

    def score(self, batch: Batch) -> list[Row]:
        nll, correct = self.network.score(self.network.encode(batch.context, None), batch.gold.reply)
        columns = zip(nll.tolist(), batch.gold.reply.lengths.tolist(), correct.tolist(), strict=True)
        return [{"nll": loss, "n_tokens": tokens, "n_correct": hits} for loss, tokens, hits in columns]

    def decode(self, batch: Batch, decoding: Decoding) -> list[Row]:
        with self._fp32_if_small():
            encoding = self.network.encode(batch.context, None)
            replies = self._search(encoding, batch.keys, decoding)
        rows: list[Row] = [{"prediction": self.vocabulary.decode(reply)} for reply in replies]
        if encoding.addressee is not None and (self.names_addressees or decoding.addressee == "always"):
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
        shape = (decoding.candidates if decoding.strategy == "mmi" else 1, decoding.max_tokens)
        uniform = np.stack([np.random.default_rng([decoding.seed, key]).random(shape) for key in keys])
        draws = torch.tensor(uniform, dtype=torch.float32, device=encoding.start.device)
        if decoding.strategy == "mmi":
            return mmi.rerank(self.network, encoding, draws, decoding)
        return search.sample(self.network, encoding, draws[:, 0], decoding.top_k, decoding.temperature)

    def record(self, corpus: Corpus, target: Target) -> Row:
        return prediction_fields(self.settings, corpus, target)


def _labelled(targets: Sequence[Target]) -> list[Target]:
    return [target for target in targets if labelled_addressee(target.conversation, target.turn) is not None]


def family_of(network: type[seq2seq.Seq2Seq]) -> type[PersonaModel]:
    """The family that trains and runs a network. Pass the result to ``register_family``."""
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
