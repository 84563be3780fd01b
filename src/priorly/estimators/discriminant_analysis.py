"""Linear and quadratic discriminant analysis."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

import numpy as np
from sklearn.base import TransformerMixin

from priorly.data.one_shot import rereadable
from priorly.estimators.base import BaseClassifier
from priorly.estimators.docstrings import with_shared_docs
from priorly.models import linear_coefficients
from priorly.models.classical import Lda, Qda
from priorly.models.model import Model
from priorly.utils.aliases import (
    ColumnKinds,
    LabelsLike,
    PriorAlpha,
    Priors,
    TableLike,
    WeightsLike,
)
from priorly.utils.records import Array

T = TypeVar("T")


class _Discriminant(BaseClassifier):
    def __init__(
        self,
        columns: ColumnKinds | None = None,
        *,
        shrinkage: float | Literal["auto"] = "auto",
        alpha: float = 1.0,
        priors: Priors | None = None,
        prior_alpha: PriorAlpha = 0.0,
    ) -> None:
        self.columns = columns
        self.shrinkage = shrinkage
        self.alpha = alpha
        self.priors = priors
        self.prior_alpha = prior_alpha


@with_shared_docs
class LinearDiscriminant(TransformerMixin, _Discriminant):  # type: ignore[misc]
    """The continuous columns are Gaussian with one covariance; the rest are as in `NaiveBayes`.

    Rows with blanks are learned from, and blanks are marginalised exactly when predicting.

    $inputs

    Parameters
    ----------
    $columns
    $shrinkage
    $alpha
    $priors

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_coefficients)
        The weight of each continuous column in each class's score. With two classes there is one
        row: the log odds of the second class. If the input's columns have no names, each has a
        coefficient, which is 0 unless it is continuous.
    intercept_ : ndarray of shape (n_classes,)
        The constant that goes with each row of `coef_`.
    coef_names_ : ndarray of shape (n_coefficients,)
        The column of each coefficient.
    $attributes

    Notes
    -----
    `RFE` and `SelectFromModel` prefer `coef_`, which depends on each column's unit and covers only
    continuous columns. Give them `importance_getter="feature_importances_"` to rank every column.

    Examples
    --------
    >>> model = LinearDiscriminant().fit([[1], [2], [3], [5], [6], [7]], list("aaabbb"))
    >>> model.coef_.round(6).tolist(), model.intercept_.round(6).tolist()
    ([[6.0]], [-24.0])
    """

    spec = Lda

    @property
    def coef_(self) -> Array:
        """The weight of each column of `coef_names_` in each class's score."""
        weights = self._attribute(linear_coefficients.coefficients)[0]
        by_name = dict(
            zip(linear_coefficients.numeric_columns(self._model), weights.T, strict=True)
        )
        zeros = np.zeros(len(weights))
        return np.column_stack([by_name.get(name, zeros) for name in self.coef_names_])

    @property
    def intercept_(self) -> Array:
        """The constant that goes with each row of `coef_`."""
        return self._attribute(linear_coefficients.coefficients)[1]

    @property
    def coef_names_(self) -> Array:
        """The column of each coefficient."""
        schema, names = self._model.schema, self._attribute(linear_coefficients.numeric_columns)
        if not schema.named:  # scikit-learn matches coefficients to such columns by position.
            names = tuple(dict.fromkeys((*schema.names, *names)))
        return np.array(names, object)

    def transform(self, X: TableLike) -> Array:
        """Project rows onto the discriminant axes, the most discriminating first.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_rows, n_axes)
            There is one axis fewer than classes, and at most one for each continuous column.
        """
        model = self._model
        return self._over(X, lambda rows: linear_coefficients.project(model, rows))

    def fit_transform(
        self, X: TableLike, y: LabelsLike | None = None, sample_weight: WeightsLike | None = None
    ) -> Array:
        """Fit, and project the training rows onto the discriminant axes.

        Parameters
        ----------
        $X
        $y
        $sample_weight

        Returns
        -------
        ndarray of shape (n_rows, n_axes)
            The rows as `transform` gives them.
        """
        X = rereadable(X)
        return self.fit(X, y, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> Array:
        """Name the discriminant axes.

        Parameters
        ----------
        input_features : list of str, optional
            It is not used; scikit-learn passes it.

        Returns
        -------
        ndarray of shape (n_axes,)
            axis_1, axis_2 and so on.
        """
        count = linear_coefficients.axes(self._model).shape[1]
        return np.array([f"axis_{number}" for number in range(1, count + 1)], object)

    def _attribute(self, derive: Callable[[Model], T]) -> T:
        """An attribute that a model lacks must raise AttributeError, or `hasattr` fails."""
        model = self._model
        try:
            return derive(model)
        except ValueError as error:
            raise AttributeError(str(error)) from None


@with_shared_docs
class QuadraticDiscriminant(_Discriminant):
    """As `LinearDiscriminant`, but each class has a covariance of its own.

    Unless `shrinkage` is 0, each class's variances also get one pseudo-row of typical variance.

    $inputs

    Parameters
    ----------
    $columns
    $shrinkage
    $alpha
    $priors

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> narrow_and_wide = QuadraticDiscriminant().fit([[-1], [0], [1], [-9], [9]], list("aaabb"))
    >>> narrow_and_wide.predict([[-7], [0], [7]]).tolist()
    ['b', 'a', 'b']
    """

    spec = Qda
