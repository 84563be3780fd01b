"""Whether independent cases would be equal as often as the rows of a table are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from priorly.data.rows import Names, Rows
from priorly.sampling.equal_keys import count_distinct
from priorly.sampling.row_keys import measurements, row_keys, value_keys
from priorly.utils.records import Array

# The thresholds in this file are judgements, not derived from a model.
FEW_ROWS = 30
"""Up to this many distinct rows are taken for the cells of a small contingency table."""
_FEW_VALUES = 128
"""A lone column with more values than this, and fractions or wide gaps, is a measurement."""
_LARGE_CELL = 8
"""A mean count this high suggests a table of counts, as one case is seldom copied so often."""
_MIXED = 0.2
"""If this share of the repeated rows have several labels, they are not copies, which agree."""
_MAX_COLUMNS = 64  # Only this many columns are examined one by one.


@dataclass(frozen=True)
class Repeats:
    """Some of the rows that are distinct in `columns`, and how all such rows repeat."""

    rows: Rows
    columns: Names
    share: float
    """Of the distinct rows in the data, the share that is here."""
    repeated: float
    """The share of the distinct rows that occur more than once."""
    mixed: float
    """The share of those that occur under several labels."""
    mean_count: float
    uniform: bool
    """Whether they all occur equally often."""

    def are_by_chance(self) -> bool:
        """Say whether the equal rows are separate cases, and so new rows will equal them too."""
        rows, n_rows = self.rows, self.rows.n_rows
        numeric, texts = set(measurements(rows.schema)), rows.schema.features.get("text", ())
        large = self.mean_count >= _LARGE_CELL
        if large and self.mixed * self.repeated >= 0.5 and not texts:
            return True  # A table of counts. Copies would agree on their label.
        # These columns have a value for nearly every distinct row.
        telling = {
            name
            for name in self.columns[:_MAX_COLUMNS]
            if count_distinct(value_keys(rows, name)) >= max(0.8 * n_rows, 6)
        }
        levels = telling - numeric - {*texts}
        if levels and self.mixed >= _MIXED and not self.uniform:
            return True  # Separate events for each of some things, such as the orders of products.
        if len(telling & numeric) >= 2:
            return False  # Separate cases do not agree on several measurements.
        if n_rows <= FEW_ROWS:
            return True
        if telling.intersection(texts):
            return False
        if len(self.columns) == 1 and telling <= numeric:
            x = rows.number(self.columns[0])
            codes = not (x > np.floor(x)).any() and np.nanmax(x) - np.nanmin(x) < 10 * n_rows
            return n_rows <= _FEW_VALUES or bool(codes and not self.uniform)
        if levels:
            # The rows are one column's levels if the others say little, as regions beside towns do.
            others = row_keys(rows, {*self.columns} - levels)
            return count_distinct(others) <= n_rows / 4 and (large or not self.uniform)
        columns = _without_redundant(rows, self.columns) if large else self.columns
        keys = row_keys(rows, columns)
        halves = (row_keys(rows, half) for half in _halves(columns))
        # Where Poisson counts fill a share p of the cells, fewer than p of those have a repeat.
        # The margin allows for cells whose chances are unequal.
        return any(self.repeated <= 1.25 * _filled(a, keys - a) / self.share for a in halves)


def _without_redundant(rows: Rows, columns: Names) -> Names:
    """Leave out each column that those before it determine."""
    if len(columns) > _MAX_COLUMNS:
        return columns
    keys = np.cumsum([row_keys(rows, (name,)) for name in columns], axis=0)
    sizes = [count_distinct(prefix) for prefix in keys]
    return tuple(compress(columns, np.diff(sizes, prepend=1)))


def _filled(left: Array, right: Array) -> float:
    """Estimate what share of the likely cells are filled, from the keys of the rows' two halves.

    If the halves are independent, then around a row that shares its left half with a other rows
    and its right half with b, that share is about a * b / (the remaining rows).
    """
    a, b = (_multiplicity(keys) - 1 for keys in (left, right))
    return float(np.minimum(a * b / np.maximum(len(a) - 1 - a - b, 1), 1).mean())


def _halves(columns: Names) -> Iterator[Names]:
    """Yield ways to split the columns, so that one may keep dependent columns together."""
    d = len(columns)
    for end in dict.fromkeys(max(d * eighths // 8, 1) for eighths in (4, 3, 5, 2, 6, 1, 7)):
        yield columns[:end]
    yield columns[::2]
    if d <= 8:
        yield from ((name,) for name in columns[1:-1])


def _multiplicity(keys: Array) -> Array:
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[group]
