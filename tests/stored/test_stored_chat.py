"""Release 0.4.0 made ``format-2/chat`` with ``prepare chat``, from a model-written Slack export."""

from pathlib import Path

from mpc_eval.data.conversation import EVERYONE
from reference_models.corpora.storage import read_corpus, write_corpus

STORED = Path(__file__).with_name("format-2") / "chat/corpus.jsonl"


def test_a_corpus_with_times_members_and_mentions_opens_whole(tmp_path):
    corpus = read_corpus(STORED)
    first, second, _ = corpus.conversations
    assert first.participants == ["Amara Okafor", "bjorn", "Chiyo Tanaka"]
    assert (first.turns[1].addressee, second.turns[0].addressee) == (
        ("Amara Okafor", "Chiyo Tanaka"),
        EVERYONE,
    )
    assert first.turns[0].time == 1_700_000_000.0001
    write_corpus(corpus, tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == STORED.read_bytes()
