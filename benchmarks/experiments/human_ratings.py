"""How well the metrics correlate with human ratings in public sets of rated replies.

python -m benchmarks.experiments.human_ratings [--learned | --llm-replies] [--write FOLDER]

Prints the first table of docs/results/ratings.md. ``--learned`` prints the correlations of the learned metrics, and
``--llm-replies`` their correlations on replies by recent LLMs. Each takes about ten minutes on one core.
``--write`` also saves each data set as records for ``mpc-eval human correlate``.
"""

import argparse
import json
import lzma
from pathlib import Path
from statistics import fmean

import mpc_eval
from benchmarks.real_outputs import GLOVE, data_folder
from mpc_eval.support.files import atomic_write

METRICS = ("bleu2", "bleu4", "rougeL", "emb_average", "length")
LEARNED = ("quality", "relevance", "novelty", "length")
_ZHAO_SEEN = 360
_GOLD = "Original Ground Truth"


def usr(data: Path, corpus: str) -> list[dict]:
    """``corpus`` is pc or tc. The reference's own row is left out, as in the published figures."""
    contexts = json.loads((data / f"outputs/usr/{corpus}_usr_data.json").read_text())
    return [
        {
            "id": number,
            "system": reply["model"],
            "context": context["context"].strip().splitlines(),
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
        files = (folder / "human_ctx.txt", folder / "human_hyp.txt", folder / "human_ref.txt", ratings)
        for context, reply, gold, rating in zip(
            *(file.read_text().splitlines() for file in files), strict=True
        ):
            texts = {"context": context.split("|||"), "prediction": reply, "reference": gold}
            rows.append({"system": folder.name, **texts, "rating": float(rating)})
    return rows


def zhao(data: Path) -> list[dict]:
    """Rated for appropriateness. A ninth of the replies are the reference itself."""
    with lzma.open(data / "ratings/dailydialog-zhao/dailydialog-zhao_eval.json.xz") as stream:
        return [
            {
                "context": row["context"].splitlines(),
                "prediction": row["response"],
                "reference": row["reference"],
                "rating": row["annotations"]["appropriateness"],
            }
            for row in json.load(stream)
        ]


def rated_sets(data: Path) -> dict[str, list[dict]]:
    return {
        "usr-topical-chat": usr(data, "tc"),
        "usr-personachat": usr(data, "pc"),
        "grade-convai2": grade(data, "convai2"),
        "grade-dailydialog": grade(data, "dailydialog"),
        "grade-empathetic": grade(data, "empatheticdialogues"),
    }


def llm_reply_sets(data: Path) -> dict[str, list[dict]]:
    """CRD's chats without role-play are excluded: 94% of their replies have the same rating."""

    def read(name: str) -> list[dict]:
        with lzma.open(data / f"ratings/llm-replies/{name}.jsonl.xz") as stream:
            return list(map(json.loads, stream))

    characters = read("characterbench")
    return {
        "CharacterBench engagement": [row for row in characters if row["aspect"] == "engagement"],
        "CharacterBench human-likeness": [row for row in characters if row["aspect"] == "human_likeness"],
        "CRD role-play": [row for row in read("crd") if row["system"] != "gpt-3.5-vanilla"],
    }


def print_llm_replies(data: Path) -> None:
    print(f"| Ratings | Replies | {' | '.join(LEARNED)} |\n|:--|--:|{'--:|' * len(LEARNED)}")
    for name, rows in llm_reply_sets(data).items():
        found = mpc_eval.human_correlate(rows, ratings="rating", metrics=LEARNED, tokenize="none")
        estimates = (each.spearman for each in found.correlations)
        cells = (f"{each.value:.2f} [{each.low:.2f}, {each.high:.2f}]" for each in estimates)
        print(f"| {name} | {len(rows)} | {' | '.join(cells)} |", flush=True)


def print_counted(data: Path) -> None:
    options = {"profile": "coco", "tokenize": "none", "vectors": mpc_eval.load_vectors(data / GLOVE)}
    print(f"| Ratings | Replies | {' | '.join(METRICS)} |\n|:--|--:|{'--:|' * len(METRICS)}")
    for name, rows in rated_sets(data).items():
        found = mpc_eval.human_correlate(rows, ratings="rating", metrics=METRICS, **options).correlations
        cells = (f"{each.pearson.value:.3f} / {each.spearman.value:.3f}" for each in found)
        print(f"| {name} | {len(rows)} | {' | '.join(cells)} |")


def print_learned(data: Path) -> None:
    def spearman(name: str, rows: list[dict]) -> list[float]:
        found = mpc_eval.human_correlate(
            rows, ratings="rating", metrics=LEARNED, tokenize="none"
        ).correlations
        values = [each.spearman.value for each in found]
        print(f"| {name} | {len(rows)} | {' | '.join(f'{value:.3f}' for value in values)} |", flush=True)
        return values

    print(f"| Ratings | Replies | {' | '.join(LEARNED)} |\n|:--|--:|{'--:|' * len(LEARNED)}")
    columns = zip(*(spearman(name, rows) for name, rows in rated_sets(data).items()), strict=True)
    print(f"| mean | | {' | '.join(f'{fmean(column):.3f}' for column in columns)} |")
    rows = zhao(data)
    spearman("zhao, used for model selection", rows[:_ZHAO_SEEN])
    spearman("zhao, held out", rows[_ZHAO_SEEN:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", type=Path, metavar="FOLDER")
    parser.add_argument("--learned", action="store_true")
    parser.add_argument("--llm-replies", action="store_true")
    arguments, data = parser.parse_args(), data_folder()
    if arguments.write:
        for name, rows in rated_sets(data).items():
            with atomic_write(arguments.write / f"{name}.jsonl") as stream:
                stream.writelines(f"{json.dumps(row)}\n".encode() for row in rows)
    if arguments.learned:
        print_learned(data)
    elif arguments.llm_replies:
        print_llm_replies(data)
    else:
        print_counted(data)


if __name__ == "__main__":
    main()
