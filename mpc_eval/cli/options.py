"""The arguments and options that several commands share.

Only what the user typed is passed on, so the defaults are those of ``mpc_eval.options``.
"""

import glob
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import Field
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mpc_eval import choices
from mpc_eval.options import COMPARE_OPTIONS, Flag, default_of, flag_names
from mpc_eval.support.commands import FILE, F, assignments, together


def files(metavar: str = "FILE...") -> Callable[[F], F]:
    return click.argument("files", nargs=-1, required=True, type=click.Path(readable=False), metavar=metavar)


def typed(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given on the command line, with the flags that name tests as ``tests``."""
    context = click.get_current_context()
    given = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    if tests := [test for test in choices.TESTS if given.pop(test, False)]:
        given["tests"] = tests
    return given


def systems(arguments: tuple[str, ...]) -> list[Any]:
    """``NAME=FILE`` names a system; files of one name are its shards or its runs."""
    sources: list[Any] = []
    named: dict[str, list[Path]] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        in_a_folder = "/" in name and not Path(path).exists()
        if not (name and path) or Path(argument).exists() or in_a_folder:
            sources += _unquoted(argument)
            continue
        if name not in named:
            named[name] = []
            sources.append({name: named[name]})
        named[name].append(Path(path))
    return sources


def _unquoted(argument: str) -> list[Path]:
    """Shells on Windows never expand patterns. There, only numbered files are treated as one system."""
    matches = sorted(glob.glob(argument)) if sys.platform == "win32" else []  # noqa: PTH207
    numbered = len({re.sub(r"\d+", "0", match) for match in matches}) < 2
    return [Path(argument)] if numbered else list(map(Path, matches))


def flags(options: Mapping[str, Field[Any]]) -> Callable[[F], F]:
    """The command-line form of options that ``mpc_eval.options`` declares."""
    return together(*(_test_switches() if name == "tests" else _flag(each) for name, each in options.items()))


def named(*names: str) -> Callable[[F], F]:
    """The command-line form of the options with these keywords."""
    return flags({name: COMPARE_OPTIONS[name] for name in names})


def _flag(option: Field[Any]) -> Callable[[F], F]:
    flag: Flag = option.metadata[Flag]
    default, metavar = default_of(option), flag.metavar or ""
    settings: dict[str, Any] = {"help": flag.help, "metavar": flag.metavar, "multiple": flag.repeatable}
    if flag.among:
        settings["type"] = click.Choice(list(flag.among), case_sensitive=False)
    elif not metavar:
        settings["is_flag"] = True
    elif flag.number or metavar == "N":
        settings |= {"type": float if flag.number else int, "default": default, "show_default": True}
    elif metavar == "FILE":
        settings["type"] = FILE
    elif "=" in metavar:
        settings |= {"multiple": True, "callback": _limits if metavar == "METRIC=X" else assignments}
    return click.option(*flag_names(option), option.name, **settings)


def _test_switches() -> Callable[[F], F]:
    return together(
        click.option("--ttest", is_flag=True, help="Run a paired t-test (the default)."),
        click.option("--bootstrap", is_flag=True, help="Run a paired bootstrap test."),
        click.option("--permutation", is_flag=True, help="Run a permutation test."),
    )


def _limits(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Several limits may be given in one option, separated by commas."""
    return assignments(context, option, tuple(item for items in given for item in items.split(",")))


printing = together(
    click.option(
        "-f",
        "--format",
        type=click.Choice(choices.FORMATS, case_sensitive=False),
        help="The output format.  [default: table]",
    ),
    click.option(
        "-o", "--output", type=FILE, metavar="FILE", help="Write to this file. Its suffix sets the format."
    ),
)
label = click.option("--label", metavar="NAME", help="In Markdown and LaTeX, the label of the table.")
for_papers = together(
    click.option("--intervals", is_flag=True, help="In Markdown and LaTeX, add each score's interval."),
    click.option("--p-values", is_flag=True, help="In Markdown and LaTeX, add a table of all tests."),
    label,
)
