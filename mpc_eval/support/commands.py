"""What all commands share: output, error messages and exit codes.

Exit code 1 is reserved for a failed gate. Bad input and output that cannot be written give exit 2 with one message.
"""

import errno
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from mpc_eval.support.errors import EvaluationWarning, InputError, printable
from mpc_eval.support.files import atomic_write

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(path_type=Path, allow_dash=True, readable=False)


class Command(click.Command):
    """A command that maps each kind of failure to its exit code."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        if sys.stderr is None:  # closed by the caller
            sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
        # On Windows click would expand a quoted pattern of shards into several systems.
        return super().main(*arguments, **{"windows_expand_args": False, **options})

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        with _exit_codes():  # --help and --version write here
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_codes(), warnings.catch_warnings():
            # Commands print a result's warnings themselves.
            warnings.simplefilter("ignore", EvaluationWarning)
            result = super().invoke(ctx)
            if sys.stdout is not None:
                sys.stdout.flush()
            return result


class Group(Command, click.Group):
    group_class = type


@contextmanager
def _exit_codes() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        _stop(2, str(error))
    except MemoryError:
        _stop(2, "out of memory; JSON Lines is read in blocks, unlike an array or --references")
    except KeyboardInterrupt:
        _stop(130)
    except BrokenPipeError:
        _stop(141)
    except OSError as error:
        _stop(2, f"{error.filename or 'the output cannot be written'}: {error.strerror or error}")


def _stop(code: int, message: str | None = None) -> NoReturn:
    if message:
        with suppress(OSError):
            click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again at exit, and change the code
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise click.exceptions.Exit(code)


def write_text(text: str, path: Path | None = None) -> None:
    """Write UTF-8, whatever the console's encoding, to a file or else to standard output."""
    data = text.encode("utf-8", "backslashreplace")
    if path is not None and str(path) != "-":
        with atomic_write(path) as stream:
            stream.write(data)
    elif sys.stdout is None:
        raise OSError(errno.EBADF, "standard output is closed")
    else:
        click.echo(data, nl=False)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def assignments(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """The callback of a repeatable ``NAME=VALUE`` option."""
    found: dict[str, str] = {}
    for item in given:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise click.BadParameter(f"{name!r} is not of the form {option.metavar}")
        if found.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice")
    return found
