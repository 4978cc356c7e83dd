"""METEOR, chrF, ROUGE-Lsum, NIST, entropy and the further tokenisers and profiles, each against its oracle."""

import hashlib
import math
import random
import threading
import warnings
import zipfile
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpc_eval
from benchmarks.speed import peers
from mpc_eval.text import wordnet
from tests.helpers.scorer import any_texts, ascii_texts, made_up, one, rows_of, scores, word_texts

DEBIAN = Path(peers.WORDNET)


def score(rows, name, **options):
    return scores(rows, name, raw=True, **options)[name]


def ngrams(text, order):
    words = text.split()
    return Counter(tuple(words[start : start + order]) for start in range(len(words) - order + 1))


def padded(rows):
    """As sacrebleu takes references."""
    return [[(row["references"] + [None] * 2)[index] for row in rows] for index in range(3)]


@given(rows_of(any_texts))
def test_chrf_is_sacrebleus(rows):
    from sacrebleu import corpus_chrf

    expected = corpus_chrf([row["prediction"] for row in rows], padded(rows)).score
    assert score(rows, "chrf") == pytest.approx(expected)


@pytest.mark.slow
@given(rows_of(st.lists(ascii_texts, min_size=1, max_size=3).map("\n".join)), st.booleans())
def test_rouge_lsum_is_rouge_scores(rows, stem):
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rougeLsum"], use_stemmer=stem)
    each = [scorer.score_multi(row["references"], row["prediction"])["rougeLsum"].fmeasure for row in rows]
    assert score(rows, "rougeLsum", stem=stem) == pytest.approx(100 * sum(each) / len(rows))


def literal_nist(rows):
    """mteval's steps, one by one."""
    counts = Counter()
    for row, order in product(rows, range(1, 5)):
        for reference in row["references"]:
            counts.update(ngrams(reference, order))
    counts[()] = sum(count for ngram, count in counts.items() if len(ngram) == 1)
    total = 0
    for order in range(1, 5):
        information = size = 0
        for row in rows:
            for ngram, count in ngrams(row["prediction"], order).items():
                size += count
                if matches := min(count, max(ngrams(text, order)[ngram] for text in row["references"])):
                    information += matches * math.log2(counts[ngram[:-1]] / counts[ngram])
        total += information / max(size, 1)
    if not total:
        return 0
    length = sum(len(" ".join(row["references"]).split()) / len(row["references"]) for row in rows)
    ratio = min(sum(len(row["prediction"].split()) for row in rows) / length, 1)
    return total * 0.5 ** (math.log(ratio) / math.log(1.5)) ** 2


@given(rows_of(st.lists(st.sampled_from("abc"), max_size=12).map(" ".join)))
def test_nist_follows_mteval(rows):
    assert score(rows, "nist4") == pytest.approx(literal_nist(rows))


def test_nist_is_nltks_with_one_reference_and_weighs_across_blocks():
    from nltk.translate.nist_score import corpus_nist

    rows = made_up(10_300)
    expected = corpus_nist(
        [[row["reference"].split()] for row in rows], [row["prediction"].split() for row in rows], 4
    )
    assert score(rows, "nist4") == pytest.approx(expected)


def entropy(replies):
    counts = sum((ngrams(reply, 4) for reply in replies), Counter())
    return -sum(count / counts.total() * math.log(count / counts.total()) for count in counts.values())


@given(st.lists(word_texts, min_size=1, max_size=5))
def test_entropy_follows_its_definition_pooled_and_row_by_row(replies):
    result = mpc_eval.score([{"prediction": reply} for reply in replies], metrics="entropy4", per_row=True)
    assert result.scores()["entropy4"] == pytest.approx(entropy(replies), abs=1e-9)
    assert list(result.per_row["entropy4"]) == pytest.approx(
        [entropy([reply]) for reply in replies], abs=1e-9
    )


def chatter(seed, words, size):
    draw = random.Random(seed)
    replies = [" ".join(draw.choices(words, k=draw.randint(3, 9))) for _ in range(size)]
    return [
        {"prediction": reply, "dialogue_id": row // 2, "half": row % 2} for row, reply in enumerate(replies)
    ]


def test_entropys_error_in_a_slice_is_the_jackknifes():
    rows = chatter(0, "abc", 60)
    found = (
        mpc_eval.score(rows, metrics="entropy4", by="half").systems[0].slices["half"]["1"].metrics["entropy4"]
    )
    replies = [row["prediction"] for row in rows[1::2]]
    rest = [entropy(replies[:index] + replies[index + 1 :]) for index in range(30)]
    error = math.sqrt(29 / 30 * sum((each - sum(rest) / 30) ** 2 for each in rest))
    assert found.value == pytest.approx(entropy(replies))
    assert math.log(found.high / found.low) / 2 == pytest.approx(2.045 * error / found.value, rel=0.15)


def test_entropys_permutation_test_is_that_of_all_swaps_and_the_bootstrap_says_why_not():
    first, second = chatter(1, "ab", 16), chatter(2, "abc", 16)
    differences = []
    for swaps in product((False, True), repeat=8):
        pairs = [(b, a) if swaps[a["dialogue_id"]] else (a, b) for a, b in zip(first, second, strict=True)]
        left, right = (entropy([row["prediction"] for row in side]) for side in zip(*pairs, strict=True))
        differences.append(abs(right - left))
    exact = sum(each >= differences[0] - 1e-9 for each in differences) / 256
    swapped, drawn = mpc_eval.compare(
        {"a": first, "b": second}, metrics="entropy4", tests="permutation,bootstrap"
    ).comparisons
    assert swapped.p == pytest.approx(exact, abs=0.015)
    assert "distort" in drawn.reason


@pytest.mark.parametrize("name", ["chrf", "rougeLsum", "nist4"])
def test_each_gets_intervals_slices_and_all_tests(name):
    systems = {"weak": made_up(90, 1, 0.3), "strong": made_up(90, 2, 0.8)}
    result = mpc_eval.compare(
        systems, metrics=name, by="speaker", tests="ttest,bootstrap,permutation", resamples=500
    )
    assert [each.verdict for each in result.comparisons] == ["better"] * 12
    found = result.systems[0].metrics[name]
    assert found.low < found.value < found.high


@pytest.fixture(scope="module")
def nltk_wordnet(tmp_path_factory):
    if not DEBIAN.exists():
        pytest.skip("install Debian's wordnet-base")
    import nltk

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        patch.setenv("WNSEARCHDIR", str(DEBIAN))
        patch.setattr(nltk.data, "path", [*nltk.data.path, str(DEBIAN)])
        yield peers.debian_wordnet()


_WORDS = (
    "the The a big large car cars auto run ran running go went men man good well better handy remote , is be"
)


@given(rows=rows_of(st.lists(st.sampled_from(_WORDS.split()), max_size=14).map(" ".join)))
def test_meteor_is_nltks(nltk_wordnet, rows):
    from nltk.translate.meteor_score import meteor_score

    each = [
        meteor_score(
            [text.split() for text in row["references"]], row["prediction"].split(), wordnet=nltk_wordnet
        )
        for row in rows
    ]
    assert score(rows, "meteor", tokenize="none") == pytest.approx(100 * sum(each) / len(rows))


def test_wordnet_is_downloaded_once_and_only_for_meteor(tmp_path, monkeypatch):
    import nltk

    with zipfile.ZipFile(tmp_path / "wordnet.zip", "w") as archive:
        for part in ("noun", "verb", "adj", "adv"):
            archive.writestr(f"wordnet/data.{part}", "00000000 06 n 02 car 0 auto 0 000 | a vehicle\n")
            archive.writestr(f"wordnet/index.{part}", "  1 A licence\ncar n 1 0 1 0 00000000  \n")
            archive.writestr(f"wordnet/{part}.exc", "")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    monkeypatch.setattr(wordnet, "SYSTEM_FOLDERS", ())
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.setenv("MPC_EVAL_CACHE", str(tmp_path / "cache"))
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MPC_EVAL_WORDNET_URL", f"http://127.0.0.1:{server.server_port}/wordnet.zip")
        assert "meteor" not in one("cars", "auto", "all")
        assert not requests
        with pytest.raises(mpc_eval.InputError, match="checksum"):
            one("cars", "auto", "meteor")
        checksum = hashlib.sha256((tmp_path / "wordnet.zip").read_bytes()).hexdigest()
        monkeypatch.setattr(wordnet, "CHECKSUM", f"sha256:{checksum}")
        assert [one("cars", "auto", "meteor") for _ in range(2)] == [{"meteor": 50}] * 2
        server.shutdown()
    assert len(requests) == 2
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    with pytest.raises(mpc_eval.InputError, match="not WordNet"):
        one("cars", "auto", "meteor")


@given(rows_of(any_texts), st.sampled_from(["13a", "intl", "char", "zh"]))
def test_sacrebleus_tokenisers(rows, name):
    from sacrebleu import corpus_bleu

    expected = corpus_bleu([row["prediction"] for row in rows], padded(rows), tokenize=name).score
    assert score(rows, "bleu4", profile="sacrebleu", tokenize=name) == pytest.approx(expected)


def test_a_named_tokeniser_keeps_the_profiles_case_and_says_what_it_lacks(monkeypatch):
    assert one("AB", "ab", "bleu1", tokenize="char") == pytest.approx({"bleu1": 100})
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ko_mecab.MeCab", None)
    with pytest.raises(mpc_eval.InputError, match=r"pip install sacrebleu\[ko\]"):
        one("a", "a", tokenize="ko-mecab")


@given(rows_of(any_texts, references=1))
def test_llama_factorys_bleu_is_nltks_on_characters(rows):
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

    smooth = SmoothingFunction().method3
    each = [
        sentence_bleu([list(row["references"][0])], list(row["prediction"]), smoothing_function=smooth)
        for row in rows
    ]
    assert scores(rows, profile="llamafactory")["bleu4"] == pytest.approx(100 * sum(each) / len(rows))


def test_llama_factorys_rouge_takes_sets_of_ngrams_and_a_plain_lcs():
    found = one("No, no, it's 3.5%...", "no, it is 3.5%.", "rouge", profile="llamafactory")
    # No , no , it ' s 3.5% ...   against   no , it is 3.5% .
    assert found == pytest.approx({"rouge1": 800 / 14, "rouge2": 400 / 13, "rougeL": 800 / 15})
