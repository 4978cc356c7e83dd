"""Published systems' outputs, read from the folder that ``MPC_EVAL_DATA`` names."""

import json
import os
import re
import sys
from pathlib import Path

GLOVE = "vectors/glove.6B.50d.top50k.txt.xz"


def data_folder() -> Path:
    if not os.environ.get("MPC_EVAL_DATA"):
        sys.exit("Set MPC_EVAL_DATA to the folder of real data; docs/reference/datasets.md has its layout.")
    return Path(os.environ["MPC_EVAL_DATA"]).resolve()


def hetermpc(data: Path, system: str) -> list[dict]:
    folder = data / "outputs/hetermpc-ubuntu"
    sides = [
        (folder / f"{name}.txt").read_text().removesuffix("\n").split("\n")
        for name in (system, "Ground_Truth")
    ]
    return [{"prediction": reply, "reference": gold} for reply, gold in zip(*sides, strict=True)]


def few_shot_bot(data: Path, system: str) -> list[dict]:
    """``system`` is shots and model, as in ``0_gpt2``."""
    folder = data / "outputs/fsb-persona"
    outputs = json.loads(next(folder.glob(f"persona_{system}_*")).read_text())["generation"]
    return [
        {
            "dialogue_id": number,
            "prediction": reply,
            "reference": gold,
            "persona": test["meta"],
            "context": asked,
        }
        for number, (test, output) in enumerate(
            zip(json.loads((folder / "test.json").read_text()), outputs, strict=True)
        )
        for (asked, gold), (reply,) in zip(test["dialogue"], output["dialogue"], strict=True)
    ]


def daily_dialog(data: Path) -> list[dict]:
    folder = data / "outputs/dailydialog-multiref"
    dialogues = map(json.loads, (folder / "multireftest.json").read_text().splitlines())
    references = [turn["responses"] for dialogue in dialogues for turn in dialogue["dialogue"][:-1]]
    replies = (folder / "hredf.txt").read_text().splitlines()
    return [
        {"prediction": reply, "references": gold} for reply, gold in zip(replies, references, strict=True)
    ]


def mime(data: Path) -> list[dict]:
    log = (data / "outputs/mime-empathetic/output.txt").read_text()
    block = r"(?m)^emotion:(?P<act>\w+).*predicted_emotion: (?P<predicted_act>\w+)(?:.*\n)+?"
    return [
        m.groupdict() for m in re.finditer(block + r"Greedy:(?P<prediction>.*)\nRef:(?P<reference>.*)", log)
    ]
