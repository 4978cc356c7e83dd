"""How every command ends: exit 2 with one message for bad input, and quietly for Ctrl-C or a closed pipe."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from mpc_eval.support.errors import InputError, printable

F = TypeVar("F", bound=Callable[..., Any])


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except InputError as error:
            click.echo("Error: " + "\n".join(map(printable, str(error).split("\n"))), err=True)
            ctx.exit(2)
        except MemoryError:
            click.echo(
                "Error: out of memory; JSON Lines is read in blocks, unlike an array or --references",
                err=True,
            )
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(130)
        except BrokenPipeError:
            # Or Python would flush again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        return result


class Group(Command, click.Group):
    group_class = type


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate
