"""BLEU and ROUGE of every profile, against the packages that define them."""

import math
import random
import string
import warnings
from collections import Counter
from itertools import product
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.tokenize import TreebankWordTokenizer
from nltk.translate.bleu_score import sentence_bleu
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge as CocoRouge
from rouge import Rouge
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import BLEU
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

import mpc_eval
from benchmarks import real_outputs
from mpc_eval.text.lexicon import Lexicon, Texts, new_words
from mpc_eval.text.paper_tokenisers import TREEBANK
from mpc_eval.text.tokenisers import MTEVAL
from tests.helpers.scorer import any_texts, ascii_texts, one, rows_of, scores, word_texts

KINDS = ("rouge1", "rouge2", "rougeL")


def tokens(texts, tokeniser):
    lexicon = Lexicon()
    found = lexicon.tokenise(Texts(texts), tokeniser)
    words = new_words(lexicon.vocabulary(tokeniser), 0)
    return [
        [words[i] for i in found.values[a:b]] for a, b in zip(found.offsets, found.offsets[1:], strict=False)
    ]


def by_the_packages(rows, lowercase, stem=False):
    replies = [row["prediction"] for row in rows]
    streams = [[(row["references"] + [None] * 4)[i] for row in rows] for i in range(5)]
    expected = {
        f"bleu{n}": BLEU(lowercase, force=True, max_ngram_order=n).corpus_score(replies, streams).score
        for n in (1, 2, 3, 4)
    }
    scorer = RougeScorer(KINDS, use_stemmer=stem)
    found = [scorer.score_multi(row["references"], row["prediction"]) for row in rows]
    for kind in KINDS:
        for suffix, part in (("", "fmeasure"), ("_precision", "precision"), ("_recall", "recall")):
            expected[kind + suffix] = 100 * mean(getattr(each[kind], part) for each in found)
    return expected


@given(st.lists(st.one_of(any_texts, st.text("a1.,- ", max_size=12)), min_size=1, max_size=8))
def test_13a_tokens_are_sacrebleus(texts):
    assert tokens(texts, MTEVAL) == [Tokenizer13a()(text.rstrip()).split() for text in texts]


@given(st.lists(st.one_of(any_texts, st.text("as.,'\") \n", max_size=9)), min_size=1, max_size=8))
def test_treebank_tokens_are_nltks(texts):
    assert tokens(texts, TREEBANK) == [TreebankWordTokenizer().tokenize(text) for text in texts]


def test_every_short_text_is_tokenised_as_by_the_originals():
    def texts(pieces, longest):
        return ["".join(each) for size in range(longest + 1) for each in product(pieces, repeat=size)]

    numbers, prose = texts("a1.,- \n", 5), texts(["a", "'s", "...", *".,'\"() \n"], 4)
    assert tokens(numbers, MTEVAL) == [Tokenizer13a()(text.rstrip()).split() for text in numbers]
    assert tokens(prose, TREEBANK) == list(map(TreebankWordTokenizer().tokenize, prose))


@given(rows_of(ascii_texts), st.booleans())
def test_standard_equals_the_packages_on_ascii(rows, stem):
    expected = by_the_packages(rows, lowercase=True, stem=stem)
    assert scores(rows, list(expected), stem=stem) == pytest.approx(expected, abs=1e-9)


@given(rows_of(any_texts))
def test_sacrebleu_profile_equals_the_packages_on_any_text(rows):
    expected = by_the_packages(rows, lowercase=False)
    assert scores(rows, list(expected), profile="sacrebleu") == pytest.approx(expected, abs=1e-9)


@given(rows_of(word_texts.filter(bool)))
def test_coco_equals_pycocoevalcap(rows):
    gold = {i: row["references"] for i, row in enumerate(rows)}
    replies = {i: [row["prediction"]] for i, row in enumerate(rows)}
    expected = [
        *Bleu(4).compute_score(gold, replies, verbose=0)[0],
        CocoRouge().compute_score(gold, replies)[0],
    ]
    found = scores(rows, "bleu,rougeL", profile="coco")
    assert list(found.values()) == pytest.approx([100 * value for value in expected], abs=1e-6)


def by_the_notebooks(rows):
    def has_words(text):
        return any(c not in string.punctuation and not c.isspace() for c in text)

    kept = [(row["prediction"], row["references"][0]) for row in rows]
    kept = [pair for pair in kept if all(map(has_words, pair))]
    if not kept:
        return {}
    split = TreebankWordTokenizer().tokenize
    with warnings.catch_warnings(action="ignore"):
        expected = {
            f"bleu{n}": 100
            * mean(sentence_bleu([split(gold)], split(reply), (1,) * n) for reply, gold in kept)
            for n in (1, 2)
        }
    found = Rouge().get_scores(*map(list, zip(*kept, strict=True)), avg=True)
    return expected | {kind: 100 * found[f"rouge-{kind[-1].lower()}"]["f"] for kind in KINDS}


@settings(max_examples=150)
@given(rows_of(st.one_of(any_texts, st.text("abc. ", max_size=30)), references=1))
def test_discourse_equals_nltk_and_the_rouge_package(rows):
    found = scores(rows, "bleu1,bleu2,rouge,length", profile="discourse")
    assert found == pytest.approx(by_the_notebooks(rows) | {"length": found["length"]}, abs=1e-7)


def test_discourse_counts_the_rows_that_it_drops():
    result = mpc_eval.score(["a b", "...", ""], references=["a b", "a", "b"], profile="discourse")
    assert result.systems[0].metrics["bleu1"].rows == 1
    assert any("drop 2 rows" in warning for warning in result.warnings)


def method7(reply, gold, order):
    def precision(n):
        ours, theirs = (Counter(zip(*(side[i:] for i in range(n)), strict=False)) for side in (reply, gold))
        return (ours & theirs).total() / max(1, len(reply) - n + 1)

    if len(reply) < 2 or not precision(1):
        return 0
    p = [
        precision(n) or (n - 1 + 5 / math.log(len(reply))) / max(1, len(reply) - n + 1) for n in (1, 2, 3, 4)
    ]
    p, q = [*p, precision(5)], [p[0] + 1]
    for n in range(order):
        q.append((q[-1] + p[n] + p[n + 1]) / 3)
    return 100 * min(1, math.exp(1 - len(gold) / len(reply))) * math.prod(q[1:]) ** (1 / order)


@given(word_texts, word_texts)
def test_personatkg_follows_its_written_recipe(reply, gold):
    expected = [method7(reply.split(), gold.split(), order) for order in (1, 2, 3, 4)]
    assert list(one(reply, gold, "bleu", profile="personatkg").values()) == pytest.approx(expected)


def test_personatkg_gives_the_worked_value_and_says_that_it_is_inferred():
    result = mpc_eval.score(
        ["i know ."], references=["i trust you ."], metrics="bleu1,bleu2", profile="personatkg"
    )
    assert list(result.scores().values()) == pytest.approx([122.02, 179.29], abs=0.005)
    assert "inferred" in result.warnings[0]


def test_all_profiles_side_by_side_equal_each_alone():
    rows = [{"prediction": "Well, I don't know.", "reference": "well i don't think so."}]
    result = mpc_eval.score(rows, profile="all")
    assert len({result.scores(system.name)["bleu1"] for system in result.systems}) == 6
    assert result.scores("coco") == scores(rows, profile="coco")


def test_real_outputs_equal_the_packages(data):
    rows = real_outputs.few_shot_bot(data, "0_gpt2-xl")[:1500]
    rows = [{"prediction": row["prediction"], "references": [row["reference"]]} for row in rows]
    expected = by_the_notebooks(rows)
    assert scores(rows, list(expected), profile="discourse") == pytest.approx(expected, abs=1e-6)
    rows = real_outputs.daily_dialog(data)[:500]
    expected = by_the_packages(rows, lowercase=False)
    assert scores(rows, list(expected), profile="sacrebleu") == pytest.approx(expected, abs=1e-6)


def test_long_replies_shared_among_threads_score_as_they_do_alone(monkeypatch):
    monkeypatch.setattr("mpc_eval.support.kernels.usable_cpus", lambda: 3)
    chance = random.Random(0)

    def text():
        return " ".join(chance.choices("abcdefgh", k=chance.randint(0, 700)))

    rows = [{"prediction": text(), "references": [text(), text()]} for _ in range(60)]
    together = scores(rows, "bleu,rouge")
    monkeypatch.setattr("mpc_eval.support.kernels.usable_cpus", lambda: 1)
    assert together == scores(rows, "bleu,rouge")
