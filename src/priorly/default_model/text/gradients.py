"""What some rows say against the weights of a plan's linear text model."""

from dataclasses import replace
from typing import Self

import numpy as np

from priorly.data.rows import Names
from priorly.statistics.base import ROUNDING, Statistic, add_totals, check_shapes
from priorly.utils.records import Array, record


@record("text_gradients")
class Gradients(Statistic):
    """Sums over rows, all taken at the plan's weights, so that rows can be added and taken away."""

    columns: Names
    n_scores: int
    cells: Array
    """Ascending: where the gradient is not zero, as its column times the features plus a feature.

    The plan's scores are the first columns. One for each of the model's classes follows, which
    only the rows of a class that the plan lacks add to.
    """
    sums: Array
    support: Array
    """The weight of the rows that have each feature."""
    curvature: Array
    """For each feature, its row of the Hessian, summed. A step that divides by this is safe."""
    sketch: Array
    """A sum of random signs. Two sketches differ by about the root of the rows that differ."""

    def __post_init__(self) -> None:
        check_shapes(self.cells.shape, self.sums)
        check_shapes(self.support.shape, self.curvature)

    def plus(self, other: Self, sign: int = 1) -> Self:
        support = add_totals(self.support, other.support, sign, f"column {self.columns[0]!r}", 1)
        cells, at = np.unique(np.append(self.cells, other.cells), return_inverse=True)
        terms = np.append(self.sums, sign * other.sums)
        sums, sizes = (np.bincount(at, each, len(cells)) for each in (terms, np.abs(terms)))
        kept = (np.abs(sums) > ROUNDING * sizes) & (support > 0)[cells % len(support)]
        return replace(
            self,
            cells=cells[kept],
            sums=sums[kept],
            support=support,
            curvature=np.maximum(self.curvature + sign * other.curvature, 0) * (support > 0),
            sketch=self.sketch + sign * other.sketch,
        )

    def less(self, other: Self) -> Self:
        return self.plus(replace(other, support=np.minimum(other.support, self.support)), -1)

    def scaled(self, factor: float) -> Self:
        return replace(
            self,
            sums=factor * self.sums,
            support=factor * self.support,
            curvature=factor * self.curvature,
            sketch=factor * self.sketch,
        )

    def for_classes(self, index: Array) -> Self:
        n_features = len(self.support)
        first = int(np.searchsorted(self.cells, np.uint32(self.n_scores * n_features)))
        if first == len(self.cells):
            return self
        classes, features = np.divmod(self.cells[first:], n_features)
        moved, at = np.nonzero(classes == self.n_scores + index[:, None])
        cells = ((self.n_scores + moved) * n_features + features[at]).astype(np.uint32)
        return replace(
            self,
            cells=np.append(self.cells[:first], cells),
            sums=np.append(self.sums[:first], self.sums[first + at]),
        )

    def dense(self, columns: Array) -> Array:
        """Return some columns of the gradient, as (columns, features)."""
        out = np.zeros((len(columns), len(self.support)))
        edges = (np.array([columns, columns + 1]) * len(self.support)).astype(np.uint32)
        for row, edge, start, stop in zip(
            out, edges[0], *np.searchsorted(self.cells, edges), strict=True
        ):
            row[self.cells[start:stop] - edge] = self.sums[start:stop]
        return out
