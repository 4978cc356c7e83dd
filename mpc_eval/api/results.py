"""The results that the public functions return. They add printing and data frames to the plain result types."""

from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct, structs

from mpc_eval import human_result, result
from mpc_eval.evaluation import saved_results
from mpc_eval.reports.formats import flat_rows, render
from mpc_eval.reports.notebook import notebook_html
from mpc_eval.row_table import RowTable
from mpc_eval.support.files import PathLike

if TYPE_CHECKING:
    import pandas


class _Printable:
    """Shows a result as a table, in a terminal and in a notebook."""

    __slots__ = ()

    @classmethod
    def of(cls, plain: Struct) -> Self:
        return cls(**structs.asdict(plain))

    def to_pandas(self: Any) -> "pandas.DataFrame":
        """The table that ``--format csv`` writes, as a data frame. This needs pandas."""
        return RowTable(flat_rows(self)).to_pandas()

    def __str__(self: Any) -> str:
        return render(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self: Any) -> str:
        return notebook_html(self)


class Result(_Printable, result.Result):
    """What ``score``, ``compare``, ``gate`` and ``report`` return.

    ``print(result)`` gives the command's table, and a notebook shows it as HTML. The result of a gate is false if
    a check failed, so ``assert mpc_eval.gate(...)`` works in a test.
    """

    def __eq__(self, other: object) -> bool:
        """Results are equal if they report the same, whichever files and commands made them."""
        if not isinstance(other, result.Result):
            return NotImplemented
        return structs.asdict(self) | {"provenance": None} == structs.asdict(other) | {"provenance": None}

    def __ne__(self, other: object) -> bool:
        return not self == other


class Judgements(_Printable, human_result.Judgements):
    """What ``human_score`` returns."""


class Correlations(_Printable, human_result.Correlations):
    """What ``human_correlate`` returns."""


def load_result(path: PathLike, encoding: str = "utf-8") -> Result:
    """Open a result that ``score``, ``compare`` or ``gate`` saved as JSON.

    Args:
        path: The saved file, from this release or any earlier one.
        encoding: The file's text encoding.

    Returns:
        The result, which can be rendered again or used as the baseline of a gate.

    Example:
        >>> saved = mpc_eval.render(mpc_eval.score("examples/planner.jsonl"), "json")
        >>> _ = pathlib.Path("result.json").write_text(saved)
        >>> mpc_eval.load_result("result.json").systems[0].rows
        30
    """
    return Result.of(saved_results.load_result(path, encoding))
