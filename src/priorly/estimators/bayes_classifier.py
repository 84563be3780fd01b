"""The default model."""

from __future__ import annotations

from typing import Self

from numpy.random import Generator, RandomState

from priorly.default_model.plan import Plan
from priorly.default_model.spec import DefaultSpec, plan_in
from priorly.estimators.base import BaseClassifier
from priorly.estimators.docstrings import with_shared_docs
from priorly.models.model import Model
from priorly.utils.aliases import (
    ColumnKinds,
    LabelsLike,
    PriorAlpha,
    Priors,
    TableLike,
    WeightsLike,
)


@with_shared_docs
class BayesClassifier(BaseClassifier):
    """Calibrated probabilities for any table, as a sum of named evidence.

    The evidence comes from class counts and moments: of each column, of pairs of columns, of
    rules, of words and of Gaussians. Each kind is weighted by how well it predicts rows that it
    did not see. The cuts, rules and weights are the *plan*, which is learned from a sample of up
    to 2,000,000 distinct rows; the counts are of all the rows.

    While every row is still in that sample, `partial_fit` and `forget` equal a fresh fit. Beyond
    that, and after loading or unpickling, they change the counts exactly and keep the plan, in
    which a level, word pair or class that no row has is only a hash.

    $inputs

    Parameters
    ----------
    $columns
        Here, every kind but "categorical", "text" and "ignore" is read as a number.
    interactions : bool, default=True
        False gives an additive model: each column's evidence depends on that column alone.
    $priors
    plan : the `plan_` of a fitted model, optional
        Count the rows under this plan instead of learning one. Models with one plan can be merged.
        `forget` replaces it with an equal one that does not name what only the forgotten rows had.
    random_state : int, RandomState or Generator, default=0
        Seeds the choice of rules and of cluster centres.

    Attributes
    ----------
    plan_ : Plan
        The cuts, structure and weights.
    $attributes

    Examples
    --------
    >>> rows = [[a, b] for a in range(10) for b in range(10)]
    >>> labels = ["same" if (a < 5) == (b < 5) else "different" for a, b in rows]
    >>> BayesClassifier().fit(rows, labels).predict([[1, 8], [7, 8]]).tolist()
    ['different', 'same']
    """

    spec = DefaultSpec

    def __init__(
        self,
        columns: ColumnKinds | None = None,
        *,
        interactions: bool = True,
        priors: Priors | None = None,
        prior_alpha: PriorAlpha = 0.0,
        plan: Plan | None = None,
        random_state: int | RandomState | Generator | None = 0,
    ) -> None:
        self.columns = columns
        self.interactions = interactions
        self.priors = priors
        self.prior_alpha = prior_alpha
        self.plan = plan
        self.random_state = random_state

    @property
    def plan_(self) -> Plan:
        """The cuts, structure and weights, which another model can take as its `plan`."""
        return plan_in(self._model)

    def forget(
        self, X: TableLike, y: LabelsLike | None = None, sample_weight: WeightsLike | None = None
    ) -> Self:
        """Take out rows that were learned. It is refused where the result would not be exact.

        Parameters
        ----------
        $X
        $y
        $sample_weight

        Returns
        -------
        self
            The estimator, without those rows. A `plan` that it was given stops naming what only
            those rows had.
        """
        return super().forget(X, y, sample_weight)._on_its_plan()

    def _with(self, model: Model) -> Self:
        return super()._with(model)._on_its_plan()

    def _on_its_plan(self) -> Self:
        """Keep a given plan up to date, or a pickle would name what was forgotten."""
        if self.plan is not None:
            self.plan = self.plan_
        return self
