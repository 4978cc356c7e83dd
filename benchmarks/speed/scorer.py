"""The scorer's time and peak memory beside the tools that it replaces, as whole processes in one run.

    python -m benchmarks.speed.scorer [WORD ...]

Words choose the lines whose names contain them. A slow peer scores a sample, and its time per row is scaled up.
"""

import os
import sys
from typing import NamedTuple

from benchmarks.speed.grid import cases
from benchmarks.speed.timing import Checkout, Timing, print_header, print_row, run
from benchmarks.speed.workloads import vectors, workload

PYTHON, RUST = "sacrebleu + rouge-score", "bleuscore + rouge-rust"
REPEATS = 2


class Race(NamedTuple):
    case: str
    rows: int
    peer: str
    """A function in ``peers.py``."""
    against: str
    sample: int | None = None


RACES = (
    Race("lexical", 1_000_000, "rust", RUST),
    Race("lexical", 16_000, "rust", RUST),
    Race("lexical", 200_000, "packages", PYTHON, 10_000),
    Race("lexical", 16_000, "packages", PYTHON),
    Race("profile coco", 200_000, "coco", "pycocoevalcap without Java", 10_000),
    Race("profile discourse", 200_000, "discourse", "nltk + rouge", 4000),
    Race("profile personatkg", 200_000, "personatkg", "nltk", 4000),
    Race("chrf", 200_000, "chrf", "sacrebleu", 4000),
    Race("nist4", 200_000, "nist", "nltk", 4000),
    Race("meteor", 200_000, "meteor", "nltk", 4000),
    Race("embedding", 200_000, "embeddings", "a numpy loop", 10_000),
    Race("default, all fields", 16_000, "stack", f"{PYTHON} + loops", 4000),
)


def peer(race: Race, kind: str) -> Timing:
    os.environ["PEER_VECTORS"] = str(vectors().with_suffix(".npz"))
    rows = race.sample or race.rows
    whole = Checkout().command("benchmarks.speed.peers", race.peer, rows, workload(kind, race.rows))
    work = float(whole.last_line)  # without start-up
    return whole._replace(seconds=whole.seconds + work * (race.rows / rows - 1))


def print_line(work: str, ours: Timing, theirs: Timing, sampled: bool = False) -> None:
    own, other = (f"{side.seconds:.3g} s, {side.megabytes:,.0f} MB" for side in (ours, theirs))
    estimate = f"about {theirs.seconds:.0f} s"
    print_row(work, own, estimate if sampled else other, f"{theirs.seconds / ours.seconds:.1f}x")


def permutation_test(name: str) -> None:
    files = [workload("tv", 16_000, system, ".hyp") for system in range(2)]
    gold = workload("tv", 16_000, 0, ".ref")
    theirs = run(sys.executable, "-m", "sacrebleu", gold, "-i", *files, "-lc", "-f", "text", "--paired-ar")
    options = ("--references", gold, "--metrics=bleu4", "--permutation")
    print_line(name, Checkout().command("mpc_eval", "compare", *files, *options, repeats=REPEATS), theirs)


def main(words: list[str]) -> None:
    def is_chosen(name: str) -> bool:
        return not words or any(word in name for word in words)

    print_header("Work", "mpc-eval", "Peer", "Ratio")
    for race in RACES:
        if is_chosen(name := f"{race.case}, {race.rows:,} rows, against {race.against}"):
            case = cases()[race.case]
            ours = min(case.process(race.rows, Checkout()) for _ in range(REPEATS))
            print_line(name, ours, peer(race, case.kind), bool(race.sample))
    if is_chosen(name := "permutation test on BLEU, 16,000 rows, against `sacrebleu --paired-ar`"):
        permutation_test(name)


if __name__ == "__main__":
    main(sys.argv[1:])
