"""Noticing that test rows are not new to the model."""

import warnings
from functools import reduce

import numpy as np

from priorly.data.labelled_data import Data
from priorly.data.rows import Rows
from priorly.models.model import Model
from priorly.sampling.cases import Cases
from priorly.sampling.priority_sample import PrioritySample
from priorly.statistics.row_sketch import total_sketch
from priorly.utils.errors import DataWarning, InputError
from priorly.utils.records import Array

_MAX_TIMES = 10  # Training rows that are repeated more often than this are not recognised.


def times_training(model: Model, totals: Array) -> int:
    """Return k if some class totals are k times the model's own, or else zero."""
    times = round(totals.sum() / model.class_counts.sum())
    return times if times <= _MAX_TIMES and np.allclose(totals, times * model.class_counts) else 0


def give_same_model(model: Model, data: Data, some: Rows, times: int) -> bool:
    """Say whether data has the statistics of a model's training rows, repeated `times` times.

    A model of other rows would score `some` of them differently, by about one over the root of the
    number of rows. Where the two cannot be compared, the safe answer is yes.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        try:
            twin, own = model.spec.counted_like(model, data), reduce(Model.plus, [model] * times)
        except InputError:
            return True
    if len(twin.classes) != len(own.classes):
        return False
    if twin.statistics.keys() != own.statistics.keys():  # A committee has no twin.
        sums, twin_sums = (total_sketch(m.statistics.values()) for m in (own, twin))
        # A fifth of the rows in common is three times what chance would show.
        return bool(sums @ twin_sums >= 0.2 * twin_sums @ twin_sums)
    mine, theirs = (np.maximum(m.probabilities(some, logs=True), -30) for m in (own, twin))
    return bool(np.abs(mine - theirs).mean() < 0.02 / np.sqrt(max(model.n_rows, 1)))


def share_seen(training: PrioritySample, test: PrioritySample) -> float:
    """Return the share of the test rows that are of a case which training has too."""
    cases = Cases.of(training.plus(test))
    if cases.by_chance:
        return 0.0
    known, keys = cases.keys(training.rows), cases.keys(test.rows)
    order = np.argsort(known)
    at = order[np.minimum(np.searchsorted(known[order], keys), len(known) - 1)]
    seen = (known[at] == keys) & ~cases.are_separate(keys)
    # Both samples keep the lowest hashes, so a row is in both if it is in the sparser one.
    expansion = np.maximum(training.expansion[at], test.expansion)
    return min(float((test.labels.weights * expansion) @ seen / test.totals.sum()), 1.0)
