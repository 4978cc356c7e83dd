"""The comparisons of docs/results/decoder.md that a recipe's own tables do not make."""

import json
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
@click.argument("decoder", type=FILE)
@click.option("--read", default=30, show_default=True, help="Also print this many replies, chosen by id.")
def replies(mmi: Path, decoder: Path, read: int) -> None:
    """The DECODER's replies against PersonaTKG's MMI replies, both scored with the contexts of the MMI file."""
    theirs, ours = read_rows(mmi), read_rows(decoder)
    systems = {"mmi": [theirs[key] for key in ours]}
    systems["decoder"] = [theirs[key] | {"prediction": row["prediction"]} for key, row in ours.items()]
    systems["human"] = [theirs[key] | {"prediction": row["reference"]} for key, row in ours.items()]
    show(systems, "relevance,novelty,length,top10_share")
    for key in sorted(ours, key=stable_fraction)[:read]:
        turn = theirs[key]["context"][-1]["text"]
        click.echo(f"{key}: {turn}\n  decoder: {ours[key]['prediction']}\n  mmi: {theirs[key]['prediction']}")


@main.command()
@click.argument("planner", type=FILE)
def addressees(planner: Path) -> None:
    """The PLANNER's addressees against the rule of choosing the last other speaker."""

    def last_other_speaker(row: dict) -> str | None:
        speakers = (turn.get("speaker") for turn in reversed(row["context"]))
        return next(
            (speaker for speaker in speakers if speaker not in (None, row["speaker"])), row["speaker"]
        )

    rows = list(read_rows(planner).values())
    rule = [row | {"predicted_addressee": last_other_speaker(row)} for row in rows]
    show({"last-speaker": rule, "plan": rows}, "addressee_accuracy")


if __name__ == "__main__":
    main()
