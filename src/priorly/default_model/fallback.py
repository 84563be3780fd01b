"""Finding the columns without which the evidence misleads, by blanking each in training rows."""

from dataclasses import replace
from itertools import compress

import numpy as np

from priorly.data.labels import Labels
from priorly.default_model.admission import LEAST_GAIN, SMALL_LOSS
from priorly.default_model.learners.base import BaseLearner, Basis, FittedLearner
from priorly.default_model.learners.bin_mapper import BLANK, FIRST, UNKNOWN, View, known_product
from priorly.default_model.learners.count_tables import Curves, LevelEffects
from priorly.default_model.learners.missing_features import MissingFeatures
from priorly.utils.records import Array

_N_ROWS, _N_FEATURES = 160, 12
_COUNTED = 8_000
_COSTS = np.array([0, 0.15, 0.3, 0.5, 0.75, 1])
_TEMPERS = 0.7 ** np.arange(12)


def fallback_of(
    view: View,
    labels: Labels,
    parts: list[FittedLearner],
    offsets: Array,
    basis: Basis,
    clear: Array,
) -> MissingFeatures | None:
    """Learn how much of the evidence of some parts should give way to naive Bayes at each gap.

    The rows are in random order. `clear` marks the features that say something by themselves. The
    aim is the model's own answer for the whole row, which is less noisy than the label.
    """
    grid, d = view.grid, len(view.grid.numeric)
    on_grid = grid.sizes > FIRST
    can_lack = on_grid & ((grid.blanks == UNKNOWN) | (np.arange(len(on_grid)) >= d))
    if on_grid.sum() < 2 or not can_lack.any():
        return None
    clear = clear & on_grid
    counted = np.arange(min(_COUNTED, len(view.codes)))
    sample, labels = view.take(counted), labels.take(counted)
    rows = sample.take(counted[:_N_ROWS])
    alone: dict[str, BaseLearner] = {}
    if clear[:d].any():
        alone["numbers"] = Curves(np.append(clear[:d], np.zeros(d)))
    if clear[d:].any():
        alone["levels alone"] = LevelEffects(clear[d:] * 1.0)
    found = MissingFeatures(alone, np.zeros(len(clear)), 1.0 * (grid.blanks == UNKNOWN), 0.0)
    statistics = {name: part.measure(sample, labels) for name, part in alone.items()}
    naive = np.zeros((*rows.codes.shape, len(basis.shares)))
    for part in found.fitted(statistics, replace(basis, class_counts=labels.totals)):
        part.explain(rows, naive)

    def evidence(view: View) -> Array:
        scores = np.zeros((len(view.codes), len(basis.shares)))
        scores += known_product(view.codes, offsets)
        for part in parts:
            part.add(view, scores)
        return scores

    target = np.exp(_log_probabilities(evidence(rows), basis))
    target *= labels.weights[: len(target), None] / labels.weights[: len(target)].sum()

    def losses(scores: Array) -> Array:
        return -(_log_probabilities(scores, basis) * target).sum(axis=(-2, -1))

    temper = _TEMPERS[losses(_TEMPERS[:, None, None] * naive.sum(axis=1)).round(9).argmin()]
    tried = _most_used(parts, can_lack)
    without = evidence(_blanked(rows, tried)).reshape(len(tried), *target.shape)
    costs = np.zeros(len(clear))
    for j, joint in zip(tried, without, strict=True):
        rest = temper * (naive.sum(axis=1) - naive[:, j])
        by_cost = losses(joint + _COSTS[:, None, None] * (rest - joint)).round(9)
        if by_cost[0] - by_cost.min() > LEAST_GAIN * (by_cost[0] + SMALL_LOSS):
            costs[j] = _COSTS[by_cost.argmin()]
    if not costs.any():
        return None
    # A cost, however small, also counts a feature among those whose evidence overlaps.
    costs[clear] += 1e-9
    overlap = (1 / temper - 1) / max(np.count_nonzero(costs) - 1, 1)
    return replace(found, costs=costs, overlap=float(min(overlap, 1)))


def _most_used(parts: list[FittedLearner], among: Array) -> list[int]:
    reliance = np.zeros(len(among))
    for part in parts:
        reliance += part.reliance()
    order = np.argsort(-reliance.round(9), kind="stable")
    return list(compress(order.tolist(), among[order]))[:_N_FEATURES]


def _blanked(view: View, features: list[int]) -> View:
    """Return the rows once for each of some features, without that feature."""
    n = len(view.codes)
    copies = view.take(np.tile(np.arange(n), len(features)))
    for start, j in zip(range(0, len(copies.codes), n), features, strict=True):
        copies.codes[start : start + n, j] = UNKNOWN
        if j in copies.wide:
            copies.wide[j][start : start + n] = BLANK
    return copies


def _log_probabilities(evidence: Array, basis: Basis) -> Array:
    scores = evidence + np.log(basis.shares)
    scores -= scores.max(axis=-1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=-1, keepdims=True))
