"""Choosing the grid: which columns to use, and how to cut them."""

from dataclasses import replace

import numpy as np

from priorly.base.hashing import multipliers
from priorly.base.records import Array
from priorly.columns.labels import Labels
from priorly.columns.rows import Names, Rows
from priorly.columns.serials import FEWEST_ROWS
from priorly.models.default.sample import numeric_features
from priorly.statistics.base import positions
from priorly.statistics.counts import Counts, class_counts
from priorly.terms.learned.grid import BLANK, CODES, FIRST, MAX_VALUES, Grid, View

MAX_FEATURES = 256
"""A tree's node has one byte for its feature."""
_FAMILIAR_BLANKS = 20
_NEAR = CODES // 16  # The most ranges by which a near copy differs.
_MAX_RANGES = 4_000_000  # Of all the columns, times the classes.
_BETWEEN = (
    0.5 + np.pi * 1e-4
)  # Not quite halfway, where a new value could fall and rounding decide.


def grid_of(rows: Rows, labels: Labels) -> Grid:
    """Give a code to each level, and to ranges of about equally many rows. Drop constants."""
    numeric = numeric_features(rows.schema)
    if len(numeric) > MAX_FEATURES and rows.table.is_sparse:
        numeric = tuple(
            numeric[j] for j in strongest(_sparse_signal(rows, numeric, labels), MAX_FEATURES)
        )
    cuts = np.full((len(numeric), CODES), np.nan)
    values = np.array(rows.numbers(numeric).T, order="C")
    values.sort()
    room = _MAX_RANGES // (len(labels.classes) * min(len(numeric), MAX_FEATURES) + 1)
    n_ranges = min(max(room, 4), MAX_VALUES)
    blanks = np.isnan(values[:, -1]).tolist()
    for column, row in zip(values, cuts, strict=True):
        steps = np.flatnonzero(column[1:] > column[:-1])
        if len(steps) >= n_ranges:
            sizes = np.diff(steps, prepend=-1, append=np.searchsorted(column, np.inf) - 1)
            steps = steps[np.diff(even_groups(sizes[None], n_ranges)[0]) > 0]
        low, high = column[steps], column[steps + 1]
        row[: len(steps)] = np.maximum(low + _BETWEEN * (high - low), np.nextafter(low, np.inf))
    varied = [
        not np.isnan(a) or (b and not np.isnan(v))
        for a, b, v in zip(cuts[:, 0], blanks, values[:, 0], strict=True)
    ]
    categorical, levels = rows.schema.features.get("categorical", ()), []
    for name in categorical:
        factor = rows.factor(name)
        sizes = factor.sizes()
        used = np.flatnonzero(sizes).tolist()
        blank = bool(sizes.sum() < rows.n_rows)
        varied.append(len(used) + blank > 1)
        used = (
            sorted(used, key=lambda i: (-sizes[i], factor.values[i]))
            if len(used) <= MAX_VALUES
            else []
        )
        levels.append(
            Counts.of([factor.values[i] for i in used], FIRST + np.arange(len(used))[:, None])
        )
        blanks.append(blank and bool(used))
    grid = Grid(numeric, cuts, categorical, tuple(levels), BLANK * np.array(blanks, np.uint8))
    return grid.only(np.flatnonzero(varied))


def even_groups(sizes: Array, count: int) -> Array:
    """Merge neighbours, in each row, into at most `count` groups of about equal size.

    What is too large for one group counts as one, so that a common value leaves room for the rest.
    """
    sizes = sizes.astype(float)
    for _ in range(3):
        sizes = np.minimum(sizes, sizes.sum(axis=1, keepdims=True) / count)
    ends = np.cumsum(sizes, axis=1)
    groups = ((ends - sizes / 2) * (count - 1e-6) / np.maximum(ends[:, -1:], 1e-300)).astype(
        np.intp
    )
    few = np.count_nonzero(sizes, axis=1)[:, None] <= count
    fresh = np.where(few, sizes > 0, np.diff(groups, axis=1, prepend=-1) > 0) & (sizes > 0)
    return np.maximum(np.cumsum(fresh, axis=1) - 1, 0)


def code_sizes(view: View, weights: Array | None = None) -> Array:
    """Return the weight of the rows with each code, as (features, `CODES`)."""
    sizes = [np.bincount(codes, weights, CODES) for codes in view.codes.T]
    return np.array(sizes).reshape(-1, CODES)


def strangeness(sizes: Array) -> Array:
    """Return how far each feature's blanks fall short of enough to teach what a blank means."""
    enough = np.minimum(_FAMILIAR_BLANKS, sizes.sum(axis=1) / 10)
    return np.maximum(1 - sizes[:, BLANK] / enough, 0)


def coarse_codes(grid: Grid, sizes: Array, n_ranges: int, n_levels: int) -> Array:
    """Return, for each code of each feature, its code on a grid with fewer ranges and levels."""
    coarse = np.minimum(np.arange(CODES), np.minimum(grid.sizes - 1, FIRST + n_levels - 1)[:, None])
    d = len(grid.numeric)
    coarse[:d, FIRST:] = FIRST + even_groups(sizes[:d, FIRST:], n_ranges)
    return coarse.astype(np.uint8)


def signal(view: View, labels: Labels, sizes: Array) -> Array:
    """Return how strongly each feature alone depends on the class, in standard deviations."""
    coarse = recoded(view.codes, coarse_codes(view.grid, sizes, 4, 30))
    if not coarse.shape[1]:
        return np.zeros(0)
    once = replace(labels, weights=np.ones(len(coarse)))
    n_codes = int(coarse.max()) + 1
    seen = np.array(class_counts(coarse, [n_codes] * coarse.shape[1], once))
    expected = seen.sum(axis=2, keepdims=True) * once.totals / len(coarse)
    trust = expected / (expected + 1)  # Cells with few rows count for less.
    chi2 = ((seen - expected) ** 2 / (expected + 1)).sum(axis=(1, 2))
    freedom = (
        trust * (1 - expected / np.maximum(once.totals, 1)) * (1 - once.totals / len(coarse))
    ).sum(axis=(1, 2))
    return normal_score(chi2, freedom)


def normal_score(chi2: Array, freedom: Array) -> Array:
    """Put chi-squared values on a standard normal scale, by Wilson and Hilferty's cube root."""
    freedom = np.maximum(freedom, 0.5)
    variance = 2 / (9 * freedom)
    return (np.cbrt(chi2 / freedom) - 1 + variance) / np.sqrt(variance)


def by_chance(n_tries: float) -> float:
    """Return about the largest of so many standard normal values."""
    return float(np.sqrt(2 * np.log(n_tries + 1)))


def beyond_chance(n_tries: float) -> float:
    """Return what the largest of so many standard normal values exceeds about once in 200 times."""
    return by_chance(20 * n_tries)


def strongest(signals: Array, room: int, widths: Array | int = 1) -> Array:
    """Return all the features if there is room, or else the strongest that chance cannot explain.

    Features chosen for a signal that is only luck would seem useful to the rows that chose them.
    So if the rest have a signal between them, the room that is left goes to the first of them.
    """
    widths = np.broadcast_to(widths, signals.shape)
    if widths.sum() <= room:
        return np.flatnonzero(widths)
    clear = signals > beyond_chance(len(signals))
    order = np.argsort(np.where(clear, -signals, 0), kind="stable")
    if together(signals[~clear]) < 3:
        order = order[: np.count_nonzero(clear)]
    return np.sort(order[(np.cumsum(widths[order]) <= room) & (widths[order] > 0)])


def together(signals: Array) -> float:
    """Return the signal of some features as a whole."""
    return float(signals.sum() / np.sqrt(max(len(signals), 1)))


def originals(view: View) -> Array:
    """Return the features whose codes are not a copy of an earlier one's."""
    keys = np.einsum("i,ij->j", multipliers(len(view.codes)), view.codes)
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return np.flatnonzero(first | (view.grid.sizes == FIRST) | (len(view.codes) < FEWEST_ROWS))


def near_copies(view: View, among: Names) -> Array:
    """Mark the continuous features, among some, that are close to an earlier one in every row."""
    grid, codes = view.grid, view.codes
    tried = positions(among, grid.columns)
    tried = tried[(tried < len(grid.numeric)) & (grid.sizes[tried] > CODES // 2)]
    probes = codes[:16, tried].astype(np.int16)  # A few rows rule out most pairs.
    close = np.tril((np.abs(probes[:, :, None] - probes[:, None]) <= _NEAR).all(axis=0), -1)
    copies = np.zeros(len(grid.columns), bool)
    for later, earlier in tried[np.argwhere(close)].tolist():
        if not (copies[later] or copies[earlier]):
            a, b = codes[:, earlier].astype(np.int16), codes[:, later]
            copies[later] = np.abs(a - b).max() <= _NEAR and np.array_equal(a == BLANK, b == BLANK)
    return copies


def recoded(codes: Array, coarse: Array) -> Array:
    """Return `coarse[j, codes[i, j]]`."""
    return coarse.take(codes + np.arange(0, coarse.size, CODES))


def _sparse_signal(rows: Rows, names: Names, labels: Labels) -> Array:
    """Test each column's signs, of which there are only three, against the classes."""
    signs = rows.sparse(names).sign()
    signs.data = np.nan_to_num(signs.data)
    sizes = np.bincount(labels.codes)
    mean, square = (np.ravel(m.sum(axis=0)) / rows.n_rows for m in (signs, abs(signs)))
    chi2 = np.zeros(len(names))
    for k in np.flatnonzero(sizes):
        gap = np.ravel(signs[labels.codes == k].sum(axis=0)) - sizes[k] * mean
        chi2 += gap**2 / (sizes[k] * (square - mean**2) + 1)
    return normal_score(chi2, np.array(np.count_nonzero(sizes) - 1.0))
