"""Learning, predicting and saving, for every model."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator, RandomState
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from priorly.base.errors import InputError
from priorly.base.records import Array
from priorly.columns.batches import Data
from priorly.columns.cells import library
from priorly.columns.labels import sorted_classes
from priorly.columns.pairing import check_results_pair
from priorly.columns.rows import Rows
from priorly.models.model import Model, Recipe
from priorly.models.probabilities import most_probable
from priorly.uses import storage
from priorly.uses.cluster.frames import FrameData, mapped
from priorly.uses.evaluation.testing import accuracy
from priorly.uses.updating import forgotten, merged


class Learner(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A Bayesian classifier. A call that fails leaves it as it was.

    `X` is a Polars, pandas or Arrow table, a NumPy array, a SciPy sparse matrix, a list of dicts,
    rows or texts, or a path. Columns match by name where there are names. A blank or an unseen
    level is no evidence. `y` and `sample_weight` are a value per row, or the name of a column.
    Files and LazyFrames are read in batches. A Dask DataFrame is worked on where its partitions
    are, and its predictions are a lazy Dask array.

    Attributes
    ----------
    classes_ : array of shape (classes,)
        The sorted labels.
    class_prior_, class_count_ : arrays of shape (classes,)
        The probability of each class before any evidence, and the weight of its training rows.
    kinds_ : dict
        How each column is modelled.
    """

    recipe: ClassVar[type[Recipe]]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from rows, in place of anything learned before."""
        self.model_ = self._recipe_for(y).learn(_data(X, y, sample_weight))
        return self

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from more rows. New classes and levels may appear; `classes` names some early."""
        model = self._recipe().learn(_data(X, y, sample_weight), getattr(self, "model_", None))
        if classes is not None:
            if isinstance(classes, str) or not isinstance(classes, Iterable):
                raise InputError(f"classes must be a list of labels, not {classes!r}.")
            model = model.for_classes(
                model.classes.joined(sorted_classes(list(set(classes))))
            ).checked()
        self.model_ = model
        return self

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take out rows that were learned. It is refused where the result would not be exact."""
        self.model_ = forgotten(self._model, _data(X, y, sample_weight))
        return self

    def merge(self, other: "Learner") -> Self:
        """Return a new model of both models' rows, with the settings of this one."""
        if not isinstance(other, Learner):
            raise InputError(
                f"Only another priorly model can be merged, not {type(other).__name__}."
            )
        return self._with(merged(self._model, other._model))

    def fit_alike(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Return a new model of these rows alone, with this one's settings, kinds and plan.

        Models that were fitted alike can always be merged.
        """
        model = self._model
        return self._with(model.recipe.counted_like(model, _data(X, y, sample_weight)))

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row."""
        model = self._model
        labels = model.classes.array
        return self._over(X, lambda rows: labels[most_probable(model.probabilities(rows))])

    def predict_proba(self, X: Any) -> Array:
        """Return P(class | row), with shape (rows, classes)."""
        return self._over(X, self._model.probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        """Return log P(class | row), which keeps its precision where the probability underflows."""
        model = self._model
        return self._over(X, lambda rows: model.probabilities(rows, logs=True))

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return the log prior plus all the evidence: log P(class, row) in a classical model."""
        return self._over(X, self._model.joint_logs)

    def predict_one(self, row: Mapping[str, Any]) -> dict[Any, float]:
        """Return {class: probability} for one dict; an absent key is a missing value."""
        if not isinstance(row, dict) and not hasattr(row, "keys"):
            raise InputError(f"predict_one takes {{column: value}}, not {type(row).__name__}.")
        return self._model.predict_one(row if isinstance(row, dict) else dict(row))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy on labelled rows. Without `y`, they must hold the target column."""
        return accuracy(self._model, _data(X, y, sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as data, for `priorly.load` or the command."""
        storage.save(self._model, path)

    @property
    def classes_(self) -> Array:
        return self._model.classes.array.copy()

    @property
    def class_prior_(self) -> Array:
        return self._model.class_prior.copy()

    @property
    def class_count_(self) -> Array:
        return self._model.class_counts.copy()

    @property
    def kinds_(self) -> dict[str, str]:
        return self._model.kinds

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.names)

    @property
    def feature_names_in_(self) -> Array:
        if not self._model.schema.named:
            raise AttributeError("The training columns had no names.")
        return np.array(self._model.schema.names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            ) from None

    def _recipe(self) -> Recipe:
        parameters = self.get_params(deep=False)
        if isinstance(seed := parameters.get("random_state"), RandomState | Generator):
            # Drawn from a copy, so that an update has the seed of the fit before it.
            parameters["random_state"] = int.from_bytes(deepcopy(seed).bytes(4), "little")
        return self.recipe.of(**parameters)

    def _recipe_for(self, y: Any) -> Recipe:
        """Return the recipe, unless it names classes that scikit-learn has since numbered."""
        recipe = self._recipe()
        if not isinstance(y, np.ndarray) or y.dtype.kind != "i":
            return recipe
        for setting, given in (("priors", recipe.priors), ("prior_alpha", recipe.prior_alpha)):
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
        return recipe

    def _with(self, model: Model) -> Self:
        twin = type(self)(**self.get_params(deep=False))
        twin.model_ = model
        return twin

    def _rows(self, X: Any) -> Iterator[Rows]:
        """Read rows that are each to have a result, which the user matches to them by position."""
        model = self._model
        check_results_pair(X)
        return model.rows(X)

    def _over(self, X: Any, compute: Callable[[Rows], Array]) -> Array:
        if library(X) == "dask":
            check_results_pair(X)
            return mapped(self._model, X, compute)
        parts = [compute(rows) for rows in self._rows(X)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _data(X: Any, y: Any, sample_weight: Any) -> Data:
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected; using its one column."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    return (FrameData if library(X) == "dask" else Data)(X, y, sample_weight)
