import json

import pytest
import torch

from reference_models.corpora.conversation import Conversation, Corpus, Turn
from reference_models.corpora.discourse_demo import made_up_corpus
from reference_models.corpora.storage import read_corpus, write_corpus
from reference_models.discourse.lookup import ActLookup, LookupSettings
from reference_models.discourse.parser import ActParser, ParserSettings
from reference_models.prediction import predict_rows
from reference_models.settings import Decoding
from tests.helpers.models import CORPUS, mpc_models, read_rows

TINY = [
    "model.pretrained=scratch:bert",
    "training.learning_rate=3e-3",
    "training.epochs=8",
    "training.patience=8",
]


def tiny_parser(**settings):
    return ActParser.create(ParserSettings("scratch:bert", **settings), CORPUS).eval()


def test_the_parser_reads_both_ends_of_post_and_parent_and_no_act():
    parser = tiny_parser(post_tokens=3, parent_tokens=6)

    def tokens(*acts):
        turns = [
            Turn("How do I fix my old bike ?", act=acts[0]),
            Turn("Thanks for the bike advice", None, 0, acts[1]),
        ]
        corpus = Corpus("c", [Conversation("t", turns, "test")])
        return parser.examples(corpus, corpus.targets("test"))[0].tokens

    assert parser.words.decode([tokens("question", "answer")]) == ["Thanks for advice How do I fix bike ?"]
    assert tokens("question", "answer") == tokens(None, "humor")


def test_the_balanced_loss_is_a_weighted_mean_that_padding_leaves_alone():
    parser = tiny_parser(balance=0.5)
    examples = parser.examples(CORPUS, parser.targets(CORPUS, "train")[:9])
    weights = [parser.counts[parser.acts[example.act]] ** -0.5 for example in examples]
    alone = [
        -parser.network(torch.tensor([tokens])).logits.log_softmax(1)[0, act].item()
        for tokens, act in examples
    ]
    expected = sum(weight * loss for weight, loss in zip(weights, alone, strict=True)) / sum(weights)
    assert parser(parser.collate(examples))["act"].item() / parser.weights(examples)["act"] == pytest.approx(
        expected
    )


def test_labelling_and_then_training(tmp_path):
    gold, bare, labelled = (tmp_path / f"{name}.jsonl" for name in ("gold", "bare", "labelled"))
    write_corpus(made_up_corpus(100), gold)
    sets = [word for setting in TINY for word in ("--set", setting)]
    mpc_models("run", "act-parser-cpu", "--corpus", gold, "-o", tmp_path, *sets)
    scores = json.loads((tmp_path / "tables/parser.json").read_text())["systems"][0]["metrics"]
    assert scores["act_accuracy"]["value"] > 90

    truth, corpus = made_up_corpus(20, seed=1), made_up_corpus(20, seed=1)
    for conversation in corpus.conversations:
        for turn in conversation.turns:
            turn.act = None
    corpus.split("train")[0].turns[0].act = "kept"
    write_corpus(corpus, bare)
    mpc_models("label", tmp_path / "parser", "--corpus", bare, "-o", labelled)
    (kept, _), *pairs = zip(read_corpus(labelled).turns("train"), truth.turns("train"), strict=True)
    assert (kept.turn.act, kept.turn.model_labelled) == ("kept", False)
    assert all(ours.turn.model_labelled for ours, _ in pairs)
    assert sum(ours.turn.act == true.turn.act for ours, true in pairs) > 0.9 * len(pairs)

    mpc_models(
        "run",
        "discourse-demo",
        "--corpus",
        labelled,
        "-o",
        tmp_path,
        "--system",
        "full",
        "--set",
        "training.updates=2",
    )
    assert {row["act_source"] for row in read_rows(tmp_path / "full/predictions.jsonl")} == {"model-labelled"}

    again = ["--corpus", bare, "-o", labelled, "--relabel", "train"]
    assert "--overwrite" in mpc_models("label", tmp_path / "parser", *again, code=2).stderr
    assert (
        "needs an act-parser" in mpc_models("label", tmp_path / "full", *again, "--overwrite", code=2).stderr
    )
    mpc_models("label", tmp_path / "parser", *again, "--overwrite")
    assert "kept" not in read_corpus(labelled).acts()


@pytest.mark.parametrize(
    ("given", "expected"),
    [("nothing", "xxxxx"), ("parent", "xxyxx"), ("parent-and-opener", "xxyzx")],
)
def test_the_floors_count_the_training_split(given, expected):
    def thread(split, root_act):
        replies = [("b", 0, "x"), ("c", 0, "x"), ("b", 1, "y"), ("a", 0, "z")]
        return Conversation(
            split, [Turn("t", "a", None, root_act), *(Turn("t", *reply) for reply in replies)], split
        )

    corpus = Corpus("c", [thread("train", "q"), thread("test", "never seen")])
    targets = [*corpus.targets("train"), corpus.targets("test")[3]]
    rows = predict_rows(ActLookup.create(LookupSettings(given), corpus), corpus, targets, Decoding())
    assert "".join(row["predicted_act"] for row in rows) == expected
