"""The supervised loss on addressees, and when a model may name one."""

import math
import random

import pytest
import torch

from mpc_eval import InputError
from reference_models.checkpoints import load_model
from reference_models.corpora.conversation import Conversation, Corpus, Turn
from reference_models.corpora.storage import write_corpus
from reference_models.persona import addressees
from reference_models.persona.baselines import Constant, ConstantSettings
from reference_models.prediction import predict_rows
from reference_models.settings import Decoding
from tests.helpers.models import mpc_models, read_rows
from tests.helpers.persona import batch_of, tiny

CONTEXT = [("Bob", "tea"), ("Ann", "no"), ("Cy", "why")]


def chats(labels="asker"):
    """Dee answers one of three people, always in the same words: the asker, or anyone."""
    rng, conversations = random.Random(0), []
    for number, split in enumerate(["train"] * 200 + ["dev"] * 40 + ["test"] * 40):
        texts = rng.sample(["why ?", "tea .", "rain ."], 3)
        turns = [Turn(text, name, target=False) for text, name in zip(texts, "ABC", strict=True)]
        parent = texts.index("why ?") if labels == "asker" else number % 3
        turns.append(Turn("why tea ? rain .", "Dee", reply_to=parent))
        conversations.append(Conversation(str(number), turns, split, {"Dee": ["Helper"]}))
    return Corpus("chats", conversations)


def test_only_a_real_label_among_the_other_speakers_is_learnt():
    model = tiny("personatkg", chats(), addressee_weight=2)
    replies = [
        Turn("yes", "Ann", reply_to=0),
        Turn("yes", "Ann", reply_to=0, addressee="Cy"),
        Turn("yes", "Ann"),
        Turn("yes", "Ann", reply_to=1),
        Turn("yes", "Ann", addressee="Zed"),
    ]
    batch = batch_of(model, *[[*CONTEXT, reply] for reply in replies])
    cy, bob = 1, 2
    assert batch.gold.label.tolist() == [bob, cy, -1, -1, -1]
    prior = model.network.encode(batch.context, None).addressee[0].tolist()
    assert model(batch)["addressee"].item() == pytest.approx(-2 * math.log(prior[bob] * prior[cy]))
    assert "addressee" not in tiny("personatkg", chats())(batch_of(model, [*CONTEXT, ("Ann", "yes")]))


def test_the_loss_refuses_a_corpus_without_labels():
    with pytest.raises(InputError, match="no reply with an addressee or reply_to"):
        tiny("personatkg", addressee_weight=1)


def test_a_flat_prior_is_at_chance_even_if_the_label_always_comes_first():
    prior = torch.tensor([[0, 1 / 3, 1 / 3, 1 / 3]] * 50)
    found = addressees.hits(prior, torch.ones(50, dtype=torch.long))
    check = addressees.check(found, [3] * 50, list(map(str, range(50))))
    assert (check.accuracy, check.beats_chance) == (pytest.approx(100 / 3), False)


def test_luck_seldom_passes_the_check_and_one_dialogue_never_does():
    rng, dialogues = random.Random(0), [str(reply // 5) for reply in range(150)]

    def passes(accuracy):
        shared = [
            rng.random() < accuracy for _ in range(30)
        ]  # a dialogue's replies are all right or all wrong
        return addressees.check([shared[int(d)] for d in dialogues], [2] * 150, dialogues).beats_chance

    assert sum(passes(0.5) for _ in range(500)) < 15
    assert sum(passes(0.9) for _ in range(500)) > 480
    assert not addressees.check([1.0] * 500, [2] * 500, ["one"] * 500).beats_chance


@pytest.mark.parametrize("labels", ["asker", "anyone"])
def test_a_trained_model_names_addressees_only_if_it_beat_chance_on_dev(tmp_path, labels):
    corpus = chats(labels)
    write_corpus(corpus, tmp_path / "chats.jsonl")
    settings = ["model.hidden=16", "model.embedding=8", "model.encoder_rate=1", "training.updates=60"]
    settings += ["training.batch_size=16", "decoding.max_tokens=2", "decoding.addressee=checked"]
    sets = [word for setting in settings for word in ("--set", setting)]
    given = ["--corpus", tmp_path / "chats.jsonl", "-o", tmp_path, "--system", "supervised"]
    mpc_models("train", "addressees-cpu", *given, *sets)
    assert read_rows(tmp_path / "supervised/log.jsonl")[-1]["dev"]["prior_chance"] == pytest.approx(100 / 3)

    model, system = load_model(tmp_path / "supervised")
    rows = predict_rows(model, corpus, corpus.targets("test"), system.decodings[""])
    if labels == "asker":
        assert sum(row["predicted_addressee"] == row["addressee"] for row in rows) > 36
    else:
        assert not any("predicted_addressee" in row for row in rows)
        asked = predict_rows(
            model, corpus, corpus.targets("test"), Decoding(addressee="always", max_tokens=2)
        )
        assert all(row["predicted_addressee"] in "ABC" for row in asked)


def test_the_floor_addresses_the_last_other_speaker():
    turns = [Turn("hi", speaker) for speaker in ["Ann", "Ann", "Bob", "Cy", None, "Ann", "Ann"]]
    corpus = Corpus("chat", [Conversation("chat", turns, "test")])
    rows = predict_rows(
        Constant(ConstantSettings(last_speaker=True)), corpus, corpus.targets("test"), Decoding()
    )
    assert [row.get("predicted_addressee") for row in rows] == [None, "Ann", "Bob", "Cy", "Cy", "Cy"]
