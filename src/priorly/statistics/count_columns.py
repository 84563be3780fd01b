"""Count columns read a block of rows at a time, whether they are dense or sparse."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from priorly.data.labels import Labels
from priorly.data.rows import Rows
from priorly.statistics.base import (
    Names,
)
from priorly.utils.kernels import kernel
from priorly.utils.records import Array
from priorly.utils.threads import in_parallel, spans

_LARGEST = 1e100  # Sums and products of counts up to this cannot overflow.


@dataclass(frozen=True)
class CountBlock:
    """A run of rows: a dense array or, with `indices` and `indptr`, the entries of a CSR one."""

    values: Array
    indices: Array | None = None
    indptr: Array | None = None

    def add_product(self, table: Array, out: Array) -> None:
        """Add these rows times `table[column, class]` to `out[row, class]`."""
        if self.indices is None or self.indptr is None:
            out += self.values @ table
        else:
            _add_product(self.values, self.indices, self.indptr, table, out)

    def add_totals(self, labels: Labels, out: Array) -> None:
        """Add each row, weighted, to `out[its class]`."""
        if self.indices is None or self.indptr is None:
            _add_rows(self.values, labels.codes, labels.weights, out)
        else:
            _add_entries(self.values, self.indices, self.indptr, labels.codes, labels.weights, out)


class CountColumns:
    """Columns read as counts or, if `binary`, as whether each value is above zero."""

    def __init__(self, rows: Rows, columns: Names, binary: bool) -> None:
        self.rows, self.columns, self.binary = rows, columns, binary
        self.matrix = rows.sparse(columns)
        if self.matrix is None:
            self.width = len(columns)
            self._dense: Callable[[slice], Array] = rows.reader(columns)
            return
        self.width = 1 + self.matrix.nnz // max(rows.n_rows, 1)
        if binary and not self.matrix.has_canonical_format:
            self.matrix = self.matrix.copy()
            self.matrix.sum_duplicates()

    def read(self, run: slice) -> tuple[CountBlock, CountBlock | None]:
        """Return the values with zero for blanks and, if there are any, a block that marks them."""
        if self.matrix is None:
            values, places = self._dense(run), ()
        else:
            indptr = self.matrix.indptr[run.start : run.stop + 1]
            entries = slice(indptr[0], indptr[-1])
            values = self.matrix.data[entries]
            places = (self.matrix.indices[entries], indptr - indptr[0])  # type: ignore[assignment]
        blanks = None
        lowest = values.min(initial=0)
        if lowest != lowest:
            blank = np.isnan(values)
            values, blanks = np.where(blank, 0, values), CountBlock(blank.astype(float), *places)
            lowest = values.min()
        if self.binary:
            return CountBlock((values > 0).astype(float), *places), blanks
        if lowest < 0 or (values.dtype.kind == "f" and float(values.max(initial=0)) > _LARGEST):
            self.rows.refuse(
                self.columns,
                lambda x: (x < 0) | (x.astype(float) > _LARGEST),
                "Negative values in data, or huge ones, cannot be counts, but {place} holds "
                "{value}. Correct the value, or model the column as 'gaussian'.",
            )
        return CountBlock(values, *places), blanks

    def each(self, job: Callable[[CountBlock, CountBlock | None, slice], None]) -> None:
        """Call `job(values, blanks, run)` on all the rows, on all cores."""
        runs = spans(self.rows.n_rows, self.width, 1 << 18)
        in_parallel(lambda run: job(*self.read(run), run), runs)


@kernel(lambda values, *_: values.size)
def _add_rows(values: Array, labels: Array, weights: Array, out: Array) -> None:
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            out[labels[i], j] += weights[i] * values[i, j]


@kernel(lambda values, *_: values.size)
def _add_entries(
    values: Array, indices: Array, indptr: Array, labels: Array, weights: Array, out: Array
) -> None:
    for i in range(len(labels)):
        totals, weight = out[labels[i]], weights[i]
        for at in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            totals[np.uintp(indices[at])] += weight * values[at]


@kernel(lambda values, _indices, _indptr, table, _out: values.size * table.shape[1])
def _add_product(values: Array, indices: Array, indptr: Array, table: Array, out: Array) -> None:
    for i in range(len(out)):
        start, stop = np.uintp(indptr[i]), np.uintp(indptr[i + 1])
        if table.shape[1] > 6:  # Enough classes to fill vector registers.
            for at in range(start, stop):
                value, j = values[at], np.uintp(indices[at])
                for k in range(table.shape[1]):
                    out[i, k] += value * table[j, k]
        else:
            for k in range(table.shape[1]):
                total = 0.0
                for at in range(start, stop):
                    total += values[at] * table[np.uintp(indices[at]), k]
                out[i, k] += total
