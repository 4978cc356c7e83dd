"""Options that several commands share. Their names are those of the Python functions' keywords.

Only what the user typed is passed on, so the defaults are those of ``mpc_eval.options``.
"""

import glob
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from mpc_eval import choices
from mpc_eval.cli.judge import judging
from mpc_eval.support.commands import FILE, F, assignments, together


def files(metavar: str = "FILE...") -> Callable[[F], F]:
    return click.argument("files", nargs=-1, required=True, type=click.Path(readable=False), metavar=metavar)


def typed(options: dict[str, Any]) -> dict[str, Any]:
    """The options that stand on the command line, with the flags that name tests as ``tests``."""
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
    """Windows' shells leave patterns to us, quoted or not. There only numbered files are one system."""
    matches = sorted(glob.glob(argument)) if sys.platform == "win32" else []  # noqa: PTH207
    numbered = len({re.sub(r"\d+", "0", match) for match in matches}) < 2
    return [Path(argument)] if numbered else list(map(Path, matches))


def profile(*extra: str) -> Callable[[F], F]:
    return click.option(
        "--profile",
        type=click.Choice([*choices.PROFILES, *extra], case_sensitive=False),
        help="Whose recipe to follow" + ("; all shows each side by side." if extra else "."),
    )


encoding = click.option("--encoding", metavar="NAME", help="Encoding of the input, if not UTF-8.")
unit = click.option(
    "--unit",
    type=click.Choice(choices.UNITS),
    help="What is independent; by default the dialogue, where rows name one.",
)
common_rows = click.option("--common-rows", is_flag=True, help="Use the rows that all systems share.")
reading = together(
    click.option(
        "-r",
        "--references",
        type=FILE,
        multiple=True,
        metavar="FILE",
        help="Gold replies: line-aligned text, or records joined by id. Repeat for several.",
    ),
    click.option(
        "--field",
        "fields",
        multiple=True,
        callback=assignments,
        metavar="FIELD=NAME",
        help="Where your file keeps a field, as in prediction=output.text.",
    ),
    encoding,
    click.option(
        "--input-format", type=click.Choice(choices.INPUT_FORMATS), help="Needed only if the suffix misleads."
    ),
    click.option("--raw", is_flag=True, help="Keep reasoning, special tokens and the like in the replies."),
)
plugins = click.option(
    "--plugin",
    "plugins",
    type=FILE,
    multiple=True,
    metavar="FILE",
    help="Run this Python file, for its metrics.",
)
measuring = together(
    click.option(
        "-m",
        "--metrics",
        multiple=True,
        metavar="A,B",
        help="Metrics or groups, as `mpc-eval metrics` lists them.",
    ),
    click.option(
        "--score",
        "scores",
        multiple=True,
        metavar="FIELD[:lower]",
        help="A numeric field of the file as a metric; :lower if lower is better.",
    ),
    plugins,
    click.option("--runs", is_flag=True, help="The files of one name are seeds or samples, not shards."),
    click.option("--vectors", metavar="FILE|NAME", help="Word vectors: a file, glove, or hf:MODEL."),
    click.option(
        "--tokenize",
        type=click.Choice(choices.TOKENIZERS),
        help="In place of the profile's tokeniser; none takes text as it is.",
    ),
    click.option("--stem", is_flag=True, help="Stem words for ROUGE."),
    click.option("--stopwords", type=FILE, metavar="FILE", help="Stop list for the persona metrics."),
    click.option(
        "--all-personas", is_flag=True, help="Match all participants' personas, not the responder's."
    ),
    unit,
    click.option(
        "--model",
        "models",
        multiple=True,
        callback=assignments,
        metavar="METRIC=NAME",
        help="Another hub model or folder for a learned metric.",
    ),
    click.option("--device", metavar="NAME", help="Where models run; by default a GPU, if there is one."),
    judging,
)
by = click.option(
    "--by",
    multiple=True,
    metavar="FIELD",
    help="Slice by a field, or by party_size, context_length, reference_length, reply_distance, act_correct or pair.",
)
slicing = together(
    by,
    click.option(
        "--floors", is_flag=True, help="Add a constant reply, a random gold reply and the last turn."
    ),
)
alpha = click.option(
    "--alpha", type=float, default=choices.ALPHA, show_default=True, help="Significance level."
)
testing = together(
    click.option("--ttest", is_flag=True, help="Paired t-test (the default)."),
    click.option("--bootstrap", is_flag=True, help="Paired bootstrap."),
    click.option("--permutation", is_flag=True, help="Permutation test."),
    click.option(
        "--resamples", type=int, default=choices.RESAMPLES, show_default=True, help="For those two."
    ),
    click.option("--seed", type=int, help="For those two."),
    alpha,
    click.option("--all-pairs", is_flag=True, help="Test every pair, not each system against the first."),
    common_rows,
)
printing = together(
    click.option(
        "-f", "--format", type=click.Choice(choices.FORMATS, case_sensitive=False), help="[default: table]"
    ),
    click.option(
        "-o", "--output", type=FILE, metavar="FILE", help="Write there; its suffix sets the format."
    ),
)
label = click.option(
    "--label", metavar="NAME", help="In Markdown and LaTeX, a name to refer to the table by."
)
for_papers = together(
    click.option("--intervals", is_flag=True, help="In Markdown and LaTeX, add each score's interval."),
    click.option("--p-values", is_flag=True, help="In Markdown and LaTeX, add a table of all tests."),
    label,
)
