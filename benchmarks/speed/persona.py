"""PersonaTKG's training speed beside the literal way, on the same weights and batches.

    python -m benchmarks.speed.persona tv.jsonl personatkg-cpu --batches 10

The literal way pads everything, encodes each example's personas anew with torch's own GRU, and runs the
output layer over the padding. It is timed in fp32 and in bf16, and the faster counts.
"""

import argparse
import random
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from reference_models import hardware
from reference_models.corpora.storage import read_corpus
from reference_models.persona.batches import Example
from reference_models.persona.examples import persona_words, reply_vocabulary
from reference_models.persona.families import PersonaModel, PersonaTKG
from reference_models.persona.graph import adjacency
from reference_models.persona.vocabulary import END, Vocabulary
from reference_models.recipe import load_recipe
from reference_models.stepping import Stepper


class Literal(PersonaModel):
    network_type = PersonaTKG.network_type

    def collate(self, examples):
        return list(examples)

    def forward(self, batch):
        return literal_loss(self.network, batch)


def literal_loss(network: nn.Module, examples: Sequence[Example]) -> dict[str, Tensor]:
    device = network.output.weight.device

    def padded(rows, value=0):
        return pad_sequence([torch.tensor(row, device=device) for row in rows], True, value)

    def run(gru, inputs, lengths):
        return gru(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))

    def encode(encoder, texts):
        _, last = run(encoder.words.gru, network.embedding(padded(texts)), list(map(len, texts)))
        return torch.cat(list(last), -1)

    turns, cast = [len(e.turns) for e in examples], [len(e.personas) for e in examples]
    h_w = encode(network.utterances.word_level, [turn for e in examples for turn in e.turns])
    packed, _ = run(network.utterances.sentence_level.gru, pad_sequence(h_w.split(turns), True), turns)
    h_u, _ = pad_packed_sequence(packed, batch_first=True)
    personas = [persona for e in examples for persona in e.personas]
    items = encode(network.personas.item, [item for persona in personas for item in persona])
    means = [own.sum(0) / max(1, len(own)) for own in items.split(list(map(len, personas)))]
    h_p = pad_sequence(torch.stack(means).split(cast), True)

    turn_mask, cast_mask = (padded([[True] * size for size in sizes]) for sizes in (turns, cast))
    edges = adjacency(padded([e.speakers for e in examples], -1), turn_mask, max(cast))
    nodes = network.gcn(torch.cat([h_u, h_p], 1), edges).float()
    h_y = encode(network.utterances.word_level, [e.reply for e in examples]).float()
    kl, h_addr = nodes.new_zeros(()), []
    for speakers, size, query in zip(nodes[:, max(turns) :], cast, h_y, strict=True):
        prior, posterior = ((speakers[1:size] @ q).float().log_softmax(0) for q in (speakers[0], query))
        kl = kl + (posterior.exp() * (posterior - prior)).sum()
        h_addr.append((posterior.exp() @ speakers[1:size]).float())

    state = network.gate(nodes[:, max(turns)], torch.stack(h_addr)).float()
    keys, mask, states = network.decoder.key(nodes), torch.cat([turn_mask, cast_mask], 1), []
    for word in network.embedding(padded([(END, *e.reply[:-1]) for e in examples])).unbind(1):
        weights = (keys @ state[..., None])[..., 0].masked_fill(~mask, -torch.inf).softmax(-1)
        state = network.decoder.cell(torch.cat([word, (weights[:, None] @ nodes)[:, 0]], -1), state)
        states.append(state)
    logits = network.output(network.dropout(torch.stack(states, 1)))
    gold = padded([e.reply for e in examples], -100)
    nll = nn.functional.cross_entropy(logits.flatten(0, 1), gold.flatten(), reduction="sum")
    return {"nll": nll, "selection": kl}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("recipe")
    parser.add_argument("--batches", type=int, default=3)
    arguments = parser.parse_args()
    (system,) = load_recipe(arguments.recipe, systems=["personatkg+sent"]).systems
    # Without dropout, so that the losses can be compared.
    settings, corpus = replace(system.model, dropout=0.0), read_corpus(arguments.corpus)
    words = reply_vocabulary(settings, corpus).words
    # The output layer has the recipe's size even where the corpus has fewer words.
    vocabulary = Vocabulary(words + [f"<{number}>" for number in range(len(words), settings.vocabulary)])
    shape = (settings, vocabulary, persona_words(settings, corpus, vocabulary), settings.embedding)
    torch.manual_seed(0)
    ours = PersonaTKG(*shape)
    size = system.training.batch_size
    examples = ours.examples(
        corpus, random.Random(0).sample(corpus.targets("train"), size * arguments.batches)
    )
    speeds = {}
    for name, precision in [("ours", "auto"), ("ours", "fp32"), ("literal", "fp32"), ("literal", "bf16")]:
        model = PersonaTKG(*shape) if name == "ours" else Literal(*shape)
        model.load_state_dict(ours.state_dict())
        stepper = Stepper(hardware.start(), model, replace(system.training, precision=precision), seed=0)
        stepper.update(examples[:4], 0, 0.0)
        start = time.perf_counter()
        losses = [
            stepper.update(examples[first : first + size], 1, system.training.learning_rate)["loss"]
            for first in range(0, len(examples), size)
        ]
        speeds[name, precision] = len(examples) / (time.perf_counter() - start)
        print(f"{name:<8}{precision:<6}{speeds[name, precision]:9.1f} examples/s, first loss {losses[0]:.5f}")
    best = max(speed for (name, _), speed in speeds.items() if name == "literal")
    print(
        f"{speeds['ours', 'auto'] / best:.1f}x on {stepper.accelerator.device}, {torch.get_num_threads()} threads"
    )


if __name__ == "__main__":
    main()
