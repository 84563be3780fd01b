"""The shift in a model's output."""

import math
from dataclasses import replace

import numpy as np

from priorly.data.rows import Rows
from priorly.diagnostics.marginals import Marginals
from priorly.diagnostics.number_marginals import Quantiles, expit
from priorly.diagnostics.stability import (
    FALSE_ALARMS,
    Difference,
    Shift,
    compare,
    effective_size,
    normal_tail,
)
from priorly.inspection.selection import largest, minority_class
from priorly.models.reference import log_odds
from priorly.utils.records import Array
from priorly.utils.threads import spans

_LEAST_LOG_ODDS = 0.25  # A judgement of how far the mean probability must move for an alarm.
_MOST_CLASSES = 20


def output_shift(training: Marginals, rows: Rows, weights: Array) -> Shift:
    """Compare the log odds of two classes by decile, or else each class's mean probability."""
    model, reference = training.model, training.reference
    sums = reference.probabilities
    is_known = training.is_covered and sums.sum() > reference.weight / 2
    if not is_known and model.spec.is_additive:
        return Shift()
    old = sums / sums.sum() if is_known else model.class_prior  # The default model is calibrated.
    runs = spans(rows.n_rows, len(old), 1 << 22)
    now, odds = np.zeros(len(old)), []
    for run in runs:
        part = rows if len(runs) == 1 else rows.take(np.arange(run.start, run.stop))
        logs = model.probabilities(part, logs=True)
        now += weights[run] @ np.exp(logs) / weights.sum()
        odds += [log_odds(logs)] if len(old) == 2 else []
    k = minority_class(model.class_counts)
    k = int(np.abs(now - old).argmax()) if k is None else k
    what = f"mean probability of {model.classes.names[k]!r}"
    change = Difference(what, f"{old[k]:.1%}", f"{now[k]:.1%}")
    if is_known and odds and reference.log_odds.weights.sum() > reference.weight / 2:
        shift = _by_decile(training, np.concatenate(odds), weights, k, old[k], now[k])
        return replace(shift, change=change, blank=math.nan, blank_in_training=math.nan)
    shown = largest(old, _MOST_CLASSES)
    names = (*(repr(model.classes.names[i]) for i in shown), "other classes")
    old, now = (np.append(p[shown], np.delete(p, shown).sum()) for p in (old, now))
    psi, p_value = compare(old, now, training.n_sampled, effective_size(weights))
    return Shift(psi, p_value, change, names, old, now)


def _by_decile(
    training: Marginals, odds: Array, weights: Array, k: int, old: float, now: float
) -> Shift:
    """Compare the log odds of class k, whose mean probability has gone from `old` to `now`.

    A model is surer of the rows that it learned from than of new ones, and an update changes its
    output. So a shift among the deciles is expected unless the mean has moved too.
    """
    buckets, sign = training.reference.log_odds, 1 if k else -1
    lows, highs = (sign * edge[::sign] for edge in buckets.edges()[::sign])
    shares, n_old = buckets.weights[::sign] / buckets.weights.sum(), training.n_sampled
    deciles = Quantiles("", lows, highs, shares, 0, n_old, is_log_odds=True, has_range=False)
    shift = deciles.shift_of(sign * odds, weights)
    variance = max(
        shares @ (expit(lows / 2 + highs / 2) - old) ** 2,
        weights @ (expit(sign * odds) - now) ** 2 / weights.sum(),
        1e-24,
    )
    error = math.sqrt(variance * (1 / n_old + 1 / effective_size(weights)))
    before, after = (math.log((p + 1e-12) / (1 - p + 1e-12)) for p in (old, now))
    is_chance = 2 * normal_tail(abs(now - old) / error) > FALSE_ALARMS / 10
    return replace(shift, is_expected=is_chance or abs(after - before) < _LEAST_LOG_ODDS)
