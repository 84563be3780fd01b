"""A small uniform sample of rows, on which the importance of columns is measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorly.data.rows import Rows
from priorly.data.schema import Schema
from priorly.sampling.priority_sample import stacked
from priorly.utils.records import Array

_FEWEST_ROWS, _MOST_ROWS = 24, 2_000
_MOST_CELLS = 1_000_000
_MOST_WAITING = 32


@dataclass(frozen=True)
class RowSample:
    """Rows without their labels, in the order in which they came."""

    rows: Rows
    weights: Array
    """They add up to the weight of all the rows that were seen."""
    n_seen: int

    @classmethod
    def of(cls, rows: Rows, weights: Array, total: float) -> "RowSample":
        """Sample a batch whose weights add up to `total`. The result shares no memory with it."""
        chosen = _chosen(rows.n_rows, _room(rows.schema), rows.n_rows)
        # Taking first saves converting the whole of a matrix of integers.
        whole_matrix = getattr(rows.table.matrix, "shape", (0, -1))[1] == len(rows.table.names)
        copy = stacked([rows.take(chosen)]) if whole_matrix else stacked([rows], chosen)
        return cls(copy, _scaled(weights[chosen], total), rows.n_rows)

    @classmethod
    def pooled(cls, samples: Sequence["RowSample"], schema: Schema) -> "RowSample":
        """Return a sample of all the samples' data, in which each has its share of the room."""
        if len(samples) == 1:
            return samples[0]
        n_seen, start, positions, weights = sum(part.n_seen for part in samples), 0, [], []
        for part in samples:
            room = max(round(_room(schema) * part.n_seen / n_seen), 1)
            chosen = _chosen(part.rows.n_rows, room, n_seen + start)
            positions.append(start + chosen)
            weights.append(_scaled(part.weights[chosen], part.weights.sum()))
            start += part.rows.n_rows
        rows = stacked([Rows(part.rows.table, schema) for part in samples])
        return cls(stacked([rows], np.concatenate(positions)), np.concatenate(weights), n_seen)

    def unweighted(self, schema: Schema, most: int) -> Rows:
        """Return at most so many rows, each drawn in proportion to its weight."""
        weights, most = self.weights, max(most, _FEWEST_ROWS)
        if np.allclose(weights, weights[0]):
            chosen = _chosen(len(weights), most, 0)
        else:  # Systematic resampling.
            size = min(most, _MOST_ROWS)
            chosen = np.searchsorted(
                np.cumsum(weights), (np.arange(size) + 0.5) / size * weights.sum()
            )
        return stacked([Rows(self.rows.table, schema)], chosen)


def gathered(samples: tuple[RowSample, ...], schema: Schema) -> tuple[RowSample, ...]:
    """Pool samples once they are many or large. To pool each at once would slow updates."""
    if len(samples) < _MOST_WAITING and sum(s.rows.n_rows for s in samples) < 3 * _room(schema):
        return samples
    return (RowSample.pooled(samples, schema),)


def _room(schema: Schema) -> int:
    return min(max(_MOST_CELLS // max(len(schema.names), 1), _FEWEST_ROWS), _MOST_ROWS)


def _chosen(n_rows: int, most: int, seed: int) -> Array:
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False, shuffle=False))


def _scaled(weights: Array, total: float) -> Array:
    return weights * (total / weights.sum())
