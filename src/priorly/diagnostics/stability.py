"""How far a distribution has moved from training's, and whether chance can explain it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from priorly.utils.records import Array
from priorly.utils.text_layout import percent

FALSE_ALARMS = 0.001
"""The chance of an alarm on unshifted rows, which the tests of one batch share equally."""
_LEAST_SHARE = 1e-4  # The customary stand-in for an empty bin, whose logarithm is infinite.


class Difference(NamedTuple):
    """The plainest thing that has changed, such as ("median", "5,400", "2,700")."""

    what: str
    training: str
    now: str

    @classmethod
    def of_share(cls, what: str, training: float, now: float) -> "Difference":
        """Describe a change in a share of the rows."""
        return cls(f"share {what}", percent(training), percent(now))


_NO_CHANGE = Difference("", "", "")


@dataclass(frozen=True)
class Shift:
    """One distribution in new rows, beside training's. What is not known is NaN."""

    psi: float = math.nan
    p_value: float = 1.0
    change: Difference = _NO_CHANGE
    bins: tuple[str, ...] = ()
    training: Array = field(default_factory=lambda: np.zeros(0))
    """Each bin's share of the training rows."""
    now: Array = field(default_factory=lambda: np.zeros(0))
    blank: float = math.nan
    blank_in_training: float = math.nan
    unseen: float = math.nan
    """The share of new levels or words, or of numbers beyond training's range."""
    is_expected: bool = False
    """Whether it is no cause for alarm however large it is, as with slightly later dates."""


def compare(
    training: Array, now: Array, n_training: float, n_now: float, freedom: int = 0
) -> tuple[float, float]:
    """Return the population stability index of two sets of shares, and its p-value.

    The index is the sum of (now - training) * log(now / training), where an empty bin has half a
    row. The p-value is that of the two-sample G test, as training is a sample too. Its degrees of
    freedom are raised by `freedom`.
    """
    used = (training > 0) | (now > 0)
    old, new = training[used], now[used]
    pooled = (n_training * old + n_now * new) / (n_training + n_now)
    g = 2 * sum(
        n * shares[shares > 0] @ np.log(shares[shares > 0] / pooled[shares > 0])
        for n, shares in ((n_training, old), (n_now, new))
    )
    old, new = (
        np.maximum(own, np.minimum(max(0.5 / n, _LEAST_SHARE), other))
        for own, other, n in ((old, new, n_training), (new, old, n_now))
    )
    psi = float((new - old) @ np.log(new / old))
    return psi, _chi_squared_tail(max(float(g), 0), max(len(old) - 1, 1) + freedom)


def normal_tail(z: float) -> float:
    """Return the chance that a standard normal value is above z."""
    return math.erfc(z / math.sqrt(2)) / 2


def effective_size(weights: Array) -> float:
    """Return Kish's effective sample size."""
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))


def _chi_squared_tail(value: float, freedom: int) -> float:
    """Use the Wilson-Hilferty approximation, as importing SciPy would slow `priorly predict`."""
    variance = 2 / (9 * freedom)
    return normal_tail(((value / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))
