"""Seq2Seq, the base class of all persona networks, and the mixin that makes the Per- variants."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from reference_models.persona.batches import Context, Gold, Padded
from reference_models.persona.decoder import Decoder, Encoding, Output
from reference_models.persona.encoders import Packing, PersonaEncoder, UtteranceEncoder
from reference_models.persona.vocabulary import END


@dataclass(frozen=True)
class Sizes:
    """The dimensions of a network."""

    vocabulary: int
    embedding: int
    hidden: int
    dropout: float
    persona_words: int = 0  # read by the persona encoder, never generated


class Seq2Seq(nn.Module):
    """The hierarchical encoder and the attention decoder. Other systems override ``encode``."""

    reads_personas: ClassVar[bool] = False
    """If true, running on a corpus without personas prints a warning."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embedding = nn.Embedding(sizes.vocabulary + sizes.persona_words, sizes.embedding)
        self.utterances = UtteranceEncoder(sizes.embedding, sizes.hidden)
        self.decoder = Decoder(sizes.embedding, sizes.hidden)
        self.dropout = nn.Dropout(sizes.dropout)
        self.output = Output(sizes.hidden, sizes.vocabulary)

    def encode(self, context: Context, gold: Gold | None) -> Encoding:
        """``gold`` is given only in training, so validation and test cannot depend on it."""
        h_u = self.utterances(context, self.embedding)
        return Encoding(h_u, context.turns.mask, start=latest(h_u, context))

    def score(self, encoding: Encoding, reply: Padded) -> tuple[Tensor, Tensor]:
        """Each gold reply's summed NLL and its number of top-1 hits."""
        states, words, rows = self.teacher_force(encoding, reply)
        nll, correct = self.output.score(states, words)
        zeros = nll.new_zeros(len(reply.ids))
        return zeros.index_add(0, rows, nll), zeros.long().index_add(0, rows, correct.long())

    def teacher_force(self, encoding: Encoding, reply: Padded) -> tuple[Tensor, Tensor, Tensor]:
        """For each non-padding word of the replies: the state that predicts it, its id and its batch row."""
        packing = Packing(reply.lengths)
        places = (packing.rows, packing.steps)
        previous = nn.functional.pad(reply.ids, (1, 0), value=END)[places]
        return self.decoder(self.embedding(previous), packing, encoding), reply.ids[places], packing.rows


def latest(nodes: Tensor, context: Context) -> Tensor:
    """The node of each context's last turn."""
    return nodes[torch.arange(len(nodes), device=nodes.device), context.turns.lengths - 1]


class WithPersona(Seq2Seq):
    """The Per- mixin: adds the responder's persona to the decoder's memory and initial state."""

    reads_personas = True

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.personas = PersonaEncoder(sizes.embedding, sizes.hidden)
        self.persona_start = nn.Linear(sizes.hidden, sizes.hidden, bias=False)

    def encode(self, context: Context, gold: Gold | None) -> Encoding:
        encoding = super().encode(context, gold)
        h_p1 = self.personas(context, self.embedding)[:, :1]
        return replace(
            encoding,
            memory=torch.cat([encoding.memory, h_p1], 1),
            mask=torch.cat([encoding.mask, context.cast.mask[:, :1]], 1),
            start=encoding.start + self.persona_start(h_p1[:, 0]),
        )


class PerSeq2Seq(WithPersona, Seq2Seq):
    """Seq2Seq with the responder's persona."""
