"""The commands ``bench``, ``export`` and ``prompt``."""

import shlex
from pathlib import Path
from typing import Any

import click

from mpc_eval import InputError
from mpc_eval.choices import FORMATS
from mpc_eval.cli.options import flags, typed
from mpc_eval.options import declared
from mpc_eval.support.commands import write_text
from mpc_eval.support.plugins import run_plugin
from reference_models.benchmark.options import BenchOptions, SuiteOptions
from reference_models.benchmark.tasks import TASKS, task_class
from reference_models.cli import base

_COMMAND_LINE = "mpc-models command line"


class _Recorded(click.Command):
    """A command that keeps its arguments, for the record of the run."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_COMMAND_LINE] = shlex.join(["mpc-models", str(self.name), *args])
        return super().parse_args(ctx, args)


_out_option = click.option(
    "-o", "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The output folder."
)


@click.command(cls=_Recorded)
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@_out_option
@flags(declared(BenchOptions))
@base.plugin_option
@click.option(
    "-f",
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    default="table",
    help="The format to print.",
)
def bench(models: tuple[str, ...], out: Path, plugins: tuple[Path, ...], format: str, **options: Any) -> None:
    """Run models or agents on the benchmark's tasks, and print a leaderboard.

    \b
    A MODEL is one of these, and NAME=MODEL gives it a name:
      - your agent, as FILE.py:FUNCTION
      - a name on the Hugging Face hub, or a folder with a model or an adapter
      - the name of a model on the server at --url
      - a checkpoint from `train`
      - the output of a batch from `export`
      - a finished folder of an earlier run, whose answers are reused

    Several values, as in --shots 0,2, are separate systems. If a run is interrupted, repeat the command without
    --overwrite to resume it.
    """
    from reference_models.benchmark import api

    chosen = BenchOptions(**typed(options))
    for plugin in plugins:
        run_plugin(plugin)
    board = api.run(models, chosen, out, click.get_current_context().meta[_COMMAND_LINE], base.say)
    if base.is_first_process():
        api.save_tables(board, out / "tables")
        for warning in board.warnings:
            base.say(f"Warning: {warning}")
        write_text(board.render(format))
        base.say(f"{out / 'tables'}: the leaderboard, and all metrics of each task")


@click.command()
@click.argument("model", required=False)
@_out_option
@click.option(
    "-f",
    "--format",
    type=click.Choice(["batch", "chat"], case_sensitive=False),
    default="batch",
    help="batch (the default) writes requests to MODEL. chat writes training data, and needs no MODEL.",
)
@flags(declared(SuiteOptions))
def export(model: str | None, out: Path, format: str, **options: Any) -> None:
    """Write each task as a batch of requests to MODEL, or as training data.

    A batch is in the format of OpenAI and vLLM. Give its output to `bench` instead of a model, with the same options.

    Training data is in the `messages` format of TRL and LLaMA-Factory, and comes from the train split by default.
    """
    from reference_models.benchmark.export import export as write

    if format == "batch" and not model:
        raise InputError(
            "name the MODEL that the requests are for, or pass --format chat to write training data"
        )
    write(model if format == "batch" else None, SuiteOptions(**typed(options)), out, base.say)


@click.command()
@click.argument("task", type=click.Choice(list(TASKS), case_sensitive=False))
def prompt(task: str) -> None:
    """Print the template of a task's prompt. You can edit it, and pass it as --prompt TASK=FILE."""
    write_text(task_class(task).template)
