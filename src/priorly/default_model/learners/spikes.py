"""Single ranges of a number whose classes are unlike their neighbours', such as a special code."""

from functools import cached_property

import numpy as np

from priorly.data.labels import Labels
from priorly.default_model.learners.base import (
    BaseLearner,
    Basis,
    CellSums,
    FittedLearner,
    HeldOutRows,
    Summands,
    Tables,
)
from priorly.default_model.learners.bin_mapper import View
from priorly.default_model.learners.main_effects import Curves
from priorly.formula.nodes import Formula, Lookup
from priorly.statistics.base import Statistic, check_shapes
from priorly.terms.base import Contribution
from priorly.utils.records import Array, record


@record("point_masses")
class Spikes(BaseLearner):
    """In each of some ranges, its own evidence less that of its column's smooth curve.

    A curve has one weight for all its ranges, so it cannot be smooth in most and sharp in a few.
    """

    features: Array
    """Each range's column, as a position in the grid."""
    codes: Array

    def __post_init__(self) -> None:
        check_shapes(self.weights.shape, self.features, self.codes)

    def measure(self, view: View, labels: Labels) -> Statistic:
        return Curves(np.zeros(0)).measure(view, labels)

    def fitted(self, statistic: CellSums, basis: Basis) -> FittedLearner:
        curves = Curves(np.zeros(2 * len(basis.grid.numeric))).fitted(statistic, basis)
        assert isinstance(curves, Tables)
        return _Spikes(self, curves)


class _Spikes(FittedLearner):
    def __init__(self, part: Spikes, curves: Tables) -> None:
        self.part, self.curves = part, curves
        self.cells = curves.starts[part.features] + part.codes

    @cached_property
    def evidence(self) -> Array:
        smooth, sharp = (np.log(r.table[self.cells] + Tables.floor) for r in self.curves.variants)
        return (sharp - smooth) * self.part.weights[:, None]

    def within(self, view: View) -> Array:
        """Say of each row and range whether the row is in it."""
        return view.codes[:, self.part.features] == self.part.codes

    def held_out(self, judges: HeldOutRows) -> Array:
        cells = np.repeat(self.cells[:, None], len(judges.classes), axis=1)
        smooth, sharp = np.split(self.curves.held_out_at(cells, judges), 2)
        return (sharp - smooth) * self.within(judges.view).T[:, None]

    def add(self, view: View, scores: Array) -> None:
        scores += self.within(view) @ self.evidence

    def explain(self, view: View, credit: Array) -> list[Contribution]:
        for j, rows, own in zip(
            self.part.features, self.within(view).T, self.evidence, strict=True
        ):
            credit[rows, j] += own
        return []

    def formula(self, codes: list[Formula]) -> Summands:
        grid = self.curves.basis.grid
        for j in np.unique(self.part.features).tolist():
            own, table = self.part.features == j, np.zeros((grid.sizes[j], self.evidence.shape[1]))
            table[self.part.codes[own]] = self.evidence[own]
            yield grid.numeric[j], Lookup(codes[j], table)
