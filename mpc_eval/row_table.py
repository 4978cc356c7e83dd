"""A table of per-row scores, which a notebook shows as HTML."""

from html import escape
from typing import TYPE_CHECKING, Any

from mpc_eval.support.errors import InputError

if TYPE_CHECKING:
    import pandas

_SHOWN_ROWS = 20


class RowTable(list[dict[str, Any]]):
    """A list of rows with the same keys. ``table["bleu1"]`` is a column."""

    def __getitem__(self, key: Any) -> Any:
        return [row[key] for row in self] if isinstance(key, str) else super().__getitem__(key)

    def to_pandas(self) -> "pandas.DataFrame":
        try:
            import pandas
        except ImportError:
            raise InputError("to_pandas needs pandas; run: pip install pandas") from None
        return pandas.DataFrame(list(self))

    def _repr_html_(self) -> str:
        def line(cells: Any, tag: str) -> str:
            texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

        header = line(self[0] if self else (), "th")
        body = "".join(line(row.values(), "td") for row in self[:_SHOWN_ROWS])
        return f"<table>{header}{body}</table><p>{len(self):,} rows</p>"
