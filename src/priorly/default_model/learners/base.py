"""What the parts of a plan share.

A `BaseLearner` is fixed by the plan: it says which cells to count, and how much their evidence
weighs. With a statistic it gives a `FittedLearner`, which can also score a training row as if it
were new.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from priorly.data.labels import Labels
from priorly.data.rows import Names
from priorly.default_model.learners.bin_mapper import BinMapper, View
from priorly.formula.nodes import Formula
from priorly.statistics.base import Statistic, add_totals, check_shapes, take_or_zero
from priorly.statistics.counts import class_counts
from priorly.terms.base import Contribution
from priorly.terms.categorical import add_lookups
from priorly.utils.errors import InputError
from priorly.utils.lanes import lanes, lanewise
from priorly.utils.records import Array, record

Summands = Iterator[tuple[str, Formula]]
MAX_COUNTS = 20_000_000
"""Levels or words, times classes. Several arrays of that size are derived from the counts."""


@record("cell_sums")
class CellSums(Statistic):
    """`counts[cell, class]` is a total weight; `products[cell, class]` holds other sums, if any."""

    columns: Names
    counts: Array
    products: Array | None = None

    def plus(self, other: Self, sign: int = 1) -> Self:
        counts = add_totals(self.counts, other.counts, sign, "a count", prior=1)
        if self.products is None or other.products is None:
            return replace(self, counts=counts)
        products = (self.products + sign * other.products) * (counts > 0)[..., None, None]
        return replace(self, counts=counts, products=products)

    def for_classes(self, index: Array) -> Self:
        products = None if self.products is None else take_or_zero(self.products, index, axis=1)
        return replace(self, counts=take_or_zero(self.counts, index, axis=1), products=products)


@dataclass(frozen=True)
class Basis:
    """What all the parts of one model are derived with."""

    grid: BinMapper
    class_counts: Array
    unit: float
    """The weight that amounts to one independent row."""
    offset: Array | float = 0.0
    """What each bag adds for a row that has something in it."""

    @cached_property
    def shares(self) -> Array:
        """The share of each class, which is never quite zero."""
        counts = self.class_counts + 1e-3 * self.unit
        return counts / counts.sum()

    def of_rows(self, count: float, k: int) -> str:
        """Say how many of a class's rows a count is."""
        size = self.class_counts[k]
        return f"{count if count > 1e-9 * size else 0:.10g} of {size:.10g} rows"


@dataclass(frozen=True)
class HeldOutRows:
    """Training rows that are scored as if they were new. Weights are in units of a row."""

    view: View
    classes: Array
    weights: Array
    own: Array
    """The weight to take out of the statistics when scoring each row."""
    recurs: Array
    """Whether equal rows remain when that is done."""
    first: Array
    """The first judge of each judge's case."""


@record()
class BaseLearner(ABC):
    """Some candidate evidence, with a weight for each of its variants."""

    weights: Array

    @abstractmethod
    def measure(self, view: View, labels: Labels) -> Statistic:
        """Return the statistic of some training rows."""

    @abstractmethod
    def fitted(self, statistic: Any, basis: Basis) -> "FittedLearner":
        """Derive the evidence."""


class FittedLearner(ABC):
    """The weighted evidence of one part."""

    columns: Names = ()
    """What it reads beyond the grid."""

    @abstractmethod
    def held_out(self, judges: HeldOutRows) -> Array:
        """Return unweighted evidence, each row without itself, as (variants, classes, rows)."""

    @abstractmethod
    def add(self, view: View, scores: Array) -> None:
        """Add to `scores[row, class]`."""

    @abstractmethod
    def explain(self, view: View, credit: Array) -> list[Contribution]:
        """Add to `credit[row, feature of the grid, class]`, and return whatever else there is."""

    def counted(self, view: View, j: int, row: int, k: int) -> str:
        """Show the counts of class k behind a row's value of feature j, if this part has them."""
        return ""

    @abstractmethod
    def formula(self, codes: list[Formula]) -> Summands:
        """Write the evidence, given the grid's codes as expressions."""


@dataclass(frozen=True)
class Ratios:
    """Estimates of P(class | cell) / P(class), which are linear in the counts."""

    table: Array
    own: Array
    """How much of a cell's P(class | cell) each unit of weight in that cell supplies."""

    def refined(self, counts: Array, shares: Array, m: float) -> "Ratios":
        """Return the m-estimates from some counts, with these estimates as their prior."""
        size = counts.sum(axis=1) + m
        return Ratios((counts / shares + m * self.table) / size[:, None], (1 + m * self.own) / size)


FLAT = Ratios(np.ones((1, 1)), np.zeros(1))


class Tables(FittedLearner):
    """Evidence that is looked up: a row falls in one cell of each of some tables."""

    floor = 1e-6
    """Added to each ratio, so that no cell rules a class out."""
    features: Array
    """Each table's position in the grid, if the tables are of single columns."""

    def __init__(self, variants: list[Ratios], sizes: Array, weights: Array, basis: Basis) -> None:
        """Take the cells of all the tables in a row, and a weight per variant and table."""
        check_shapes((int(sizes.sum()), len(basis.shares)), *(r.table for r in variants))
        self.variants = variants
        self.sizes = sizes
        self.starts = np.cumsum(sizes) - sizes
        self.weights = weights.reshape(len(variants), len(sizes))
        self.basis = basis

    @abstractmethod
    def cells(self, view: View) -> Array:
        """Return each row's cell in each table."""

    @cached_property
    def evidence(self) -> Array:
        pairs = zip(self.variants, self.weights, strict=True)
        return sum(self._logs(r.table) * w.repeat(self.sizes)[:, None] for r, w in pairs)  # type: ignore[return-value]

    def table(self, j: int) -> Array:
        """Return the evidence of one table's cells."""
        return self.evidence[self.starts[j] : self.starts[j] + self.sizes[j]]

    def held_out(self, judges: HeldOutRows) -> Array:
        return self.held_out_at(
            np.ascontiguousarray(self.cells(judges.view).T) + self.starts[:, None], judges
        )

    def held_out_at(self, cells: Array, judges: HeldOutRows) -> Array:
        """Score rows whose cells, numbered through all the tables, are `cells[table, row]`."""
        n_tables, n_rows = cells.shape
        n_classes = len(self.basis.shares)
        out = np.empty((len(self.variants), n_tables, n_classes, n_rows), np.float32)
        amounts = (judges.own / self.basis.shares[judges.classes]).astype(np.float32)
        for ratios, block in zip(self.variants, out, strict=True):
            own = ratios.own.astype(np.float32).take(cells) * amounts
            _without(
                ratios.table.T.astype(np.float32, order="C"), cells, judges.classes, own, block
            )
        np.maximum(out, 0, out=out)
        out += np.float32(self.floor)
        return np.log(out, out=out).reshape(-1, n_classes, n_rows)

    def add(self, view: View, scores: Array) -> None:
        add_lookups(self.cells(view), self.starts, self._in_order, self.evidence, scores)

    @cached_property
    def _in_order(self) -> Array:
        return np.arange(len(self.evidence))

    def _logs(self, ratios: Array) -> Array:
        return np.log((ratios + self.floor) / (1 + self.floor))


def check_cells(view: View, n_classes: int) -> None:
    """Refuse columns whose tables would fill the memory. A number needs a few ranges."""
    sizes = {name: len(view.rows.factor(name).values) for name in view.grid.categorical}
    sizes |= dict.fromkeys(view.grid.numeric, 6)
    if (total := sum(sizes.values())) * n_classes > MAX_COUNTS:
        raise InputError(
            f"The columns have {total:,} levels and ranges, most of all "
            f"{max(sizes, key=sizes.__getitem__)!r}, and there are {n_classes:,} classes; the "
            f"default model's limit on their product is {MAX_COUNTS:,}. Ignore or group columns."
        )


def count_cells(view: View, cells: Array, sizes: Array, labels: Labels) -> CellSums:
    """Count the rows in each cell of some tables."""
    return CellSums(view.grid.columns[:1], np.vstack(class_counts(cells, sizes.tolist(), labels)))


@lanewise(lambda *arrays: arrays[-1].size)
def _without(ratios: Array, cells: Array, classes: Array, own: Array, out: Array) -> None:
    for t in lanes(len(cells), 2):
        for k in lanes(len(ratios), 1):
            for i in lanes(len(classes)):
                out[t, k, i] = ratios[k, np.uintp(cells[t, i])]
        for i in lanes(len(classes)):
            out[t, classes[i], i] -= own[t, i]
