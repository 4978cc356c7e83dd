"""How well one judge follows people, on DailyDialog-Zhao's ratings of relevance. Needs $MPC_EVAL_DATA.

python -m benchmarks.experiments.judge_model ROWS --judge MODEL [any other option of mpc-eval's judge]
"""

import json
import lzma
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.real_outputs import data_folder
from mpc_eval.cli import main as command


def rated_replies(data: Path) -> list[dict[str, Any]]:
    """900 replies to 100 contexts, each with people's mean rating and three real judges' scores."""
    folder = data / "ratings" / "dailydialog-zhao"
    replies, votes = (
        json.loads(lzma.decompress((folder / f"{name}.json.xz").read_bytes()))
        for name in ("dailydialog-zhao_eval", "voting_results")
    )
    return [
        {
            "dialogue_id": vote["conversation_id"].split("_")[1],
            "context": reply["context"].split("\n"),
            "prediction": reply["response"],
            "people": vote["human_score"],
            **vote["individual_scores"],
        }
        for reply, vote in zip(replies, votes, strict=True)
    ]


def main() -> None:
    size, *options = sys.argv[1:]
    rows = rated_replies(data_folder())
    random.Random(0).shuffle(rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "zhao.jsonl")
        path.write_text("".join(json.dumps(row) + "\n" for row in rows[: int(size)]))
        for arguments in (["score"], ["human", "correlate", "--ratings", "people"]):
            command([*arguments, str(path), "-m", "judge_coherence", *options], standalone_mode=False)


if __name__ == "__main__":
    main()
