"""Stage 1: one curve or table per column, all fitted together by damped backfitting."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from priorly.default_model.admission import SMALL_LOSS
from priorly.default_model.binning import MANY_VALUES
from priorly.default_model.effect_priors import (
    COMMON_VALUES,
    OTHER_VALUES,
    SCALE_ODDS,
    CurvePrior,
    LevelPrior,
    scale_odds,
)
from priorly.default_model.held_out import Training
from priorly.default_model.learners.bin_mapper import BLANK, FIRST, UNKNOWN, View
from priorly.default_model.learners.keyed_effects import KeyedEffect
from priorly.default_model.residuals import move, residuals_of, scores_of, sums
from priorly.utils.records import Array

STEPS = (0.15, 0.3, 0.5, 0.7, 0.7)
"""The share of its Newton step that a column takes in each sweep. The first are short, so that
correlated columns share the credit, rather than the first of them taking it all."""
MAX_SWEEPS = 12
_SETTLED = 0.01  # Once a sweep removes less of the loss than this, the next is the last.
_LONGEST_STEP = 2.0  # In log odds. Beyond this, Newton's quadratic is no guide.
_MAX_LEVERAGE = 0.5  # Columns that overlap add up to more leverage than a row can have.
_FEW_RANGES = 12  # A curve can pass through so many points, which then need no effects beside it.
_COMMON = 15  # The fewest cases of a common value.
_CODE_SPREAD = 0.15  # A number acts as a code if its values' own effects vary so much, in log odds.
NEGLIGIBLE = 0.005


@dataclass(frozen=True)
class MainFit:
    """The main effects, and the scores that they give."""

    effects: list[Array]
    """For each feature, (scores, cells): a number's codes, or a category's keys."""
    derived: list[Array]
    keyed: tuple[KeyedEffect, ...]
    intercept: Array
    held_out: Array
    """Each row's scores as if its case had been left out, as (scores, rows)."""
    spreads: Array
    """The standard deviation of each feature's effects."""
    codes: frozenset[int]
    """The numbers whose values have effects that no curve explains."""


class Effect(ABC):
    """One term of the sum: an effect for each of some cells, of which the first has none."""

    def __init__(self, cells: Array, n_cells: int, n_scores: int) -> None:
        self.cells = cells
        self.values: Array = np.zeros((n_scores, n_cells))
        self.variances: Array = np.zeros((n_scores, n_cells))
        self.log_likelihoods: Array | None = None
        """The marginal likelihood of each scale, if the prior of those is learned."""

    @abstractmethod
    def step(self, g: Array, h: Array, length: float, log_odds: Array, last: bool) -> None:
        """Move `values` toward the posterior mean, given the gradient and Hessian of each cell."""


class LevelEffect(Effect):
    """Independent effects: of a category's levels, or under a given prior."""

    def __init__(
        self, cells: Array, n_cells: int, n_scores: int, prior: LevelPrior | None = None
    ) -> None:
        super().__init__(cells, n_cells, n_scores)
        self.prior = prior

    def step(self, g: Array, h: Array, length: float, log_odds: Array, last: bool) -> None:
        posterior = (self.prior or LevelPrior(log_odds)).posterior(
            _centred(g + h * self.values, h), h
        )
        self.values = _toward(posterior.mean, self.values, length)
        self.variances = posterior.variance * (h > 0)
        self.log_likelihoods = None if self.prior else posterior.log_likelihoods


class CurveEffect(Effect):
    """A number's curve, with effects of their own for a blank and for values that stand out."""

    def __init__(self, cells: Array, sizes: Array, n_scores: int) -> None:
        super().__init__(cells, len(sizes), n_scores)
        self.prior = CurvePrior(sizes[FIRST:]) if len(sizes) > FIRST + 1 else None
        self.curve, self.own = np.zeros((2, *self.values.shape))
        groups = [(np.array([BLANK][: bool(sizes[BLANK])], np.intp), LevelPrior(SCALE_ODDS))]
        if len(sizes) > FIRST + _FEW_RANGES:
            common = sizes[FIRST:] > max(3 * np.median(sizes[FIRST:]), _COMMON)
            groups.append((FIRST + np.flatnonzero(common), COMMON_VALUES))
            if len(sizes) <= FIRST + MANY_VALUES:  # So its ranges are single values.
                groups.append((FIRST + np.flatnonzero(~common), OTHER_VALUES))
        self.groups = [(codes, prior) for codes, prior in groups if len(codes)]

    def step(self, g: Array, h: Array, length: float, log_odds: Array, last: bool) -> None:
        self.variances = np.zeros(g.shape)
        if self.prior:
            curve, weight = self.curve[:, FIRST:], h[:, FIRST:]
            posterior = self.prior.posterior(g[:, FIRST:] + weight * curve, weight, log_odds, last)
            self.variances[:, FIRST:] = posterior.variance
            self.log_likelihoods = posterior.log_likelihoods
            # The values' own effects get only what the curve would leave after a whole step.
            g[:, FIRST:] -= weight * (posterior.mean - curve)
            curve[:] = _toward(posterior.mean, curve, length)
        g = _centred(g, h)
        for codes, prior in self.groups:
            own, weight = self.own[:, codes], h[:, codes]
            posterior = prior.posterior(g[:, codes] + weight * own, weight)
            self.variances[:, codes] += posterior.variance
            self.own[:, codes] = _toward(posterior.mean, own, length)
        self.values = self.curve + self.own


def fit_main_effects(
    view: View, training: Training, sizes: Array, derived: Array, start: Array
) -> MainFit:
    """Fit every feature of the grid, and the (columns, rows) codes of some derived numbers.

    `sizes` has the number of cases with each code of the grid. The effects add to `start`.
    """
    grid, n_scores, d = view.grid, training.n_scores, len(view.grid.numeric)
    curves = [
        CurveEffect(view.by_feature[j], sizes[j, : grid.sizes[j]], n_scores) for j in range(d)
    ]
    levels = [
        LevelEffect(view.keys(j), grid.key_sizes[j], n_scores) for j in range(d, len(grid.columns))
    ]
    exact = {
        j: LevelEffect(keys * (keys >= FIRST), grid.key_sizes[j], n_scores, OTHER_VALUES)
        for j, keys in sorted(view.wide.items())
        if j < d
    }
    first = [
        CurveEffect(codes, np.bincount(codes, training.weights, FIRST + 1), n_scores)
        for codes in derived
    ]
    intercept, held_out = backfit(
        [*first, *curves, *levels, *exact.values()], training, start.copy()
    )
    # One common value that leaves the curve does not make a number a code.
    own = [
        _spread(curve.own[:, FIRST:], sizes[j, FIRST : grid.sizes[j]] ** 0.5)
        * (grid.sizes[j] <= FIRST + MANY_VALUES)
        for j, curve in enumerate(curves)
    ]
    for j, effect in exact.items():
        own[j] = _spread(effect.values, np.bincount(effect.cells, minlength=grid.key_sizes[j]))
    spreads = [_spread(e.values, np.bincount(e.cells, minlength=e.values.shape[1])) for e in levels]
    found = (keyed((j,), np.arange(grid.key_sizes[j]), effect) for j, effect in exact.items())
    return MainFit(
        [effect.values for effect in (*curves, *levels)],
        [effect.values for effect in first],
        tuple(filter(None, found)),
        intercept,
        held_out,
        np.array(own + spreads),
        frozenset(j for j in range(d) if own[j] > _CODE_SPREAD),
    )


def backfit(effects: list[Effect], training: Training, start: Array) -> tuple[Array, Array]:
    """Fit each effect in turn to what the others leave, from some (scores, rows).

    Return the change in the intercept, and the held-out scores.
    """
    residuals = residuals_of(training.classes, training.weights, start)
    intercept, log_odds = np.zeros(len(start)), SCALE_ODDS
    loss, is_last = np.inf, False
    for sweep in range(1, MAX_SWEEPS + 1):
        length = STEPS[min(sweep, len(STEPS)) - 1]
        if sweep >= len(STEPS) - 1:
            earlier, loss = loss, training.loss(scores_of(residuals))
            is_settled = earlier - loss < _SETTLED * (loss + SMALL_LOSS * training.weights.sum())
            is_last = is_settled or sweep == MAX_SWEEPS
        for effect in effects:
            before, cells = effect.values, effect.cells.astype(np.int32, copy=False)
            g, h = sums(residuals, cells, before.shape[1])
            total, weight = g.sum(axis=1), h.sum(axis=1) + 1
            g[:, UNKNOWN] = h[:, UNKNOWN] = 0
            effect.step(g, h, length, log_odds, is_last)
            change = effect.values - before
            level = (length * total - (h * change).sum(axis=1)) / weight
            intercept += level
            move(residuals, cells, change + level[:, None])
        log_odds = scale_odds([e.log_likelihoods for e in effects if e.log_likelihoods is not None])
        if is_last:
            break
    return intercept, _without_own_case(scores_of(residuals), effects, training)


def keyed(features: tuple[int, ...], keys: Array, effect: Effect) -> KeyedEffect | None:
    """Return the cells of an effect that are large enough to keep, if there are any."""
    kept = np.abs(effect.values).max(axis=0) > NEGLIGIBLE
    return KeyedEffect(features, keys[kept], effect.values.T[kept]) if kept.any() else None


def _without_own_case(scores: Array, effects: list[Effect], training: Training) -> Array:
    """Take each case's own pull out of its scores: approximate leave-one-out.

    A posterior mean moves by its variance times the gradient that is added to its cell.
    """
    variance = np.zeros(scores.shape, np.float32)
    for effect in effects:
        variance += effect.variances.astype(np.float32).take(effect.cells, axis=1)
    g, h = training.case_residuals(scores)
    return scores - g * variance / np.maximum(1 - h * variance, 1 - _MAX_LEVERAGE)


def _centred(pull: Array, h: Array) -> Array:
    """Leave to the intercept what all the cells have in common."""
    return pull - h * (pull.sum(axis=1) / (h.sum(axis=1) + 1e-9))[:, None]


def _toward(target: Array, values: Array, length: float) -> Array:
    return values + np.clip(length * (target - values), -_LONGEST_STEP, _LONGEST_STEP)


def _spread(values: Array, sizes: Array) -> float:
    return float(np.sqrt((values**2).mean(axis=0) @ sizes / max(sizes.sum(), 1e-9)))
