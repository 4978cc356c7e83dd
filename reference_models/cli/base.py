"""What the commands share."""

from importlib.util import find_spec
from pathlib import Path

import click

from mpc_eval import InputError
from mpc_eval.support import launcher
from mpc_eval.support.errors import printable
from mpc_eval.support.plugins import run_plugin
from reference_models.corpora.options import EXISTING

NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_MODELS_NEED = ("torch", "transformers", "accelerate", "peft")
EXTRA = (*_MODELS_NEED, "lxml", "scipy")


def is_first_process() -> bool:
    return launcher.rank() == 0


def say(message: str) -> None:
    if is_first_process():
        click.echo(printable(message), err=True)


def missing_extra(module: str | None) -> InputError:
    return InputError(f'this command needs {module}; in the mpc-eval checkout, run: pip install ".[models]"')


def load_models(plugins: tuple[Path, ...] = ()) -> None:
    for module in _MODELS_NEED:
        if find_spec(module) is None:
            raise missing_extra(module)
    for plugin in plugins:
        run_plugin(plugin)


def refuse_existing(out: Path, overwrite: bool) -> None:
    if out.exists() and not overwrite:
        raise InputError(f"{out}: exists; choose another name or pass --overwrite")


overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace output that was made with other settings."
)
split_option = click.option(
    "--split",
    type=click.Choice(["train", "dev", "test"]),
    default="test",
    show_default=True,
    help="The split to predict.",
)
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change one setting. Can be repeated."
)
plugin_option = click.option(
    "--plugin", "plugins", multiple=True, type=EXISTING, help="Run this Python file, to register a model."
)
