"""Which classes, levels and rows to look at, where there are too many."""

import numpy as np

from priorly.utils.records import Array


def largest(sizes: Array, most: int) -> Array:
    """Return the positions of the largest sizes, in their own order. The earlier wins a tie."""
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def minority_class(sizes: Array) -> int | None:
    """Return the class of interest when none is named: of two, the rarer, or else the second."""
    return int(sizes[1] <= sizes[0]) if len(sizes) == 2 else None


def sample_indices(n_rows: int, most: int) -> Array:
    """Return the positions of a uniform sample, in order, and the same ones every time."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))
