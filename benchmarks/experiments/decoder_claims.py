"""The comparisons of docs/results/decoder.md that a recipe's own tables do not make."""

import json
import statistics
from pathlib import Path

import click

import mpc_eval
from reference_models.corpora.conversation import stable_fraction

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def read_rows(path: Path) -> dict[str, dict]:
    return {row["id"]: row for row in map(json.loads, path.read_bytes().splitlines())}


def show(systems: dict[str, list[dict]], metrics: str) -> None:
    click.echo(mpc_eval.render(mpc_eval.compare(systems, tests=["ttest"], metrics=metrics), "table"))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("mmi", type=FILE)
@click.argument("decoder", type=FILE, nargs=-1, required=True)
@click.option("--read", default=30, show_default=True, help="Also print this many replies, chosen by id.")
def replies(mmi: Path, decoder: tuple[Path, ...], read: int) -> None:
    """The DECODER's replies against PersonaTKG's MMI replies, all scored with the contexts of the MMI file."""
    theirs, ours = read_rows(mmi), {path.stem: read_rows(path) for path in decoder}
    keys = list(ours[decoder[0].stem])
    said = {
        name: {key: rows[key]["prediction"] for key in keys}
        for name, rows in {"personatkg": theirs, **ours}.items()
    }
    said["human"] = {key: theirs[key]["reference"] for key in keys}
    systems = {name: [theirs[key] | {"prediction": own[key]} for key in keys] for name, own in said.items()}
    show(systems, "relevance,novelty,length,top10_share")
    for key in sorted(keys, key=stable_fraction)[:read]:
        click.echo(f"{key}: {theirs[key]['context'][-1]['text']}")
        for name, own in said.items():
            click.echo(f"  {name}: {own[key]}")


def last_other_speaker(row: dict) -> str | None:
    speakers = (turn.get("speaker") for turn in reversed(row["context"]))
    return next((speaker for speaker in speakers if speaker not in (None, row["speaker"])), row["speaker"])


@main.command()
@click.argument("runs", type=FILE, nargs=-1, required=True)
def plans(runs: tuple[Path, ...]) -> None:
    """The plans in the RUNS of one planner, against the last other speaker and the commonest gold act."""
    rows = [row | {"run": run} for run, path in enumerate(runs) for row in read_rows(path).values()]
    commonest = statistics.mode(row["act"] for row in rows if row.get("act"))
    rules = [
        row | {"predicted_addressee": last_other_speaker(row), "predicted_act": commonest} for row in rows
    ]
    show({"rules": rules, "plan": rows}, "addressee_accuracy,act_accuracy,act_macro_f1")


if __name__ == "__main__":
    main()
