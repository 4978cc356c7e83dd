"""How many of a real judge's raw answers the parser reads. Needs $MPC_EVAL_DATA; takes a few seconds.

python -m benchmarks.experiments.judge_answers [--sample 100]
"""

import argparse
import json
import lzma
import random
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.real_outputs import data_folder
from mpc_eval.lm.base import Completion
from mpc_eval.metrics.judge.parsing import read_score

CRITERIA = {"coh": "coherence", "eng": "engagingness"}


def readings(data: Path) -> Iterator[tuple[str, float | None]]:
    """Each answer, with the score from 1 to 3 that is read in it."""
    for path in sorted((data / "ratings" / "judge-answers").glob("*.json.xz")):
        name = CRITERIA[path.name.split("_")[1]]
        for row in json.loads(lzma.decompress(path.read_bytes())):
            for text in row["all_responses"]:
                found = read_score(Completion(text), 1, 3, name, [row["source"], row["system_output"]])
                yield text, found[0] if found else None


def may_hold_a_score(text: str) -> bool:
    """A generous test that owes nothing to the parser: a lone digit of the scale, anywhere."""
    return bool(re.search(r"(?<!\w)[123](?!\w)", text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sample", type=int, default=0, help="print this many answers to check, half of them odd"
    )
    size = parser.parse_args().sample
    found = list(readings(data_folder()))
    scored = [(text, score) for text, score in found if may_hold_a_score(text)]
    unread = [text for text, score in scored if score is None]
    print(
        f"{len(found):,} answers, {len(scored):,} with a digit of the scale, {len(unread):,} of those unread"
    )
    if size:
        distinct = sorted({pair for pair in found if pair[1] is not None})
        usual = [pair for pair in distinct if re.search(r"\nRating: \d\Z", pair[0])]
        odd = sorted(set(distinct) - set(usual))
        generator = random.Random(0)
        for text, score in generator.sample(usual, size // 2) + generator.sample(odd, size - size // 2):
            print(score, repr(text))
        for text in unread:
            print("unread", repr(text))


if __name__ == "__main__":
    main()
