"""What the count kinds share: evidence is `value * slope + base` for each value that is known."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from priorly.data.labels import Labels
from priorly.data.rows import Names, Rows
from priorly.formula.nodes import Apply, Evidence, Formula, Number, clipped, or_zero
from priorly.statistics.count_columns import CountBlock, CountColumns
from priorly.statistics.sums import Sums
from priorly.terms.base import ClassicalTerm, Contribution
from priorly.terms.sparse_contributions import sparse_contribution
from priorly.utils.records import Array


class LinearCountTerm(ClassicalTerm[Sums]):
    """Subclasses give two (columns, classes) tables, in which minus infinity rules a class out."""

    binary: ClassVar[bool] = False
    """Whether every value above zero counts as one."""

    @classmethod
    def measure(cls, columns: Names, rows: Rows, labels: Labels) -> Sums:
        return Sums.of(CountColumns(rows, columns, cls.binary), labels)

    @abstractmethod
    def log_tables(self) -> tuple[Array, Array]:
        """Return the evidence of each unit (if `binary`, of a one) and of a zero."""

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        return self.log_tables()

    @cached_property
    def _products(self) -> tuple[Array, Array, Array]:
        """The slopes, the bases, and the sum of the bases over the columns.

        Minus infinity would make NaN in a matrix product. So if there is any, it becomes zero, and
        each class gets a second column that counts the values which rule it out.
        """
        unit, zero = self._tables
        if min(unit.min(initial=0), zero.min(initial=0)) == -np.inf:
            unit, zero = (
                np.hstack([np.where(np.isinf(t), 0, t), np.isinf(t)]) for t in (unit, zero)
            )
        return np.ascontiguousarray(unit - zero if self.binary else unit), zero, zero.sum(axis=0)

    def add_evidence(self, rows: Rows, scores: Array) -> None:
        slope, base, all_bases = self._products
        n_classes = scores.shape[1]

        def add(values: CountBlock, blanks: CountBlock | None, run: slice) -> None:
            sums = np.empty((run.stop - run.start, len(all_bases)))
            sums[:] = all_bases
            values.add_product(slope, sums)
            if blanks is not None:
                blanks.add_product(np.ascontiguousarray(-base), sums)
            if len(all_bases) > n_classes:
                sums = np.where(sums[:, n_classes:] > 0, -np.inf, sums[:, :n_classes])
            scores[run] += sums

        CountColumns(rows, self.columns, self.binary).each(add)

    def contributions(self, rows: Rows) -> Iterator[Contribution]:
        CountColumns(rows, self.columns, self.binary).read(
            slice(0, rows.n_rows)
        )  # Refuses non-counts.
        if (matrix := rows.sparse(self.columns)) is not None:
            yield sparse_contribution(self.columns, matrix, self._evidence)
            return
        x = rows.numbers(self.columns)
        evidence = self._evidence(x, np.arange(len(self.columns)))
        yield Contribution.of_columns(self.columns, x, evidence, derivation=self._derivation)

    def formula(self) -> Evidence:
        parts: Evidence = {}
        for name, unit, zero in zip(self.columns, *self._tables, strict=True):
            x = Number(name, is_count=not self.binary)
            some: Formula = unit if self.binary else clipped(x, 1e-100, 1e100) * unit + zero
            parts[name] = or_zero(Apply("if_positive", (x, some, zero)))
        return parts

    def _evidence(self, x: Array, j: Array) -> Array:
        """Return the evidence of values `x` of columns `j`, with the classes on a last axis."""
        unit, zero = (table[j] for table in self._tables)
        x = x[..., None]
        some = unit if self.binary else np.where(x > 0, x, 1) * unit + zero
        return np.where(x > 0, some, np.where(np.isnan(x), 0, zero))

    def _derivation(self, entry: int, k: int) -> str:
        j = entry % len(self.columns)
        return f"{self.statistic.total[k, j]:.10g} in {self.statistic.count[k, j]:.10g} rows"
