"""METEOR, chrF, ROUGE-Lsum, NIST and entropy against their peers: CPU time of a warm call, on the same rows.

Run ``python -m benchmarks.speed.counted [ROWS]``. Slow peers get a sample, and their time is scaled up to all rows.
"""

import io
import json
import math
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec

import mpc_eval
from benchmarks.speed.workloads import workload
from mpc_eval.text.wordnet import SYSTEM_FOLDERS

Rows = list[dict]
SAMPLE = 4_000


def _words(rows: Rows, field: str) -> list[list[str]]:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    tokenise = Tokenizer13a()
    return [tokenise(row[field].lower()).split() for row in rows]


def sacrebleu_chrf(rows: Rows) -> float:
    from sacrebleu import corpus_chrf

    return corpus_chrf([row["prediction"] for row in rows], [[row["reference"] for row in rows]]).score


def rust_chrf(rows: Rows) -> None:
    """It has only each row's score, which takes the same counting."""
    from fastchrf import pairwise_chrf

    pairwise_chrf([[row["prediction"]] for row in rows], [[row["reference"]] for row in rows])


def rouge_score_lsum(rows: Rows) -> float:
    from rouge_score.rouge_scorer import RougeScorer

    scorer = RougeScorer(["rougeLsum"])
    return (
        100
        * sum(scorer.score(row["reference"], row["prediction"])["rougeLsum"].fmeasure for row in rows)
        / len(rows)
    )


def nltk_nist(rows: Rows) -> float:
    from nltk.translate.nist_score import corpus_nist

    return corpus_nist([[words] for words in _words(rows, "reference")], _words(rows, "prediction"), 4)


def counter_entropy(rows: Rows) -> float:
    """No package has it; this is how papers' scripts count."""
    counts = Counter(
        tuple(words[i : i + 4]) for words in _words(rows, "prediction") for i in range(len(words) - 3)
    )
    total = counts.total()
    return -sum(count / total * math.log(count / total) for count in counts.values())


@cache
def _debian_wordnet() -> object:
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    class Reader(WordNetCorpusReader):
        def open(self, name: str) -> object:
            if name == "lexnames":  # which Debian's copy lacks, and METEOR does not use
                return io.StringIO("".join(f"{number} x 0\n" for number in range(45)))
            return super().open(name)

        def map_wn(self) -> None:
            return None

    nltk.data.path.append(SYSTEM_FOLDERS[0])
    return Reader(SYSTEM_FOLDERS[0], None)


def nltk_meteor(rows: Rows) -> float:
    from nltk.translate.meteor_score import single_meteor_score

    pairs = zip(_words(rows, "reference"), _words(rows, "prediction"), strict=True)
    return 100 * sum(single_meteor_score(*pair, wordnet=_debian_wordnet()) for pair in pairs) / len(rows)


PEERS = [
    ("chrf", "sacrebleu", sacrebleu_chrf),
    ("chrf", "fastchrf", rust_chrf),
    ("rougeLsum", "rouge_score", rouge_score_lsum),
    ("nist4", "nltk", nltk_nist),
    ("entropy4", "collections", counter_entropy),
    ("meteor", "nltk", nltk_meteor),
]


def _ours(metric: str, rows: Rows) -> float:
    return mpc_eval.score(rows, metrics=metric, raw=True).scores()[metric]


def _timed(function: Callable[[Rows], float | None], rows: Rows) -> tuple[float, float | None]:
    function(rows[-50:])  # imports, compiling and loading
    start = time.process_time()
    value = function(rows)
    return time.process_time() - start, value


def _rows(size: int, metric: str) -> Rows:
    """TV lines in ASCII, on which the peers' tokens are ours. For ROUGE-Lsum each sentence gets a line."""
    text = workload("tv", size).read_text().replace("\\u2019", "'")
    if metric == "rougeLsum":
        text = text.replace(". ", ".\\n").replace("? ", "?\\n")
    return [json.loads(line) for line in text.splitlines() if "\\u" not in line]


def main() -> None:
    warnings.simplefilter("ignore")
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
    print(
        "| Metric | Peer | Rows | Ours, s | Peer, s | Ratio | Scores on the sample |\n|---|---|--:|--:|--:|--:|---|"
    )
    for metric, package, peer in PEERS:
        if not find_spec(package):
            continue
        rows = _rows(size, metric)
        sample = rows[:SAMPLE]
        ours, _ = _timed(partial(_ours, metric), rows)
        theirs, expected = _timed(peer, sample)
        theirs *= len(rows) / len(sample)
        agreement = "" if expected is None else f"{_ours(metric, sample):.6f}, {expected:.6f}"
        times = f"{ours:.2f} | {theirs:.1f} | {theirs / ours:.1f}x"
        print(f"| `{metric}` | {package} | {len(rows):,} | {times} | {agreement} |")


if __name__ == "__main__":
    main()
