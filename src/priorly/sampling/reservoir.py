"""A bounded, uniform sample of rows.

Each row draws a uniform random key, and the rows with the lowest keys are kept (bottom-k sampling).
So the samples of batches merge into a sample of the whole, in any grouping.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from priorly.data.batches import Batch
from priorly.data.labels import Classes, Labels
from priorly.data.rows import Rows
from priorly.data.schema import Schema
from priorly.sampling.stacking import stacked, takeable
from priorly.utils.records import Array

# These limits are judgements. A sample of a wide table has fewer rows, so that it holds about
# _MAX_CELLS cells (8 MB), but never fewer than the first of its two limits.
LARGE = 1_000, 20_000
"""For held-out estimates, plots and diagnostics. 20,000 rows give an accuracy to within 0.7%."""
SMALL = 24, 2_000
"""For importance, which every fit and update pays for."""
_MAX_CELLS = 1_000_000
_MAX_PENDING = 32


@dataclass(frozen=True)
class _Details:
    """What a large sample keeps about each row besides its features and its weight."""

    classes: Classes
    codes: Array
    keys: Array
    indices: Array
    """Where the rows are in the user's data."""

    @classmethod
    def concatenated(cls, parts: Sequence["_Details"], loose: bool) -> "_Details":
        classes = reduce(lambda a, b: a.joined(b, loose), (part.classes for part in parts))
        columns = [
            (classes.find(p.classes.labels, loose)[p.codes], p.keys, p.indices) for p in parts
        ]
        return cls(classes, *map(np.concatenate, zip(*columns, strict=True)))

    def take(self, rows: Array) -> "_Details":
        return _Details(self.classes, self.codes[rows], self.keys[rows], self.indices[rows])


@dataclass(frozen=True)
class Reservoir:
    """Sampled rows, in the order in which they came. They share no memory with the data."""

    rows: Rows
    weights: Array
    capacity: int
    n_seen: int
    total_weight: float
    """The weight of all the rows that were seen."""
    details: _Details | None = None

    @classmethod
    def of(cls, batch: Batch, threshold: float = 1.0) -> "Reservoir":
        """Take a large sample of one batch of a pass, skipping keys above `threshold`."""
        rows, labels, table = batch.rows, batch.labels, batch.rows.table
        capacity = _capacity(rows.schema.width + 1, LARGE)
        keys = np.random.default_rng([table.first_row, table.n_rows]).random(table.n_rows)
        chosen = _lowest(keys, capacity, threshold)
        details = _Details(labels.classes, labels.codes, keys, table.row_indices()).take(chosen)
        copy, weight = stacked([rows], chosen), float(labels.totals.sum())
        return cls(copy, labels.weights[chosen], capacity, rows.n_rows, weight, details)

    @classmethod
    def small(cls, batch: Batch) -> "Reservoir":
        """Take a small sample without labels, in a time that does not grow with the batch.

        Its keys are drawn on merging. Separate updates all start at row 0, and would share them.
        """
        rows, labels = batch.rows, batch.labels
        capacity = _capacity(rows.schema.width, SMALL)
        chosen = _choice(rows.n_rows, capacity, seed=rows.n_rows)
        # Taking the rows first saves converting the whole of a matrix of integers.
        whole_matrix = getattr(rows.table.matrix, "shape", (0, -1))[1] == len(rows.table.names)
        copy = stacked([rows.take(chosen)]) if whole_matrix else stacked([rows], chosen)
        return cls(copy, labels.weights[chosen], capacity, rows.n_rows, float(labels.totals.sum()))

    @classmethod
    def merged(cls, samples: Sequence["Reservoir"], schema: Schema) -> "Reservoir":
        """Return a sample of all the samples' data, under a schema that covers them all."""
        if len(samples) == 1:
            return samples[0]
        n_seen, capacity = sum(s.n_seen for s in samples), min(s.capacity for s in samples)
        details = None
        if parts := [s.details for s in samples if s.details]:
            details = _Details.concatenated(parts, schema.loose)
            keys = details.keys
        else:
            # The lowest k of n uniform keys are spread about evenly from 0 to k / n.
            sizes = [s.rows.n_rows for s in samples]
            scale = np.repeat([s.rows.n_rows / s.n_seen for s in samples], sizes)
            keys = np.random.default_rng(n_seen).random(len(scale)) * scale
        chosen = _lowest(keys, capacity)
        return cls(
            stacked([stacked([Rows(s.rows.table, schema) for s in samples])], chosen),
            np.concatenate([s.weights for s in samples])[chosen],
            capacity,
            n_seen,
            sum(s.total_weight for s in samples),
            details.take(chosen) if details else None,
        )

    def plus(self, other: "Reservoir") -> "Reservoir":
        """Return a sample of both samples' data."""
        return self.merged([self, other], self.rows.schema.merged(other.rows.schema))

    @property
    def threshold(self) -> float:
        """The key that a further row must be below to enter the sample."""
        is_full = self.rows.n_rows == self.capacity
        return float(self.details.keys.max()) if is_full and self.details else 1.0

    def batch(self, schema: Schema) -> Batch:
        """Return a large sample's rows, which messages then number as in the user's data."""
        assert self.details is not None
        table = replace(takeable(self.rows.table), kept=self.details.indices)
        labels = Labels(self.details.classes, self.details.codes, self.weights)
        return Batch(Rows(table, schema), labels)

    def scaled(self, factor: float) -> "Reservoir":
        """Multiply the weight of every row."""
        return replace(self, weights=factor * self.weights, total_weight=factor * self.total_weight)

    def unweighted(self, schema: Schema, max_rows: int) -> Rows:
        """Return a small sample in which each row is drawn in proportion to its weight."""
        weights, size = self.weights, min(max(max_rows, SMALL[0]), SMALL[1])
        if np.allclose(weights / weights[0], 1):
            chosen = _choice(len(weights), size, seed=0)
        else:  # Systematic resampling: evenly spaced points on the cumulative weight.
            points = (np.arange(size) + 0.5) / size * weights.sum()
            chosen = np.searchsorted(np.cumsum(weights), points)
        return stacked([Rows(self.rows.table, schema)], chosen)


def compacted(samples: tuple[Reservoir, ...], schema: Schema) -> tuple[Reservoir, ...]:
    """Merge samples once they are many or large. Merging on every update would be slow."""
    n_rows = sum(sample.rows.n_rows for sample in samples)
    if not samples or (len(samples) < _MAX_PENDING and n_rows < 3 * samples[0].capacity):
        return samples
    return (Reservoir.merged(samples, schema),)


def unlabelled(rows: Rows) -> Batch:
    """Give rows one class and a weight of 1, so that they can be sampled."""
    return Batch(rows, Labels(Classes((0,)), np.zeros(rows.n_rows, np.intp), np.ones(rows.n_rows)))


def _capacity(n_columns: int, limits: tuple[int, int]) -> int:
    return min(max(_MAX_CELLS // max(n_columns, 1), limits[0]), limits[1])


def _lowest(keys: Array, capacity: int, threshold: float = 1.0) -> Array:
    """Return, in order, the positions of the lowest keys that are within the threshold."""
    kept = np.flatnonzero(keys <= threshold)
    if len(kept) <= capacity:
        return kept
    return np.sort(kept[np.argpartition(keys[kept], capacity)[:capacity]])


def _choice(n_rows: int, size: int, seed: int) -> Array:
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, size, replace=False, shuffle=False))
