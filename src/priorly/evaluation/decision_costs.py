"""What a decision rule does to held-out rows, what that costs, and where to put a threshold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from priorly.data.labels import Classes
from priorly.evaluation.accumulator import Accumulator
from priorly.evaluation.confidence_intervals import Z
from priorly.evaluation.curves import Ranking
from priorly.utils.records import Array

_MIN_Z_SCORE = 3.0
"""The best of many thresholds wins partly by luck, so it must win by this many standard errors.
The value is a judgement."""


@dataclass(frozen=True)
class Policy:
    """A way to decide, and its cost per held-out row with a 95% interval."""

    name: str
    cost: float
    low: float
    high: float
    threshold: float | None = None
    """With two classes: choose the positive one when its probability is at least this."""

    @classmethod
    def of(
        cls,
        name: str,
        counts: Array,
        costs: Array,
        ess_ratio: float,
        threshold: float | None = None,
    ) -> Self:
        """Return the mean cost of a confusion matrix, whose rows are true classes."""
        total = counts.sum()
        mean = float((counts * costs).sum() / total)
        margin = Z * float(np.sqrt((counts * (costs - mean) ** 2).sum() / total**2 / ess_ratio))
        return cls(name, mean, max(mean - margin, float(costs.min())), mean + margin, threshold)


@dataclass(frozen=True)
class Outcomes:
    """The held-out results of a rule.

    Attributes
    ----------
    confusion : array of shape (classes, classes + 1)
        The weight of the rows by true class and chosen class. The last column is "unsure".
    policies : tuple of Policy
        With costs: the most probable class, the cheapest fixed answer, the least expected cost
        and, with two classes, the threshold that did best on these rows. Each answers every row.
    recommended : Policy or None
        The one to use.
    """

    rule: str
    confusion: Array
    policies: tuple[Policy, ...] = ()
    recommended: Policy | None = None

    @classmethod
    def of(
        cls,
        accumulator: Accumulator,
        rankings: tuple[Ranking, ...],
        chosen: int | None,
        ess_ratio: float,
    ) -> Self:
        """Work out what the accumulator's rule did. `chosen` is the positive class."""
        rule, classes = accumulator.rule, Classes(tuple(accumulator.labels))
        assert rule is not None
        if not rule.costs:
            return cls(rule.describe(), accumulator.decided)
        costs, sizes = rule.cost_matrix(classes), accumulator.confusion.sum(axis=1)
        fixed = int((sizes @ costs[:, : len(accumulator.classes)]).argmin())
        always = np.outer(sizes, np.arange(len(sizes)) == fixed)
        cut = _break_even(costs, chosen) if len(sizes) == len(accumulator.classes) == 2 else None
        policies = [
            Policy.of(
                "the most probable class", accumulator.confusion, costs, ess_ratio, cut and 0.5
            ),
            Policy.of(f"always {classes.names[fixed]}", always, costs, ess_ratio),
            Policy.of("the least expected cost", accumulator.cheapest, costs, ess_ratio, cut),
        ]
        best = policies[2]
        if cut is not None and chosen is not None:
            policy, clear = _best_threshold(
                rankings[chosen], costs, chosen, accumulator.cheapest, ess_ratio
            )
            policies += [policy] if policy else []
            best = policy if policy and clear else best
        # With overconfident probabilities, the least expected cost can cost more than no rule.
        best = min(best, *policies[:2], key=lambda policy: policy.cost)
        return cls(rule.describe(), accumulator.decided, tuple(policies), best)

    @property
    def threshold(self) -> float | None:
        """The recommended threshold for the positive class."""
        return self.recommended.threshold if self.recommended else None

    @property
    def saving(self) -> float | None:
        """What the recommendation saves per row, against taking the most probable class."""
        return self.policies[0].cost - self.recommended.cost if self.recommended else None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, the threshold and the saving."""
        return vars(self) | {
            "policies": [vars(policy) for policy in self.policies],
            "recommended": self.recommended and self.recommended.name,
            "threshold": self.threshold,
            "saving": self.saving,
        }


def regrets(costs: Array, k: int) -> tuple[float, float]:
    """Return what a miss, and what a false alarm, costs more than the right answer."""
    return costs[k, 1 - k] - costs[k, k], costs[1 - k, k] - costs[1 - k, 1 - k]


def _break_even(costs: Array, k: int | None) -> float | None:
    if k is None or min(extra := regrets(costs, k)) <= 0:
        return None
    return float(extra[1] / sum(extra))


def _best_threshold(
    ranking: Ranking, costs: Array, k: int, usual: Array, ess_ratio: float
) -> tuple[Policy | None, bool]:
    """Return the cheapest threshold, and whether it is clearly cheaper than the `usual` counts."""
    miss, alarm = regrets(costs, k)
    at = int((alarm * ranking.mistaken - miss * ranking.found).argmin())
    if at in (0, len(ranking.probability)):
        return None, False  # A fixed answer is cheapest.
    found, mistaken = ranking.found[at], ranking.mistaken[at]
    counts = np.array(
        [[ranking.mistaken[-1] - mistaken, mistaken], [ranking.found[-1] - found, found]]
    )
    threshold = _shortest(ranking.probability[at], ranking.probability[at - 1])
    name = "the best threshold on these rows"
    policy = Policy.of(name, counts if k else counts[::-1, ::-1], costs, ess_ratio, threshold)
    # Only the rows between the two thresholds tell them apart.
    gained, lost = found - usual[k, k], mistaken - usual[1 - k, k]
    seen, due = abs(gained) * miss**2 + abs(lost) * alarm**2, abs(gained + lost) * miss * alarm
    error = np.sqrt(max(seen, due) / ess_ratio)
    return policy, bool(miss * gained - alarm * lost > _MIN_Z_SCORE * error)


def _shortest(below: float, above: float) -> float:
    """Return a threshold of few digits that lies between two probabilities."""
    rounded = (float(f"{(below + above) / 2:.{digits}g}") for digits in range(1, 18))
    return next((t for t in rounded if below < t <= above), float(above))
