"""The ``mpc-models`` command. torch loads only inside the commands that need it."""

import os
import pkgutil
import runpy
from collections.abc import Callable
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import mpc_eval
from mpc_eval import InputError
from reference_models.registry import READERS

if TYPE_CHECKING:
    from reference_models.corpora.conversation import Corpus, Split
    from reference_models.recipe import Recipe

F = TypeVar("F", bound=Callable[..., Any])

_EXISTING = click.Path(exists=True, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_EXTRA = ("torch", "transformers", "accelerate", "lxml", "scipy")


def _is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _say(message: str) -> None:
    if _is_first_process():
        click.echo(mpc_eval.printable(message), err=True)


def _missing_extra(module: str | None) -> InputError:
    return InputError(f'this command needs {module}; in the mpc-eval checkout, run: pip install ".[models]"')


def _load_models(plugins: tuple[Path, ...] = ()) -> None:
    for module in _EXTRA[:3]:
        if find_spec(module) is None:
            raise _missing_extra(module)
    for plugin in plugins:
        runpy.run_path(str(plugin))


def _refuse_existing(out: Path, overwrite: bool) -> None:
    if out.exists() and not overwrite:
        raise InputError(f"{out}: exists; choose another name or pass --overwrite")


def _options(*options: Callable[[F], F]) -> Callable[[F], F]:
    return lambda command: reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


_overwrite = click.option("--overwrite", is_flag=True, help="Replace what was made with other settings.")
_split = click.option(
    "--split", type=click.Choice(["train", "dev", "test"]), default="test", show_default=True
)
_set = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change one setting.")
_plugin = click.option(
    "--plugin", "plugins", multiple=True, type=_EXISTING, help="Run this Python file, to register a model."
)
_corpus = click.option("--corpus", "corpus_path", type=_EXISTING, required=True, help="From `prepare`.")
_recipe_options = _options(
    click.argument("recipe_name", metavar="RECIPE"),
    click.option("--corpus", "corpus_path", type=_EXISTING, help="From `prepare`; demos need none."),
    click.option(
        "-o", "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="Folder of runs."
    ),
    click.option("--system", "systems", multiple=True, help="Only this system; repeat for several."),
    click.option("--seed", "seeds", multiple=True, type=click.IntRange(0), help="Repeat for several seeds."),
    _set,
    _plugin,
    _overwrite,
)


@click.group(cls=mpc_eval.Group)
@click.version_option(mpc_eval.__version__)
def main() -> None:
    """Train and run the reference models, from corpus to scored table."""


def _reader(name: str) -> click.Command:
    reader: click.Command = pkgutil.resolve_name(READERS[name])
    return reader


def _read(name: str, arguments: dict[str, Any]) -> "Corpus":
    try:
        corpus: Corpus = click.get_current_context().invoke(_reader(name), **arguments)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        raise _missing_extra(error.name) from error
    return corpus


class _Readers(click.Group):
    """Each reader as a command that writes the corpus which the reader returns."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(READERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in READERS:
            return None

        def write(out: Path, overwrite: bool, **arguments: Any) -> None:
            from reference_models.corpora.conversation import SPLITS
            from reference_models.corpora.storage import write_corpus

            _refuse_existing(out, overwrite)
            corpus = _read(cmd_name, arguments)
            if not any(map(corpus.targets, SPLITS)):
                raise InputError(f"found no reply to learn from, so {out} was not written")
            write_corpus(corpus, out)
            for split in SPLITS:
                conversations, replies = len(corpus.split(split)), len(corpus.targets(split))
                click.echo(f"{split}: {conversations:,} conversations, {replies:,} examples")

        reader = _reader(cmd_name)
        shared = [
            click.Option(["-o", "--out"], type=_NEW_FILE, required=True, help="The corpus file to write."),
            click.Option(["--overwrite"], is_flag=True, help="Replace that file."),
        ]
        return click.Command(cmd_name, params=[*reader.params, *shared], callback=write, help=reader.help)


main.add_command(_Readers("prepare", help="Turn a corpus into the one file that the models read."))


@main.command()
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the shipped recipes, or print the one named."""
    from reference_models.recipe import recipe_path, shipped_recipes

    if name:
        with mpc_eval.open_input(recipe_path(name)) as stream:
            click.echo(stream.read(), nl=False)
        return
    for shipped, description in shipped_recipes().items():
        click.echo(f"{shipped:<24} {description}")


def _load(
    recipe_name: str, corpus_path: Path | None, plugins: tuple[Path, ...], **choices: Any
) -> "tuple[Recipe, Corpus]":
    _load_models(plugins)
    from reference_models.corpora.storage import read_corpus
    from reference_models.recipe import load_recipe

    recipe = load_recipe(recipe_name, **choices)
    if corpus_path:
        return recipe, read_corpus(corpus_path)
    if not recipe.prepare or recipe.prepare[0] not in READERS:
        raise InputError(f"recipe {recipe_name} needs --corpus: a file made by `mpc-models prepare`")
    name, *arguments = recipe.prepare
    return recipe, _read(name, _reader(name).make_context(name, arguments).params)


@main.command()
@_recipe_options
def train(out: Path, overwrite: bool, **choices: Any) -> None:
    """Train a recipe's systems, or go on where they stopped."""
    recipe, corpus = _load(**choices)
    from reference_models.experiment import run_systems
    from reference_models.tables import check_scoring

    check_scoring(recipe, None, with_tables=False)
    run_systems(recipe, corpus, out, None, overwrite, _say)


@main.command()
@_recipe_options
@_split
@click.option("--vectors", help="Word vectors for the embedding metrics, as in mpc-eval.")
@click.option("--format", "form", type=click.Choice(["table", "markdown", "latex"]), default="table")
def run(out: Path, overwrite: bool, split: "Split", vectors: str | None, form: str, **choices: Any) -> None:
    """Train, predict and compare a recipe's systems, skipping what is finished."""
    recipe, corpus = _load(**choices)
    from reference_models.experiment import run_systems
    from reference_models.tables import check_scoring, write_tables

    vectors = vectors or recipe.vectors
    check_scoring(recipe, vectors, with_tables=True)
    run_systems(recipe, corpus, out, split, overwrite, _say)
    if _is_first_process():
        for title, result in write_tables(recipe, out, split, vectors):
            _say(f"{title}:")
            click.echo(mpc_eval.render(result, form))


@main.command()
@click.argument("model", type=_EXISTING)
@_corpus
@click.option("-o", "--out", type=_NEW_FILE, required=True, help="The prediction file to write.")
@_split
@click.option("--act", help="Force this act, or: likeliest, sample, gold.")
@_set
@_plugin
@_overwrite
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
    _load_models(plugins)
    from reference_models import checkpoints
    from reference_models.corpora.storage import read_corpus
    from reference_models.prediction import write_predictions
    from reference_models.recipe import changed_decoding

    weights = checkpoints.model_file(model)
    if out.exists() and any(map(out.samefile, [corpus_path, weights])):
        raise InputError(f"{out}: this command reads that file; choose another output name")
    system = checkpoints.read_header(weights).system
    decoding = changed_decoding(system, [*overrides, *([f"decoding.act={act}"] if act else [])])
    written = write_predictions(model, read_corpus(corpus_path), split, decoding, out, overwrite)
    _say(f"{out}: {'written' if written else 'already written'}")


@main.command()
@click.argument("parser", type=_EXISTING)
@_corpus
@click.option("-o", "--out", type=_NEW_FILE, required=True, help="The labelled corpus to write.")
@click.option(
    "--relabel",
    multiple=True,
    type=click.Choice(["train", "dev", "test"]),
    help="Also replace the acts that this split has.",
)
@click.option("--overwrite", is_flag=True, help="Replace that file.")
def label(parser: Path, corpus_path: Path, out: Path, relabel: "tuple[Split, ...]", overwrite: bool) -> None:
    """Give each turn without an act the one that a trained act PARSER finds."""
    _refuse_existing(out, overwrite)
    _load_models()
    from reference_models.corpora.storage import read_corpus, write_corpus
    from reference_models.discourse.parser import label_corpus

    corpus = read_corpus(corpus_path)
    count = label_corpus(parser, corpus, relabel)
    if _is_first_process():
        write_corpus(corpus, out)
    _say(f"{out}: {count:,} turns model-labelled")
