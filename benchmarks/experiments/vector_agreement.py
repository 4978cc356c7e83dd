"""How embedding scores from a hub model's input table follow those from GloVe, reply by reply, on real outputs."""

import sys
import tempfile
from pathlib import Path

import pandas

import mpc_eval
from benchmarks import real_outputs


def main(model: str = "hf:sentence-transformers/all-MiniLM-L6-v2") -> None:
    data = real_outputs.data_folder()
    systems = {
        "HeterBART": real_outputs.hetermpc(data, "HeterBART"),
        "Few-Shot Bot": real_outputs.few_shot_bot(data, "6_gpt-j-6B"),
        "MIME": real_outputs.mime(data),
    }
    tables = []
    with tempfile.TemporaryDirectory() as folder:
        for vectors in (data / real_outputs.GLOVE, model):
            mpc_eval.score(systems, metrics="emb", vectors=vectors, per_row=Path(folder, "rows.csv"))
            tables.append(
                pandas.read_csv(Path(folder, "rows.csv"), index_col=["system", "row"]).filter(like="emb")
            )
    print(f"| Outputs | Metric | GloVe | {model} | Pearson | Spearman |\n|---|---|--:|--:|--:|--:|")
    for system in systems:
        for metric in tables[0]:
            glove, other = (table.loc[system][metric] for table in tables)
            figures = (glove.mean(), other.mean(), glove.corr(other), glove.corr(other, method="spearman"))
            print(f"| {system} | `{metric}` | " + " | ".join(f"{figure:.2f}" for figure in figures) + " |")


if __name__ == "__main__":
    main(*sys.argv[1:])
