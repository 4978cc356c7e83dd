"""Users' own metrics: a column of numbers, or a Python function. Each is a mean over rows."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, overload

import numpy as np

from mpc_eval.data import values
from mpc_eval.data.numbers import LARGEST, later_turns, own_numbers
from mpc_eval.data.row import Row, rows_of
from mpc_eval.metrics.base import Coverage, Metric, Statistics, exempt
from mpc_eval.metrics.block import Block
from mpc_eval.metrics.formula import PLAIN_MEAN, Formula
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed
from mpc_eval.support.plugins import run_plugin

_DIRECTIONS = ("higher", "lower")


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
        remarks=partial(_unscored, name),
    )


def _column(name: str, block: Block) -> Statistics | None:
    numbers = own_numbers(block.records, name)
    block.tallies[exempt(name)] += later_turns(block.records, name)
    return None if numbers is None else Statistics.of_scores(numbers)


def _unscored(name: str, coverage: Coverage) -> Iterator[str]:
    due = coverage.rows - coverage.tallies[exempt(name)]
    if due > coverage.counted:
        units = "rows" if due == coverage.rows else "conversations"
        yield f"{due - coverage.counted:,} of {due:,} {units} have no {name!r}, and are left out of its mean"


@dataclass(frozen=True)
class FunctionMetric(Metric):
    """What ``@mpc_eval.metric`` returns: a metric that can still be called as the plain function."""

    function: Callable[[Any], Any] = field(kw_only=True)

    def __call__(self, rows: Any) -> Any:
        return self.function(rows)


@overload
def metric(function: Callable[[Row], float], /) -> FunctionMetric: ...


@overload
def metric(
    function: Callable[[Any], Any],
    /,
    *,
    name: str | None = ...,
    title: str | None = ...,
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
    batch: bool = False,
    lower_is_better: bool = False,
    range: tuple[float, float] | None = None,
    needs: Names = None,
) -> Any:
    """Make a metric of a function from a ``Row`` to a number, or with ``batch`` from a list of rows to numbers.

    The score is the mean. ``range`` gives the lowest and highest value, which keeps intervals within them.
    Rows that lack a field in ``needs`` are left out; for all others the function must return a number.
    """
    if range is not None and not range[0] < range[1]:
        raise InputError(f"the range {excerpt(range)} must be (lowest, highest)")
    formula = PLAIN_MEAN if range is None else replace(PLAIN_MEAN, lowest=range[0], highest=range[1])

    def make(function: Callable[[Any], Any]) -> FunctionMetric:
        own_name = name or getattr(function, "__name__", "<lambda>")
        if own_name == "<lambda>" or listed(own_name) != [own_name]:
            raise InputError('a metric needs a name without commas, as in mpc_eval.metric(f, name="polite")')
        caller = _Caller(own_name, function, batch, listed(needs), formula)
        return FunctionMetric(
            own_name,
            title or own_name,
            (inspect.getdoc(function) or "A function of your own.").partition("\n")[0],
            " and ".join(listed(needs)) or "prediction",
            caller.statistics,
            formula,
            direction=-1 if lower_is_better else 1,
            reads_reply=False,
            sparse=bool(needs),
            default=True,
            function=function,
        )

    return make if function is None else make(function)


@dataclass(frozen=True)
class _Caller:
    """Runs a user's function on a block, and names the row where it goes wrong."""

    name: str
    function: Callable[[Any], Any]
    batch: bool
    needs: list[str]
    formula: Formula

    def statistics(self, block: Block) -> Statistics:
        rows = rows_of(block.records)
        served = [index for index, row in enumerate(rows) if self._serves(row)]
        rows = [rows[index] for index in served]
        answers = self._ask_batch(rows) if self.batch else [self._ask(row, row) for row in rows]
        scores = np.full(block.size, np.nan)
        scores[served] = [self._checked(answer, row) for answer, row in zip(answers, rows, strict=True)]
        return Statistics.of_scores(scores)

    def _serves(self, row: Row) -> bool:
        return all(row.get(name) not in (None, [], {}) for name in self.needs)

    def _ask(self, argument: Any, row: Row) -> Any:
        try:
            return self._call(argument)
        except InputError:
            raise
        except (Exception, SystemExit) as error:  # an exit code must not replace the gate's verdict
            raise self._fault(row, f"raised {type(error).__name__}: {error}") from error

    def _ask_batch(self, rows: Sequence[Row]) -> Sequence[Any]:
        if not rows:
            return []
        try:
            answers = self._ask(list(rows), rows[0])
        except InputError:
            if len(rows) > 1:  # halving finds the row at fault, if a single one is
                self._ask_batch(rows[: len(rows) // 2])
                self._ask_batch(rows[len(rows) // 2 :])
            raise
        answers = values.plain(answers)
        if not isinstance(answers, list | tuple) or len(answers) != len(rows):
            size = f"the {len(rows):,} rows from this one on"
            raise self._fault(
                rows[0], f"returned {excerpt(answers)} for {size}; it must give a number for each"
            )
        return answers

    def _call(self, argument: Any) -> Any:
        answer = self.function(argument)
        return (
            list(answer) if isinstance(answer, Iterator) else answer
        )  # a generator raises only when it is read

    def _checked(self, answer: Any, row: Row) -> float:
        number = values.plain(answer)
        if not isinstance(number, int | float) or not abs(number) < LARGEST:
            remedy = "to leave out rows that lack a field, give the metric needs=FIELD"
            raise self._fault(row, f"returned {excerpt(answer)}, not a finite number; {remedy}")
        if not self.formula.lowest <= number <= self.formula.highest:
            ends = f"{self.formula.lowest:g} to {self.formula.highest:g}"
            raise self._fault(row, f"returned {number:g}, outside its range of {ends}")
        return number

    def _fault(self, row: Row, what: str) -> InputError:
        which = "" if row.id is None else f" (id {excerpt(row.id)})"
        return InputError(f"{row.place}{which}: the metric {self.name!r} {what}")


def plugin_metrics(path: PathLike) -> list[Metric]:
    """Run a Python file that the user named, and give the metrics that it defines."""
    found = [each for each in run_plugin(path).values() if isinstance(each, Metric)]
    if not found:
        raise InputError(f"{path}: defines no metric; put @mpc_eval.metric above a function of a row")
    return list({id(each): each for each in found}.values())
