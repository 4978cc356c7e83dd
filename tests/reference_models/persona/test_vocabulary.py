"""Tokenisation of scripts without spaces, and checkpoints that were trained without it."""

import pytest

import mpc_eval
from reference_models import registry
from reference_models.corpora.conversation import Conversation, Corpus, Turn
from reference_models.persona.vocabulary import Vocabulary, split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我喜欢茶。", ["我", "喜", "欢", "茶", "。"]),
        ("我用python 3写", ["我", "用", "python", "3", "写"]),
        ("お茶です", ["お", "茶", "で", "す"]),
        ("กินข้าว", ["กิ", "น", "ข้", "า", "ว"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("한국어 공부", ["한국어", "공부"]),
        ("a café, isn't it?", ["a", "café", ",", "isn't", "it", "?"]),
    ],
)
def test_words_are_the_scorer_s_and_decode_to_the_text(text, words):
    assert split_words(text) == words
    length = mpc_eval.score([{"prediction": text}], metrics="length").scores()["length"]
    assert length == len(words)
    vocabulary = Vocabulary.most_frequent([text], 50)
    assert vocabulary.decode(vocabulary.encode(text)) == text


@pytest.mark.parametrize("name", ["personatkg", "ngram"])
def test_a_checkpoint_keeps_the_tokenisation_that_it_was_trained_with(name):
    turns = [Turn("你好", "Ann"), Turn("我喜欢茶", "Bob")]
    corpus = Corpus("tea", [Conversation("1", turns, "train", {"Bob": ["爱茶"]})])
    family = registry.family(name)
    settings = family.settings_type(embedding=2, hidden=2)
    assets = family.create(settings, corpus).assets()

    def scored_tokens():
        model = family.restore(settings, assets)
        [row] = model.score(model.collate(model.examples(corpus, corpus.targets("train"))))
        return row["n_tokens"]

    assert scored_tokens() == 5
    del assets["split_characters"]
    assert scored_tokens() == 2
