"""A small histogram of one column, on a logarithmic scale that needs no planning pass.

A float's bits rise with its size, so dropping the lowest of them puts it in a bucket. Buckets are
narrow near zero and wide in a heavy tail, and evenly spaced where the spread is small beside the
mean. Dropping one more bit joins them in pairs, so any two histograms can be added, as in
UDDSketch (Epicoco and others, 2020).
"""

from dataclasses import field, replace
from typing import Self

import numpy as np

from priorly.statistics.base import ROUNDING, check_shapes
from priorly.utils.errors import InputError
from priorly.utils.records import Array, record

MAX_BUCKETS = 128  # A judgement: enough to place deciles to a few percent, in 2 KB at most.
_RANGE = 256
_THREE_DIGITS = 42
"""Dropping this many bits leaves three significant digits. A column of a narrow range keeps more,
but only enough to divide that range into _RANGE buckets. So no value is kept in full."""


@record("buckets")
class Buckets:
    """The weight in each occupied bucket, in ascending order. Zero has a bucket of its own."""

    keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    weights: Array = field(default_factory=lambda: np.zeros(0))
    dropped_bits: int = 0

    def __post_init__(self) -> None:
        check_shapes((len(self.keys),), self.keys, self.weights)
        if not 0 <= self.dropped_bits < 64:
            raise InputError("A float has 64 bits.")

    @classmethod
    def of(cls, values: Array, weights: Array) -> Self:
        """Count the values that are not blank."""
        known = np.isfinite(values)
        x = values[known].astype(float)
        keys = np.sign(x).astype(np.int64) * (np.abs(x).view(np.int64) + 1)
        order = np.argsort(keys)
        return cls(keys[order], weights[known][order])._bounded()

    def plus(self, other: Self) -> Self:
        """Add another histogram. The result is that of all their values, in any grouping."""
        return self._joined(other)._bounded()

    def minus(self, other: Self, least: float) -> Self:
        """Take values away, and empty each of their buckets that is left with less than `least`."""
        bits = max(self.dropped_bits, other.dropped_bits)
        mine, theirs = self._coarsened(bits), other._coarsened(bits)
        _, at, of = np.intersect1d(mine.keys, theirs.keys, True, return_indices=True)
        left = mine.weights.copy()
        left[at] -= theirs.weights[of]
        left[at] *= left[at] > np.maximum(least, ROUNDING * mine.weights[at])
        return type(self)(mine.keys[left > 0], left[left > 0], bits)

    def scaled(self, factor: float) -> Self:
        """Multiply every weight."""
        return replace(self, weights=self.weights * factor)

    def edges(self) -> tuple[Array, Array]:
        """Return the least and the greatest number that each bucket can hold."""
        first = np.maximum(np.abs(self.keys) - 1, 0) << self.dropped_bits
        last = first | ((1 << self.dropped_bits) - 1)
        largest = np.array(np.finfo(float).max).view(np.int64)
        near, far = (np.sign(self.keys) * np.minimum(b, largest).view(float) for b in (first, last))
        return np.minimum(near, far), np.maximum(near, far)

    def _joined(self, other: Self) -> Self:
        bits = max(self.dropped_bits, other.dropped_bits)
        keys = np.concatenate([self._keys(bits), other._keys(bits)])
        order = np.argsort(keys, kind="stable")
        return type(self)(keys[order], np.concatenate([self.weights, other.weights])[order], bits)

    def _bounded(self) -> Self:
        """Drop the fewest bits that hide single values and leave few enough buckets."""
        sizes = np.abs(self.keys[self.keys != 0]) - 1
        least, most = (int(sizes.min()), int(sizes.max())) if len(sizes) else (0, 0)
        low = self.dropped_bits
        while most - least > _RANGE and low < _THREE_DIGITS:
            least, most, low = least >> 1, most >> 1, low + 1
        narrowest, high = self._coarsened(low), 63
        while low < high:
            middle = (low + high) // 2
            keys = narrowest._keys(middle)
            fits = np.count_nonzero(keys[1:] != keys[:-1]) < MAX_BUCKETS
            low, high = (low, middle) if fits else (middle + 1, high)
        return narrowest._coarsened(low)

    def _keys(self, bits: int) -> Array:
        return np.sign(self.keys) * (((np.abs(self.keys) - 1) >> (bits - self.dropped_bits)) + 1)

    def _coarsened(self, bits: int) -> Self:
        """Drop more bits, and add up the weights of equal keys."""
        keys = self._keys(bits)
        starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
        return type(self)(keys[starts], np.add.reduceat(self.weights, starts), bits)
