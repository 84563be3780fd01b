"""The Bayes classifier of the full joint table, which assumes no independence."""

from __future__ import annotations

from priorly.estimators.base import BaseClassifier
from priorly.estimators.docstrings import with_shared_docs
from priorly.models.classical import JointTable
from priorly.utils.aliases import ColumnKinds, PriorAlpha, Priors


@with_shared_docs
class JointBayes(BaseClassifier):
    """One table of counts over all the columns, each taken as a category.

    Blanks and unseen levels are summed out. An unseen combination of known levels gets the prior.

    $inputs

    Parameters
    ----------
    columns : str or {column: kind}, optional
        One kind for all the columns, or a kind for some: "categorical" or "ignore".
    alpha : float, default=0.0
        The pseudo-count of each possible combination.
    $priors

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> xor = JointBayes().fit([[0, 0], [0, 1], [1, 0], [1, 1]], ["even", "odd", "odd", "even"])
    >>> xor.predict([[1, 0]]).tolist()
    ['odd']
    """

    spec = JointTable

    def __init__(
        self,
        columns: ColumnKinds | None = None,
        *,
        alpha: float = 0.0,
        priors: Priors | None = None,
        prior_alpha: PriorAlpha = 0.0,
    ) -> None:
        self.columns = columns
        self.alpha = alpha
        self.priors = priors
        self.prior_alpha = prior_alpha
