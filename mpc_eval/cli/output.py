"""Results to standard output or a file, and warnings to standard error."""

import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from mpc_eval.data.sources import as_sources
from mpc_eval.evaluation.plan import input_files
from mpc_eval.human_result import HumanResult
from mpc_eval.options import Options
from mpc_eval.reports.cells import skipped_lines
from mpc_eval.reports.formats import described, render
from mpc_eval.reports.paper import PaperStyle
from mpc_eval.reports.terminal import terminal
from mpc_eval.result import Result
from mpc_eval.support.commands import write_text
from mpc_eval.support.errors import InputError, printable
from mpc_eval.support.files import PathLike, refuse_overwrite
from mpc_eval.support.names import paths_listed

_SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex"}
_OTHER_SUFFIXES = (".jsonl", ".tsv", ".html", ".xml", ".xlsx", ".pdf")
_COLOURS = {"BETTER": "green", "WORSE": "red", "FAIL": "red", "ok": "green"}


@dataclass(frozen=True)
class Output:
    """Where and how a command prints its result."""

    format: str
    path: Path | None
    style: PaperStyle

    @staticmethod
    def taken_from(
        options: dict[str, Any], sources: Iterable[Any], also_written: Iterable[PathLike | None] = ()
    ) -> "Output":
        """Take the output options out of ``options``. Refuse at once an output that would replace an input."""
        path, format = options.pop("output", None), options.pop("format", None)
        style = PaperStyle(
            **{each.name: options.pop(each.name) for each in fields(PaperStyle) if each.name in options}
        )
        suffix = path.suffix.lower() if path else ""
        if not format and suffix in _OTHER_SUFFIXES:
            raise InputError(
                f"{path}: results are written as .txt, {', '.join(_SUFFIXES)}; or name a --format"
            )
        written = [each for each in (path, *also_written) if str(each) != "-"]
        refuse_overwrite(written, _inputs(sources, options))
        output = Output(format or _SUFFIXES.get(suffix, "table"), path, style)
        if style != PaperStyle() and output.format not in ("markdown", "latex"):
            raise InputError("--intervals, --p-values and --label are for --format markdown or latex")
        return output

    def show(self, result: Result | HumanResult) -> None:
        warn(result.warnings)
        if isinstance(result, Result):
            skipped = "; ".join(skipped_lines(result))
            if skipped and self.format not in ("table", "json") and not result.checks:
                warn([f"not computed: {skipped}"])
            if self.format == "table" and self.path is None and sys.stdout and sys.stdout.isatty():
                text = terminal(described(result), max(shutil.get_terminal_size().columns, 60))
                click.echo(re.sub(r"(?m)^(FAIL|ok)(?=  )|(?<=  )(BETTER|WORSE)$", _coloured, text), nl=False)
                return
        write_text(render(result, self.format, **vars(self.style)), self.path)


def _inputs(sources: Iterable[Any], options: Mapping[str, Any]) -> list[PathLike | None]:
    chosen = Options(**{each.name: options[each.name] for each in fields(Options) if each.name in options})
    files = as_sources([*sources, *paths_listed(chosen.references or ())])
    return [*input_files(files, chosen), options.get("config")]


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


def _coloured(word: re.Match[str]) -> str:
    return click.style(word[0], fg=_COLOURS[word[0]], bold=True)
