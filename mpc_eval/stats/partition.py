"""The partition of rows into slices and independent units."""

from dataclasses import dataclass

import numpy as np

from mpc_eval.support.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Partition:
    """A cell is the rows of one unit within one group. None means the trivial index, which is faster."""

    n_cells: int
    n_groups: int = 1
    cell_of_row: Ints | None = None
    group_of_cell: Ints | None = None

    @staticmethod
    def of(
        rows: int, units: Ints | None = None, groups: Ints | None = None, n_groups: int = 1
    ) -> "Partition":
        """``units`` and ``groups`` give each row's number; by default each row is a unit, all in one group."""
        if units is None:
            return Partition(rows, n_groups, None, groups)
        keys = units if groups is None else units.astype(np.int64) * n_groups + groups
        cells, cell_of_row = np.unique(keys, return_inverse=True)
        return Partition(len(cells), n_groups, cell_of_row, None if groups is None else cells % n_groups)

    def by_cell(self, per_row: Array) -> Array:
        """[column, row] to [column, cell]."""
        return per_row if self.cell_of_row is None else _sums(per_row, self.cell_of_row, self.n_cells)

    def cells_of(self, rows: Ints) -> Ints:
        return rows if self.cell_of_row is None else self.cell_of_row[rows]

    def by_group(self, per_cell: Array) -> Floats:
        """[..., cell] to [..., group]."""
        if self.group_of_cell is None:
            return np.asarray(per_cell.sum(axis=-1, keepdims=True, dtype=np.float64))
        sums = _sums(np.atleast_2d(per_cell), self.group_of_cell, self.n_groups)
        return sums if per_cell.ndim == 2 else sums[0]

    def spread(self, per_group: Array, cells: slice = slice(None)) -> Array:
        """[..., group] to something that broadcasts against [..., cell]."""
        return per_group if self.group_of_cell is None else per_group[..., self.group_of_cell[cells]]


def _sums(columns: Array, index: Ints, size: int) -> Floats:
    sums = np.empty((len(columns), size))
    for out, column in zip(sums, columns, strict=True):
        out[:] = np.bincount(index, column, size)
    return sums
