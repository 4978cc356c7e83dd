"""The command ``prepare``, which has a subcommand for each corpus reader."""

import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mpc_eval import InputError
from reference_models.cli import base
from reference_models.registry import READERS

if TYPE_CHECKING:
    from reference_models.corpora.conversation import Corpus


def reader(name: str) -> click.Command:
    command: click.Command = pkgutil.resolve_name(READERS[name])
    return command


def read(name: str, arguments: dict[str, Any]) -> "Corpus":
    try:
        corpus: Corpus = click.get_current_context().invoke(reader(name), **arguments)
    except ModuleNotFoundError as error:
        if error.name not in base.EXTRA:
            raise
        raise base.missing_extra(error.name) from error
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

            base.refuse_existing(out, overwrite)
            corpus = read(cmd_name, arguments)
            if not any(map(corpus.targets, SPLITS)):
                raise InputError(f"found no reply to learn from, so {out} was not written")
            write_corpus(corpus, out)
            for split in SPLITS:
                conversations, replies = len(corpus.split(split)), len(corpus.targets(split))
                click.echo(f"{split}: {conversations:,} conversations, {replies:,} examples")

        command = reader(cmd_name)
        shared = [
            click.Option(
                ["-o", "--out"], type=base.NEW_FILE, required=True, help="The corpus file to write."
            ),
            click.Option(["--overwrite"], is_flag=True, help="Replace the output file if it exists."),
        ]
        return click.Command(cmd_name, params=[*command.params, *shared], callback=write, help=command.help)


prepare = _Readers(
    "prepare", help="Convert a corpus to the file format that the models and the benchmark read."
)
