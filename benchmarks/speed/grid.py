"""Seconds for every metric, profile, test and reader, through the command line and the API.

    python -m benchmarks.speed.grid [WORD ...] [--sizes 100 16000] [--against CHECKOUT]

A word chooses the case of that name, or else those whose names contain it.
Each cell is the command / a warm call of the API.
"""

import argparse
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.speed.timing import Checkout, Timing, print_header, print_row
from benchmarks.speed.workloads import folder, vectors, workload

LEXICAL = "bleu1,bleu2,rouge"
PROFILES = {
    "sacrebleu": LEXICAL,
    "coco": "bleu,rougeL",
    "discourse": LEXICAL,
    "personatkg": "bleu1,bleu2,dist",
}
TOLERANCE = 1.1
"""A ratio to the other checkout above this is measured again, since one slow run is usually noise."""
MAX_ROUNDS = 5
CALL_SECONDS = 0.15
"""A quick call is repeated for about this long."""


@dataclass
class Case:
    name: str
    kind: str = "tv"
    options: dict = field(default_factory=lambda: {"metrics": LEXICAL})
    command: str = "score"
    systems: int = 1
    suffix: str = ".jsonl"
    fewer: int = 1
    """A slow case runs on so many times fewer rows, though on 100 at least."""
    since: str = ""
    """The first release that does this work, if some releases do not."""

    def ways(self) -> dict[str, Callable[[int, Checkout], Timing]]:
        return {"command": self.process, "api": self.api}

    def warm_up(self, checkout: Checkout) -> None:
        """Compile the kernels, and import what the case needs."""
        self.api(100, checkout)

    def arguments(self, size: int) -> tuple[list[Path], dict]:
        size = max(size // self.fewer, min(size, 100))
        files = [workload(self.kind, size, system, self.suffix) for system in range(self.systems)]
        for file in files:  # into the system's cache, so that the disk is not timed
            with file.open("rb") as stream:
                deque(iter(partial(stream.read, 1 << 24), b""), 0)
        gold = {"references": workload(self.kind, size, 0, ".ref")} if self.suffix == ".hyp" else {}
        return files, self.options | gold

    def process(self, size: int, checkout: Checkout) -> Timing:
        files, options = self.arguments(size)
        return checkout.command("mpc_eval", self.command, *files, *flags(options))

    def api(self, size: int, checkout: Checkout) -> Timing:
        files, options = self.arguments(size)
        found: list[Timing] = []
        while sum(each.seconds for each in found) < CALL_SECONDS:
            found.append(checkout.call(f"mpc_eval:{self.command}", *files, **options))
        return min(found)


def flags(options: Mapping[str, object]) -> list[str]:
    """Keywords of the API as options of the command."""
    return [flag for name, value in options.items() for flag in _flags(name, value)]


def _flags(name: str, value: object) -> list[str]:
    if name == "tests":
        return [f"--{test}" for test in value]
    if name == "calibrate":
        return [f"--calibrate={metric}={field}" for metric, field in value.items()]
    return [f"--{'score' if name == 'scores' else name.replace('_', '-')}={value}"]


def _metric_cases() -> Iterator[Case]:
    with_vectors = {"vectors": vectors()}
    yield Case("lexical")
    yield Case("lexical, Reddit posts", "reddit")
    yield Case("lexical, 2,000-word replies", "long", fewer=10)
    yield Case("lexical, Chinese", "chinese")
    yield Case("lexical, five references", "references")
    yield Case("lexical, 5,000 slices", "slices", {"metrics": LEXICAL, "by": "topic"})
    yield Case("lexical, reasoning in every reply", "thinking")
    yield Case("lexical, contexts without dialogue ids", "scenes")
    yield Case("Distinct", options={"metrics": "dist"})
    yield Case("embedding", options={"metrics": "emb"} | with_vectors)
    yield Case("embedding, Reddit posts", "reddit", {"metrics": "emb"} | with_vectors)
    yield Case("embedding, 2,000-word replies", "long", {"metrics": "emb"} | with_vectors, fewer=10)
    yield Case("persona, 2,000 words on each row", "personas", {"metrics": "persona"})
    yield Case("PPL, ACC and labels", "full", {"metrics": "ppl,acc,act,speaker_accuracy,addressee_accuracy"})
    yield Case("default, all fields", "full", with_vectors)
    yield Case(
        "diagnostics, all fields", "full", {"metrics": "diagnostics", "by": "party_size,reply_distance"}
    )
    for profile, metrics in PROFILES.items():
        yield Case(f"profile {profile}", options={"metrics": metrics, "profile": profile})
    for metric in ("chrf", "meteor", "rougeLsum", "nist4", "entropy4"):
        yield Case(metric, options={"metrics": metric})
    yield Case("ranking and bits per byte", "ranked", {"metrics": "ranking,bits_per_byte"})
    rated = {"metrics": "length", "scores": "judge", "calibrate": {"judge": "people"}}
    yield Case("`--score` with `--calibrate`", "rated", rated)
    yield Case("conversations, Distinct and participation", "turns", {"metrics": "dist,participation"})
    new = partial(Case, since="0.4.0")
    yield new("conversations, default", "turns", {})
    yield new("conversations of 10,000 turns", "long_turns", {"metrics": "default,context_copy"})
    yield new("conversations of 10,000 turns, sliced", "long_turns", {"by": "party_size"})
    yield new("speak or stay silent", "timing", {"metrics": "timing_accuracy,interruption_rate,missed_rate"})
    yield new("attribution", "attribution", {"metrics": "attribution_accuracy"})


def _reader_cases() -> Iterator[Case]:
    for suffix in (".json", ".jsonl.gz", ".csv", ".parquet"):
        yield Case(f"reader {suffix}", suffix=suffix)
    yield Case("reader .xlsx", suffix=".xlsx", fewer=10)
    yield Case("reader text", suffix=".hyp")
    yield Case("reader fairseq", suffix=".log")
    yield Case("reader chat messages", "chats")
    yield Case("reader lm-evaluation-harness", "harness")
    yield Case("reader OpenCompass", "opencompass")
    yield Case("reader ParlAI", "parlai")
    yield Case("reader batch output, Distinct", "batch", {"metrics": "dist"})
    new = partial(Case, since="0.4.0")
    yield new("reader Transformers pipeline", "pipeline")
    yield new("reader promptfoo", "promptfoo")
    yield new("reader Inspect", "inspect", suffix=".json")
    yield new("reader MPCEval", "mpceval")
    yield new("reader MT-Bench, Distinct", "mt_bench", {"metrics": "dist"})
    for name in ("AutoGen", "LangGraph", "named chat", "transcript"):
        yield new(f"log: {name}", name.lower().replace(" ", "_"), {})
    for name in ("own JSONL", "Telegram", "Slack", "Discord", "WhatsApp", "ConvoKit", "message rows"):
        yield new(f"export: {name}", name.lower().replace(" ", "_"), {})


def _comparison_cases() -> Iterator[Case]:
    compare = partial(Case, options={}, command="compare", systems=2)
    yield compare("t-test")
    yield compare("t-test, four runs in each file", "runs")
    yield compare("t-test, 5,000 slices", "slices", options={"metrics": LEXICAL, "by": "topic"})
    yield compare("t-test, 20 systems", systems=20)
    yield compare("t-test, conversations, Distinct", "turns", options={"metrics": "dist,participation"})
    yield compare("t-test, conversations, default", "turns", since="0.4.0")
    for test in ("bootstrap", "permutation"):
        yield compare(test, options={"tests": [test]})
    report = partial(compare, options={"output": folder() / "report.html"}, command="report")
    yield report("report, all fields", "full")
    yield report("report, conversations", "turns", since="0.4.0")


def cases() -> dict[str, Case]:
    return {case.name: case for case in (*_metric_cases(), *_reader_cases(), *_comparison_cases())}


def fastest(measure: Callable[[Checkout], Timing], sides: Sequence[Checkout], clock: str) -> list[Timing]:
    """The fastest run of each side. The sides take turns, and always get the same number of runs."""
    runs: list[list[Timing]] = []
    for _ in range(MAX_ROUNDS):
        runs.append(list(map(measure, sides)))
        best = [min(own, key=lambda each: getattr(each, clock)) for own in zip(*runs, strict=True)]
        if getattr(best[0], clock) <= TOLERANCE * getattr(best[-1], clock):
            break
    return best


def print_case(case: Case, sides: Sequence[Checkout], given: argparse.Namespace) -> None:
    for side in sides:
        case.warm_up(side)
    clock, times, ratios = "cpu_seconds" if given.cpu else "seconds", [], []
    ways = [way for name, way in case.ways().items() if given.only in (None, name)]
    for size in given.sizes:
        found = [fastest(partial(way, size), sides, clock) for way in ways]
        seconds = [[getattr(each, clock) for each in way] for way in found]
        times.append(" / ".join(f"{way[0]:.{4 if way[0] < 0.1 else 2}f}" for way in seconds))
        ratios.append(" / ".join(f"{way[0] / way[-1]:.2f}" for way in seconds))
    title = case.name if case.fewer == 1 else f"{case.name} (1/{case.fewer} of the rows)"
    peak = found[0][0].megabytes
    print_row(title, *times, f"{peak:,.0f}" if peak else "-", *(ratios if len(sides) > 1 else ()))


def main(known: Mapping[str, Case], default_sizes: list[int], description: str) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sizes", type=int, nargs="+", default=default_sizes)
    parser.add_argument("--against", type=Path, help="add the ratio of our time to this checkout's")
    parser.add_argument("--cpu", action="store_true", help="count CPU seconds, as on a busy machine")
    parser.add_argument("--only", choices=("command", "api"))
    given = parser.parse_args()
    sides, sizes = [Checkout()], [f"{size:,} rows" for size in given.sizes]
    if given.against:
        sides.append(Checkout(given.against))
    release = sides[-1].command("mpc_eval", "--version").last_line.split()[-1]
    print_header("Case", *sizes, "MB", *(f"Ratio, {size}" for size in sizes if given.against))
    for name, case in known.items():
        if not given.words or any(word == name if word in known else word in name for word in given.words):
            able = sides if _numbers(case.since) <= _numbers(release) else sides[:1]
            print_case(case, able, given)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


if __name__ == "__main__":
    main(cases(), [100, 16_000], __doc__)
