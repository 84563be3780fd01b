"""Explaining sparse rows without making them dense."""

from collections.abc import Callable
from typing import Any

import numpy as np

from priorly.data.factor import Factor
from priorly.data.rows import Names
from priorly.terms.base import Contribution
from priorly.terms.evidence_names import CompoundName
from priorly.utils.records import Array

ZEROS = CompoundName("columns at zero")


def sparse_contribution(
    columns: Names, matrix: Any, evidence: Callable[[Array, Array], Array]
) -> Contribution:
    """Give each stored value an entry, and each row one more for all its zeros.

    `evidence(values, positions of their columns)` returns an array of shape (values, classes).
    """
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    n_rows, d = matrix.shape
    at_zero = evidence(np.zeros(d), np.arange(d))
    impossible = np.isinf(at_zero)  # Counted apart, as infinities cannot be subtracted.
    both = np.hstack([np.where(impossible, 0, at_zero), impossible])
    stored = type(entries)((np.ones(entries.nnz), (entries.row, entries.col)), shape=matrix.shape)
    zeros, ruled_out = np.hsplit(both.sum(axis=0) - stored @ both, 2)
    zeros[ruled_out > 0] = -np.inf
    return Contribution(
        np.concatenate([entries.row, np.arange(n_rows)]),
        Factor(np.concatenate([entries.col, np.full(n_rows, d)]), (*columns, ZEROS)),
        np.concatenate([entries.data, np.zeros(n_rows)]),
        np.vstack([evidence(entries.data.astype(float), entries.col), zeros]),
    )
