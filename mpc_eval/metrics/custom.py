"""Users' own metrics: a column of numbers, or a Python function. Each is a mean over rows or conversations."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import nan
from typing import Any, get_args, overload

import numpy as np
from msgspec import structs

from mpc_eval.data import values
from mpc_eval.data.conversation import Conversation
from mpc_eval.data.numbers import LARGEST, later_turns, own_numbers
from mpc_eval.data.row import Row, rows_of
from mpc_eval.data.schema import FIELDS
from mpc_eval.data.turns import KEYS
from mpc_eval.metrics.base import Coverage, Level, Metric, Statistics
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.formula import PLAIN_MEAN, Formula
from mpc_eval.support.errors import InputError, excerpt, unknown
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed
from mpc_eval.support.plugins import run_plugin

_DIRECTIONS = ("higher", "lower")
_NOT_META = {*FIELDS, *KEYS, "references", "answers", "raw_prediction"}


def column_name(spec: str) -> str:
    """The field in ``FIELD`` or ``FIELD:lower``."""
    name, _, direction = spec.rpartition(":")
    return name.strip() if name and direction.strip().lower() in _DIRECTIONS else spec


def column_metric(spec: str) -> Metric:
    """The mean of a numeric or boolean field. ``FIELD:lower`` says that lower is better."""
    name = column_name(spec)
    return Metric(
        name,
        name,
        f"The mean of the field {name!r}.",
        f"a number in {name!r}",
        partial(_column, name),
        PLAIN_MEAN,
        direction=-1 if spec != name and spec.lower().endswith("lower") else 1,
        reads_reply=False,
        default=True,
        remarks=partial(_unscored, name, "rows"),
    )


def _column(name: str, block: Block) -> Statistics | None:
    numbers = own_numbers(block.records, name)
    block.tallies[repeated(name)] += later_turns(block.records, name)
    return None if numbers is None else Statistics.of_scores(numbers)


def repeated(column: str) -> str:
    """The tally of turns that only repeat their conversation's value in this column."""
    return f"turns that repeat {column}"


def column_metric_of_conversations(metric: Metric) -> Metric:
    """A column's metric, once the file has shown that the column describes whole conversations."""
    return replace(metric, level="conversation", remarks=partial(_unscored, metric.name, "conversations"))


def _unscored(name: str, units: str, coverage: Coverage) -> Iterator[str]:
    if missing := coverage.rows - coverage.counted:
        yield f"{missing:,} of {coverage.rows:,} {units} have no {name!r}, and are excluded from its mean"


@dataclass(frozen=True)
class FunctionMetric(Metric):
    """What ``@mpc_eval.metric`` returns: a metric that can still be called as the plain function."""

    function: Callable[[Any], Any] = field(kw_only=True)

    def __call__(self, rows: Any) -> Any:
        return self.function(rows)

    @property
    def skips_silence(self) -> bool:
        return not self.counts_silence


@overload
def metric(function: Callable[[Row], float | None], /) -> FunctionMetric: ...


@overload
def metric(
    function: Callable[[Any], Any],
    /,
    *,
    name: str | None = ...,
    title: str | None = ...,
    level: Level = ...,
    batch: bool = ...,
    lower_is_better: bool = ...,
    range: tuple[float, float] | None = ...,
    needs: Names = ...,
) -> FunctionMetric: ...


@overload
def metric(
    *,
    name: str | None = ...,
    title: str | None = ...,
    level: Level = ...,
    batch: bool = ...,
    lower_is_better: bool = ...,
    range: tuple[float, float] | None = ...,
    needs: Names = ...,
) -> Callable[[Callable[[Any], Any]], FunctionMetric]: ...


def metric(
    function: Callable[[Any], Any] | None = None,
    /,
    *,
    name: str | None = None,
    title: str | None = None,
    level: Level = "row",
    batch: bool = False,
    lower_is_better: bool = False,
    range: tuple[float, float] | None = None,
    needs: Names = None,
) -> Any:
    """Turn a function into a metric. The score is the mean of the numbers that the function returns.

    Args:
        function: Takes a row or a conversation, and returns a number, or None to skip it.
        name: The metric's name in options and JSON. The default is the function's name.
        title: The heading in tables. The default is the name.
        level: With ``"row"``, the function gets a ``Row`` for each reply or turn. With ``"conversation"``, it gets
            each whole ``Conversation``, and every conversation has the same weight.
        batch: Whether the function takes a list, and returns one result for each item.
        lower_is_better: Sets the direction of verdicts and gates.
        range: The lowest and highest possible value. Confidence intervals stay within it.
        needs: Fields without which a row or conversation is skipped.

    Returns:
        A metric for the option ``metrics``, which can still be called as the plain function.

    Example:
        >>> import mpc_eval
        >>> @mpc_eval.metric(level="conversation")
        ... def turns(conversation):
        ...     return len(conversation.turns)
        >>> log = [{"turns": [["Ana", "Ready?"], ["Bo", "Yes."]]}]
        >>> mpc_eval.score(log, metrics=[turns]).scores()
        {'turns': 2.0}
    """
    if level not in get_args(Level):
        raise unknown("level", level, get_args(Level))
    if range is not None and not range[0] < range[1]:
        raise InputError(f"the range {excerpt(range)} must be (lowest, highest)")
    formula = PLAIN_MEAN if range is None else replace(PLAIN_MEAN, lowest=range[0], highest=range[1])

    def make(function: Callable[[Any], Any]) -> FunctionMetric:
        own_name = name or getattr(function, "__name__", "<lambda>")
        if own_name == "<lambda>" or listed(own_name) != [own_name]:
            raise InputError('a metric needs a name without commas, as in mpc_eval.metric(f, name="polite")')
        caller = _Caller(own_name, function, level, batch, listed(needs), formula)
        return FunctionMetric(
            own_name,
            title or own_name,
            (inspect.getdoc(function) or "A function of your own.").partition("\n")[0],
            " and ".join(listed(needs)) or ("prediction" if level == "row" else "whole conversations"),
            caller.statistics,
            formula,
            direction=-1 if lower_is_better else 1,
            level=level,
            reads_reply=False,
            sparse=bool(needs),
            may_skip=not needs,
            default=True,
            counts_silence=level != "row" or "should_reply" in listed(needs),
            function=function,
        )

    return make if function is None else make(function)


@dataclass(frozen=True)
class _Caller:
    """Runs a user's function on a block, and names the row on which it fails."""

    name: str
    function: Callable[[Any], Any]
    level: Level
    batch: bool
    needs: list[str]
    formula: Formula

    def statistics(self, block: Block) -> Statistics | None:
        rows = rows_of(block.records)
        candidates = block.first_rows
        if self.level == "row":
            candidates = block.everywhere if "should_reply" in self.needs else ~block.records.silent
        usable = [index for index in np.flatnonzero(candidates).tolist() if self._is_usable(rows[index])]
        rows = [rows[index] for index in usable]
        answers = (
            self._ask_batch(rows) if self.batch else [self._ask(self._argument(row), row) for row in rows]
        )
        scores = np.full(block.size, np.nan)
        scores[usable] = [self._checked(answer, row) for answer, row in zip(answers, rows, strict=True)]
        return Statistics.of_scores(scores)

    def _argument(self, row: Row) -> Row | Conversation:
        if self.level == "row" or row.conversation is None:
            return row
        # The list of turns is a copy, since the other metrics read the same conversation.
        meta = {
            name: str(row[name])
            for name in row
            if name not in _NOT_META and isinstance(row[name], str | int | float)
        }
        return structs.replace(row.conversation, turns=list(row.conversation.turns), meta=meta)

    def _is_usable(self, row: Row) -> bool:
        return all(row.get(name) not in (None, [], {}) for name in self.needs)

    def _ask(self, argument: Any, row: Row) -> Any:
        try:
            return self._call(argument)
        except InputError:
            raise
        except (Exception, SystemExit) as error:  # an exit code must not replace the gate's verdict
            raise self._error(row, f"raised {type(error).__name__}: {error}") from error

    def _ask_batch(self, rows: Sequence[Row]) -> Sequence[Any]:
        if not rows:
            return []
        try:
            answers = self._ask(list(map(self._argument, rows)), rows[0])
        except InputError:
            if len(rows) > 1:  # bisection finds the row that causes the error, if there is one
                self._ask_batch(rows[: len(rows) // 2])
                self._ask_batch(rows[len(rows) // 2 :])
            raise
        answers = values.plain(answers)
        if not isinstance(answers, list | tuple) or len(answers) != len(rows):
            size = f"the {len(rows):,} rows from this one on"
            raise self._error(
                rows[0], f"returned {excerpt(answers)} for {size}; it must give a number for each"
            )
        return answers

    def _call(self, argument: Any) -> Any:
        answer = self.function(argument)
        # A generator raises its errors only when it is read.
        return list(answer) if isinstance(answer, Iterator) else answer

    def _checked(self, answer: Any, row: Row) -> float:
        if answer is None:
            return nan
        number = values.plain(answer)
        if not isinstance(number, int | float) or not abs(number) < LARGEST:
            raise self._error(
                row, f"returned {excerpt(answer)}, not a finite number; return None to skip a row"
            )
        if not self.formula.lowest <= number <= self.formula.highest:
            ends = f"{self.formula.lowest:g} to {self.formula.highest:g}"
            raise self._error(row, f"returned {number:g}, outside its range of {ends}")
        return number

    def _error(self, row: Row, what: str) -> InputError:
        which = "" if row.id is None else f" (id {excerpt(row.id)})"
        return InputError(f"{row.place}{which}: the metric {self.name!r} {what}")


def plugin_metrics(path: PathLike) -> list[Metric]:
    """Run a Python file that the user named, and return the metrics that it defines."""
    found = [each for each in run_plugin(path).values() if isinstance(each, Metric)]
    if not found:
        raise InputError(f"{path}: defines no metric; put @mpc_eval.metric above a function of a row")
    return list({id(each): each for each in found}.values())
