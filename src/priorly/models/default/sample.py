"""A bounded sample of the distinct training rows, which does not depend on their order.

Each row is hashed by its content, and each class keeps its rows with the smallest hashes. So
samples of batches add up to the sample of the whole, and a rare class is kept entire.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from priorly.base.hashing import hashes, multipliers, stirred
from priorly.base.records import Array
from priorly.columns.batches import Batch
from priorly.columns.cells import Cells
from priorly.columns.factor import Factor
from priorly.columns.labels import Labels
from priorly.columns.rows import Names, Rows
from priorly.columns.schema import Schema
from priorly.columns.table import Table, as_table
from priorly.statistics.base import ROUNDING, never_learned
from priorly.statistics.moments import LARGEST
from priorly.terms.kinds import reading_of

MAX_ROWS = 50_000
MAX_CELLS = 20_000_000
_AS_STRINGS = ("level", "text")


@dataclass(frozen=True)
class Sample:
    """Distinct rows with their summed weights, in the order of their hashes."""

    rows: Rows
    labels: Labels
    totals: Array
    """The weight of each class among all the rows that were seen."""
    n_rows: int
    complete: bool
    """Whether every row that was seen is here."""
    unlabelled: int = 0

    @classmethod
    def of(cls, batch: Batch) -> "Sample":
        """Sample one batch. The result shares no memory with it."""
        rows, labels = batch.rows, batch.labels
        return cls(rows, labels, labels.totals, rows.n_rows, True, batch.unlabelled).collapsed()

    def plus(self, other: "Sample", sign: int = 1) -> "Sample":
        """Add another sample or, if both are complete, take it away."""
        schema = self.rows.schema.merged(other.rows.schema)
        classes = self.labels.classes.joined(other.labels.classes, schema.loose)
        totals, codes = np.zeros(len(classes)), []
        for sample, factor in ((self, 1), (other, sign)):
            index = classes.find(sample.labels.classes.labels, schema.loose)
            np.add.at(totals, index, factor * sample.totals)
            codes.append(index[sample.labels.codes])
        weights = np.concatenate([self.labels.weights, sign * other.labels.weights])
        return Sample(
            stacked([Rows(sample.rows.table, schema) for sample in (self, other)]),
            Labels(classes, np.concatenate(codes), weights),
            totals,
            self.n_rows + sign * other.n_rows,
            self.complete and other.complete,
            self.unlabelled + other.unlabelled,
        ).collapsed()

    def without_empty_classes(self) -> "Sample":
        """Drop the classes that have no rows left."""
        labels = self.labels
        kept, codes = np.unique(labels.codes, return_inverse=True)
        classes = replace(labels.classes, labels=tuple(labels.classes.labels[k] for k in kept))
        return replace(
            self, labels=Labels(classes, codes, labels.weights), totals=self.totals[kept]
        )

    def collapsed(self) -> "Sample":
        """Make one row of equal ones, and keep as many as there is room for."""
        rows, labels = self.rows, self.labels
        keys = _row_hashes(rows) + hashes(labels.classes.names)[labels.codes]
        order = np.argsort(keys := stirred(keys))
        starts = np.flatnonzero(np.diff(keys[order], prepend=~keys[order[:1]]))
        weights = labels.weights[order]
        sums = np.add.reduceat(weights, starts) if len(starts) else weights
        if (weights < 0).any():
            sums[np.abs(sums) <= ROUNDING * np.add.reduceat(np.abs(weights), starts)] = 0
            if (sums < 0).any():
                raise never_learned("a comparison with the rows in memory")
        chosen, sums = order[starts][sums > 0], sums[sums > 0]
        width = 1 if rows.table.is_sparse else len(rows.schema.names)
        kept = balanced(labels.codes[chosen], min(MAX_ROWS, MAX_CELLS // max(width, 1)))
        return replace(
            self,
            rows=stacked([rows], chosen[kept]),
            labels=Labels(labels.classes, labels.codes[chosen[kept]], sums[kept]),
            complete=self.complete and len(kept) == len(chosen),
        )


def balanced(classes: Array, room: int) -> Array:
    """Return the first rows of each class, `room` at most. Only the largest classes lose any."""
    if len(classes) <= room:
        return np.arange(len(classes))
    sizes = np.bincount(classes)
    ascending = np.sort(sizes)
    quotas = (room - np.cumsum(ascending) + ascending) // np.arange(len(sizes), 0, -1)
    quota = max(quotas[np.argmax(quotas < ascending)], 1)
    by_class = np.argsort(classes.astype(np.int16), kind="stable")
    starts = np.cumsum(sizes) - sizes
    firsts = [
        by_class[start : start + min(n, quota)] for start, n in zip(starts, sizes, strict=True)
    ]
    return np.sort(np.concatenate(firsts))


def numeric_features(schema: Schema) -> Names:
    """Return the features that are read as numbers."""
    groups = schema.features.items()
    return sum((names for kind, names in groups if reading_of(kind) not in _AS_STRINGS), ())


def _strings(schema: Schema) -> list[str]:
    kinds = [kind for read in _AS_STRINGS for kind in schema.features if reading_of(kind) == read]
    names = (name for kind in kinds for name in schema.features[kind])
    return [name for name in names if name not in schema.parts]


def _row_hashes(rows: Rows) -> Array:
    numeric, strings = numeric_features(rows.schema), _strings(rows.schema)
    factors = multipliers(len(numeric) + len(strings))
    keys = np.zeros(rows.n_rows, np.uint64)

    def bits(x: Array) -> Array:
        x = np.add(x, 0.0, dtype=float, order="C")  # Adding zero makes -0.0 into 0.0.
        if not max(x.max(initial=0), -x.min(initial=0)) <= LARGEST:
            if (np.abs(x) > LARGEST).any():
                why = "The value {value} in {place} is too large. Correct it, or make it a blank."
                rows.refuse(numeric, lambda x: np.abs(x) > LARGEST, why)
            x[np.isnan(x)] = np.nan  # Blanks come with either sign.
        words = x.view(np.uint64)
        words ^= words >> np.uint64(32)
        return words

    if (matrix := rows.sparse(numeric)) is not None:
        keys += (
            type(matrix)((bits(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
            @ factors[: len(numeric)]
        )
    elif numeric and rows.n_rows:
        rows.each(
            numeric,
            lambda x, run: np.einsum("ij,j->i", bits(x), factors[: len(numeric)], out=keys[run]),
        )
    for name, factor in zip(strings, factors[len(numeric) :], strict=True):
        levels = rows.factor(name)
        keys += np.append(hashes(levels.values) * factor, np.uint64(0))[levels.codes]
    return keys


def stacked(parts: list[Rows], chosen: Array | None = None) -> Rows:
    """Copy the features of some rows, or of those `chosen` from one part, into a table of ours."""
    schema = parts[0].schema
    numeric, strings = numeric_features(schema), _strings(schema)
    picked: Any = slice(None) if chosen is None else chosen
    blocks = []
    for rows in parts:
        block = rows.sparse(numeric)
        if block is None and rows.table.matrix is None and chosen is not None:
            block = np.array([rows.number(name)[chosen] for name in numeric], float)
            blocks.append(block.reshape(len(numeric), len(chosen)).T)
        else:
            blocks.append((rows.numbers(numeric) if block is None else block)[picked])
    if all(isinstance(block, np.ndarray) for block in blocks):
        matrix = np.concatenate(blocks, dtype=float)
    else:
        from scipy import sparse

        matrix = sparse.vstack([sparse.csr_array(block) for block in blocks], "csr", float)
    factors = tuple(_joined([rows.factor(name) for rows in parts], picked) for name in strings)
    table = Table(
        (*numeric, *strings),
        matrix.shape[0],
        partial(_column, matrix, factors),
        matrix,
        loose=schema.loose,
    )
    return Rows.of_values(table, schema)


def _column(matrix: Any, factors: tuple[Factor, ...], position: int) -> Cells:
    d = matrix.shape[1]
    return as_table(matrix).column(position) if position < d else factors[position - d]


def _joined(factors: list[Factor], picked: Any) -> Factor:
    """Stack factors, with only the levels that occur."""
    index: dict[str, int] = {}
    runs = []
    for factor in factors:
        codes = factor.codes[picked]
        used = np.flatnonzero(replace(factor, codes=codes).sizes())
        renumbered = np.full(len(factor.values) + 1, -1, np.int32)
        renumbered[used] = [index.setdefault(factor.values[i], len(index)) for i in used.tolist()]
        runs.append(renumbered[codes])
    return Factor(np.concatenate(runs), list(index))
