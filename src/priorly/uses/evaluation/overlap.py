"""Noticing that test rows are not new to the model."""

import warnings

import numpy as np

from priorly.base.errors import DataWarning, InputError
from priorly.base.records import Array
from priorly.columns.batches import Data
from priorly.columns.rows import Rows
from priorly.models.cases.cases import Cases
from priorly.models.cases.sample import Sample
from priorly.models.model import Model


def has_training_counts(model: Model, n_rows: int, totals: Array, weighted: bool) -> bool:
    """Say whether rows are as many as training's, and have its `totals` in the model's classes."""
    weighted_once = (model.class_counts.sum() == model.n_rows) == weighted
    return model.n_rows == n_rows and (weighted_once or np.allclose(totals, model.class_counts))


def are_training_rows(model: Model, data: Data, some: Rows) -> bool:
    """Say whether data that `has_training_counts` also gives the model's statistics.

    A model of other rows would score `some` of them differently, by about one over the root of the
    number of rows. Where the two cannot be compared, the safe answer is yes.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        try:
            twin = model.recipe.counted_like(model, data)
        except InputError:
            return True
    same_classes = twin.classes.names == model.classes.names
    if not same_classes or not np.allclose(twin.class_counts, model.class_counts):
        return True  # Only one of the two had weights.
    mine, theirs = (np.maximum(m.probabilities(some, logs=True), -30) for m in (model, twin))
    return bool(np.abs(mine - theirs).mean() < 0.02 / np.sqrt(model.n_rows))


def share_seen(training: Sample, test: Sample) -> float:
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
