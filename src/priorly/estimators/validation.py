"""Turning an estimator's arguments and parameters into what the layers below take."""

import warnings
from collections.abc import Iterable, Sized
from copy import deepcopy
from os import PathLike
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState
from sklearn.exceptions import DataConversionWarning

from priorly.data.batches import Executor
from priorly.data.cells import library
from priorly.data.labelled_data import Data
from priorly.data.labels import Classes, sorted_classes
from priorly.data.schema import Schema
from priorly.data.streams import open_for
from priorly.distributed.dask_frames import FrameExecutor
from priorly.models.model import ModelSpec
from priorly.utils.errors import InputError


def labelled_data(X: Any, y: Any, sample_weight: Any) -> Data:
    """Pair rows with their labels and weights. A Dask DataFrame stays where its partitions are."""
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected; using its one column."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    executor = FrameExecutor() if library(X) == "dask" else Executor()
    return Data(X, y, sample_weight, executor=executor)


def opened_data(schema: Schema, X: Any, y: Any, sample_weight: Any) -> Data:
    """Pair rows with their labels. A file is opened, so that a report can say how it was read."""
    return Data(open_for(X, schema) if isinstance(X, str | PathLike) else X, y, sample_weight)


def as_table(schema: Schema, X: Any) -> Any:
    """Take a value for each column, as `X[1]` of an array is, for a table of that one row."""
    is_array = isinstance(X, np.ndarray) and X.ndim == 1 and not X.dtype.names
    if not (is_array or type(X) in (list, tuple)) or len(schema.names) < 2:
        return X
    fits = len(X) in (len(schema.names), len(schema.layout))
    return [list(X)] if fits and all(map(_is_value, X)) else X


def as_classes(classes: Any) -> Classes:
    """Check the `classes` of `partial_fit`."""
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise InputError(f"classes must be a list of labels, not {classes!r}.")
    return sorted_classes(list(set(classes)))


def with_integer_seed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Replace a random generator among the parameters with a seed that it draws."""
    if not isinstance(random := parameters.get("random_state"), RandomState | Generator):
        return parameters
    # The seed is drawn from a copy, so that an update has the seed of the fit before it.
    return parameters | {"random_state": int.from_bytes(deepcopy(random).bytes(4), "little")}


def check_class_names(spec: ModelSpec, y: Any) -> None:
    """Refuse priors that name classes which scikit-learn has since numbered."""
    if not isinstance(y, np.ndarray) or y.dtype.kind != "i":
        return
    for setting, given in (("priors", spec.priors), ("prior_alpha", spec.prior_alpha)):
        if not isinstance(given, dict) or y.min(initial=1) != 0:
            continue
        classes = list(map(str, np.unique(y).tolist()))
        lacking = [name for name in classes if name not in given]
        as_list = ", or give a list in that order" if setting == "priors" else ""
        if lacking and given.keys() - set(classes):
            raise InputError(
                f"{setting} has no number for class {lacking[0]!r}; it names "
                f"{', '.join(map(repr, list(given)[:5]))}. scikit-learn's cross_val_predict "
                "and its ensembles number the sorted labels from 0 before they fit. For "
                f"those, key {setting} by these numbers{as_list}."
            )


def _is_value(cell: Any) -> bool:
    return isinstance(cell, str) or not isinstance(cell, Sized | PathLike)
