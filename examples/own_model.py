"""A model of your own beside the paper's systems: a Transformer layer over the turns and personas.

mpc-models run examples/own_model.toml --plugin examples/own_model.py --out runs/demo
"""

import torch
from torch import nn

from reference_models.persona.batches import Context, Gold
from reference_models.persona.decoder import Encoding
from reference_models.persona.encoders import PersonaEncoder
from reference_models.persona.families import family_of
from reference_models.persona.seq2seq import Seq2Seq, Sizes, latest
from reference_models.registry import register_family


class PersonaTransformer(Seq2Seq):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.personas = PersonaEncoder(sizes.embedding, sizes.hidden)
        self.layer = nn.TransformerEncoderLayer(
            sizes.hidden, nhead=2, dim_feedforward=2 * sizes.hidden, dropout=sizes.dropout, batch_first=True
        )

    def encode(self, context: Context, gold: Gold | None) -> Encoding:
        turns = self.utterances(context, self.embedding)  # (batch, turns, hidden)
        personas = self.personas(context, self.embedding)  # (batch, speakers, hidden), the responder first
        mask = torch.cat([context.turns.mask, context.cast.mask], 1)
        nodes = self.layer(torch.cat([turns, personas], 1), src_key_padding_mask=~mask)
        return Encoding(memory=nodes, mask=mask, start=latest(nodes, context) + personas[:, 0])


register_family("persona-transformer", family_of(PersonaTransformer))
