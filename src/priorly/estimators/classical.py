"""Naive Bayes, the joint table, and the two discriminants."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from sklearn.base import TransformerMixin

from priorly.base.records import Array
from priorly.columns.one_shot import rereadable
from priorly.estimators.classifier import Classifier
from priorly.models import linear
from priorly.models.classical import JointTable, Lda, Naive, Qda

Columns = str | Mapping[Any, str] | None
Priors = Literal["uniform"] | Mapping[Any, float] | Sequence[float] | None
PriorAlpha = float | Mapping[Any, float]


class NaiveBayes(Classifier):
    """Each column is independent evidence, with a distribution of its own kind.

    Parameters
    ----------
    columns : None, a kind for all, or {column: kind}
        Kinds that are not given, by name or by "*", are inferred. They are categorical, gaussian,
        kde, bernoulli, poisson, multinomial, complement, text and ignore.
    alpha : float
        The pseudo-count of each level: 0 is maximum likelihood, and 1 is Laplace's rule.
    m : float or None
        Use the m-estimate, (count + m p) / (n + m), in place of `alpha`.
    level_priors : {column: {level: probability}} or None
        The m-estimate's p; by default, levels are equally likely.
    priors : None, "uniform" or {class: probability}
        By default, the class frequencies.
    prior_alpha : float or {class: count}
        A pseudo-count for the class frequencies.
    variance_prior : float
        Pseudo-rows of typical variance in each class; 0 is maximum likelihood.

    Examples
    --------
    >>> days = {"tie": ["red", "red", "blue"], "mood": ["bad", "bad", "good"]}
    >>> round(NaiveBayes().fit(days, "mood").predict_one({"tie": "red"})["bad"], 4)
    0.8182
    """

    recipe = Naive

    def __init__(
        self,
        columns: Columns = None,
        *,
        alpha: float = 1.0,
        m: float | None = None,
        level_priors: Mapping[str, Mapping[Any, float]] | None = None,
        priors: Priors = None,
        prior_alpha: PriorAlpha = 0.0,
        variance_prior: float = 1.0,
    ) -> None:
        self.columns = columns
        self.alpha = alpha
        self.m = m
        self.level_priors = level_priors
        self.priors = priors
        self.prior_alpha = prior_alpha
        self.variance_prior = variance_prior


class JointBayes(Classifier):
    """One table of counts over all the columns, each taken as a category.

    Blanks and unseen levels are summed out. An unseen combination of known levels gets the prior.

    Parameters
    ----------
    alpha : float
        The pseudo-count of each possible combination.
    columns, priors, prior_alpha
        As for `NaiveBayes`; the kinds are categorical and ignore.

    Examples
    --------
    >>> xor = JointBayes().fit([[0, 0], [0, 1], [1, 0], [1, 1]], ["even", "odd", "odd", "even"])
    >>> xor.predict([[1, 0]]).tolist()
    ['odd']
    """

    recipe = JointTable

    def __init__(
        self,
        columns: Columns = None,
        *,
        alpha: float = 0.0,
        priors: Priors = None,
        prior_alpha: PriorAlpha = 0.0,
    ) -> None:
        self.columns = columns
        self.alpha = alpha
        self.priors = priors
        self.prior_alpha = prior_alpha


class _Discriminant(Classifier):
    def __init__(
        self,
        columns: Columns = None,
        *,
        shrinkage: float | Literal["auto"] = "auto",
        alpha: float = 1.0,
        priors: Priors = None,
        prior_alpha: PriorAlpha = 0.0,
    ) -> None:
        self.columns = columns
        self.shrinkage = shrinkage
        self.alpha = alpha
        self.priors = priors
        self.prior_alpha = prior_alpha


class LinearDiscriminant(TransformerMixin, _Discriminant):  # type: ignore[misc]
    """The continuous columns are Gaussian with one covariance; the rest are as in `NaiveBayes`.

    Rows with blanks are learned from, and blanks are marginalised exactly when predicting.

    Parameters
    ----------
    shrinkage : "auto" or a float from 0 to 1
        How far the correlations move toward zero; 0 is the maximum-likelihood covariance.
    columns, alpha, priors, prior_alpha
        As for `NaiveBayes`.

    Attributes
    ----------
    coef_, intercept_ : arrays of shape (classes, continuous columns) and (classes,)
        With two classes there is one row: the log odds of the second class.
    coef_names_ : array of str
        The column of each coefficient.

    Examples
    --------
    >>> model = LinearDiscriminant().fit([[1], [2], [3], [5], [6], [7]], list("aaabbb"))
    >>> model.coef_.round(6).tolist(), model.intercept_.round(6).tolist()
    ([[6.0]], [-24.0])
    """

    recipe = Lda

    @property
    def coef_(self) -> Array:
        return self._attribute(linear.coefficients)[0]

    @property
    def intercept_(self) -> Array:
        return self._attribute(linear.coefficients)[1]

    @property
    def coef_names_(self) -> Array:
        return np.array(self._attribute(linear.numeric_columns), object)

    def transform(self, X: Any) -> Array:
        """Project rows onto the discriminant axes, of which there is one fewer than classes."""
        model = self._model
        return self._over(X, lambda rows: linear.project(model, rows))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and project the training rows."""
        X = rereadable(X)
        return self.fit(X, y, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the discriminant axes."""
        count = linear.axes(self._model).shape[1]
        return np.array([f"axis_{number}" for number in range(1, count + 1)], object)

    def _attribute(self, derive: Any) -> Any:
        """An attribute that a model lacks must raise AttributeError, or `hasattr` fails."""
        model = self._model
        try:
            return derive(model)
        except ValueError as error:
            raise AttributeError(str(error)) from None


class QuadraticDiscriminant(_Discriminant):
    """As `LinearDiscriminant`, but each class has a covariance of its own.

    Unless `shrinkage` is 0, each class's variances also get one pseudo-row of typical variance.

    Examples
    --------
    >>> narrow_and_wide = QuadraticDiscriminant().fit([[-1], [0], [1], [-9], [9]], list("aaabb"))
    >>> narrow_and_wide.predict([[-7], [0], [7]]).tolist()
    ['b', 'a', 'b']
    """

    recipe = Qda
