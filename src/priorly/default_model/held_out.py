"""Deciding which rows judge the evidence, and what is held out with each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from priorly.data.labels import Labels
from priorly.default_model.learners.base import HeldOutRows
from priorly.default_model.learners.bin_mapper import View
from priorly.sampling.cases import Cases
from priorly.sampling.priority_sample import PrioritySample, expansion, priority_indices
from priorly.sampling.stacking import stacked
from priorly.utils.hashing import mix_bits, multipliers
from priorly.utils.records import Array

MAX_JUDGES = 20_000
_MAX_EVIDENCE = 24_000_000  # Judges, times classes, times candidates.
_FOLDS = 5
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Weighted:
    """The rows of a sample, as the independent cases that they stand for."""

    labels: Labels
    """With weights that give the classes their shares in all the data, and do not add rows."""
    case: Array
    """A number that the rows of one case share."""
    n_cases: Array
    """How many cases each row is worth. The rows of one case are worth one together."""
    unit: float
    """The weight that amounts to one case."""

    @classmethod
    def of(cls, sample: PrioritySample) -> Self:
        labels = sample.labels
        case, n_cases = Cases.of(sample).counted(sample)
        unit = float(labels.weights.sum() / n_cases.sum())
        if not sample.complete:
            sizes = np.bincount(labels.codes, labels.weights * sample.expansion)
            boost = sample.expansion * sample.totals[labels.codes] / sizes[labels.codes]
            boost /= boost.mean()
            labels = replace(labels, weights=labels.weights * boost)
            # A common row is kept whole, so it must be thinned as the others were.
            n_cases = np.where(n_cases > 1, np.maximum(n_cases * boost, 1), n_cases)
        return cls(labels, case, n_cases, unit)

    @property
    def by_case(self) -> Labels:
        """The labels, each weighted by its number of independent cases."""
        return replace(self.labels, weights=self.n_cases)

    def take(self, rows: Array) -> "Weighted":
        return Weighted(self.labels.take(rows), self.case[rows], self.n_cases[rows], self.unit)


@dataclass(frozen=True)
class Fold:
    """Judges that are scored by the statistics of `labels`, in which they have no weight.

    A part can subtract one row from its statistics, but not a case of several different rows, such
    as one text under two labels. So those cases are dealt into folds, and measured out.
    """

    labels: Labels
    judges: HeldOutRows
    scored: Array


def shuffled(view: View, rows: Weighted, random: np.random.Generator) -> tuple[View, Weighted]:
    """Put the sample in a random order that, unlike its hashes, does not depend on the units."""
    if not view.grid.numeric:
        return view, rows
    keys = mix_bits(np.einsum("ij,j->i", view.codes, multipliers(view.codes.shape[1])))
    order = np.lexsort((rows.labels.codes, keys))[random.permutation(len(keys))]
    return _taken(view, order), rows.take(order)


def judges_of(
    view: View, rows: Weighted, random: np.random.Generator
) -> tuple[HeldOutRows, list[Fold]]:
    """Return the judges, and their folds if any case has several different rows."""
    labels, n_rows = rows.labels, len(view.codes)
    weights, one_case = labels.weights / rows.unit, labels.weights / rows.n_cases
    # Without itself, the only case of a class would be judged by a model that lacks its class.
    _, cell = np.unique(rows.case * len(labels.classes) + labels.codes, return_inverse=True)
    held = np.minimum(np.bincount(cell, labels.weights)[cell], one_case)
    judging = held < (1 - 1e-9) * labels.totals[labels.codes]
    n_candidates = len(view.grid.columns) + len(view.grid.numeric) + 25
    room = min(MAX_JUDGES, max(_MAX_EVIDENCE // (len(labels.classes) * n_candidates), 100))
    kept, own = np.arange(n_rows), one_case / rows.unit
    if n_rows > room:
        kept = priority_indices(random.random(n_rows) / labels.weights, labels.codes, room)
        kept = random.permutation(kept)[:room]
        boost = expansion(labels.take(kept), labels.totals)
        view, weights = _taken(view, kept), weights[kept] * boost / boost.mean()
    _, first, case = np.unique(rows.case[kept], return_index=True, return_inverse=True)
    recurs = rows.n_cases[kept] > 1.5
    judges = HeldOutRows(
        view, labels.codes[kept], weights * judging[kept], own[kept], recurs, first[case]
    )
    return judges, _folds(rows, judges, kept)


def _folds(rows: Weighted, judges: HeldOutRows, kept: Array) -> list[Fold]:
    """Deal the cases of several rows into as few folds as leave out a fifth of the weight each."""
    several = np.bincount(rows.case)[rows.case] > 1
    if not several.any():
        return []
    share = rows.labels.weights[several].sum() / rows.labels.weights.sum()
    # With one fold, those of some similar placeholders that happen to have one label would be
    # left to speak for all the rest.
    count = max(int(np.ceil(_FOLDS * share - 1e-9)), 1 + (share > _NEGLIGIBLE))
    _, first, case = np.unique(rows.case[several], return_index=True, return_inverse=True)
    fold = np.zeros(len(several), np.intp)
    fold[several] = np.argsort(np.argsort(first))[case] % count
    folds = []
    for f in range(count):
        out = several & (fold == f)
        labels = replace(rows.labels, weights=rows.labels.weights * ~out)
        folds.append(
            Fold(labels, replace(judges, own=judges.own * ~several[kept]), fold[kept] == f)
        )
    return folds


def _taken(view: View, rows: Array) -> View:
    return View(stacked([view.rows], rows), view.grid, view.codes[rows])
