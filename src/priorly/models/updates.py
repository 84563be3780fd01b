"""Forgetting rows, decay and merging, with the checks that every kind of model needs."""

import warnings
from numbers import Real

from priorly.data.labelled_data import Data
from priorly.models.model import Model
from priorly.utils.errors import DataWarning, InputError
from priorly.values.spellings import normalise

_LEAST_WEIGHT = 1e-100
NOTHING_FORGOTTEN = "Nothing was forgotten: the data has no row with a label and some weight."


def forgotten(model: Model, data: Data) -> Model:
    """Return the model without some rows, and warn if there were none."""
    result = model.spec.forget(model, data)
    if same_rows(model, result):
        warnings.warn(NOTHING_FORGOTTEN, DataWarning, stacklevel=3)
    return result.with_warnings()


def decayed(model: Model, factor: float) -> Model:
    """Return the model with the weight of every row multiplied by a factor."""
    if isinstance(factor, bool) or not (isinstance(factor, Real) and 0 < float(factor) <= 1):
        raise InputError(
            f"decay must be above 0 and at most 1, such as 0.9, not {factor!r}. It is the share of "
            "their weight that the earlier rows keep."
        )
    if 0 < model.class_counts.sum() * factor < _LEAST_WEIGHT:
        raise InputError("This decay would leave the earlier rows no weight. Fit a new model.")
    return model if factor == 1 else model.spec.decayed(model, float(factor))


def same_rows(before: Model, after: Model) -> bool:
    """Say whether an update added or removed no row at all."""
    return (before.n_rows, before.class_counts.sum()) == (after.n_rows, after.class_counts.sum())


def merged(model: Model, other: Model) -> Model:
    """Return the model of both models' rows, with the settings and decision rule of the first."""
    mine, theirs = model.schema.target, other.schema.target
    named = model.schema.named and other.schema.named
    if named and mine and theirs and normalise(mine) != normalise(theirs):
        raise InputError(
            f"One model predicts {mine!r} and the other {theirs!r}. Fit both for the same column."
        )
    return model.spec.merge(model, other)
