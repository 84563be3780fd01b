"""Telling, from statistics alone, the columns that only number or name the rows.

`data.identifier_screening` finds those that weights, gaps or copies hide from these rules, and
clears the measurements that these rules would take for identifiers.
"""

import numpy as np

from priorly.data.identifier_screening import ID_NAME
from priorly.data.identifier_sketch import FEWEST_ROWS
from priorly.statistics.counts import LevelCounts
from priorly.statistics.moments import Moments


def has_unique_levels(counts: LevelCounts) -> bool:
    """Say whether at least 95% of the rows have a level to themselves. A few repeats are common."""
    if len(counts.keys) < FEWEST_ROWS * 0.95:
        return False
    sizes = counts.table.sum(axis=1)
    return bool(sizes.sum() >= FEWEST_ROWS and np.count_nonzero(sizes == 1) >= 0.95 * sizes.sum())


def serial_number_columns(moments: Moments) -> list[str]:
    """Return the columns that spread as consecutive integers do or, if named like an id, wider."""
    count, _, variance = moments.overall()
    consecutive = (count * count - 1) / 12  # The variance of so many consecutive integers.
    wide = (count >= FEWEST_ROWS) & (variance >= consecutive * (1 - 1e-9))
    return [
        moments.columns[j]
        for j in np.flatnonzero(wide)
        if variance[j] <= consecutive[j] * (1 + 1e-9)
        or ID_NAME.fullmatch(moments.columns[j].strip())
    ]
