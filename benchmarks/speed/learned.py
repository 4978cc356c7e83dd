"""The learned metrics' cost against the bert-score package, and our BERTScore against its values.

python -m benchmarks.speed.learned [--peer-path FOLDER] [--rows N] [speed] [memory] [precision]

bert-score needs transformers 4: install both with ``pip install --target FOLDER``. Replies are those of three real
systems. Every run has an empty cache and one thread. Times are CPU seconds, and include loading the model but not
importing libraries, which would hide the cost of a row on a file this small.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.real_outputs import data_folder, few_shot_bot

SYSTEMS = ("6_gpt-j-6B", "0_gpt-j-6B", "0_gpt2-xl")
PARTS = ("bertscore_precision", "bertscore_recall", "bertscore")


def ours(metric: str, systems: list[list[dict]], precision: str = "fp32") -> dict:
    import transformers

    import mpc_eval

    for architecture in ("Bert", "Roberta", "Llama"):  # transformers imports each on first use
        getattr(transformers, f"{architecture}Model")
    mpc_eval.score(systems[0], metrics="length")
    start = time.process_time()
    table = mpc_eval.score(
        {f"s{i}": rows for i, rows in enumerate(systems)},
        metrics=metric,
        per_row=True,
        raw=True,
        precision=precision,
    ).per_row
    seconds = time.process_time() - start
    scores = [[row.get(part, 0) / 100 for part in PARTS] for row in table]
    return {"seconds": [seconds], "scores": scores, "values": [row[metric] for row in table]}


def peer(_: str, systems: list[list[dict]]) -> dict:
    """Loads its model once, and scores system by system. The seconds are those so far, after each."""
    from bert_score import BERTScorer
    from transformers import RobertaModel  # noqa: F401 (imported before the clock starts, as for ours)

    start, seconds, scores = time.process_time(), [], []
    scorer = BERTScorer(model_type="FacebookAI/roberta-large", num_layers=17)
    for rows in systems:
        found = scorer.score([row["prediction"] for row in rows], [row["reference"] for row in rows])
        scores += zip(*(part.tolist() for part in found), strict=True)
        seconds.append(time.process_time() - start)
    return {"seconds": seconds, "scores": scores}


def in_new_process(side: str, metric: str, systems: list[list[dict]], path: str = "") -> dict:
    with tempfile.TemporaryDirectory() as cache:
        paths = os.pathsep.join(filter(None, [path, os.environ.get("PYTHONPATH")]))
        settings = {"MPC_EVAL_CACHE": cache, "OMP_NUM_THREADS": "1", "PYTHONPATH": paths}
        command = [sys.executable, "-m", "benchmarks.speed.learned", "--side", side, metric]
        printed = subprocess.check_output(
            command, input=json.dumps(systems).encode(), env=os.environ | settings
        )
    return json.loads(printed)


def with_history(rows: list[dict]) -> list[dict]:
    """Each row with the whole dialogue so far as its context."""
    found, histories = [], {}
    for row in rows:
        history = histories.setdefault(row["dialogue_id"], [])
        found.append({**row, "context": [*history, row["context"]]})
        history += [row["context"], row["reference"]]
    return found


def speed(data: Path, size: int, peer_path: str) -> None:
    systems = [with_history(few_shot_bot(data, system))[:size] for system in SYSTEMS]
    theirs = in_new_process("peer", "bertscore", systems, peer_path)
    print(f"| {size} rows a system | Systems | mpc-eval | bert-score | Ratio |\n|:--|--:|--:|--:|--:|")
    for metric in ("bertscore", "relevance", "quality"):
        for count in (1, 3):
            own = in_new_process("ours", metric, systems[:count])
            seconds, other = own["seconds"][0], theirs["seconds"][count - 1]
            print(
                f"| {metric} | {count} | {seconds:.1f} s | {other:.1f} s | {other / seconds:.2f}x |",
                flush=True,
            )
            if metric == "bertscore":
                pairs = zip(own["scores"], theirs["scores"], strict=False)
                gap = max(abs(a - b) for row in pairs for a, b in zip(*row, strict=True))
                print(f"Largest difference from bert-score: {gap:.1e}", file=sys.stderr)


def precision(data: Path, size: int) -> None:
    systems = [with_history(few_shot_bot(data, SYSTEMS[0]))[:size]]
    print("| Metric | fp32 | bf16 | Largest difference in a row's score |\n|:--|--:|--:|--:|")
    for metric in ("relevance", "quality"):
        full, half = (in_new_process(side, metric, systems) for side in ("ours", "bf16"))
        gap = max(abs(one - other) for one, other in zip(full["values"], half["values"], strict=True))
        print(
            f"| `{metric}` | {full['seconds'][0]:.1f} s | {half['seconds'][0]:.1f} s | {gap:.2f} |",
            flush=True,
        )


def memory(data: Path, metric: str) -> None:
    from benchmarks.experiments import learned_data
    from benchmarks.speed import timing

    chats = (chat for chat in learned_data.tv(data) if len(chat) > 1)
    rows = [
        learned_data.record(chat[max(0, i - 4) : i + 1], min(i, 4)) | {"reference": chat[i - 1].text}
        for chat in chats
        for i in range(1, len(chat))
    ]
    for size in (1000, 10_000):
        with timing.empty_cache() as folder:
            path = folder / "rows.jsonl"
            path.write_text("".join(json.dumps(row) + "\n" for row in rows[:size]))
            found = timing.run(sys.executable, "-m", "mpc_eval", "score", path, "-m", *metric.split())
        print(f"{metric}, {size:,} rows: {found.megabytes:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "memory"])
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--peer-path", default="")
    parser.add_argument(
        "--memory-of", default="relevance,novelty,voice", help="metrics, and any options after them"
    )
    parser.add_argument("--side", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        side = {"ours": ours, "bf16": partial(ours, precision="bf16"), "peer": peer}[arguments.side]
        print(json.dumps(side(arguments.parts[0], json.load(sys.stdin))))
        return
    if "speed" in arguments.parts:
        speed(data_folder(), arguments.rows, arguments.peer_path)
    if "precision" in arguments.parts:
        precision(data_folder(), arguments.rows)
    if "memory" in arguments.parts:
        memory(data_folder(), arguments.memory_of)


if __name__ == "__main__":
    main()
