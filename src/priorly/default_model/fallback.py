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

_N_ROWS = (160, 500)  # A sixth of the rows are tried, within these bounds.
_N_FEATURES, _N_MIXED = 12, 2
_COUNTED = 8_000
_COSTS = np.array([0, 1, 0.5, 0.25, 0.75, 0.1])  # The plainest first.
_TEMPERS = 0.7 ** np.arange(12)


def fallback_of(
    view: View,
    labels: Labels,
    parts: list[FittedLearner],
    offsets: Array,
    basis: Basis,
    clear: Array,
    random: np.random.Generator,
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
    rows = sample.take(counted[: np.clip(len(counted) // 6, *_N_ROWS)])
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

    # `_TEMPERS` are tried for all the clear features, and imply how much those overlap.
    temper = _TEMPERS[losses(_TEMPERS[:, None, None] * naive.sum(axis=1)).round(9).argmin()]
    overlap = float(min((1 / temper - 1) / max(clear.sum() - 1, 1), 1))
    tried = _most_used(parts, can_lack)
    # Each feature is blanked alone, and then about half of them at once.
    gaps = np.zeros((len(tried) + _N_MIXED, *rows.codes.shape), bool)
    gaps[np.arange(len(tried)), :, tried] = True
    gaps[len(tried) :, :, tried] = random.random((_N_MIXED, len(target), len(tried))) < 0.5
    joint = evidence(_blanked(rows, gaps)).reshape(len(gaps), *target.shape)
    others = np.maximum((clear & ~gaps).sum(axis=2, keepdims=True) - 1, 0)
    rest = np.einsum("gij,ijk->gik", ~gaps * 1.0, naive) / (1 + overlap * others)

    def best(trials: Array, among: slice) -> Array:
        """Choose a row of costs for some of the gaps. A later one must be clearly better."""
        lost = np.minimum(np.einsum("gij,cj->cgi", gaps[among], trials), 1)[..., None]
        found = losses(joint[among] + lost * (rest - joint)[among]).mean(axis=1).round(9)
        chosen = 0
        for at, loss in enumerate(found):
            if found[chosen] - loss > 2 * LEAST_GAIN * (found[chosen] + SMALL_LOSS):
                chosen = at
        return trials[chosen]

    costs = np.zeros(len(clear))
    for at, j in enumerate(tried):
        costs[j] = best(np.outer(_COSTS, gaps[at, 0]), slice(at, at + 1))[j]
    floors = np.outer(np.sort(_COSTS) / 2, gaps.any(axis=(0, 1)))
    costs = best(np.maximum(costs, floors), slice(len(tried), None))
    if not costs.any():
        return None
    # A cost, however small, also counts a feature among those whose evidence overlaps.
    return replace(found, costs=costs + 1e-9 * clear, overlap=overlap)


def _most_used(parts: list[FittedLearner], among: Array) -> list[int]:
    reliance = np.zeros(len(among))
    for part in parts:
        reliance += part.reliance()
    order = np.argsort(-reliance.round(9), kind="stable")
    return list(compress(order.tolist(), among[order]))[:_N_FEATURES]


def _blanked(view: View, gaps: Array) -> View:
    """Return copies of some rows, without the cells that `gaps[copy, row, feature]` marks."""
    copies = view.take(np.tile(np.arange(len(view.codes)), len(gaps)))
    gaps = gaps.reshape(copies.codes.shape)
    copies.codes[gaps] = UNKNOWN
    for j, keys in copies.wide.items():
        keys[gaps[:, j]] = BLANK
    return copies


def _log_probabilities(evidence: Array, basis: Basis) -> Array:
    scores = evidence + np.log(basis.shares)
    scores -= scores.max(axis=-1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=-1, keepdims=True))
