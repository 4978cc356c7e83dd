"""Options that several commands share. Their names are those of the Python functions' arguments."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from mpc_eval import choices
from mpc_eval.support.commands import together as together

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(path_type=Path, allow_dash=True, readable=False)


def assignments(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [item.partition("=") for item in given]
    for name, equals, _value in pairs:
        if not equals:
            raise click.BadParameter(f"{name!r} is not of the form {option.metavar}")
        if len({value for other, _, value in pairs if other == name}) > 1:
            raise click.BadParameter(f"{name!r} is given twice")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _or_none(_: click.Context, __: click.Parameter, given: tuple[Any, ...]) -> list[Any] | None:
    return list(given) or None


def systems(arguments: tuple[str, ...]) -> list[Any]:
    """``NAME=FILE`` names a system; files of one name are its shards."""
    sources: list[Any] = []
    named: dict[str, list[Path]] = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if (
            not (equals and name and path)
            or Path(argument).exists()
            or ("/" in name and not Path(path).exists())
        ):
            sources.append(Path(argument))
            continue
        if name not in named:
            sources.append({name: named.setdefault(name, [])})
        named[name].append(Path(path))
    return sources


def profile(*extra: str) -> Callable[[F], F]:
    return click.option(
        "--profile",
        type=click.Choice([*choices.PROFILES, *extra], case_sensitive=False),
        default="standard",
        help="Whose recipe to follow" + ("; all shows each side by side." if extra else "."),
    )


encoding = click.option(
    "--encoding", default="utf-8", metavar="NAME", help="Encoding of the input, if not UTF-8."
)
unit = click.option(
    "--unit",
    type=click.Choice(choices.UNITS),
    default="dialogue",
    help="What is independent; by default the dialogue, where rows name one.",
)
common_rows = click.option("--common-rows", is_flag=True, help="Use the rows that all systems share.")
reading = together(
    click.option(
        "-r",
        "--references",
        type=FILE,
        multiple=True,
        callback=_or_none,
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
)
measuring = together(
    click.option(
        "-m",
        "--metrics",
        multiple=True,
        callback=_or_none,
        metavar="A,B",
        help="Metrics or groups, as `mpc-eval metrics` lists them.",
    ),
    click.option("--vectors", metavar="FILE|NAME", help="Word vectors: a file, glove, or hf:MODEL."),
    click.option(
        "--tokenize",
        type=click.Choice(choices.TOKENIZERS),
        default="profile",
        help="none takes text as it is.",
    ),
    click.option("--stem", is_flag=True, help="Stem words for ROUGE."),
    click.option("--stopwords", type=FILE, metavar="FILE", help="Stop list for the persona metrics."),
    click.option(
        "--all-personas", is_flag=True, help="Match all participants' personas, not the responder's."
    ),
    unit,
)
slicing = together(
    click.option(
        "--by",
        multiple=True,
        metavar="FIELD",
        help="Slice by a field, or by party_size, context_length, reference_length, reply_distance, "
        "act_correct or pair.",
    ),
    click.option(
        "--floors", is_flag=True, help="Add a constant reply, a random gold reply and the last turn."
    ),
)
alpha = click.option("--alpha", type=float, default=0.05, show_default=True, help="Significance level.")
testing = together(
    click.option("--ttest", is_flag=True, help="Paired t-test (the default)."),
    click.option("--bootstrap", is_flag=True, help="Paired bootstrap."),
    click.option("--permutation", is_flag=True, help="Permutation test."),
    click.option("--resamples", type=int, default=10_000, show_default=True, help="For those two."),
    click.option("--seed", type=int, default=0, show_default=True, help="For those two."),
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


def take_tests(options: dict[str, Any]) -> list[str]:
    """Remove the flags of ``testing`` that name tests, and list those that were set."""
    return [test for test in choices.TESTS if options.pop(test)]
