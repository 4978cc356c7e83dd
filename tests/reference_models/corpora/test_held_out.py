"""The split that holds characters out."""

import random

import pytest

from mpc_eval import InputError
from reference_models.corpora.conversation import SPLITS, Conversation, Corpus, Turn
from reference_models.corpora.held_out import SHARE, hold_out_characters
from reference_models.corpora.hla_export import write_release
from reference_models.corpora.storage import read_corpus
from tests.helpers.models import mpc_models


def show(seed):
    """Two leads in every scene, and up to two of forty guests."""
    rng, scenes = random.Random(seed), []
    for number in range(200):
        cast = ["ADA", "BRAM", *(f"GUEST{n}" for n in rng.sample(range(40), rng.randint(0, 2)))]
        speakers = rng.choices(cast, k=5)
        turns = [Turn(f"Line {n} of scene {number}, long enough to tell.", s) for n, s in enumerate(speakers)]
        personas = {name: [f"Tag{name.title()}"] for name in speakers}
        scenes.append(Conversation(str(number), turns, rng.choice(SPLITS), personas))
    return Corpus("show", scenes)


def check(corpus):
    in_training = {target.turn.speaker for target in corpus.turns("train")}
    dev, test = ({target.turn.speaker for target in corpus.targets(split)} for split in ("dev", "test"))
    assert dev
    assert test
    assert {"ADA", "BRAM"} <= in_training
    assert not (dev | test) & in_training
    assert not test & {target.turn.speaker for target in corpus.turns("dev")}
    return dev | test


@pytest.mark.parametrize("seed", range(5))
def test_no_held_out_character_speaks_in_training(seed):
    corpus = show(seed)
    said = hold_out_characters(corpus.conversations)
    assert all(name in said for name in check(corpus))
    assert len(corpus.targets("train")) >= (1 - 2 * SHARE) * 200 * 4


def test_the_overlapping_lines_of_a_release_stay_together(tmp_path):
    write_release(show(0), tmp_path)
    mpc_models("prepare", "hla-chat++", tmp_path, "--hold-out-characters", "-o", tmp_path / "held.jsonl")
    corpus = read_corpus(tmp_path / "held.jsonl")
    check(corpus)
    train, dev, test = ({target.turn.text for target in corpus.turns(split)} for split in SPLITS)
    assert not train & (dev | test)


def test_a_cast_of_leads_alone_is_refused():
    scenes = [c for c in show(0).conversations if set(c.personas) == {"ADA", "BRAM"}]
    with pytest.raises(InputError, match="no character is left for test"):
        hold_out_characters(scenes)
