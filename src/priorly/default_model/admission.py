"""Whether a stage helps held-out rows enough to stay."""

import numpy as np

from priorly.utils.records import Array, record

SMALL_LOSS = 0.02
"""Gains are measured against the loss plus this, so that a nearly perfect model is left alone."""
LEAST_GAIN = 0.01
"""A stage that removes less of the loss than this is not worth what it costs the reasons."""
STANDARD_ERRORS, LEAST_PROOF = 2.0, 0.5
_SURE = 4  # A gain of so many times the least needs only `LEAST_PROOF` standard errors.
LEAST_FOR_GAUSSIANS = 0.05
"""Gaussians over correlated columns take large weights that cancel, which costs more still."""


@record("stage_outcome")
class Outcome:
    """What trying a stage showed."""

    name: str
    gain: float
    """The share of the held-out log loss that it removed, which may be negative."""
    kept: bool


def judged(
    name: str,
    before: Array,
    after: Array,
    weights: Array,
    cases: Array,
    least: float,
    stake: float = 1.0,
    least_proof: float = LEAST_PROOF,
) -> Outcome:
    """Compare some rows' held-out losses without a stage and with it, which must gain `least`.

    A `stake` below 1 lets a smaller gain count, but asks no less proof of it.
    """
    total = max(float(weights.sum()), 1e-300)
    loss, gains = float(before @ weights) / total, before.astype(float) - after
    gain = float(gains @ weights) / total
    # A row that stands for several cases varies as they do together, not as one large case.
    by_case = np.bincount(cases, (gains - gain) * weights)
    error = np.sqrt(by_case**2 @ (1 / np.maximum(np.bincount(cases, weights), 1))) / total
    needed = least * (loss + SMALL_LOSS)
    # The larger a gain is, the more is lost by doubting it, and the less proof is asked.
    doubt = error * np.interp(gain / needed, [1, _SURE], [STANDARD_ERRORS, least_proof])
    kept = gain > max(doubt, stake * needed + doubt / 2)
    return Outcome(name, round(gain / max(loss, 1e-12), 4), bool(kept))
