"""Fail when a score moves.

After a change that is meant to move one, run with ``--update`` and say why in the changelog.
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import mpc_eval
from benchmarks import real_outputs
from mpc_eval.choices import PROFILES

PINS = Path(__file__).with_name("pinned.json")
EXAMPLES = Path(__file__).parents[1] / "examples"


def cases() -> Iterator[tuple[str, object, dict]]:
    for system in ("baseline", "persona", "planner"):
        yield f"examples/{system}", EXAMPLES / f"{system}.jsonl", {"metrics": "all"}
    for profile in PROFILES[1:]:
        yield f"examples/persona, {profile}", EXAMPLES / "persona.jsonl", {"profile": profile}
    if not os.environ.get("MPC_EVAL_DATA"):
        print("MPC_EVAL_DATA is not set, so the scores on real outputs are not checked.")
        return
    data = real_outputs.data_folder()
    for profile in PROFILES:
        options = {"profile": profile, "vectors": data / real_outputs.GLOVE}
        yield f"HeterBERT, {profile}", real_outputs.hetermpc(data, "HeterBERT"), options
    yield "Few-Shot Bot, GPT-2", real_outputs.few_shot_bot(data, "0_gpt2"), {"metrics": "default,diagnostics"}
    yield "DailyDialog, five references", real_outputs.daily_dialog(data), {"metrics": "bleu,rouge"}
    yield "MIME, greedy", real_outputs.mime(data), {}


def main() -> int:
    pins, failed = json.loads(PINS.read_text()), False
    for name, source, options in cases():
        if "--update" in sys.argv:
            pins[name] = {
                metric: round(value, 6)
                for metric, value in mpc_eval.score(source, **options).scores().items()
            }
            PINS.write_text(json.dumps(pins, indent=1) + "\n")
        # Vectors are float32, and the order of their sums depends on the CPU.
        slack = {metric: 1e-3 if metric.startswith("emb") else 1e-6 for metric in pins[name]}
        low, high = ({m: value + sign * slack[m] for m, value in pins[name].items()} for sign in (-1, 1))
        result = mpc_eval.gate(source, min=low, max=high, coverage=0, **options)
        print(
            f"{name}: {len(pins[name])} scores hold"
            if result.passed
            else f"{name}:\n{mpc_eval.render(result)}"
        )
        failed |= not result.passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
