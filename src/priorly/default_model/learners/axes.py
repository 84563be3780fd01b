"""The coordinates in which Gaussians see a row: standard scores, ranks, and levels as 0 or 1."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from priorly.data.rows import Names
from priorly.default_model.learners.bin_mapper import CODES, FEW_ROWS, BinMapper, View
from priorly.formula.nodes import Formula, Lookup, Number, clipped, or_zero
from priorly.statistics.base import check_shapes
from priorly.utils.lanes import lanes, lanewise
from priorly.utils.records import Array, record
from priorly.utils.threads import in_parallel, spans

REACH = 6.0
"""Standard scores are clipped to this, so that a wild value has bounded evidence."""


@record("standardised_axes")
class Axes:
    """First the standard scores of some numbers, then axes that are looked up by code.

    Each axis has mean zero, and is zero where its feature is not known.
    """

    features: Array
    """Each axis's position in the grid."""
    mean: Array
    scale: Array
    tables: Array

    def __post_init__(self) -> None:
        check_shapes((len(self.features) - len(self.mean), CODES), self.tables)
        check_shapes(self.mean.shape, self.scale)

    @cached_property
    def used(self) -> Array:
        """The features that have an axis."""
        return np.flatnonzero(np.bincount(self.features))

    def reader(self, view: View) -> Callable[[slice], Array]:
        """Return a function that gives a run of rows as a 1 followed by their coordinates."""
        rows, codes = view.rows, view.codes
        if len(codes) > FEW_ROWS:
            numbers = rows.reader(self._names(view.grid))
            return lambda run: self._coordinates(numbers(run), codes[run])
        z = view.once(self, lambda: self._coordinates(rows.numbers(self._names(view.grid)), codes))
        return z.__getitem__

    def _names(self, grid: BinMapper) -> Names:
        return tuple(grid.columns[j] for j in self.features[: len(self.mean)].tolist())

    def _coordinates(self, x: Array, codes: Array) -> Array:
        z = np.empty((len(codes), 1 + len(self.features)))
        z[:, 0] = 1
        if len(self.mean):
            _standardise(x, self.mean, self.scale, z)
            if not codes.all():
                z[:, 1 : 1 + len(self.mean)] *= codes[:, self.features[: len(self.mean)]] > 0
        if len(self.tables):
            _look_up(codes, self.features[len(self.mean) :] % codes.shape[1], self.tables, z)
        return z

    def each(self, view: View, job: Callable[[Array, slice], None], width: int = 0) -> None:
        """Call `job(coordinates, run)` on all the rows, on all cores."""
        read = self.reader(view)
        runs = spans(len(view.codes), len(self.features) + width, 1 << 18)
        in_parallel(lambda run: job(read(run), run), runs)

    def by_feature(self, amounts: Array, n_features: int) -> Array:
        """Sum an array of (..., axes, classes) over the axes of each feature of the grid."""
        return (self.features == np.arange(n_features)[:, None]).astype(float) @ amounts

    def formulas(self, grid: BinMapper, codes: list[Formula]) -> list[Formula]:
        """Write each axis as an expression."""
        axes: list[Formula] = []
        for j, mean, scale in zip(self.features, self.mean, self.scale, strict=False):
            x = clipped(Number(grid.columns[j]), mean - REACH / scale, mean + REACH / scale)
            axes.append(or_zero((x - float(mean)) * float(scale)))
        for j, table in zip(self.features[len(axes) :], self.tables, strict=True):
            axes.append(Lookup(codes[j], table[: grid.sizes[j]]))
        return axes


@lanewise(lambda x, *_: x.size)
def _standardise(x: Array, mean: Array, scale: Array, z: Array) -> None:
    for i in lanes(len(x), 1):
        for j in lanes(len(mean)):
            score = (x[i, j] - mean[j]) * scale[j]  # `fmax` makes NaN a number, to be zeroed.
            z[i, np.uintp(1 + j)] = np.fmin(np.fmax(score, -REACH), REACH) * (score == score)


@lanewise(lambda codes, features, *_: len(codes) * len(features))
def _look_up(codes: Array, features: Array, tables: Array, z: Array) -> None:
    first = z.shape[1] - len(features)
    for i in lanes(len(codes), 1):
        for a in lanes(len(features)):
            z[i, np.uintp(first + a)] = tables[a, codes[i, np.uintp(features[a])]]
