"""Speed and peak memory beside the peers, as Markdown tables. All ratios come from this one run.

``targets`` is the headline cases. ``grid`` is every metric, profile, test, reader and the report, on inputs of
many shapes at three sizes; words after it choose the cases whose names contain them.
"""

import argparse
import sys
import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import mpc_eval
from benchmarks.speed import peers
from benchmarks.speed.timing import MPC_EVAL, Timing, call, name_vectors_for_peers, peer, run
from benchmarks.speed.workloads import folder, vectors, workload

LEXICAL = "bleu1,bleu2,rouge"
SIZES = (100, 16_000, 160_000)
PROFILES = {
    "sacrebleu": LEXICAL,
    "coco": "bleu,rougeL",
    "discourse": LEXICAL,
    "personatkg": "bleu1,bleu2,dist",
}


@dataclass
class Case:
    name: str
    kind: str = "tv"
    options: dict = field(default_factory=lambda: {"metrics": LEXICAL})
    peers: tuple[str, ...] = ("packages", "rust")
    command: str = "score"
    systems: int = 1
    suffix: str = ".jsonl"
    peer_sample: int = 2000
    fewer: int = 1
    """A slow case runs on so many times fewer rows, though on 100 at least."""

    def arguments(self, size: int) -> tuple[list, dict]:
        options = self.options | (
            {"references": workload(self.kind, size, 0, ".ref")} if self.suffix == ".hyp" else {}
        )
        return [workload(self.kind, size, system, self.suffix) for system in range(self.systems)], options

    def process(self, size: int, repeats: int = 1) -> Timing:
        files, options = self.arguments(size)
        for file in files:  # into the system's cache, so that the disk is not timed
            with file.open("rb") as stream:
                deque(iter(partial(stream.read, 1 << 24), b""), 0)
        flags = [flag for name, value in options.items() for flag in _flags(name, value)]
        return run(MPC_EVAL, self.command, *files, *flags, repeats=repeats)

    def api(self, size: int, repeats: int = 1) -> float:
        files, options = self.arguments(size)
        return call(partial(getattr(mpc_eval, self.command), *files, **options), repeats)


def _flags(name: str, value: object) -> list[str]:
    if name == "tests":
        return [f"--{test}" for test in value]
    if name == "calibrate":
        return [f"--calibrate={metric}={field}" for metric, field in value.items()]
    return [f"--{'score' if name == 'scores' else name}={value}"]


def cases() -> Iterator[Case]:
    with_vectors = {"vectors": vectors()}
    yield Case("lexical")
    yield Case("lexical, Reddit posts", "reddit", peer_sample=400)
    yield Case("lexical, 2,000-word replies", "long", peer_sample=20, fewer=10)
    yield Case("lexical, Chinese", "chinese")
    yield Case("lexical, five references", "references")
    yield Case("lexical, 5,000 slices", "slices", {"metrics": LEXICAL, "by": "topic"})
    yield Case("Distinct", options={"metrics": "dist"}, peers=("distinct",), peer_sample=16_000)
    for name, kind, sample in (
        ("", "tv", 2000),
        (", Reddit posts", "reddit", 1000),
        (", 2,000-word replies", "long", 100),
    ):
        options, fewer = {"metrics": "emb"} | with_vectors, 10 if kind == "long" else 1
        yield Case(f"embedding{name}", kind, options, ("embeddings",), peer_sample=sample, fewer=fewer)
    yield Case("persona, 2,000 words on each row", "personas", {"metrics": "persona"}, ("personas",))
    yield Case(
        "PPL, ACC and labels",
        "full",
        {"metrics": "ppl,acc,act,speaker_accuracy,addressee_accuracy"},
        ("labels",),
    )
    yield Case("default, all fields", "full", with_vectors, ("stack",))
    yield Case(
        "diagnostics, full contexts",
        "full",
        {"metrics": "diagnostics", "by": "party_size,reply_distance"},
        (),
    )
    for profile, metrics in PROFILES.items():
        scripts = ("packages",) if profile == "sacrebleu" else (profile,)
        yield Case(f"profile {profile}", options={"metrics": metrics, "profile": profile}, peers=scripts)
    for suffix in (".json", ".jsonl.gz", ".csv", ".parquet", ".hyp"):
        yield Case(f"reader {suffix.replace('.hyp', 'text')}", suffix=suffix)
    yield Case("reader .xlsx", suffix=".xlsx", peers=(), fewer=10)
    yield Case("reader fairseq", suffix=".log", peers=())
    for name, kind in (("chat messages", "chats"), ("lm-evaluation-harness", "harness")):
        yield Case(f"reader {name}", kind, peers=())
    yield Case("reader batch output, Distinct", "batch", {"metrics": "dist"}, ())
    yield Case("reasoning in every reply", "thinking", peers=())
    yield Case("whole conversations", "turns", {}, ())
    for metric in ("chrf", "meteor", "rougeLsum", "nist4", "entropy4"):
        yield Case(metric, options={"metrics": metric}, peers=())
    yield Case("ranking and bits per byte", "ranked", {"metrics": "ranking,bits_per_byte"}, ())
    rated = {"metrics": "length", "scores": "judge", "calibrate": {"judge": "people"}}
    yield Case("`--score` with `--calibrate`", "rated", rated, ())
    compare = partial(Case, command="compare", systems=2)
    yield compare("t-test", options={})
    yield compare("t-test, four runs in each file", "runs", {}, ())
    yield compare("t-test, whole conversations", "turns", {}, ())
    for test in ("bootstrap", "permutation"):
        yield compare(test, options={"tests": [test]}, peers=())
    yield compare("t-test, 5,000 slices", "slices", {"metrics": LEXICAL, "by": "topic"})
    yield compare("t-test, 20 systems", options={}, systems=20, peer_sample=200)
    yield Case("report, all fields", "full", {"output": folder() / "report.html"}, (), "report", 2)


def grid(words: list[str], sizes: list[int]) -> None:
    """Each cell is the command's seconds / a warm API call's, the faster of two runs. Peers run at the middle size."""
    print(f"| Case | {' | '.join(f'{size:,} rows' for size in sizes)} | MB | Python peer | Rust peer |")
    print("|---|" + "--:|" * (len(sizes) + 3))
    for case in cases():
        if words and not any(word in case.name for word in words):
            continue
        case.api(100)
        own_sizes = [max(size // case.fewer, 100) for size in sizes]
        middle = own_sizes[len(sizes) // 2]
        timed = {size: (case.process(size, 2), case.api(size, 2)) for size in own_sizes}
        cells = [f"{whole.seconds:.2f} / {api:.{3 if api < 0.1 else 2}f}" for whole, api in timed.values()]
        cells.append(f"{timed[own_sizes[-1]][0].megabytes:,.0f}")
        files = [workload(case.kind, middle, system) for system in range(case.systems) if case.peers]
        for name in case.peers:
            whole, work = peer(name, middle, *files, sample=case.peer_sample * (8 if name == "rust" else 1))
            cells.append(
                f"{whole.seconds / timed[middle][0].seconds:,.1f}x / {work / timed[middle][1]:,.1f}x"
            )
        title = case.name if case.fewer == 1 else f"{case.name} (1/{case.fewer} of the rows)"
        print(f"| {title} | {' | '.join(cells + ['-'] * (2 - len(case.peers)))} |", flush=True)


def _line(work: str, against: str, ours: Timing | float, theirs: Timing | float, target: str) -> None:
    seconds = [side.seconds if isinstance(side, Timing) else side for side in (ours, theirs)]
    memory = [f", {side.megabytes:,.0f} MB" if isinstance(side, Timing) else "" for side in (ours, theirs)]
    sides = " | ".join(f"{time:.3g} s{peak}" for time, peak in zip(seconds, memory, strict=True))
    print(f"| {work} | {against} | {sides} | {seconds[1] / seconds[0]:.1f}x | {target} |", flush=True)


def targets() -> None:
    """Peers run on every row here."""
    by_name = {case.name: case for case in cases()}
    python, rust = "sacrebleu + rouge-score", "bleuscore + rouge-rust"

    def race(name: str, size: int, theirs: str, against: str, target: str) -> tuple[Timing, float]:
        case = by_name[name]
        case.process(100)
        found = peer(theirs, size, workload(case.kind, size), repeats=3 if size < 1e5 else 1)
        _line(f"{name}, {size:,} rows", against, case.process(size, 3), found[0], target)
        return found

    print("| Work | Against | mpc-eval | Peer | Ratio | Target |\n|---|---|--:|--:|--:|--:|")
    race("lexical", 16_000, "packages", python, "5x")
    whole, _ = race("lexical", 200_000, "packages", python, "25x")
    _line(
        "profile sacrebleu, 200,000 rows",
        python,
        by_name["profile sacrebleu"].process(200_000, 3),
        whole,
        "10x",
    )
    race("profile coco", 200_000, "coco", "pycocoevalcap without Java", "10x")
    race("profile discourse", 200_000, "discourse", "nltk + rouge", "10x")
    race("profile personatkg", 200_000, "personatkg", "nltk", "10x")
    race("lexical", 1_000_000, "rust", rust, "5x, 1.5 GB")
    rows = peers.read(workload("tv", 200_000))
    ours = call(partial(mpc_eval.score, rows, metrics=LEXICAL), 3)
    _line("lexical, API, 200,000 rows", rust, ours, call(partial(peers.rust(), rows), 2), "3x")
    race("embedding", 200_000, "embeddings", "a numpy loop", "8x, 1 GB")
    race("default, all fields", 16_000, "stack", "the usual stack", "-")
    name_vectors_for_peers()
    rows = peers.read(workload("full", 16_000), 32 * 50)
    batches, stack = [rows[start : start + 32] for start in range(0, len(rows), 32)], peers.stack()
    works = (partial(mpc_eval.score, vectors=mpc_eval.load_vectors(vectors())), stack)
    seconds = [sorted(call(partial(work, batch)) for batch in batches)[25] for work in works]
    _line("default, all fields, API, 32 rows", "the usual stack", *seconds, "1x")
    _significance()
    click = run(sys.executable, "-c", "import click", repeats=20)
    _line("`--help`", "`import click`", run(MPC_EVAL, "--help", repeats=20), click, "0.5x")
    largest = Case("", options={}).process(5_000_000)
    print(f"\nFive million rows take {largest.seconds:.0f} s and {largest.megabytes / 1024:.1f} GB.\n")


def _significance() -> None:
    files, gold = (
        [workload("tv", 16_000, system, ".hyp") for system in range(11)],
        workload("tv", 16_000, 0, ".ref"),
    )
    theirs = run(
        sys.executable, "-m", "sacrebleu", gold, "-i", *files[:2], "-lc", "-f", "text", "--paired-ar"
    )
    compare, tests = (MPC_EVAL, "compare", "--references", gold), ("--ttest", "--bootstrap", "--permutation")
    ours = run(*compare, *files[:2], "--metrics=bleu4", "--permutation", repeats=3)
    _line("permutation test on BLEU, 16,000 rows", "`sacrebleu --paired-ar`", ours, theirs, "5x, 500 MB")
    one = run(*compare, *files[:2], *tests, repeats=2)
    _line("three tests on lexical and Distinct", "the same one test", one, theirs, "1x")
    _line("the same for ten systems", "ten times one", run(*compare, *files, *tests), 10 * one.seconds, "1x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=("targets", "grid"), help="by default both")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    given = parser.parse_args()
    warnings.simplefilter("ignore", mpc_eval.EvaluationWarning)
    if given.table != "grid":
        targets()
    if given.table != "targets":
        grid(given.words, given.sizes)
