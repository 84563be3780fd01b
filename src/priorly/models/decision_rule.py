"""From probabilities to decisions: thresholds, costs, a least confidence, or the top rows."""

import math
from collections.abc import Mapping
from dataclasses import field, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from priorly.data.labels import Classes
from priorly.models import settings
from priorly.models.probabilities import most_probable
from priorly.utils.aliases import Costs, Threshold, Top
from priorly.utils.errors import InputError
from priorly.utils.records import Array, record

if TYPE_CHECKING:
    from priorly.models.model import Model

TOLERANCE = 1e-9
"""The relative error that is forgiven when a probability or a cost is compared with a bound."""
UNSURE = -1
"""The position that `Rule.apply` gives to a row for which no class is chosen."""


@record("decision_rule")
class Rule:
    """How a class is chosen from a row's probabilities p. An estimator's `with_rule` makes one.

    At most one of `thresholds`, `costs` and `top` is set. A probability *meets* a bound t when
    p >= t * (1 - TOLERANCE), so exactly 1/5 meets 0.2 however it was rounded. Wherever classes
    tie to within rounding, as `most_probable` judges it, the first in sorted order wins.

    1. With none of the three, the class is the most probable one.
    2. With `thresholds`, it is the one with the largest p / max(t, 1e-300) of those that meet their
       threshold t. If none does, it is the most probable of the classes that have no threshold.
       If they all have one, the row is unsure.
    3. With `costs`, the expected cost of each class is `p @ cost_matrix`. The class is the first
       whose expected cost is at most the least + TOLERANCE * the largest absolute cost.
    4. With `top`, that many rows get `top_class`: those with the highest `odds` of it, and the
       earlier row on a tie. Every other row gets the most probable of the other classes.
    5. Last, a row is unsure if the probability of its chosen class does not meet `min_confidence`.

    An unsure row is the position UNSURE in `apply`, and the text `unsure_name(classes)` wherever
    labels are given. Classes are held by name, so a rule outlives an update that adds some.

    Attributes
    ----------
    thresholds : dict
        The threshold of each class that has one, by the class's name.
    costs : tuple of (true class, predicted class, cost)
        The costs that were given.
    min_confidence : float
        The probability below which a row is unsure.
    top : int
        The number of rows that get `top_class`, or 0.
    top_class : str
        The name of that class.
    """

    thresholds: dict[str, float] = field(default_factory=dict)
    costs: tuple[tuple[str, str, float], ...] = ()
    """(true class, predicted class, cost). Any other mistake costs 1, and a right answer 0."""
    min_confidence: float = 0.0
    top: int = 0
    top_class: str = ""

    @classmethod
    def of(
        cls,
        model: "Model",
        threshold: "Threshold | None" = None,
        costs: "Costs | None" = None,
        min_confidence: float | None = None,
        top: "Top | None" = None,
    ) -> "Rule":
        """Check the arguments of `decide`. With none, return the rule saved with the model.

        Parameters
        ----------
        model : Model
            The fitted model, whose classes the arguments name.
        threshold, costs, min_confidence, top : optional
            As for an estimator's `decide`.

        Returns
        -------
        Rule
            The checked rule.
        """
        choices = {"threshold": threshold, "costs": costs, "top": top}
        given = [name for name, value in choices.items() if value is not None]
        if len(given) > 1:
            raise InputError(f"{given[0]} and {given[1]} each choose the class. Give only one.")
        if not given and min_confidence is None:
            return model.rule or cls()
        rule = cls()
        if min_confidence is not None:
            rule = cls(min_confidence=settings.amount("min_confidence", min_confidence, 1))
        if threshold is not None:
            bounds = _by_class("threshold", threshold, model).items()
            checked = {n: settings.amount(f"The threshold of {n!r}", t, 1) for n, t in bounds}
            rule = replace(rule, thresholds=checked)
        if costs is not None:
            rule = replace(rule, costs=_checked_costs(costs, model.classes))
        if top is not None:
            (name, n), *more = _by_class("top", top, model).items() or [("", None)]
            if more or not isinstance(n, Integral) or isinstance(n, bool) or int(n) < 1:
                raise InputError(f"top takes one class and a number of rows from 1, not {top!r}.")
            rule = replace(rule, top=int(n), top_class=name)
        return rule

    def apply(self, probabilities: Array, classes: Classes) -> Array:
        """Choose a class for each row.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
            As `predict_proba` returns them.
        classes : Classes
            The model's classes.

        Returns
        -------
        ndarray of shape (n_rows,)
            The position of each row's class, or UNSURE, which is -1.
        """
        p = probabilities
        if self.thresholds:
            bounds = self.bounds(classes)
            met = meets(p, bounds)
            by_ratio = most_probable(np.where(met, p / np.fmax(bounds, 1e-300), -1))
            free = np.isnan(bounds)
            otherwise = most_probable(np.where(free, p, -1)) if free.any() else UNSURE
            chosen = np.where(met.any(axis=1), by_ratio, otherwise)
        elif self.costs:
            matrix = self.cost_matrix(classes)
            expected = p @ matrix
            least = expected.min(axis=1, keepdims=True) + TOLERANCE * np.abs(matrix).max()
            chosen = (expected <= least).argmax(axis=1)
        elif self.top:
            k = classes.index(self.top_class)
            chosen = most_probable(np.where(np.arange(len(classes)) == k, -1, p))
            chosen[self.best_rows(p, classes)] = k
        else:
            chosen = most_probable(p)
        if self.min_confidence:
            chosen[~meets(p[np.arange(len(p)), chosen], self.min_confidence)] = UNSURE
        return chosen

    def for_one_row(self) -> "Rule":
        """Return the rule without `top`, which says nothing about a row by itself.

        Returns
        -------
        Rule
            A copy with everything else unchanged.
        """
        return replace(self, top=0, top_class="")

    def labels(self, chosen: Array, classes: Classes) -> Array:
        """Turn the positions of classes into their labels.

        Parameters
        ----------
        chosen : ndarray of shape (n_rows,)
            Positions, as `apply` returns them.
        classes : Classes
            The model's classes.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels; as objects, if the rule can be unsure.
        """
        if not self.can_be_unsure(classes):
            return classes.array[chosen]
        return np.array([*classes.labels, unsure_name(classes)], object)[chosen]

    def can_be_unsure(self, classes: Classes) -> bool:
        """Say whether any row could be left without a class.

        Parameters
        ----------
        classes : Classes
            The model's classes.

        Returns
        -------
        bool
            True if there is a least confidence, or every class has a threshold.
        """
        return self.min_confidence > 0 or len(self.thresholds) == len(classes)

    def bounds(self, classes: Classes) -> Array:
        """Return each class's threshold.

        Parameters
        ----------
        classes : Classes
            The model's classes.

        Returns
        -------
        ndarray of shape (n_classes,)
            NaN for a class that has none.
        """
        bounds = np.full(len(classes), np.nan)
        bounds[[classes.index(name) for name in self.thresholds]] = list(self.thresholds.values())
        return bounds

    def cost_matrix(self, classes: Classes) -> Array:
        """Return the cost of every outcome.

        Parameters
        ----------
        classes : Classes
            The model's classes.

        Returns
        -------
        ndarray of shape (n_classes, n_classes)
            A row per true class, and a column per predicted class.
        """
        matrix = 1 - np.eye(len(classes))
        position = {n: classes.index(n) for n in {n for cost in self.costs for n in cost[:2]}}
        for true, predicted, cost in self.costs:
            matrix[position[true], position[predicted]] = cost
        return matrix

    def best_rows(self, probabilities: Array, classes: Classes) -> Array:
        """Find the `top` rows.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
            As `predict_proba` returns them.
        classes : Classes
            The model's classes.

        Returns
        -------
        ndarray of int
            Their positions, the best first.
        """
        ranking = odds(probabilities, classes.index(self.top_class))
        return np.argsort(-ranking, kind="stable")[: self.top]

    def describe(self) -> str:
        """Return the rule in a few words.

        Returns
        -------
        str
            Such as "bad when P(bad) >= 0.2; unsure below 0.6".
        """
        parts = [f"{name} when P({name}) >= {t:g}" for name, t in self.thresholds.items()]
        if self.costs:
            costs = (f"{said} for a true {true} costs {c:g}" for true, said, c in self.costs)
            parts.append(f"the least expected cost, where {', '.join(costs)}")
        if self.top:
            parts.append(f"{self.top_class} for the top {self.top:,} rows")
        parts = parts or ["the most probable class"]
        if self.min_confidence:
            parts.append(f"unsure below {self.min_confidence:g}")
        return "; ".join(parts)


def meets(probability: Array, bound: Array | float) -> Array:
    """Say whether probabilities reach a bound, allowing for rounding."""
    return probability >= bound * (1 - TOLERANCE)


def odds(probabilities: Array, k: int) -> Array:
    """Return the odds of a class, which still rank rows where its probability rounds to 1."""
    with np.errstate(divide="ignore", over="ignore"):
        return probabilities[:, k] / np.delete(probabilities, k, axis=1).sum(axis=1)


def contenders(scores: Array, chosen: Array) -> tuple[Array, Array]:
    """Return each row's chosen class (if unsure, its likeliest) and the likeliest of the others."""
    favoured = np.where(chosen == UNSURE, most_probable(scores), chosen)
    others = np.maximum(scores, -1e300)
    others[np.arange(len(scores)), favoured] = -np.inf
    return favoured, most_probable(others)


def unsure_name(classes: Classes) -> str:
    """Return "unsure", in brackets if that is the name of a class."""
    name = "unsure"
    while classes.find([name], loosely=True)[0] >= 0:
        name = f"({name})"
    return name


def with_priors(model: "Model", priors: Any) -> "Model":
    """Return the model with other class priors, and the same evidence."""
    checked = settings.priors(priors)
    if isinstance(checked, dict):
        checked = _by_class("priors", checked, model)
    changed = replace(model, spec=replace(model.spec, priors=checked))
    if checked != model.spec.priors:  # The saved output and estimate were under the old priors.
        changed = replace(changed, reference=model.reference.without_output())
    _ = changed.class_prior  # Refuses priors that leave out a class.
    return changed


def _by_class(name: str, given: Any, model: "Model") -> dict[str, Any]:
    """Key values by class name. A bare value is for the rarer of two classes."""
    classes = model.classes
    if not hasattr(given, "items"):
        counts = model.class_counts
        if len(classes) != 2 or counts[0] == counts[1]:
            raise InputError(
                f"Say which class the {name} is for, as in {{{classes.labels[-1]!r}: {given}}} or "
                f"--{name} {classes.names[-1]}={given}."
            )
        return {classes.names[counts.argmin()]: given}
    keyed = {classes.names[classes.index(label)]: value for label, value in given.items()}
    if len(keyed) < len(given):
        raise InputError(f"{name} names one class twice, in {given!r}. Keep one.")
    return keyed


def _checked_costs(costs: Any, classes: Classes) -> tuple[tuple[str, str, float], ...]:
    if not isinstance(costs, Mapping) and np.array(costs, object).shape == (len(classes),) * 2:
        labels, cells = classes.labels, np.ndenumerate(np.array(costs, object))
        costs = {(labels[i], labels[j]): cost for (i, j), cost in cells}
    if not isinstance(costs, Mapping) or any(
        not isinstance(p, tuple) or len(p) != 2 for p in costs
    ):
        raise InputError(
            "costs takes {(true class, predicted class): cost}, or a matrix with a row per true "
            "class and a column per predicted class."
        )
    for pair, cost in costs.items():
        if not isinstance(cost, Real) or not math.fabs(cost) <= 1e100:
            raise InputError(f"The cost of {pair!r} must be a finite number, not {cost!r}.")
    name = {label: classes.names[classes.index(label)] for label in set().union(*costs)}
    return tuple((name[true], name[said], float(cost)) for (true, said), cost in costs.items())
