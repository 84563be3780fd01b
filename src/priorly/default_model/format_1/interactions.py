"""What two, three or four columns say together, beyond what each says alone."""

from functools import cache, cached_property, partial

import numpy as np

from priorly.data.labels import Labels
from priorly.default_model.learners.base import (
    BaseLearner,
    Basis,
    CellSums,
    FittedLearner,
    Summands,
    Tables,
    count_cells,
    m_estimates,
)
from priorly.default_model.learners.bin_mapper import CODES, UNKNOWN, View
from priorly.formula.nodes import Formula, Lookup, add_all
from priorly.statistics.base import Statistic, check_shapes
from priorly.terms.base import Contribution
from priorly.terms.evidence_names import CompoundName, joined
from priorly.terms.value_texts import texts_of, together
from priorly.utils.lanes import lanes, lanewise
from priorly.utils.records import Array, record
from priorly.utils.threads import in_parallel, spans

ORDER = 4


@record("interactions")
class Interactions(BaseLearner):
    """Joint tables of counts, each shrunk toward the product of its margins."""

    features: Array
    """(tables, `ORDER`) positions in the grid. A smaller table ends with -1."""
    groups: Array
    """(tables, `ORDER`, `CODES`): each code's place along that axis; `UNKNOWN` keeps its own."""

    def __post_init__(self) -> None:
        check_shapes((len(self.weights), ORDER, CODES), self.groups)

    @cached_property
    def shapes(self) -> Array:
        return self.groups.max(axis=2).astype(np.intp) + 1

    @cached_property
    def steps(self) -> Array:
        """What each code of each axis adds to the number of the cell."""
        strides = self.shapes[:, ::-1].cumprod(axis=1)[:, ::-1] // self.shapes
        return (self.groups * strides[..., None]).astype(np.int32)

    def cells(self, view: View) -> Array:
        """Return each row's cell in each table."""
        cells = np.zeros((len(view.codes), len(self.features)), np.int32)
        features = self.features % view.codes.shape[1]
        in_parallel(
            lambda run: _add_steps(view.codes[run], features, self.steps, cells[run]),
            spans(len(cells), features.size),
        )
        return cells

    def measure(self, view: View, labels: Labels) -> Statistic:
        return count_cells(view, self.cells(view), self.shapes.prod(axis=1), labels)

    def fitted(self, statistic: CellSums, basis: Basis) -> FittedLearner:
        return _Crosses(self, statistic, basis)


class _Crosses(Tables):
    def __init__(self, part: Interactions, statistic: CellSums, basis: Basis) -> None:
        self.part = part
        sizes, shares = part.shapes.prod(axis=1), basis.shares
        counts = statistic.counts / basis.unit
        apart = np.ones(counts.shape)
        for shape, end, size in zip(part.shapes.tolist(), np.cumsum(sizes), sizes, strict=True):
            table, product = (a[end - size : end].reshape(*shape, -1) for a in (counts, apart))
            axes = [axis for axis in range(ORDER) if shape[axis] > 1]
            for axis in axes:
                table.swapaxes(0, axis)[UNKNOWN] = 0
            for axis in axes:
                margin = table.sum(axis=tuple(set(range(ORDER)) - {axis}), keepdims=True)
                ratios = m_estimates(1.0, margin.reshape(shape[axis], -1), shares, 4.0)
                product *= ratios.reshape(margin.shape)
        apart /= (apart @ shares)[:, None]
        joint = m_estimates(apart, counts, shares, max(8.0, len(shares)))
        self.apart = apart
        super().__init__([joint], sizes, part.weights, basis)

    def cells(self, view: View) -> Array:
        return self.part.cells(view)

    @cached_property
    def evidence(self) -> Array:
        extra = self._logs(self.variants[0]) - self._logs(self.apart)
        return extra * self.weights[0].repeat(self.sizes)[:, None]

    def explain(self, view: View, credit: Array) -> list[Contribution]:
        cells = self.cells(view)
        column = cache(partial(texts_of, view.rows))
        return [
            Contribution.of_column(
                name, together([*map(column, name.parts)]), self.table(t)[cells[:, t]]
            )
            for t, name in enumerate(self._names())
        ]

    def formula(self, codes: list[Formula]) -> Summands:
        sizes = self.basis.grid.sizes
        for t, name in enumerate(self._names()):
            axes = zip(self.part.features[t], self.part.steps[t], strict=True)
            cell = add_all(Lookup(codes[j], steps[: sizes[j]] * 1.0) for j, steps in axes if j >= 0)
            yield name, Lookup(cell, self.table(t))

    def _names(self) -> list[CompoundName]:
        columns = self.basis.grid.columns
        return [joined(columns[j] for j in row if j >= 0) for row in self.part.features]


@lanewise(lambda *arrays: ORDER * arrays[-1].size)
def _add_steps(codes: Array, features: Array, steps: Array, cells: Array) -> None:
    for i in lanes(len(codes), 1):
        for t in lanes(len(features)):
            for axis in range(ORDER):
                cells[i, t] += steps[t, axis, codes[i, np.uintp(features[t, axis])]]
