"""95% intervals that need no SciPy, which a small command cannot wait for."""

from typing import Any

import numpy as np

Z = 1.959963984540054


def wilson(share: Any, n: Any) -> tuple[Any, Any]:
    """Return Wilson's interval for a share of `n` independent rows."""
    pull = Z * Z / n
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(np.maximum(share * (1 - share), 0) * pull + pull * pull / 4) / (1 + pull)
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)


def bounded(value: float, variance: float, fewest: float) -> tuple[float, float]:
    """Return an interval within 0 and 1: Wilson's, for the share that has this variance.

    A perfect score shows no variance, so it is taken as a share of `fewest` rows.
    """
    spread = value * (1 - value)
    low, high = wilson(value, spread / variance if min(spread, variance) > 1e-15 else fewest)
    return float(low), float(high)


def positive(mean: float, variance: float) -> tuple[float, float]:
    """Return an interval for a mean loss. It is even in logs, as a few rows bear most of a loss."""
    factor = float(np.exp(Z * np.sqrt(variance) / mean)) if mean > 0 else 1.0
    return mean / factor, mean * factor
