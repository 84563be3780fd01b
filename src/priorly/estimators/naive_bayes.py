"""Naive Bayes, for columns of any mix of kinds."""

from __future__ import annotations

from priorly.estimators.base import BaseClassifier
from priorly.estimators.docstrings import with_shared_docs
from priorly.models.classical import Naive
from priorly.utils.aliases import ColumnKinds, LevelPriors, PriorAlpha, Priors


@with_shared_docs
class NaiveBayes(BaseClassifier):
    """Each column is independent evidence, with a distribution of its own kind.

    $inputs

    Parameters
    ----------
    $columns
    $alpha
    m : float, optional
        Use the m-estimate, (count + m p) / (n + m), in place of `alpha`.
    level_priors : {column: {level: probability}}, optional
        The m-estimate's p. By default, levels are equally likely.
    $priors
    variance_prior : float, default=1.0
        Pseudo-rows of typical variance in each class; 0 is maximum likelihood.

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> days = {"tie": ["red", "red", "blue"], "mood": ["bad", "bad", "good"]}
    >>> round(NaiveBayes().fit(days, "mood").predict_one({"tie": "red"})["bad"], 4)
    0.8182
    """

    spec = Naive

    def __init__(
        self,
        columns: ColumnKinds | None = None,
        *,
        alpha: float = 1.0,
        m: float | None = None,
        level_priors: LevelPriors | None = None,
        priors: Priors | None = None,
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
