"""How well the metrics follow people's ratings in the USR and GRADE data.

python -m benchmarks.human_ratings [--write FOLDER]

Prints the table of docs/human.md. ``--write`` also saves each data set as records for ``mpc-eval human correlate``.
"""

import argparse
import json
from pathlib import Path

import mpc_eval
from benchmarks.real_outputs import GLOVE, data_folder
from mpc_eval.support.files import atomic_write

METRICS = ("bleu2", "bleu4", "rougeL", "emb_average", "length")
_GOLD = "Original Ground Truth"


def usr(data: Path, corpus: str) -> list[dict]:
    """``corpus`` is pc or tc. The reference's own row is left out, as in the published figures."""
    contexts = json.loads((data / f"outputs/usr/{corpus}_usr_data.json").read_text())
    return [
        {
            "id": number,
            "system": reply["model"],
            "prediction": reply["response"].strip(),
            "reference": next(r["response"].strip() for r in context["responses"] if r["model"] == _GOLD),
            "rating": reply["Overall"],
        }
        for number, context in enumerate(contexts)
        for reply in context["responses"]
        if reply["model"] != _GOLD
    ]


def grade(data: Path, corpus: str) -> list[dict]:
    root, rows = data / "outputs/grade", []
    for folder in sorted((root / "eval_data" / corpus).iterdir()):
        ratings = root / "human_score" / corpus / folder.name / "human_score.txt"
        files = (folder / "human_hyp.txt", folder / "human_ref.txt", ratings)
        for reply, gold, rating in zip(*(file.read_text().splitlines() for file in files), strict=True):
            rows.append(
                {"system": folder.name, "prediction": reply, "reference": gold, "rating": float(rating)}
            )
    return rows


def rated_sets(data: Path) -> dict[str, list[dict]]:
    return {
        "usr-topical-chat": usr(data, "tc"),
        "usr-personachat": usr(data, "pc"),
        "grade-convai2": grade(data, "convai2"),
        "grade-dailydialog": grade(data, "dailydialog"),
        "grade-empathetic": grade(data, "empatheticdialogues"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", type=Path, metavar="FOLDER")
    folder, data = parser.parse_args().write, data_folder()
    options = {"profile": "coco", "tokenize": "none", "vectors": mpc_eval.load_vectors(data / GLOVE)}
    print(f"| Ratings | Replies | {' | '.join(METRICS)} |\n|:--|--:|{'--:|' * len(METRICS)}")
    for name, rows in rated_sets(data).items():
        if folder:
            with atomic_write(folder / f"{name}.jsonl") as stream:
                stream.writelines(f"{json.dumps(row)}\n".encode() for row in rows)
        found = mpc_eval.human_correlate(rows, ratings="rating", metrics=METRICS, **options).correlations
        cells = (f"{each.pearson.value:.3f} / {each.spearman.value:.3f}" for each in found)
        print(f"| {name} | {len(rows)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
