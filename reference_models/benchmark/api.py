"""The public function ``reference_models.bench``."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mpc_eval
from mpc_eval import EvaluationWarning, InputError
from mpc_eval.api.public import public
from mpc_eval.options import declared
from mpc_eval.support import launcher
from mpc_eval.support.commands import write_text
from mpc_eval.support.errors import check_choice
from mpc_eval.support.files import PathLike, atomic_write
from reference_models.benchmark.jobs import wait_for_other_processes
from reference_models.benchmark.leaderboard import Leaderboard, leaderboard
from reference_models.benchmark.models import open_models
from reference_models.benchmark.options import BenchOptions
from reference_models.benchmark.runner import Runner
from reference_models.benchmark.standings import standing
from reference_models.benchmark.suite import Suite


@public(declared(BenchOptions))
def bench(*models: Any, out: PathLike | None = None, **options: Any) -> Leaderboard:
    """Run models or agents on the benchmark's tasks, and score them.

    Args:
        *models: Each is an agent ``function(turns, speaker)``, a pair of a loaded model and its tokeniser, or a
            string as for ``mpc-models bench``. A dictionary gives the models names.
        out: The folder for the prediction files and tables. Without it, nothing is kept and a run cannot resume.
        **options: The options of ``mpc-models bench``, such as ``corpus``, ``tasks`` and ``examples``.

    Returns:
        A ``Result`` with the scores of all tasks, and the tests against the trivial baselines or ``baseline``.

    Raises:
        InputError: If an option is wrong, a request fails or an agent raises an exception.

    Example:
        >>> def chatty(turns, speaker):
        ...     return "Hello!"
        >>> bench(chatty, tasks="timing").scores()["timing_accuracy"]
        50.0
    """
    arguments = [*map(_brief, models), *(f"{name}={_brief(value)}" for name, value in options.items())]
    command = f"reference_models.bench({', '.join(arguments)})"
    if out is None and launcher.processes() > 1:
        raise InputError("several processes need a folder to share; pass out")
    with ExitStack() as stack:
        folder = Path(out or stack.enter_context(TemporaryDirectory()))
        board = run(models, BenchOptions(**options), folder, command, say=lambda message: None)
    if out is None:
        board.files.clear()
    elif launcher.rank() == 0:
        save_tables(board, folder / "tables")
    return board


def _brief(value: Any) -> str:
    """An argument as the record of a run shows it. A corpus or a model in memory is only named."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_brief(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_brief, value))}]"
    if isinstance(value, str | int | float | os.PathLike | None):
        return repr(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def run(
    models: Sequence[Any], options: BenchOptions, out: Path, command: str, say: Callable[[str], None]
) -> Leaderboard:
    """Write the prediction files under ``out``, and score them. ``say`` receives progress messages."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EvaluationWarning)  # the leaderboard collects the scorer's warnings
        runner = Runner(Suite(options), open_models(models, options), out, command, say)
        if options.baseline:
            check_choice("baseline", options.baseline, [system.name for system in runner.systems])
        systems = runner.run()
        wait_for_other_processes()
        tasks = {task.name: task for task in runner.tasks if any(task.name in each.files for each in systems)}
        standings = [standing(task, systems, options.baseline) for task in tasks.values()]
    board = leaderboard(standings, options.baseline, {system.label: system.files for system in systems})
    board.warnings += runner.warnings
    return board


def save_tables(board: Leaderboard, folder: Path) -> None:
    """Save the leaderboard, each task's full table, and the plots."""
    for suffix, format in [("md", "markdown"), ("tex", "latex"), ("json", "json")]:
        write_text(board.render(format), folder / f"leaderboard.{suffix}")
    for each in board.standings:
        task = each.task
        write_text(mpc_eval.render(each.result, "json"), folder / f"{task.name}.json")
        write_text(mpc_eval.render(each.result, "markdown"), folder / f"{task.name}.md")
        if task.curve:
            from reference_models.benchmark.plots import curve_files  # matplotlib is slow to import

            for suffix, content in curve_files(each, task.curve).items():
                with atomic_write(folder / f"{task.name}.{suffix}") as stream:
                    stream.write(content)
