"""The result of ``bench``, and its tables. The scorer's reports format them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

import mpc_eval
from mpc_eval.choices import ALPHA, FORMATS
from mpc_eval.reports import cells
from mpc_eval.reports.grid import grid, paragraph
from mpc_eval.reports.latex import latex_tables
from mpc_eval.reports.markdown import escape, markdown_tables
from mpc_eval.reports.notebook import html_tables
from mpc_eval.reports.paper import BETTER, WORSE, Cell, PaperStyle, PaperTable, comparison_table, score_tables
from mpc_eval.result import Comparison, Estimate, System
from mpc_eval.support.errors import check_choice
from mpc_eval.support.names import counted
from reference_models.benchmark.standings import Column, Standing

_BEST = "best baseline"
_WIDTH = 120


class Leaderboard(mpc_eval.Result):
    """The results of all tasks in one ``Result``: the models first, and then the trivial baselines.

    ``print`` shows the leaderboard. ``scores``, ``systems``, ``comparisons`` and ``to_pandas`` work as they do for
    ``mpc_eval.compare``.
    """

    @property
    def tasks(self) -> dict[str, mpc_eval.Result]:
        """Each task's own result, with its signature and its slices."""
        return {standing.task.name: standing.result for standing in self.standings}

    @property
    def files(self) -> dict[str, dict[str, list[Path]]]:
        """For each system and task, one prediction file for each seed. It is empty if ``out`` was not given."""
        files: dict[str, dict[str, list[Path]]] = vars(self)["files"]
        return files

    @property
    def standings(self) -> list[Standing]:
        """Each task with its result and its columns of the leaderboard."""
        standings: list[Standing] = vars(self)["standings"]
        return standings

    def render(self, format: str = "table") -> str:
        """The leaderboard as ``table``, ``markdown`` or ``latex``, or all scores as ``json`` or ``csv``."""
        check_choice("format", format, FORMATS)
        if format in ("json", "csv"):
            return mpc_eval.render(self, format)
        tables, notes = self._tables(), list(map(_note, self.standings))
        if format == "latex":
            return latex_tables(tables, "", PaperStyle())
        if format == "markdown":
            return (
                markdown_tables(tables, "", PaperStyle()) + "\n" + "".join(f"- {escape(n)}\n" for n in notes)
            )
        lines = [line for table in tables for line in _terminal_lines(table)]
        return "\n".join([*lines, *(line for note in notes for line in paragraph(note, _WIDTH))]) + "\n"

    def _tables(self) -> list[PaperTable]:
        columns = [column for standing in self.standings for column in standing.columns]
        tables = [_main_table(columns, vars(self)["baseline"], self)] if columns else []
        differences = [column.between_settings for column in columns]
        if vars(self)["baseline"]:
            differences += [column.tests for column in columns]
        if tests := [test for own in differences for test in own]:
            tables.append(comparison_table(_with_titles(columns, [], tests)))
        return tables + [table for standing in self.standings for table in _slice_tables(standing)]

    def __str__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return html_tables(self._tables(), "")


def leaderboard(
    standings: list[Standing], baseline: str | None, files: dict[str, dict[str, list[Path]]]
) -> Leaderboard:
    """Merge the tasks' results. No two tasks have a metric in common."""
    systems: dict[str, System] = {}
    for standing in standings:
        for scored in standing.result.systems:
            merged = systems.setdefault(scored.name, System(scored.name, 0, {}, runs=scored.runs))
            merged.rows += scored.rows
            merged.metrics.update(scored.metrics)
    results = [standing.result for standing in standings]
    columns = [column for standing in standings for column in standing.columns]
    board = Leaderboard(
        format_version=results[0].format_version,
        signature=" ".join(f"{standing.task.name}={standing.result.signature}" for standing in standings),
        warnings=[f"{each.task.name}: {warning}" for each in standings for warning in each.result.warnings],
        systems=sorted(systems.values(), key=lambda system: system.floor),
        comparisons=[test for column in columns for test in (*column.tests, *column.between_settings)],
        alpha=ALPHA,
        metrics={name: about for result in results for name, about in result.metrics.items()},
    )
    vars(board).update(standings=standings, baseline=baseline, files=files)
    return board


def _with_titles(
    columns: Sequence[Column], systems: list[System], tests: list[Comparison]
) -> mpc_eval.Result:
    """A result whose metrics have the leaderboard's titles."""
    titles = {column.metric: column.about for column in columns}
    return mpc_eval.Result(1, "", [], systems, tests, ALPHA, metrics=titles)


def _main_table(columns: Sequence[Column], baseline: str | None, board: Leaderboard) -> PaperTable:
    scores: dict[str, dict[str, Estimate]] = {}
    for column in columns:
        for name, estimate in column.models.items():
            scores.setdefault(name, {})[column.metric] = estimate
    for column in columns:
        if column.best_baseline:
            scores.setdefault(_BEST, {})[column.metric] = column.baselines[column.best_baseline]
    for column in columns:
        if chance := column.baselines.get("chance"):  # a known value, which has no interval
            scores.setdefault("chance level", {})[column.metric] = Estimate(
                chance.value, None, None, chance.rows
            )
    # The scorer's table marks the tests against its first system, and orders its columns as that system does.
    reference = baseline or _BEST
    first = {column.metric: Estimate(None, None, None, 0) for column in columns} | scores.get(reference, {})
    systems = [
        System(name, 0, own) for name, own in ({reference: first} | scores | {reference: first}).items()
    ]
    tests = [structs.replace(test, baseline=reference) for column in columns for test in column.tests]
    table = next(score_tables(_with_titles(columns, systems, tests), intervals=True))
    rows = {row[0].text: row for row in table.rows}
    caption = f"Scores with 95% intervals. {cells.runs_sentence(board)}".strip()
    if tests:
        caption += (
            f" {BETTER} better and {WORSE} worse than {baseline or f'the {_BEST}'}, by a paired t-test at "
            f"p < {board.alpha:g} after Holm's correction within the column."
        )
    return replace(table, rows=[rows[name] for name in scores], caption=caption)


def _slice_tables(standing: Standing) -> Iterator[PaperTable]:
    """For each field that a task is sliced by: one row for each value, and one column for each model and metric."""
    task, result = standing.task, standing.result
    models = [system for system in result.systems if not system.floor]
    has_chance = any("chance" in column.baselines for column in standing.columns)
    for field, metrics in task.slices.items():
        titles = {metric: result.about(metric).title for metric in metrics}
        pairs = [(system, metric) for system in models for metric in metrics]
        header = [system.name + (f": {titles[metric]}" if metrics[1:] else "") for system, metric in pairs]
        chance = task.chance_levels(field) if has_chance else {}
        rows = []
        for value, part in models[0].slices[field].items():
            estimates = [system.slices[field][value].metrics.get(metric) for system, metric in pairs]
            figures = [each.value if each else None for each in estimates] + (
                [chance[value]] if chance else []
            )
            rows.append([value, f"{part.rows:,}", *map(cells.number, figures)])
        caption = f"{task.name}, by {field}: {' and '.join(titles.values())}".rstrip(".") + "."
        yield PaperTable.of_text(
            [field, "Examples", *header, *(["chance"] if chance else [])], rows, caption, 1
        )


def _note(standing: Standing) -> str:
    sentences = [f"{standing.task.name}: {counted(len(standing.task.items), 'example')}."]
    for method, names in standing.methods.items():
        sentences.append(
            f"Chosen by {method}" + (f": {', '.join(names)}." if len(standing.methods) > 1 else ".")
        )
    for name, count in (+standing.unreadable).items():
        sentences.append(
            f"{name} gave {counted(count, 'answer')} without exactly one option (see answer_text)."
        )
    for name, count in (+standing.failed).items():
        sentences.append(f"{name} has {counted(count, 'failed example')}, scored as wrong (see error).")
    column = next((column for column in standing.columns if column.baselines), None)
    if column:
        values = [
            f"{name} {cells.number(each.value, column.about)}" for name, each in column.baselines.items()
        ]
        sentences.append(
            f"Baselines: {', '.join(values)}." if values[1:] else f"Baseline: {column.best_baseline}."
        )
    return " ".join(sentences)


def _terminal_lines(table: PaperTable) -> list[str]:
    """Intervals go on a second line, which keeps the columns narrow."""

    def figure(cell: Cell, index: int) -> str:
        return cell.text if index < table.names or not marked else cell.text + (cell.mark or " ")

    marked = any(cell.mark for row in table.rows for cell in row)
    lines = []
    for row in table.rows:
        lines.append([figure(cell, index) for index, cell in enumerate(row)])
        if any(cell.detail for cell in row):
            lines.append([cell.detail for cell in row])
    return [*paragraph(table.caption, _WIDTH), "", *grid(table.header, lines, _WIDTH, range(table.names))]
