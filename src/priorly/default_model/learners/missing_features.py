"""Rows that lack columns which training rows had: single columns take over from the joint parts."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from priorly.default_model.learners.base import BaseLearner, Basis, FittedLearner, Tables
from priorly.default_model.learners.bin_mapper import BLANK, FIRST, UNKNOWN
from priorly.formula.nodes import Apply, Formula, Lookup, add_all, clipped
from priorly.statistics.base import Statistic, check_shapes
from priorly.utils.records import Array, record


@record("missing_features")
class MissingFeatures:
    """Weights are learned for columns in each other's company, and are wrong without it.

    So as a row loses columns, the grid's evidence fades into a tempered naive Bayes.
    """

    parts: dict[str, BaseLearner]
    """Tables of single columns, each under the name of its statistic."""
    costs: Array
    """The share of the grid's evidence that fades without each feature."""
    strange: Array
    """How far a blank in each feature is a gap, rather than a value that training taught."""
    overlap: float
    """The correlation of columns' evidence: k of them are worth k / (1 + overlap (k - 1))."""

    def __post_init__(self) -> None:
        check_shapes(self.costs.shape, self.strange)

    @cached_property
    def features(self) -> Array:
        """Those whose absence costs something."""
        return np.flatnonzero(self.costs)

    @cached_property
    def absence(self) -> Array:
        """For each of `features`: how absent it is if unknown, if blank, and otherwise."""
        absence = np.zeros((len(self.features), FIRST + 1))
        absence[:, UNKNOWN], absence[:, BLANK] = 1, self.strange[self.features]
        return absence

    def fitted(self, statistics: Mapping[str, Statistic], basis: Basis) -> list[FittedLearner]:
        """Derive the single columns' evidence, in which a gap says nothing."""
        found = [p.fitted(statistics[n], basis) for n, p in self.parts.items() if n in statistics]
        for tables in found:
            assert isinstance(tables, Tables)
            tables.evidence[tables.starts + BLANK] *= 1 - self.strange[tables.features, None]
        return found

    def shares(self, codes: Array) -> tuple[Array, Array] | None:
        """Return each row's factors for the grid's parts and for these, if any row has a gap."""
        if codes.min(initial=FIRST) >= FIRST:
            return None
        codes = codes[:, self.features]
        if not ((codes < FIRST) & ((codes == UNKNOWN) | (self.absence[:, BLANK] > 0))).any():
            return None
        absent = self.absence[np.arange(len(self.features)), np.minimum(codes, FIRST)]
        lost = np.minimum(absent @ self.costs[self.features], 1)
        others = np.maximum(len(self.features) - 1 - absent.sum(axis=1), 0)
        return 1 - lost[:, None], (lost / (1 + self.overlap * others))[:, None]

    def formulas(self, codes: list[Formula]) -> tuple[Formula, Formula]:
        """Write `shares` as expressions."""
        absent = [
            Lookup(Apply("min", (codes[j], float(FIRST))), row)
            for j, row in zip(self.features, self.absence, strict=True)
        ]
        costs = self.costs[self.features].tolist()
        lost = clipped(add_all(a * cost for a, cost in zip(absent, costs, strict=True)), 0, 1)
        others = clipped(add_all(absent) * -1.0 + (len(absent) - 1.0), 0, len(absent))
        return lost * -1.0 + 1.0, Apply("divide", (lost, others * self.overlap + 1.0))
