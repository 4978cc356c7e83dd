"""The default metrics and ``context_copy`` on whole conversations: is the time linear in their length?

Each log has the same number of turns, in conversations of another length. The turns are synthetic, and a tenth
each ask a member something, repeat an earlier turn, or contain a speaker label.
"""

import argparse
import json
import random
import tempfile
from itertools import accumulate
from pathlib import Path

from benchmarks.speed import timing

NAMES = ("Ana", "Bo", "Cy", "Dara", "Eli", "Fen")
COMMON = ["the", "and", "we", "that", "you", "it", "is", "to", "of", "for", "with", "this"]


def write_log(path: Path, turns: int, length: int) -> None:
    draw = random.Random(0)
    words = COMMON + ["".join(draw.choices("aeioulnrstdm", k=draw.randint(3, 8))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with path.open("w", encoding="utf-8") as stream:
        for number in range(turns // length):
            texts: list[str] = []
            for _ in range(length):
                text = " ".join(draw.choices(words, cum_weights=weights, k=draw.randint(3, 27))) + "."
                other = draw.choice(NAMES)
                faults = [f"{other}, {text[:-1]}?", draw.choice(texts or [text]), f"{text}\n{other}: Fine."]
                texts.append(faults[kind] if (kind := draw.randrange(10)) < len(faults) else text)
            spoken = [{"speaker": draw.choice(NAMES), "text": text} for text in texts]
            stream.write(json.dumps({"id": number, "turns": spoken}) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--lengths", type=int, nargs="+", default=[10, 100, 10_000])
    given = parser.parse_args()
    print("| Turns in a conversation | Seconds | Against the first line | Peak MB |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        log, first = Path(folder, "log.jsonl"), None
        command = (timing.MPC_EVAL, "score", log, "--metrics", "default,context_copy")
        write_log(log, 100, 10)
        timing.run(*command)  # compiles the kernels
        for length in given.lengths:
            write_log(log, given.turns, length)
            seconds, megabytes, _ = timing.run(*command)
            first = first or seconds
            print(f"| {length:,} | {seconds:.1f} | {seconds / first:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
