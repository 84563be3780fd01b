"""95% confidence intervals. They avoid SciPy, whose import would slow a small command."""

from typing import Any

import numpy as np

Z = 1.959963984540054  # The 97.5th percentile of the standard normal distribution.


def wilson(share: Any, n: Any) -> tuple[Any, Any]:
    """Return Wilson's score interval for a share of `n` independent rows."""
    shrinkage = Z * Z / n
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    margin = np.sqrt(np.maximum(share * (1 - share), 0) * shrinkage + shrinkage * shrinkage / 4) / (
        1 + shrinkage
    )
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)


def bounded(value: float, variance: float, fewest: float) -> tuple[float, float]:
    """Return an interval within 0 and 1: Wilson's, for the share that has this variance.

    A perfect score shows no variance, so it is taken as a share of `fewest` rows.
    """
    bernoulli_variance = value * (1 - value)
    low, high = wilson(
        value,
        bernoulli_variance / variance if min(bernoulli_variance, variance) > 1e-15 else fewest,
    )
    return float(low), float(high)


def positive(mean: float, variance: float) -> tuple[float, float]:
    """Return an interval for a mean loss. It is symmetric in logs, as losses are skewed."""
    factor = float(np.exp(Z * np.sqrt(variance) / mean)) if mean > 0 else 1.0
    return mean / factor, mean * factor
