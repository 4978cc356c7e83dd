"""``predict`` and ``label``, which use a trained model."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mpc_eval.support.files import refuse_overwrite
from reference_models.cli import base
from reference_models.corpora.options import EXISTING

if TYPE_CHECKING:
    from reference_models.corpora.conversation import Split


_corpus = click.option(
    "--corpus", "corpus_path", type=EXISTING, required=True, help="A corpus from `prepare`."
)


@click.command()
@click.argument("model", type=EXISTING)
@_corpus
@click.option("-o", "--out", type=base.NEW_FILE, required=True, help="The prediction file to write.")
@base.split_option
@click.option("--act", help="The act to force, or how to choose it: likeliest, sample or gold.")
@base.set_option
@base.plugin_option
@base.overwrite_option
def predict(
    model: Path,
    corpus_path: Path,
    out: Path,
    split: "Split",
    act: str | None,
    overrides: tuple[str, ...],
    plugins: tuple[Path, ...],
    overwrite: bool,
) -> None:
    """Write a trained MODEL's replies as a file that mpc-eval scores."""
    base.load_models(plugins)
    from reference_models import checkpoints
    from reference_models.corpora.storage import read_corpus
    from reference_models.prediction import write_predictions
    from reference_models.recipe import changed_decoding

    weights = checkpoints.model_file(model)
    refuse_overwrite([out], [corpus_path, weights])
    system = checkpoints.read_header(weights).system
    decoding = changed_decoding(system, [*overrides, *([f"decoding.act={act}"] if act else [])])
    written = write_predictions(model, read_corpus(corpus_path), split, decoding, out, overwrite)
    base.say(f"{out}: {'written' if written else 'already written'}")


@click.command()
@click.argument("parser", type=EXISTING)
@_corpus
@click.option("-o", "--out", type=base.NEW_FILE, required=True, help="The labelled corpus to write.")
@click.option(
    "--relabel",
    multiple=True,
    type=click.Choice(["train", "dev", "test"]),
    help="Also replace the existing acts of this split.",
)
@click.option("--overwrite", is_flag=True, help="Replace the output file if it exists.")
def label(parser: Path, corpus_path: Path, out: Path, relabel: "tuple[Split, ...]", overwrite: bool) -> None:
    """Label the turns that have no act, using a trained act PARSER."""
    base.refuse_existing(out, overwrite)
    base.load_models()
    from reference_models.corpora.storage import read_corpus, write_corpus
    from reference_models.discourse.parser import label_corpus

    corpus = read_corpus(corpus_path)
    count = label_corpus(parser, corpus, relabel)
    if base.is_first_process():
        write_corpus(corpus, out)
    base.say(f"{out}: {count:,} turns model-labelled")
