"""What researchers run today: ``python -m benchmarks.speed.peers NAME ROWS FILE...``.

Each peer does its imports and returns the work, so that both the whole process and the work alone can be
timed. This module must not import mpc_eval.
"""

import json
import math
import os
import re
import sys
import time
import warnings
from itertools import islice, pairwise
from statistics import fmean

KINDS = ["rouge1", "rouge2", "rougeL"]
WORDNET = "/usr/share/wordnet"


def _references(row):
    return row.get("references") or [row["reference"]]


def packages():
    """sacrebleu and rouge-score. One BLEU pass gives the precisions of both orders."""
    from rouge_score.rouge_scorer import RougeScorer
    from sacrebleu import BLEU

    def work(rows):
        streams = list(zip(*map(_references, rows), strict=True))
        bleu = BLEU(lowercase=True, force=True, max_ngram_order=2)
        scorer = RougeScorer(KINDS)
        found = [scorer.score_multi(_references(row), row["prediction"]) for row in rows]
        means = [fmean(each[kind].fmeasure for each in found) for kind in KINDS]
        return bleu.corpus_score([row["prediction"] for row in rows], streams).score, means

    return work


def rust():
    """bleuscore and rouge-rust, which both use every core."""
    import bleuscore
    import fast_rouge

    def work(rows):
        replies, gold = [row["prediction"] for row in rows], list(map(_references, rows))
        lowered = [[text.lower() for text in texts] for texts in gold]
        bleu = bleuscore.compute(lowered, [text.lower() for text in replies], 2, False, "closest")
        found = [fast_rouge.score_batch_flat(stream, replies) for stream in zip(*gold, strict=True)]
        columns = [[getattr(each, f"{kind}_fmeasure") for each in found] for kind in KINDS]
        return bleu["bleu"], [fmean(map(max, *each) if len(each) > 1 else each[0]) for each in columns]

    return work


def _tokens(text):
    return re.findall(r"\w+|[^\w\s]", text.lower())


def embeddings():
    """A numpy loop over the rows, with its vectors already in binary form."""
    import numpy as np

    saved = np.load(os.environ["PEER_VECTORS"])
    index, matrix = {word: row for row, word in enumerate(saved["words"].tolist())}, saved["matrix"]

    def cosine(a, b):
        return a @ b / (np.linalg.norm(a) * np.linalg.norm(b))

    def extrema(side):
        high, low = side.max(axis=0), side.min(axis=0)
        return np.where(high >= -low, high, low)

    def one(row):
        a, b = (
            matrix[[index[t] for t in _tokens(row[side]) if t in index]]
            for side in ("prediction", "reference")
        )
        if not len(a) or not len(b):
            return 0, 0, 0
        cosines = (a / np.linalg.norm(a, axis=1)[:, None]) @ (b / np.linalg.norm(b, axis=1)[:, None]).T
        greedy = (cosines.max(axis=0).mean() + cosines.max(axis=1).mean()) / 2
        return cosine(a.mean(axis=0), b.mean(axis=0)), cosine(extrema(a), extrema(b)), greedy

    return lambda rows: np.mean(list(map(one, rows)), axis=0).tolist()


def distinct():
    def work(rows):
        replies = [_tokens(row["prediction"]) for row in rows]
        ngrams = [
            [token for reply in replies for token in reply],
            [pair for reply in replies for pair in pairwise(reply)],
        ]
        return [len(set(each)) / len(each) for each in ngrams]

    return work


def personas():
    stop = set("a an the i you he she it we they to of in on and but is are was that this do not".split())  # noqa: SIM905

    def f1(row):
        sides = (row["prediction"], row.get("persona") or row["personas"][row["speaker"]])
        reply, persona = (set(re.findall(r"\w+", side.lower())) - stop for side in sides)
        return 2 * len(reply & persona) / max(1, len(reply) + len(persona))

    return lambda rows: fmean(map(f1, rows))


def labels():
    def work(rows):
        tokens = sum(row["n_tokens"] for row in rows)
        found = [
            math.exp(sum(row["nll"] for row in rows) / tokens),
            sum(row["n_correct"] for row in rows) / tokens,
        ]
        found += [
            fmean(row[f] == row[f"predicted_{f}"] for row in rows) for f in ("act", "speaker", "addressee")
        ]
        pairs = [(row["act"], row["predicted_act"]) for row in rows]
        acts = {act for pair in pairs for act in pair}
        return found, fmean(2 * pairs.count((a, a)) / sum(pair.count(a) for pair in pairs) for a in acts)

    return work


def stack():
    """sacrebleu, rouge-score, and plain loops for the rest."""
    parts = [peer() for peer in (packages, embeddings, distinct, personas, labels)]
    return lambda rows: [part(rows) for part in parts]


def coco():
    """pycocoevalcap's scorers, spared their Java tokeniser."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.rouge.rouge import Rouge

    def work(rows):
        gold, replies = (
            {i: [row[side].lower()] for i, row in enumerate(rows)} for side in ("reference", "prediction")
        )
        return Bleu(4).compute_score(gold, replies, verbose=0)[0], Rouge().compute_score(gold, replies)[0]

    return work


def discourse():
    from nltk.tokenize import TreebankWordTokenizer
    from nltk.translate.bleu_score import sentence_bleu
    from rouge import Rouge

    split = TreebankWordTokenizer().tokenize

    def work(rows):
        pairs = [(row["prediction"], row["reference"]) for row in rows]
        pairs = [pair for pair in pairs if all(re.search(r"\w", side) for side in pair)]
        tokens = [(split(reply), split(gold)) for reply, gold in pairs]
        bleu = [
            fmean(sentence_bleu([gold], reply, weights) for reply, gold in tokens)
            for weights in ((1,), (1, 1))
        ]
        return bleu, Rouge().get_scores(*map(list, zip(*pairs, strict=True)), avg=True)

    return work


def personatkg():
    """Today's nltk, whose smoothing 7 does the work of 3.5's with other constants."""
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

    smoothing, count = SmoothingFunction().method7, distinct()

    def work(rows):
        tokens = [(row["prediction"].split(), row["reference"].split()) for row in rows]
        weights = ((1, 0, 0, 0), (0.5, 0.5, 0, 0))
        return [
            fmean(sentence_bleu([gold], reply, w, smoothing) for reply, gold in tokens) for w in weights
        ], count(rows)

    return work


def _lowered_words(rows, field):
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    tokenise = Tokenizer13a()
    return [tokenise(row[field].lower()).split() for row in rows]


def chrf():
    from sacrebleu import corpus_chrf

    return lambda rows: corpus_chrf([row["prediction"] for row in rows], [[row["reference"] for row in rows]])


def nist():
    from nltk.translate.nist_score import corpus_nist

    def work(rows):
        gold = [[words] for words in _lowered_words(rows, "reference")]
        return corpus_nist(gold, _lowered_words(rows, "prediction"), 4)

    return work


def debian_wordnet():
    """nltk's reader for the WordNet that Debian installs. ``WORDNET`` must be in ``nltk.data.path``."""
    import io

    from nltk.corpus.reader import WordNetCorpusReader

    class Reader(WordNetCorpusReader):
        def open(self, name):
            if name == "lexnames":  # which Debian's copy lacks, and METEOR does not use
                return io.StringIO("".join(f"{number} x 0\n" for number in range(45)))
            return super().open(name)

        def map_wn(self):
            return None

    return Reader(WORDNET, None)


def meteor():
    """nltk, with the WordNet that Debian installs."""
    import nltk
    from nltk.translate.meteor_score import single_meteor_score

    nltk.data.path.append(WORDNET)
    wordnet = debian_wordnet()

    def work(rows):
        pairs = zip(_lowered_words(rows, "reference"), _lowered_words(rows, "prediction"), strict=True)
        return fmean(single_meteor_score(*pair, wordnet=wordnet) for pair in pairs)

    return work


def read(path, limit=None):
    with open(path, "rb") as lines:  # noqa: PTH123
        return list(map(json.loads, islice(lines, limit)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, limit, *paths = sys.argv[1:]
    job = globals()[name]()
    job(read(paths[0], 20))  # so that what is loaded on first use does not count as time per row
    start = time.perf_counter()
    for path in paths:
        job(read(path, int(limit)))
    print(time.perf_counter() - start)
