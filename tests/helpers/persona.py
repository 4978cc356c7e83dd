"""Tiny persona models, and a corpus of random scenes with every irregularity that a batch can have."""

import random

import torch

from reference_models import registry
from reference_models.corpora.conversation import Conversation, Corpus, Explanation, Turn
from reference_models.persona.examples import PersonaSettings

FAMILIES = [
    "seq2seq",
    "per-seq2seq",
    "dialoguegcn",
    "per-dialoguegcn",
    "sirnn",
    "per-sirnn",
    "postks",
    "personatkg",
    "without-gcn",
    "without-as",
]
WORDS = ["tea", "rain", "bus", "late", "cake", "sea", "no", "yes", "why", "home", "."]
PERSONAS = {"Ann": ["SweetTooth", "OldSalt", "NightOwl"], "Bob": ["OldSalt"], "Cy": ["Grump", "NightOwl"]}
EXPLANATIONS = {
    "SweetTooth": Explanation("Loves cake.", "Loves cake so much that nothing else counts."),
    "OldSalt": Explanation("Lives for the sea.", ""),
}


def random_corpus():
    rng = random.Random(0)

    def turn():
        text = " ".join(rng.choices(WORDS, k=rng.randint(1, 7)))
        return Turn(text, rng.choice(["Ann", "Ann", "Bob", "Cy", "Guest", None]))

    scenes = [
        Conversation(f"{split}{n}", [turn() for _ in range(rng.randint(2, 7))], split, PERSONAS)
        for split in ("train", "test")
        for n in range(4)
    ]
    return Corpus("random", scenes, EXPLANATIONS)


CORPUS = random_corpus()


def tiny(family, corpus=CORPUS, **settings):
    torch.manual_seed(0)
    settings = PersonaSettings(**{"embedding": 6, "hidden": 8, "dropout": 0.0} | settings)
    model = registry.family(family).create(settings, corpus).eval()
    with torch.no_grad():
        # Larger than at the start of training, so that replies differ from one context to the next.
        for parameter in model.parameters():
            if parameter.ndim > 1:
                parameter *= 2
    return model


def batch_of(model, *scenes, personas=PERSONAS):
    """One example for each list of (speaker, text) or turns, whose last is the reply."""
    conversations = [
        Conversation(
            str(n), [t if isinstance(t, Turn) else Turn(t[1], t[0]) for t in scene], "test", personas
        )
        for n, scene in enumerate(scenes)
    ]
    corpus = Corpus("scenes", conversations, EXPLANATIONS)
    targets = [t for t in corpus.targets("test") if t.position == len(t.conversation.turns) - 1]
    return model.collate(model.examples(corpus, targets))


@torch.no_grad()
def nll(model, scene, personas=PERSONAS):
    return model.score(batch_of(model, scene, personas=personas))[0]["nll"]
