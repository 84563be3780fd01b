"""A count sketch of the rows, which shows how far two large sets of rows overlap.

Each row adds its weight to one of a few buckets, with a sign, both chosen by a hash of its
features. The sketch of a union is the sum of the sketches, and those of unrelated rows are
uncorrelated. A bucket mixes many rows, so no row can be read back.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import numpy as np

from priorly.statistics.base import Names, Statistic, check_shapes
from priorly.utils.hashing import mix_bits
from priorly.utils.records import Array, record

N_BUCKETS = 256  # An overlap of two equal sets is then known to a sixteenth of their size.
_LARGEST_ERROR = 0.2  # A share that is less certain than this says too little to act on.


@record("row_sketch")
class RowSketch(Statistic):
    """The signed weight in each bucket, of all classes together."""

    columns: Names
    sums: Array

    def __post_init__(self) -> None:
        check_shapes((N_BUCKETS,), self.sums)

    @classmethod
    def of(cls, keys: Array, weights: Array) -> Self:
        """Sketch the rows that have these `row_keys`."""
        cells = (mix_bits(keys) % np.uint64(2 * N_BUCKETS)).astype(np.intp)
        sums = np.bincount(cells, weights, 2 * N_BUCKETS).astype(float)
        return cls((), sums[:N_BUCKETS] - sums[N_BUCKETS:])

    def plus(self, other: Self, sign: int = 1) -> Self:
        return replace(self, sums=self.sums + sign * other.sums)

    def for_classes(self, index: Array) -> Self:
        return self

    def scaled(self, factor: float) -> Self:
        return replace(self, sums=factor * self.sums)


def total_sketch(statistics: Iterable[Statistic]) -> Array:
    """Add up the sketches among some statistics."""
    return sum((s.sums for s in statistics if isinstance(s, RowSketch)), np.zeros(N_BUCKETS))


def shares_in(part: Array, sketches: Array, sizes: Array, size: float) -> Array:
    """Estimate what share of some rows lies in each of several sets, which hold them all.

    `part` sketches the rows and `size` is their weight. `sketches` and `sizes` describe the sets.
    The part is regressed on the sets, with a prior that spreads it in proportion to their sizes.
    So a whole set is recognised exactly, and a few rows keep the prior.
    """
    prior = sizes / sizes.sum()
    design = sketches.T * (size / np.maximum(sizes, 1e-300))
    residual = part - design @ np.linalg.lstsq(design, part)[0]
    noise = (residual @ residual + 1e-12 * part @ part) / N_BUCKETS + 1e-30
    # This is the covariance of one draw from the prior, so the shares keep their sum.
    covariance = np.diag(prior) - np.outer(prior, prior)
    gram, pull = design.T @ design, design.T @ (part - design @ prior)
    errors = np.sqrt(noise / (gram.diagonal() + 1e-300))
    if errors.min() > _LARGEST_ERROR:
        return prior
    change = np.linalg.lstsq(covariance @ gram + noise * np.eye(len(prior)), covariance @ pull)[0]
    shares = prior + change
    # Where the rows are found elsewhere, a share within two standard errors of zero is zero.
    shares[(shares < 2 * errors + 1e-6) & (errors < _LARGEST_ERROR) & (shares < shares.max())] = 0
    shares = np.maximum(shares, 0)
    return shares / shares.sum()
