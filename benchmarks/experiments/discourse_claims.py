"""The claims of the discourse paper, tested on the runs of a recipe such as discourse-cpu."""

import json
from collections import Counter
from pathlib import Path

import click
from matplotlib.figure import Figure

import mpc_eval
from benchmarks.experiments.claims import Claim, claims_table
from mpc_eval.support.commands import Group
from reference_models import checkpoints

PANELS = {
    "act_accuracy": "Act accuracy",
    "act_macro_f1": "Act macro-F1",
    "rouge1": "ROUGE-1",
    "rougeL": "ROUGE-L",
}
REPLY_CLAIMS = [  # the claim, the system said to be better, and the other
    ("Planning improves the reply", "alpha100", "none"),
    ("Planning improves the reply", "hinted", "hinted-none"),
    ("Planning beats acts in the source alone", "alpha100", "source"),
]
ACT_CLAIMS = [
    Claim("A larger alpha plans better in equal time", "alpha100", "alpha1", "act_accuracy"),
    Claim("The planner beats the look-up", "alpha100", "parent-act", "act_accuracy"),
    Claim("Rare acts are planned too", "alpha100", "parent-act", "act_macro_f1"),
    Claim("Hints and balance beat the look-up", "hinted", "parent-act", "act_accuracy"),
    Claim("Hints and balance beat the look-up", "hinted", "parent-act", "act_macro_f1"),
]
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@click.group(cls=Group, help=__doc__)
def main() -> None: ...


@main.command()
@click.argument("runs", type=FOLDER)
@click.option("--metric", default="rouge1", show_default=True, help="For the replies, such as relevance.")
@click.option("--profile", default="standard", show_default=True, help="Or discourse, as the paper scores.")
def verdicts(runs: Path, metric: str, profile: str) -> None:
    """Each claim as holds, reversed or undecided, over the seeds in RUNS."""
    claims = [Claim(*claim, metric) for claim in REPLY_CLAIMS] + ACT_CLAIMS
    click.echo(claims_table(claims, runs, profile=profile, common_rows=True))


@main.command()
@click.argument("systems", type=FOLDER, nargs=-1, required=True)
@click.option("-o", "--out", type=click.Path(path_type=Path), required=True, help="The image to write.")
def convergence(systems: tuple[Path, ...], out: Path) -> None:
    """Does a larger alpha converge faster? Plot the dev scores of SYSTEMS against updates."""
    figure = Figure(figsize=(10, 2.7), layout="constrained")
    panels = figure.subplots(1, len(PANELS))
    for number, folder in enumerate(systems):
        alpha = checkpoints.read_header(checkpoints.model_file(folder)).system.model.alpha
        checks = {row["update"]: row["dev"] for row in read(folder / "log.jsonl") if "dev" in row}
        for panel, (metric, title) in zip(panels, PANELS.items(), strict=True):
            values = [dev[metric] for dev in checks.values()]
            panel.plot(list(checks), values, marker="os^vD"[number % 5], label=f"alpha {alpha:g}")
            panel.set(title=f"{title}, dev", xlabel="Updates")
            panel.set_xticks(list(checks))
            click.echo(f"alpha {alpha:g}, {metric}: " + ", ".join(f"{value:.1f}" for value in values))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(out, dpi=90)


@main.command()
@click.argument("system", type=FOLDER)
@click.option("--metric", default="rouge1", show_default=True)
@click.option("--fewest", default=20, show_default=True, help="Leave out acts with fewer replies.")
def right_act(system: Path, metric: str, fewest: int) -> None:
    """Does a rightly planned act give a better reply? SYSTEM needs the decoding gold-act too.

    Replies with a right and a wrong plan answer different posts, so their gap may be the posts' doing. The
    last columns hold the posts fixed: the wrongly planned replies are written again under the gold act.
    """
    planned = [row for row in read(system / "predictions.jsonl") if "act" in row]
    forced = {row["id"]: row for row in read(system / "predictions-gold-act.jsonl")}

    def shown(rows: list[dict]) -> str:
        return f"{mpc_eval.score(rows, metrics=metric).scores()[metric]:.1f} ({len(rows)})" if rows else "-"

    click.echo("| Gold act | Plan right | Plan wrong | The wrong ones, given the gold act | Gain [95%] | p |")
    click.echo("|:--|--:|--:|--:|--:|--:|")
    acts = [act for act, count in Counter(row["act"] for row in planned).most_common() if count >= fewest]
    for act in [*acts, None]:
        rows = [row for row in planned if act in (row["act"], None)]
        right = [row for row in rows if row["predicted_act"] == row["act"]]
        wrong = [row for row in rows if row["predicted_act"] != row["act"]]
        again, gain, p = [forced[row["id"]] for row in wrong], "-", "-"
        if wrong:
            (test,) = mpc_eval.compare({"planned": wrong, "gold": again}, metrics=metric).comparisons
            if test.low is not None:
                gain, p = f"{test.difference:+.1f} [{test.low:+.1f}, {test.high:+.1f}]", f"{test.p:.3f}"
        click.echo(
            f"| {act or 'all acts'} | {shown(right)} | {shown(wrong)} | {shown(again)} | {gain} | {p} |"
        )


if __name__ == "__main__":
    main()
