"""Results to standard output or a file, and warnings to standard error."""

import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from mpc_eval.analysis.human.results import HumanResult
from mpc_eval.records.sources import as_sources
from mpc_eval.reports.cells import skipped_lines
from mpc_eval.reports.formats import render
from mpc_eval.reports.terminal import terminal
from mpc_eval.result import Result
from mpc_eval.support.errors import InputError, printable
from mpc_eval.support.files import atomic_write, refuse_overwrite

_SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex"}
_COLOURS = {"BETTER": "green", "WORSE": "red", "FAIL": "red", "ok": "green"}


def protect_inputs(
    outputs: Iterable[Path | None], sources: Iterable[Any], options: Mapping[str, Any]
) -> None:
    """Refuse, before any work, an output that would replace a file which the command reads."""
    files = as_sources([*sources, *(options.get("references") or ())])
    named = [options.get(name) for name in ("vectors", "stopwords", "config")]
    written = [path for path in outputs if str(path) != "-"]
    refuse_overwrite(written, [*(path for source in files for path in source.paths), *named])


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


def write(text: str, path: Path | None) -> None:
    data = text.encode("utf-8", "backslashreplace")
    if path is None or str(path) == "-":
        click.echo(data, nl=False)
    else:
        with atomic_write(path) as stream:
            stream.write(data)


def output_format(format: str | None, path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    if not format and suffix in (".jsonl", ".tsv", ".html", ".xml", ".xlsx", ".pdf"):
        raise InputError(f"{path}: results are written as .txt, {', '.join(_SUFFIXES)}; or name a --format")
    return format or _SUFFIXES.get(suffix, "table")


def show(result: Result | HumanResult, format: str, path: Path | None) -> None:
    warn(result.warnings)
    if format not in ("table", "json") and isinstance(result, Result) and not result.checks:
        warn(f"not computed: {lines}" for lines in ["; ".join(skipped_lines(result))] if lines)
    if format == "table" and path is None and sys.stdout.isatty() and isinstance(result, Result):
        text = terminal(result, max(shutil.get_terminal_size().columns, 60))
        click.echo(re.sub(r"(?m)^(FAIL|ok)(?=  )|(?<=  )(BETTER|WORSE)$", _coloured, text), nl=False)
    else:
        write(render(result, format), path)


def _coloured(word: re.Match[str]) -> str:
    return click.style(word[0], fg=_COLOURS[word[0]], bold=True)
