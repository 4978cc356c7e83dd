"""Replies that have ids, and references that have none: are the references in the order of the file, or of the ids?"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from math import sqrt
from typing import NamedTuple

from mpc_eval.data.mapped import MappedTable
from mpc_eval.data.references import ReferenceFile, keys_in
from mpc_eval.data.schema import holds_references
from mpc_eval.data.values import Key
from mpc_eval.support.errors import InputError
from mpc_eval.support.names import natural_order

_SAMPLED_ROWS = 2000
_SAMPLED_CHARACTERS = 500

Blocks = Callable[[], Iterable[MappedTable]]


class IdOrder(NamedTuple):
    """A column with one id for each reference."""

    column: str
    ids: list[Key]
    """In the order of the file."""
    replies: list[str]
    """The replies of the first rows."""

    @staticmethod
    def read(column: str, blocks: Iterable[MappedTable], size: int) -> "IdOrder | None":
        """None unless the column has ``size`` different ids. Several systems or runs may repeat them."""
        replies: dict[Key | None, str] = {}
        with suppress(InputError):
            for block in blocks:
                keys = keys_in(block.table, (column,))
                texts = [""] * len(keys)
                if len(replies) < _SAMPLED_ROWS and "prediction" in block.columns:
                    texts = _texts(block, "prediction", range(len(keys)))
                for key, text in zip(keys, texts, strict=True):
                    replies.setdefault(key, text)
        ids = [key for key in replies if key is not None]
        if not len(ids) == len(replies) == size:
            return None
        return IdOrder(column, ids, list(replies.values())[:_SAMPLED_ROWS])

    def ranks(self) -> list[int]:
        """Each id's position in natural order, where ``a2`` is before ``a10``."""
        keys = self.ids if self.are_integers() else [natural_order(str(key)) for key in self.ids]
        ranks = [0] * len(keys)
        for rank, row in enumerate(sorted(range(len(keys)), key=keys.__getitem__)):
            ranks[row] = rank
        return ranks

    def are_integers(self) -> bool:
        return set(map(type, self.ids)) == {int}

    def are_row_numbers(self) -> bool:
        return self.are_integers() and int(max(self.ids)) - int(min(self.ids)) < len(self.ids)

    def advantage(self, ranks: Sequence[int], gold: ReferenceFile) -> float:
        """How much more the replies resemble the references in the order of the ids than in the order of the file.

        This is the statistic of a paired sign-flip test, so it is about standard normal if neither order is better.
        """
        field = next(filter(holds_references, gold.whole.columns), None)
        if field is None:
            return 0.0
        rows = range(len(self.replies))
        in_file_order, in_id_order = (_texts(gold.whole, field, each) for each in (rows, ranks[: len(rows)]))
        gains = [
            _similarity(reply, by_id) - _similarity(reply, by_file)
            for reply, by_id, by_file in zip(self.replies, in_id_order, in_file_order, strict=True)
        ]
        return sum(gains) / (sqrt(sum(gain**2 for gain in gains)) or 1)


def _texts(block: MappedTable, field: str, rows: Sequence[int]) -> list[str]:
    cells = block.table.take(rows).values(block.columns[field])
    return [str(cell)[:_SAMPLED_CHARACTERS] if isinstance(cell, str | list) else "" for cell in cells]


def _similarity(first: str, second: str) -> float:
    """The Jaccard index of character trigrams, which needs no tokeniser for any script."""
    one, other = ({text[i : i + 3] for i in range(len(text) - 2)} for text in (first.lower(), second.lower()))
    return len(one & other) / (len(one | other) or 1)
