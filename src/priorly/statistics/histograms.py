"""Histograms by class, whose bins widen by doubling so that any two can be merged."""

from dataclasses import replace
from typing import Self

import numpy as np

from priorly.data.labels import Labels
from priorly.data.rows import Rows
from priorly.statistics.base import Names, Statistic, add_totals, check_shapes, take_or_zero
from priorly.statistics.counts import class_counts
from priorly.statistics.moments import LARGEST, refuse_too_large
from priorly.utils.records import Array, record
from priorly.utils.threads import in_parallel

MAX_BINS = 4096  # A judgement: far finer than a usual bandwidth, yet small in a model file.


@record("histogram")
class Histogram:
    """`table[i, class]` is the weight in the bin that starts at `edges[i]` and is `width` wide.

    While a column has at most `MAX_BINS` distinct values the width is zero, and the edges are
    those values. Past that it is the smallest power of two that leaves so few bins occupied. It
    depends only on the set of values, so batches give the bins of one fit. Forgetting keeps it.
    """

    edges: Array
    width: float
    table: Array

    def __post_init__(self) -> None:
        check_shapes((len(self.edges), self.table.shape[-1]), self.table)

    @classmethod
    def of(cls, values: Array, labels: Labels) -> Self:
        """Count one column's values."""
        known = ~np.isnan(values)
        width = _width(np.unique(values[known]), 0.0)
        snapped = _snapped(values, width)
        edges = np.unique(snapped[known])
        codes = np.where(known, np.searchsorted(edges, snapped), -1)
        return cls(edges, width, class_counts(codes[:, None], [len(edges)], labels)[0])

    def plus(self, other: Self, sign: int, column: str) -> Self:
        """Add or subtract another histogram, on bins wide enough for both."""
        both = np.union1d(self.edges, other.edges)
        width = _width(both, max(self.width, other.width))
        edges = np.unique(_snapped(both, width))
        tables = np.zeros((2, len(edges), self.table.shape[1]))
        for histogram, table in zip((self, other), tables, strict=True):
            np.add.at(
                table, np.searchsorted(edges, _snapped(histogram.edges, width)), histogram.table
            )
        table = add_totals(tables[0], tables[1], sign, f"column {column!r}", prior=1)
        kept = table.any(axis=1)
        return type(self)(edges[kept], width, table[kept])


@record("histograms", histograms="grids")
class Histograms(Statistic):
    """The histograms of several columns."""

    columns: Names
    histograms: tuple[Histogram, ...]

    @classmethod
    def of(cls, columns: Names, rows: Rows, labels: Labels) -> Self:
        """Count each column's values."""

        def measure(column: str) -> Histogram:
            values = rows.number(column).astype(float)
            if (np.abs(values) > LARGEST).any():
                refuse_too_large(rows, (column,))
            return Histogram.of(values, labels)

        return cls(columns, tuple(in_parallel(measure, columns, rows.n_rows * len(columns))))

    def plus(self, other: Self, sign: int = 1) -> Self:
        mine = dict(zip(self.columns, self.histograms, strict=True))
        for column, histogram in zip(other.columns, other.histograms, strict=True):
            held = mine.get(column) or Histogram(histogram.edges[:0], 0.0, histogram.table[:0])
            mine[column] = held.plus(histogram, sign, column)
        return type(self)(tuple(mine), tuple(mine.values()))

    def scaled(self, factor: float) -> Self:
        histograms = (replace(each, table=factor * each.table) for each in self.histograms)
        return replace(self, histograms=tuple(histograms))

    def for_classes(self, index: Array) -> Self:
        histograms = (
            replace(histogram, table=take_or_zero(histogram.table, index, axis=1))
            for histogram in self.histograms
        )
        return replace(self, histograms=tuple(histograms))


def _snapped(values: Array, width: float) -> Array:
    """Round down to a multiple of the width, which is exact as that is a power of two."""
    with np.errstate(over="ignore", invalid="ignore"):
        cells = values / width if width else values
        return (
            np.where(np.abs(cells) < 2.0**53, np.floor(cells) * width, values) if width else values
        )


def _width(ordered: Array, least: float) -> float:
    """Return the narrowest width, from `least` up, that leaves few enough bins occupied."""

    def fits(width: float) -> bool:
        return bool(np.count_nonzero(np.diff(_snapped(ordered, width))) < MAX_BINS)

    if fits(least):
        return least
    low = int(np.frexp(least or np.diff(ordered).min())[1]) - 1
    high = int(np.frexp(np.abs(ordered).max())[1])
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if fits(2.0**middle) else (middle, high)
    return 2.0**high
