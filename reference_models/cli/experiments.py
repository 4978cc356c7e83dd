"""``recipes``, ``train`` and ``run``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import mpc_eval
from mpc_eval import InputError
from mpc_eval.support.commands import together, write_text
from mpc_eval.support.files import open_input
from reference_models.cli import base
from reference_models.cli.prepare import read, reader
from reference_models.corpora.options import EXISTING
from reference_models.registry import READERS

if TYPE_CHECKING:
    from reference_models.corpora.conversation import Corpus, Split
    from reference_models.recipe import Recipe


_recipe_options = together(
    click.argument("recipe_name", metavar="RECIPE"),
    click.option(
        "--corpus", "corpus_path", type=EXISTING, help="A corpus from `prepare`. The demo recipes need none."
    ),
    click.option(
        "-o",
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        required=True,
        help="The output folder.",
    ),
    click.option("--system", "systems", multiple=True, help="Run only this system. Can be repeated."),
    click.option(
        "--seed", "seeds", multiple=True, type=click.IntRange(0), help="The random seed. Can be repeated."
    ),
    base.set_option,
    base.plugin_option,
    base.overwrite_option,
)


@click.command()
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the included recipes, or print the recipe NAME."""
    from reference_models.recipe import recipe_groups, recipe_path, shipped_recipes

    if name:
        with open_input(recipe_path(name)) as stream:
            click.echo(stream.read(), nl=False)
        return
    descriptions = shipped_recipes()
    for group, sizes in recipe_groups().items():
        lines = [
            f"  {each:<22}{size:<6}{descriptions[each]}" for size, names in sizes.items() for each in names
        ]
        write_text("\n".join([group, *lines]) + "\n\n")
    write_text("A demo needs no corpus and no download, and takes about a minute or less.\n")


def _load(
    recipe_name: str, corpus_path: Path | None, plugins: tuple[Path, ...], **choices: Any
) -> "tuple[Recipe, Corpus]":
    base.load_models(plugins)
    from reference_models.corpora.storage import read_corpus
    from reference_models.recipe import load_recipe

    recipe = load_recipe(recipe_name, **choices)
    if corpus_path:
        return recipe, read_corpus(corpus_path)
    if not recipe.prepare or recipe.prepare[0] not in READERS:
        raise InputError(f"recipe {recipe_name} needs --corpus: a file made by `mpc-models prepare`")
    name, *arguments = recipe.prepare
    return recipe, read(name, reader(name).make_context(name, arguments).params)


@click.command()
@_recipe_options
def train(out: Path, overwrite: bool, **choices: Any) -> None:
    """Train a recipe's systems, or resume their training."""
    recipe, corpus = _load(**choices)
    from reference_models.experiment import run_systems
    from reference_models.tables import check_scoring

    check_scoring(recipe, None, with_tables=False)
    run_systems(recipe, corpus, out, None, overwrite, base.say)


@click.command()
@_recipe_options
@base.split_option
@click.option("--vectors", help="Word vectors for the embedding metrics, as in mpc-eval.")
@click.option(
    "-f",
    "--format",
    "form",
    type=click.Choice(["table", "markdown", "latex"]),
    default="table",
    help="The format to print.",
)
def run(out: Path, overwrite: bool, split: "Split", vectors: str | None, form: str, **choices: Any) -> None:
    """Train, predict and compare a recipe's systems. Finished work is skipped."""
    recipe, corpus = _load(**choices)
    from reference_models.experiment import run_systems
    from reference_models.tables import check_scoring, write_tables

    vectors = vectors or recipe.vectors
    check_scoring(recipe, vectors, with_tables=True)
    run_systems(recipe, corpus, out, split, overwrite, base.say)
    if base.is_first_process():
        for title, result in write_tables(recipe, out, split, vectors):
            base.say(f"{title}:")
            write_text(mpc_eval.render(result, form) + "\n")
