"""Is a reply that was written under a forced act that act? An act parser reads it in its thread, and says.

    python -m benchmarks.experiments.discourse_forced_acts runs/alpha30 runs/parser cdsc.jsonl

The parser also reads the parent, which alone suggests an act. So each share stands beside that of the replies
to the same posts under the planner's own plan. Its share on people's replies of that act shows what it can see.
"""

from pathlib import Path

import click
from msgspec.structs import replace

import mpc_eval
from reference_models.batching import subset
from reference_models.checkpoints import load_model
from reference_models.corpora.conversation import Corpus, Target
from reference_models.corpora.storage import read_corpus
from reference_models.discourse.parser import ActParser
from reference_models.discourse.planner import Planner
from reference_models.prediction import model_outputs
from reference_models.recipe import MAIN_DECODING
from reference_models.settings import Decoding

EXISTING = click.Path(exists=True, path_type=Path)


def in_thread(target: Target, reply: str) -> Target:
    """The thread with this reply in place of the real one."""
    turns = [*target.context(), replace(target.turn, text=reply, act=None)]
    return Target(replace(target.conversation, turns=turns), target.position)


def parsed_acts(parser: ActParser, corpus: Corpus, targets: list[Target]) -> list[str]:
    return [row["predicted_act"] for row in model_outputs(parser, corpus, targets, Decoding(), scored=False)]


def obedience(
    planner: Planner, parser: ActParser, corpus: Corpus, targets: list[Target], decoding: Decoding
) -> dict[str, dict[str, list[dict]]]:
    """For each act, the rows of the planned and of the forced replies: ``act`` is asked for, the parser's found."""

    def found(act: str) -> list[str]:
        outputs = model_outputs(planner, corpus, targets, replace(decoding, act=act), scored=False)
        written = [in_thread(target, row["prediction"]) for target, row in zip(targets, outputs, strict=True)]
        return parsed_acts(parser, corpus, written)

    def rows(asked: str, acts: list[str]) -> list[dict]:
        return [
            {
                "id": f"{target.id}/{asked}",
                "dialogue_id": target.conversation.unit,
                "prediction": "",
                "act": asked,
                "predicted_act": act,
            }
            for target, act in zip(targets, acts, strict=True)
        ]

    planned = found("likeliest")
    shared = [act for act in planner.acts if act in parser.acts]
    return {act: {"planned": rows(act, planned), "forced": rows(act, found(act))} for act in shared}


def cells(sides: dict[str, list[dict]]) -> str:
    """The shares of the planned and of the forced replies, and the gain, as cells of Markdown."""
    result = mpc_eval.compare(sides, metrics="act_accuracy")
    planned, forced = (result.scores(side)["act_accuracy"] for side in sides)
    (test,) = result.comparisons
    interval = "" if test.low is None else f" [{test.low:+.1f}, {test.high:+.1f}]"
    return f"{planned:.1f} | {forced:.1f} | {test.difference:+.1f}{interval}"


@click.command(help=__doc__)
@click.argument("planner_path", metavar="PLANNER", type=EXISTING)
@click.argument("parser_path", metavar="PARSER", type=EXISTING)
@click.argument("corpus_path", metavar="CORPUS", type=EXISTING)
@click.option("--split", type=click.Choice(["dev", "test"]), default="test", show_default=True)
@click.option("--examples", type=click.IntRange(1), default=200, show_default=True, help="Posts to answer.")
def main(planner_path: Path, parser_path: Path, corpus_path: Path, split: str, examples: int) -> None:
    (planner, system), (parser, _) = load_model(planner_path), load_model(parser_path)
    if not isinstance(planner, Planner) or not planner.plans_act or not isinstance(parser, ActParser):
        raise click.UsageError("give a planner with full discourse, and then an act parser")
    if not set(planner.acts) & set(parser.acts):
        raise click.UsageError("the two models share no act; train both on one corpus")
    corpus = read_corpus(corpus_path)
    real = corpus.targets(split)
    by_act = obedience(planner, parser, corpus, subset(real, examples), system.decodings[MAIN_DECODING])
    parsed = parsed_acts(parser, corpus, real)

    click.echo("| Act | People's replies | Planned | Forced | Gain [95%] |\n|:--|--:|--:|--:|--:|")
    for act, sides in by_act.items():
        hits = [found == act for target, found in zip(real, parsed, strict=True) if target.turn.act == act]
        people = f"{100 * sum(hits) / len(hits):.1f} ({len(hits)})" if hits else "-"
        click.echo(f"| {act} | {people} | {cells(sides)} |")
    together = {side: [row for own in by_act.values() for row in own[side]] for side in ("planned", "forced")}
    click.echo(f"| all acts alike | | {cells(together)} |")


if __name__ == "__main__":
    main()
