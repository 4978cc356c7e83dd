"""The PersonaTKG paper's claims, tested over the seeds of a recipe such as baselines-cpu or characters-cpu.

python -m benchmarks.experiments.persona_claims runs/baselines
"""

from pathlib import Path

import click

from benchmarks.experiments.claims import Claim, claims_table
from mpc_eval.support.commands import Command

CLAIMS = [  # the claim, the system said to be better, and the other
    ("Personas help", "per-seq2seq", "seq2seq"),
    ("Personas help", "per-dialoguegcn", "dialoguegcn"),
    ("Personas help", "per-sirnn", "sirnn"),
    ("`sent` beats `doc`", "personatkg+sent", "personatkg+doc"),
    ("`doc` beats `tag`", "personatkg+doc", "personatkg+tag"),
    ("The GCN helps", "personatkg+sent", "without-gcn"),
    ("Addressee selection helps", "personatkg+sent", "without-as"),
    ("PersonaTKG beats Seq2Seq", "personatkg+sent", "seq2seq"),
    ("PersonaTKG beats the persona baselines", "personatkg+sent", "per-seq2seq"),
    ("PersonaTKG beats the persona baselines", "personatkg+sent", "per-dialoguegcn"),
    ("PersonaTKG beats the persona baselines", "personatkg+sent", "per-sirnn"),
    ("PersonaTKG beats the persona baselines", "personatkg+sent", "postks"),
    ("Tropes tell more than a name", "personatkg+tag", "personatkg+name"),
    ("Tropes tell more than a name", "personatkg+sent", "personatkg+name"),
    ("Tropes tell more than a name", "personatkg+doc", "personatkg+name"),
]


@click.command(cls=Command, help=__doc__)
@click.argument("runs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--metric", default="ppl", show_default=True, help="Any one metric, such as bleu1 or quality.")
@click.option("--decoding", help="The name of a further decoding, such as mmi.")
def main(runs: Path, metric: str, decoding: str | None) -> None:
    file = f"predictions-{decoding}.jsonl" if decoding else "predictions.jsonl"
    click.echo(claims_table([Claim(*claim, metric) for claim in CLAIMS], runs, file))


if __name__ == "__main__":
    main()
