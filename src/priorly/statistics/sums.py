"""The totals of count columns in each class."""

from typing import Self

import numpy as np

from priorly.data.labels import Labels
from priorly.statistics.base import (
    Names,
    Statistic,
    add_totals,
    check_shapes,
    in_lanes,
    positions,
    remainder,
    take_or_zero,
    union,
)
from priorly.statistics.count_columns import CountColumns
from priorly.utils.records import Array, record


@record("sums")
class Sums(Statistic):
    """Arrays of shape (classes, columns): the sum of the values, and the weight of their rows."""

    columns: Names
    total: Array
    count: Array

    def __post_init__(self) -> None:
        check_shapes((len(self.total), len(self.columns)), self.total, self.count)

    @classmethod
    def of(cls, counted: CountColumns, labels: Labels) -> Self:
        """Sum some columns by class."""
        shape = (len(labels.classes), len(counted.columns))

        def measure(runs: list[slice]) -> tuple[Array, Array | None]:
            totals, missing = np.zeros(shape), None
            for run in runs:
                values, blanks = counted.read(run)
                values.add_totals(labels.take(run), totals)
                if blanks is not None:
                    missing = np.zeros(shape) if missing is None else missing
                    blanks.add_totals(labels.take(run), missing)
            return totals, missing

        lanes = in_lanes(measure, counted.rows.n_rows, counted.width, shape[0] * shape[1])
        count = np.broadcast_to(labels.totals[:, None], shape)
        if blanks := [missing for _, missing in lanes if missing is not None]:
            count = remainder(count, np.sum(blanks, axis=0))
        return cls(counted.columns, sum((totals for totals, _ in lanes[1:]), lanes[0][0]), count)

    def plus(self, other: Self, sign: int = 1) -> Self:
        columns = union(self.columns, other.columns)
        mine, theirs = positions(columns, self.columns), positions(columns, other.columns)
        total, count = (
            add_totals(
                take_or_zero(a, mine, 1),
                take_or_zero(b, theirs, 1),
                sign,
                "the total of a count column",
                1,
            )
            for a, b in ((self.total, other.total), (self.count, other.count))
        )
        return type(self)(columns, total, count)

    def scaled(self, factor: float) -> Self:
        return type(self)(self.columns, factor * self.total, factor * self.count)

    def for_classes(self, index: Array) -> Self:
        return type(self)(
            self.columns, take_or_zero(self.total, index), take_or_zero(self.count, index)
        )
