"""How much PPL rises when the responder has the persona of another character of the same show.

    python benchmarks/experiments/persona_swap.py runs/personatkg+sent tv.jsonl

The other character is drawn anew for each reply, in proportion to its training replies: a guest's persona
would be worse merely for being little trained.
"""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path

from msgspec.structs import replace

import mpc_eval
from reference_models.checkpoints import load_model
from reference_models.corpora.conversation import Corpus, Target
from reference_models.corpora.storage import read_corpus
from reference_models.prediction import predict_rows
from reference_models.settings import Decoding


def swapped(corpus: Corpus, targets: list[Target]) -> list[tuple[Target, Target]]:
    """Each target beside a copy with another persona. Shows with one character are left out."""
    casts: dict[str | None, Counter] = defaultdict(Counter)
    for target in corpus.targets("train"):
        if tags := target.conversation.personas.get(target.turn.speaker):
            casts[target.conversation.meta.get("show")][target.turn.speaker, tuple(tags)] += 1
    rng, pairs = random.Random(0), []
    for target in targets:
        conversation, speaker = target.conversation, target.turn.speaker
        cast = casts[conversation.meta.get("show")]
        others = [character for character in cast if character[0] != speaker]
        if others and speaker in conversation.personas:
            ((_, tags),) = rng.choices(others, [cast[character] for character in others])
            changed = replace(conversation, personas=conversation.personas | {speaker: list(tags)})
            pairs.append((target, Target(changed, target.position)))
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    arguments = parser.parse_args()
    (model, _), corpus = load_model(arguments.model), read_corpus(arguments.corpus)
    sides = zip(*swapped(corpus, corpus.targets(arguments.split)), strict=True)
    own, other = (predict_rows(model, corpus, side, Decoding(max_tokens=1)) for side in sides)
    print(mpc_eval.render(mpc_eval.compare({"own": own, "swapped": other}, metrics=["ppl", "acc"]), "table"))


if __name__ == "__main__":
    main()
