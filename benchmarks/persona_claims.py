"""The PersonaTKG paper's claims, tested on the runs of a baselines recipe.

    python benchmarks/persona_claims.py runs/baselines

A t-test over dialogues knows nothing of the luck of training. So a claim holds, or is reversed, only if
its difference has a Holm-adjusted p below 0.05 and exceeds the widest gap between two seeds of one system.
"""

import argparse
from pathlib import Path

import mpc_eval
from mpc_eval.reports.cells import p_value
from mpc_eval.stats.paired import holm

CLAIMS = [  # the claim, the system said to be better, and the other
    ("Personas help", "per-seq2seq", "seq2seq"),
    ("Personas help", "per-dialoguegcn", "dialoguegcn"),
    ("Personas help", "per-sirnn", "sirnn"),
    ("`sent` beats `doc`", "personatkg+sent", "personatkg+doc"),
    ("`doc` beats `tag`", "personatkg+doc", "personatkg+tag"),
    ("The GCN helps", "personatkg+sent", "without-gcn"),
    ("Addressee selection helps", "personatkg+sent", "without-as"),
    ("PersonaTKG beats Seq2Seq", "personatkg+sent", "seq2seq"),
    ("Tropes tell more than a name", "personatkg+sent", "personatkg+name"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", type=Path)
    parser.add_argument("--metric", default="ppl", choices=["ppl", "acc", "bleu1", "bleu2"])
    arguments = parser.parse_args()

    def compare(system: str, baseline: str) -> dict:
        files = {name: arguments.runs / name / "predictions.jsonl" for name in (baseline, system)}
        return mpc_eval.compare(files, metrics=[arguments.metric]).to_dict()["comparisons"][0]

    gaps = {}
    for folder in sorted(arguments.runs.glob("*-seed*")):
        gaps[folder.name] = abs(compare(folder.name, folder.name.rpartition("-seed")[0])["difference"])
    if not gaps:
        parser.error("no system has a second seed; run the recipe with --seed 0 --seed 1")
    print("Gaps from the first seed:", ", ".join(f"{name} {gap:.2f}" for name, gap in gaps.items()), "\n")

    results = [compare(system, baseline) for _, system, baseline in CLAIMS]
    adjusted = holm([result["p"] for result in results])
    print("| Claim | Systems | Difference | Holm p | In seed gaps | Here |\n|---|---|--:|--:|--:|---|")
    for (claim, system, baseline), result, p in zip(CLAIMS, results, adjusted, strict=True):
        difference = result["difference"]
        size = abs(difference) / max(gaps.values())
        better = (difference < 0) == (arguments.metric == "ppl")
        verdict = "undecided" if p >= 0.05 or size <= 1 else "holds" if better else "reversed"
        print(
            f"| {claim} | {system} minus {baseline} | {difference:+.2f} | {p_value(p)} | {size:.1f} | {verdict} |"
        )


if __name__ == "__main__":
    main()
