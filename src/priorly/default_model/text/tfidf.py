"""Texts as sparse rows of about unit length: term frequency times inverse document frequency."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorly.default_model.text.ngrams import Ngrams
from priorly.utils.kernels import kernel
from priorly.utils.lanes import add_at, lanes, lanewise
from priorly.utils.records import Array

NGRAM_SHARE = 0.5
"""A word has many n-grams, so each counts for only so much beside a word or a pair."""
_FEWEST_TIMES = 2  # The features of one text alone would take much room, and could identify it.
_RUN_ENTRIES = 4_000_000
_ROW_STEPS = 1_000  # What the calls to NumPy cost for each row, while a loop is interpreted.

Sparse = tuple[Array, Array, Array]


@dataclass(frozen=True)
class Matrix:
    """Compressed sparse rows. No row has a feature twice."""

    indptr: Array
    features: Array
    values: Array
    norms: Array
    """What each row was divided by."""
    n_features: int

    def times(self, table: Array, power: int = 1, rows: Array | None = None) -> Array:
        """Multiply some or all rows, raised to a power, by a (features, columns) table."""
        rows = np.arange(len(self.norms)) if rows is None else rows
        out = np.zeros((len(rows), table.shape[1]), table.dtype)
        _gather(self.arrays(table.dtype, power), rows, table, out)
        return out

    def add_to(self, table: Array, amounts: Array, power: int = 1) -> None:
        """Add the transpose, raised to a power, times (rows, columns) amounts to a table."""
        amounts = np.ascontiguousarray(amounts, table.dtype)
        _scatter(
            self.arrays(table.dtype, power), np.flatnonzero(amounts.any(axis=1)), amounts, table
        )

    def counts(self, classes: Array, n_classes: int, weights: Array) -> Array:
        """Add up (rows, columns) weights, as (classes, features, columns)."""
        counts = np.zeros((n_classes, self.n_features, weights.shape[1]), np.float32)
        x, weights = self.arrays(counts.dtype, 0), np.ascontiguousarray(weights, counts.dtype)
        for k, table in enumerate(counts):
            _scatter(x, np.flatnonzero(classes == k), weights, table)
        return counts

    def by_row(self, amounts: Array) -> Array:
        """Add up an amount for each entry."""
        filled, sums = np.diff(self.indptr) > 0, np.zeros(len(self.norms), amounts.dtype)
        sums[filled] = np.add.reduceat(amounts, self.indptr[:-1][filled], dtype=amounts.dtype)
        return sums

    def arrays(self, dtype: Any, power: int = 1) -> Sparse:
        """Return the matrix as kernels take it, with each value raised to the power 0, 1 or 2."""
        values = self.values if dtype == self.values.dtype else self._singles
        powers = np.broadcast_to(np.ones(1, dtype), values.shape) if power == 0 else values
        return self.indptr, self.features, np.square(values) if power == 2 else powers

    @cached_property
    def _singles(self) -> Array:
        return self.values.astype(np.float32)


@dataclass(frozen=True)
class Found:
    """Which of a model's features each token has, and each place between two tokens."""

    ngrams: Ngrams
    names: Array
    name_features: Array
    places: Array
    pair_features: Array

    @classmethod
    def of(cls, ngrams: Ngrams, keys: Array) -> "Found":
        return cls(ngrams, *ngrams.within.among(keys), *ngrams.pairs.among(keys))

    @cached_property
    def _name_starts(self) -> Array:
        return np.searchsorted(self.names, np.arange(len(self.ngrams.counts.names) + 1))

    @cached_property
    def _row_starts(self) -> tuple[Array, Array]:
        rows = np.arange(self.ngrams.counts.n_rows + 1)
        pair_rows = self.ngrams.places.take(self.places)
        return np.searchsorted(self.ngrams.counts.rows, rows), np.searchsorted(pair_rows, rows)

    @cached_property
    def bounds(self) -> Array:
        """The most entries that the rows before each row can have."""
        sizes = np.diff(self._name_starts).take(self.ngrams.counts.items)
        return np.append(0, np.cumsum(sizes))[self._row_starts[0]] + self._row_starts[1]

    def matrix(self, scales: Array, padding: float, rows: slice) -> Matrix:
        """Return a run of rows. A feature whose scale is zero counts for nothing.

        `padding` is added to each row's squared length, so that a text of which little is known
        gives little evidence.
        """
        words, pairs = (starts[rows.start : rows.stop + 1] for starts in self._row_starts)
        room = self.bounds[rows.stop] - self.bounds[rows.start]
        indptr, norms = np.zeros(len(words), np.int64), np.ones(len(words) - 1)
        out = indptr, np.empty(room + 1, np.uint32), np.empty(room + 1), norms
        tokens = words, self.ngrams.counts.items, self.ngrams.frequencies
        spellings = self._name_starts, self.name_features
        _fill(tokens, spellings, (pairs, self.pair_features), scales, padding, out)
        return Matrix(indptr, out[1][: indptr[-1]], out[2][: indptr[-1]], norms, len(scales))

    def runs(self, scales: Array, padding: float) -> Iterator[tuple[slice, Matrix]]:
        """Yield all the rows, in runs that take little memory."""
        starts = np.flatnonzero(np.diff(self.bounds[:-1] // _RUN_ENTRIES, prepend=-1)).tolist()
        for rows in map(slice, starts, [*starts[1:], len(self.bounds) - 1]):
            yield rows, self.matrix(scales, padding, rows)


def common_features(ngrams: Ngrams, weights: Array, most: int) -> tuple[Array, Array]:
    """Choose up to `most` features of some weighted rows. Return their keys and their scales."""
    counts, within, pairs = ngrams.counts, ngrams.within, ngrams.pairs
    sizes = np.bincount(counts.items, weights.take(counts.rows), len(counts.names))
    found = (within, within.totals(sizes)), (pairs, pairs.totals(weights.take(ngrams.places)))
    least = _FEWEST_TIMES - 1e-6
    keys = np.concatenate([hashed.distinct[totals > least] for hashed, totals in found])
    totals = np.concatenate([totals[totals > least] for _, totals in found]).round(6)
    is_ngram = np.arange(len(keys)) < np.count_nonzero(found[0][1] > least)
    is_ngram &= ~np.isin(keys, ngrams.wholes[sizes > least])
    kept = np.flatnonzero(totals > (np.sort(totals)[-most - 1] if len(keys) > most else 0))
    keys, first = np.unique(keys[kept], return_index=True)
    kept, total = kept[first], weights.sum()
    # An n-gram is counted in each word that has it, so it may seem to be in more rows than exist.
    rarity = 1 + np.log((total + 1) / (np.minimum(totals[kept], total) + 1))
    scales = 16 * rarity * np.where(is_ngram[kept], NGRAM_SHARE, 1)  # Only their ratios matter.
    return keys, np.minimum(np.rint(scales), 255).astype(np.uint8)


@kernel(lambda *arguments: 2 * len(arguments[-1][1]), exact=True)
def _fill(
    tokens: tuple[Array, Array, Array],
    spellings: tuple[Array, Array],
    pairs: tuple[Array, Array],
    scales: Array,
    padding: float,
    out: tuple[Array, Array, Array, Array],
) -> None:
    (token_starts, items, frequencies), (name_starts, name_features) = tokens, spellings
    (pair_starts, pair_features), (indptr, features, values, norms) = pairs, out
    totals, end = np.zeros(len(scales)), 0
    for i in range(len(norms)):
        for t in range(token_starts[i], token_starts[i + 1]):
            for f in name_features[name_starts[items[t]] : name_starts[items[t] + 1]]:
                features[end] = f  # The slot is written again, unless the feature is new.
                end += int(totals[f] == 0)
                totals[f] += frequencies[t]
        for f in pair_features[pair_starts[i] : pair_starts[i + 1]]:
            features[end] = f
            end += int(totals[f] == 0)
            totals[f] += 1
        square = padding
        for f in features[indptr[i] : end]:
            totals[f] *= scales[f]
            square += totals[f] * totals[f]
        norms[i] = np.sqrt(square)
        for at in range(indptr[i], end):
            values[at] = totals[features[at]] / norms[i]
            totals[features[at]] = 0
        indptr[i + 1] = end


def steps(x: Sparse, rows: Array, table: Array, *_: Array) -> int:
    """Estimate the work of a pass over some rows, for a table with a lane in each column."""
    return len(rows) * (_ROW_STEPS + len(x[1]) * table.shape[-1] // len(x[0]))


@lanewise(steps, exact=True)
def _gather(x: Sparse, rows: Array, table: Array, out: Array) -> None:
    indptr, features, values = x
    for at, i in enumerate(rows):
        own, value_of, sums = features[indptr[i] : indptr[i + 1]], values[indptr[i] :], out[at]
        for j in lanes(len(own), 1):
            f, value = own[j], value_of[j]
            for k in lanes(len(sums)):
                add_at(sums, k + 0 * j, table[f, k] * value)


@lanewise(steps, exact=True)
def _scatter(x: Sparse, rows: Array, amounts: Array, table: Array) -> None:
    indptr, features, values = x
    for i in rows:
        own, value_of, amount = features[indptr[i] : indptr[i + 1]], values[indptr[i] :], amounts[i]
        for j in lanes(len(own), 1):
            f, value = own[j], value_of[j]
            for k in lanes(len(amount)):
                table[f, k] += amount[k] * value
