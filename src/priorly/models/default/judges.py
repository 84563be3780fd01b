"""Deciding which rows judge the evidence, and how much of each is held out."""

from dataclasses import replace

import numpy as np

from priorly.base.hashing import multipliers, stirred
from priorly.base.records import Array
from priorly.columns.labels import Labels
from priorly.models.default.sample import Sample, balanced, stacked
from priorly.terms.learned.grid import CODES, FIRST, View
from priorly.terms.learned.parts import Judges

MAX_JUDGES = 20_000
_MAX_EVIDENCE = 24_000_000  # Judges, times classes, times candidates.


def own_weights(view: View, weights: Array) -> Array:
    """Return how much of each distinct row's weight is one observation.

    A row's copies are held out with it, unless chance explains them: in a table of a few
    categories equal rows are separate cases, and new rows will equal them too.
    """
    grid, total = view.grid, weights.sum()
    if weights.max() <= 1 or "text" in view.rows.schema.features:
        return weights
    repeated = np.flatnonzero(weights > 1)
    expected = np.full(len(repeated), total)
    for j, name in enumerate(grid.columns):
        numeric = j < len(grid.numeric)
        codes = view.codes[:, j] if numeric else view.rows.factor(name).codes + FIRST
        shares = np.bincount(codes, weights) / total
        # One very heavy row does not make its own values common.
        shares[FIRST:] = np.minimum(shares, 10 * np.bincount(codes) / len(codes))[FIRST:]
        if numeric and grid.sizes[j] > CODES // 2:
            shares[shares < 0.02] = 0  # A range of a continuous column, in which nothing recurs.
        expected *= shares[codes[repeated]]
    own = weights.copy()
    own[repeated] = np.maximum(own[repeated] - 3 * expected, 1)
    return own


def shuffled(view: View, sample: Sample, random: np.random.Generator) -> tuple[View, Sample]:
    """Put the sample in a random order that, unlike its hashes, does not depend on the units."""
    if not view.grid.numeric:
        return view, sample
    keys = stirred(np.einsum("ij,j->i", view.codes, multipliers(view.codes.shape[1])))
    order = np.lexsort((sample.labels.codes, keys))[random.permutation(len(keys))]
    view = _taken(view, order)
    return view, replace(sample, rows=view.rows, labels=sample.labels.take(order))


def judges_of(
    view: View, sample: Sample, random: np.random.Generator
) -> tuple[Judges, Labels, float]:
    """Return the judges, the labels weighted to stand for all rows, and the unit of weight."""
    labels, n_rows = sample.labels, len(view.codes)
    own = own_weights(view, labels.weights)
    unit = float(labels.weights.sum() / (labels.weights / own).sum())
    recurs = labels.weights > 1.5 * own
    if not sample.complete:
        boost = _boost(labels, sample.totals)
        labels, own = replace(labels, weights=labels.weights * boost), own * boost
    # Without itself, the only row of a class would be judged by a model that lacks its class.
    weights = labels.weights / unit * (own < (1 - 1e-9) * labels.totals[labels.codes])
    n_candidates = len(view.grid.columns) + len(view.grid.numeric) + 25
    room = min(MAX_JUDGES, max(_MAX_EVIDENCE // (len(labels.classes) * n_candidates), 100))
    kept = balanced(labels.codes, room)
    if len(kept) < n_rows:
        kept = random.permutation(kept)[:room]
        view, weights = _taken(view, kept), weights[kept] * _boost(labels.take(kept), labels.totals)
    return Judges(view, labels.codes[kept], weights, own[kept] / unit, recurs[kept]), labels, unit


def _boost(labels: Labels, totals: Array) -> Array:
    """Return the factors that give some rows the class shares of `totals`, at the same weight."""
    return (totals[labels.codes] / totals.sum()) / (
        labels.totals[labels.codes] / labels.totals.sum()
    )


def _taken(view: View, rows: Array) -> View:
    return View(stacked([view.rows], rows), view.grid, view.codes[rows])
