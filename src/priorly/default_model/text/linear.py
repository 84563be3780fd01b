"""The evidence of a linear model over a text's hashed features, and how later rows move it."""

from collections.abc import Iterable
from dataclasses import field
from functools import cached_property

import numpy as np

from priorly.data.factor import Factor
from priorly.data.labels import Classes, Labels
from priorly.default_model.learners.base import BaseLearner, Basis, FittedLearner, Summands
from priorly.default_model.learners.bin_mapper import View
from priorly.default_model.learners.word_lines import WordLines
from priorly.default_model.text.gradients import Gradients
from priorly.default_model.text.ngrams import mixed, ngrams
from priorly.default_model.text.tfidf import Found, Matrix
from priorly.formula.nodes import Formula, HashedText
from priorly.statistics.base import Statistic, check_shapes, take_or_zero
from priorly.terms.base import Contribution
from priorly.utils.errors import InputError
from priorly.utils.records import Array, record

STEP = 2.0**-11
"""Coefficients are whole multiples of this, so that each takes two bytes in a file or a page."""
SLOPE = 4.0
"""The log odds for a margin of 1, at a weight of 1. It is about what held-out rows choose."""
SKETCH_SIZE = 32
_LEAST_SLACK = 0.3  # Most slacks are smaller. They say little, and would fill the statistic.
_NEW_LEAD, _LEAST_APART = 6.0, 0.2  # The first is in nats, and outweighs a new class's small prior.
_DAMPING = 0.85  # Any share of the curvature above a half keeps a step from overshooting twofold.


@record("linear_text")
class LinearText(BaseLearner):
    """A margin for each class against the rest. Two classes have one, that of the second."""

    column: str
    shortest: int
    classes: Classes
    keys: Array
    """The hashes of the features, ascending."""
    scales: Array
    coefficients: Array
    """(features, scores), in units of `STEP`."""
    biases: Array
    padding: float
    cost: float
    lead: float
    """The mean unweighted evidence for a held-out row's own class."""
    precisions: Array
    """How firmly each feature's coefficients are held, by the prior and the plan's rows."""
    gradient: Array = field(compare=False)
    """With `curvature` and `sketch`, the `Gradients` of the plan's rows, rounded, per unit."""
    curvature: Array = field(compare=False)
    sketch: Array = field(compare=False)
    n_rows: float = field(compare=False)

    def __post_init__(self) -> None:
        check_shapes(self.keys.shape, self.scales, self.precisions, self.curvature)
        check_shapes((len(self.keys), len(self.biases)), self.coefficients, self.gradient.T)
        check_shapes((len(self.lift),), self.biases)
        if not len(self.keys):
            raise InputError("A linear text model must have features.")

    @cached_property
    def lift(self) -> Array:
        """What each margin adds to each class."""
        n_classes = len(self.classes)
        return SLOPE * (np.array([[-0.5, 0.5]]) if n_classes == 2 else np.eye(n_classes))

    def found(self, view: View) -> Found:
        """Look the features of some rows up."""
        return Found.of(ngrams(view, self.column, self.shortest), self.keys)

    def signs(self, classes: Array) -> Array:
        """Return the side that each machine wants each row on, given its class in the plan."""
        return np.where(
            classes[:, None] == np.arange(len(self.classes))[-len(self.biases) :], 1, -1
        )

    def planned_evidence(self, view: View) -> Array:
        table = self.coefficients * (STEP * self.weights[0])
        margins = [x.times(table) for _, x in self.found(view).runs(self.scales, self.padding)]
        return np.vstack([np.zeros((0, len(self.biases))), *margins]) @ self.lift

    def measure(self, view: View, labels: Labels) -> Statistic:
        return self.gradients(self.found(view).runs(self.scales, self.padding), labels)

    def gradients(self, runs: Iterable[tuple[slice, Matrix]], labels: Labels) -> Gradients:
        """Return the statistic of some runs of rows."""
        n_features, n_scores = self.coefficients.shape
        planned = self.classes.find(labels.classes.labels, loosely=True)
        new, coefficients = np.flatnonzero(planned < 0), self.coefficients * STEP
        # The curvature is summed in the same pass as the gradient, as its last column.
        sums = np.zeros((n_features, n_scores + len(new) + 1))
        support, sketch = np.zeros(n_features), np.zeros(SKETCH_SIZE)
        for rows, x in runs:
            codes, weights = labels.codes[rows], labels.weights[rows]
            signs = self.signs(planned[codes])
            slacks = 1 - signs * (self.biases + x.times(coefficients))
            # Between two classes, a row of a third takes neither side.
            slacks *= (slacks > _LEAST_SLACK) & ((planned[codes] >= 0) | (n_scores > 1))[:, None]
            pulls = [signs * slacks, codes[:, None] == new, x.by_row(x.values)[:, None]]
            x.add_to(sums, np.hstack(pulls) * (self.cost * weights)[:, None])
            x.add_to(support[:, None], weights[:, None], power=0)
            contents = x.by_row(self.keys.take(x.features)) + planned[codes].astype(np.uint32)
            bits = mixed(contents)[:, None] >> np.arange(SKETCH_SIZE, dtype=np.uint32) & 1
            sketch += weights @ (2.0 * bits - 1)
        gradient = sums.T[:-1].ravel()
        at = np.flatnonzero(gradient)
        shifts = np.append(np.zeros(n_scores, int), new - np.arange(len(new))) * n_features
        cells = (at + shifts[at // n_features]).astype(np.uint32)
        curvature = sums[:, -1].copy()
        return Gradients((self.column,), n_scores, cells, gradient[at], support, curvature, sketch)

    def fitted(self, statistic: Gradients, basis: Basis) -> FittedLearner:
        check_shapes(self.keys.shape, statistic.support)
        return _LinearText(self, statistic, basis)


class _LinearText(FittedLearner):
    def __init__(self, part: LinearText, gradients: Gradients, basis: Basis) -> None:
        self.part, self.gradients, self.basis = part, gradients, basis
        self.columns = (part.column,)
        # A feature that no row has any longer is as one that was never seen.
        self.scales = part.scales * (gradients.support > 0)
        planned = part.classes.find(basis.classes.labels, loosely=True)
        self.new = np.flatnonzero(planned < 0)
        lift = [take_or_zero(part.lift, planned, axis=1), SLOPE * np.eye(len(planned))[self.new]]
        self.lift = np.vstack(lift) * (STEP * part.weights[0])
        self.lift -= (self.lift @ self.basis.shares)[:, None]

    @cached_property
    def table(self) -> Array:
        """The coefficients after one Newton step for the rows that differ from the plan's.

        The step divides by a bound on the curvature of those rows, so however many there are, it
        cannot run away. Where some have come and others gone, the sketch says how many that is.
        """
        part, unit, n_scores = self.part, self.basis.unit, len(self.part.biases)
        curvature = self.gradients.curvature / unit
        differing = np.mean((self.gradients.sketch / unit - part.sketch) ** 2)
        share = min(differing / (part.n_rows + self.basis.class_counts.sum() / unit), 1)
        bound = np.maximum(np.abs(curvature - part.curvature), share * (curvature + part.curvature))
        table = self.gradients.dense(np.append(np.arange(n_scores), n_scores + self.new))
        table[:n_scores] -= part.gradient * np.float64(unit)
        steps = 1 / ((part.precisions + _DAMPING * bound) * (unit * STEP))
        table[:n_scores] *= steps
        for k, pull in zip(self.new, table[n_scores:], strict=True):
            pull[:] = self._of_new_class(pull, self.basis.class_counts[k], steps)
        table[:n_scores] += part.coefficients.T
        return np.ascontiguousarray(whole(table).T)

    def _of_new_class(self, pull: Array, size: float, steps: Array) -> Array:
        """Return coefficients that give a new class's rows more evidence than other rows have.

        No earlier row was measured against the class, so they point from what is usual in all
        rows to its mean row.
        """
        mean, curvature = pull / (self.part.cost * (size or 1)), self.gradients.curvature
        usual = curvature * (mean.sum() / (curvature.sum() or 1))
        apart, total = mean - usual, self.basis.class_counts.sum()
        # The class's rows lie nearer to its mean than new ones will, by the mean's variance.
        values = usual * total / np.maximum(self.gradients.support, 1e-300)
        distance = (apart**2 - mean * values * self.basis.unit / (size or 1)) @ steps
        lead = (self.part.lead + _NEW_LEAD / max(self.part.weights[0], 0.1)) / (SLOPE * STEP)
        # A class that is hardly apart from the rest must not have its noise blown up.
        return lead * apart * steps / max(distance, _LEAST_APART * mean**2 @ steps, 1e-300)

    def add(self, view: View, scores: Array) -> None:
        for rows, x in self.part.found(view).runs(self.scales, self.part.padding):
            if len(x.features):
                scores[rows] += x.times(self.table) @ self.lift

    def explain(self, view: View, credit: Array) -> list[Contribution]:
        """Give each token the evidence of what lies in it, and half that of each of its pairs."""
        found = self.part.found(view)
        grams, counts = found.ngrams, found.ngrams.counts

        def pulls(features: Array) -> Array:
            return self.table[features] * self.scales[features, None]

        of_names = np.zeros((len(counts.names), self.table.shape[1]))
        np.add.at(of_names, found.names, pulls(found.name_features))
        margins = of_names[counts.items] * grams.frequencies[:, None]
        entries, ends = counts.rows << 32 | counts.items, grams.places[found.places].astype(int)
        sides = grams.sequence[found.places + np.array([[0], [1]])]
        halves = pulls(found.pair_features) / (sides >= 0).sum(axis=0)[:, None]
        for side in sides:
            at = np.searchsorted(entries, (ends << 32 | side)[side >= 0])
            np.add.at(margins, at, halves[side >= 0])
        norms = np.concatenate(
            [[], *(x.norms for _, x in found.runs(self.scales, self.part.padding))]
        )
        kept = margins.any(axis=1)
        rows, words = counts.rows[kept], Factor(counts.items[kept], counts.names)
        evidence = margins[kept] @ self.lift / norms[rows, None]
        return [WordLines.of(self.part.column, rows, words, evidence, derivation=_derivation)]

    def formula(self, codes: list[Formula]) -> Summands:
        part, alive = self.part, self.scales > 0
        tables = part.keys[alive], self.scales[alive], self.table[alive], self.lift
        yield (
            part.column,
            HashedText(part.column, part.shortest, part.padding, *tables),
        )


def whole(steps: Array) -> Array:
    """Round some numbers of `STEP`, in place, to what two bytes can hold."""
    return np.clip(np.rint(steps, out=steps), -32767, 32767, out=steps)


def _derivation(entry: int, k: int) -> str:
    return "its fitted weights"
