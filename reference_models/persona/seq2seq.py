"""Seq2Seq, the network that every other system extends, and the Per- addition."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from reference_models.persona.batches import Context, Gold, Padded
from reference_models.persona.decoder import Decoder, Encoding, Output
from reference_models.persona.encoders import Packing, PersonaEncoder, UtteranceEncoder
from reference_models.persona.vocabulary import END


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    embedding: int
    hidden: int
    dropout: float
    persona_words: int = 0  # read by the persona encoder, never generated


class Seq2Seq(nn.Module):
    """The hierarchical encoder and the attention decoder. Other systems override ``encode``."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embedding = nn.Embedding(sizes.vocabulary + sizes.persona_words, sizes.embedding)
        self.utterances = UtteranceEncoder(sizes.embedding, sizes.hidden)
        self.decoder = Decoder(sizes.embedding, sizes.hidden)
        self.dropout = nn.Dropout(sizes.dropout)
        self.output = Output(sizes.hidden, sizes.vocabulary)

    def encode(self, context: Context, gold: Gold | None) -> Encoding:
        """``gold`` is given in training alone, so validation and test cannot depend on it."""
        h_u = self.utterances(context, self.embedding)
        return Encoding(h_u, context.turns.mask, start=latest(h_u, context))

    def judge(self, encoding: Encoding, reply: Padded) -> tuple[Tensor, Tensor]:
        """Each gold reply's summed NLL and its number of top-1 hits."""
        states, words, rows = self.teacher_force(encoding, reply)
        nll, correct = self.output.judge(states, words)
        zeros = nll.new_zeros(len(reply.ids))
        return zeros.index_add(0, rows, nll), zeros.long().index_add(0, rows, correct.long())

    def teacher_force(self, encoding: Encoding, reply: Padded) -> tuple[Tensor, Tensor, Tensor]:
        """For every real word of the replies: the state that predicts it, the word, and its example."""
        packing = Packing(reply.lengths)
        places = (packing.rows, packing.steps)
        previous = nn.functional.pad(reply.ids, (1, 0), value=END)[places]
        return self.decoder(self.embedding(previous), packing, encoding), reply.ids[places], packing.rows


def latest(nodes: Tensor, context: Context) -> Tensor:
    """The node of each context's last turn."""
    return nodes[torch.arange(len(nodes), device=nodes.device), context.turns.lengths - 1]


class WithPersona(Seq2Seq):
    """Per-: the responder's persona joins the memory and the first state of the system listed after it."""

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
    pass
