"""A sparse contingency table: class counts for each combination of levels that was seen."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from priorly.data.factor import number_distinct
from priorly.data.labels import Labels
from priorly.data.rows import Codes
from priorly.statistics.base import Names, Statistic, add_totals, check_shapes, take_or_zero
from priorly.statistics.counts import ColumnCounts, LevelCounts, check_size, class_counts
from priorly.utils.errors import InputError
from priorly.utils.hashing import row_keys
from priorly.utils.records import Array, record


@record("contingency_table")
class ContingencyTable(Statistic):
    """`table[i, class]` is the weight of the rows whose levels are `cells[i]`.

    A cell holds positions among the keys in `margins`, with -1 for a blank.
    """

    margins: ColumnCounts
    cells: Array
    table: Array

    def __post_init__(self) -> None:
        check_shapes((len(self.table), len(self.columns)), self.cells)
        if self.cells.min(initial=0) < -1 or (self.cells >= _sizes(self.margins)).any():
            raise InputError("A combination holds a level that does not exist.")

    @property
    def columns(self) -> Names:  # type: ignore[override]
        return self.margins.columns

    @classmethod
    def of(cls, columns: Names, codes: Codes, labels: Labels, loose: bool) -> Self:
        """Count the combinations in some rows."""
        margins = ColumnCounts.of(columns, codes, labels, loose)
        ids, first = number_distinct(row_keys(codes.matrix))
        check_size(" x ".join(columns[:3]), len(first), len(labels.classes))
        (table,) = class_counts(ids[:, None], [len(first)], labels)
        return cls._sorted(
            margins, recoded(Codes(codes.matrix[first], codes.levels), margins), table
        )

    def plus(self, other: Self, sign: int = 1) -> Self:
        other = other.spelt_as(self) if sign < 0 else other
        both = self.margins.plus(other.margins)
        cells = np.concatenate([self._in(both), other._in(both)])
        _, first, ids = np.unique(row_keys(cells), return_index=True, return_inverse=True)
        check_size(" x ".join(self.columns[:3]), len(first), self.table.shape[1])
        mine, theirs = (
            np.column_stack([np.bincount(at, weights, len(first)) for weights in side.table.T])
            for side, at in zip((self, other), np.split(ids, [len(self.cells)]), strict=True)
        )
        table = add_totals(mine, theirs, sign, "the joint table")
        result = type(self)(both, cells.take(first, axis=0), table)
        if sign > 0:
            return result
        left, kept = self.margins.plus(other.margins, sign), table.any(axis=1)
        return self._sorted(left, result._in(left)[kept], table[kept])

    def spelt_as(self, other: Self, keep_apart: bool = False) -> Self:
        """Cells that become equal are left for `plus` to add up."""
        margins = self.margins.spelt_as(other.margins, keep_apart)
        return type(self)(margins, self._in(margins), self.table)

    def for_classes(self, index: Array) -> Self:
        margins = self.margins.for_classes(index)
        return replace(self, margins=margins, table=take_or_zero(self.table, index, axis=1))

    def scaled(self, factor: float) -> Self:
        return replace(self, margins=self.margins.scaled(factor), table=factor * self.table)

    def level_counts(self) -> dict[str, LevelCounts]:
        return self.margins.level_counts()

    def keeping_levels(self, keep: Callable[[str], bool]) -> Self | None:
        margins = self.margins.keeping_levels(keep)
        if margins is None:
            return None
        if margins is self.margins:
            return self
        cells = self.cells[:, [self.columns.index(name) for name in margins.columns]]
        no_counts = tuple(LevelCounts((), counts.table[:0]) for counts in margins.counts)
        empty = type(self)(replace(margins, counts=no_counts), cells[:0], self.table[:0])
        # Adding an empty table sums the cells that have become equal.
        return type(self)(margins, cells, self.table).plus(empty)

    @property
    def n_combinations(self) -> int:
        return len(self.cells)

    @classmethod
    def _sorted(cls, margins: ColumnCounts, cells: Array, table: Array) -> Self:
        """Order the cells by content, so that they say nothing about the order of the rows."""
        order = np.argsort(row_keys(cells))
        return cls(margins, cells.take(order, axis=0), table.take(order, axis=0))

    def _in(self, margins: ColumnCounts) -> Array:
        """Return the cells as positions among other margins."""
        order = [self.columns.index(column) for column in margins.columns]
        levels = [self.margins.counts[j].keys for j in order]
        if margins.columns == self.columns and levels == [c.keys for c in margins.counts]:
            return self.cells
        return recoded(Codes(self.cells[:, order], levels), margins)


def recoded(codes: Codes, margins: ColumnCounts) -> Array:
    """Return codes as positions among the margins' keys; an unseen level is -1, like a blank."""
    cells = np.empty(codes.matrix.shape, _sizes(margins).dtype, order="F")
    for j, (levels, counts) in enumerate(zip(codes.levels, margins.counts, strict=True)):
        cells[:, j] = np.array([*counts.find(levels), -1], cells.dtype)[codes.matrix[:, j]]
    return cells


def _sizes(margins: ColumnCounts) -> Array:
    """Return the numbers of levels, in the smallest signed type that has room to spare."""
    sizes = [len(counts.keys) for counts in margins.counts]
    return np.array(sizes, np.min_scalar_type(-2 - max(sizes, default=0)))
