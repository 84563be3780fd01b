"""Outliers: rows that are like no class, though one must still get the highest probability.

Each value gets a score, its surprise, under each class. The score is a heuristic, not a likelihood,
and its constants are judgements that err toward silence, since real columns are seldom normal.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from priorly.data.rows import Rows
from priorly.diagnostics.finding import Evidence, Finding
from priorly.diagnostics.profiles import LevelProfile, NumericProfile, Profile
from priorly.utils.records import Array

_FEWEST_ROWS = 30  # A column with fewer training values has too uncertain a deviation to judge by.
_ORDINARY_Z = 4.0
"""A value within this many standard deviations of a class's mean has a surprise of 0."""
_OUTLYING_Z = 8.0
"""A value this far out has a surprise of 1, which is enough by itself."""
_NEW_LEVEL = 0.34
"""The most surprise that a level can have, so that it takes three of them to reach 1."""
_MOST_SHOWN = 5


def find_outliers(profiles: Sequence[Profile], rows: Rows) -> Iterator[Finding]:
    """Find the rows whose surprise, summed over the columns, reaches 1 under every class."""
    if not profiles:
        return
    surprise = sum(_surprise(profile, slice(None), len(profiles)) for profile in profiles)
    assert isinstance(surprise, np.ndarray)
    least = surprise.min(axis=1)
    odd = np.flatnonzero(least >= 1)
    if not len(odd):
        return
    shown = odd[np.argsort(-least[odd], kind="stable")[:_MOST_SHOWN]]
    nearest = (np.arange(len(shown)), surprise[shown].argmin(axis=1))
    worst = np.argmax(
        [_surprise(profile, shown, len(profiles))[nearest] for profile in profiles], axis=0
    )
    cases = tuple(
        (rows.table.row_number(row), profiles[j].column, profiles[j].value_text(row))
        for row, j in zip(shown, worst, strict=True)
    )
    number, column, value = cases[0]
    if len(odd) == 1:
        start, end = f"Row {number:,} is unlikely under every class: its", "its prediction"
    else:
        start = f"{len(odd):,} of the {rows.n_rows:,} rows checked are unlikely under every class"
        start, end = f"{start}, such as row {number:,}, whose", "their predictions"
    yield Finding(
        "unlikely",
        tuple(dict.fromkeys(case[1] for case in cases)),
        f"{start} {column!r} is {value}. Check the values before trusting {end}.",
        (Evidence("The least likely rows", ("row", "oddest column", "value"), cases),),
    )


def _surprise(profile: Profile, rows: slice | Array, n_columns: int) -> Array:
    """Return the surprise of one column's values, in an array of shape (rows, classes)."""
    if isinstance(profile, LevelProfile):
        return _of_levels(profile)[profile.found[rows]]
    mean, overall = profile.overall()
    total, x = profile.n_filled, profile.values[rows, None]
    if total < _FEWEST_ROWS or not overall:
        return np.zeros((len(x), len(profile.mean)))
    gaps = np.nan_to_num(np.abs(x - profile.mean)).clip(max=1e20 * overall)
    if _is_long_tailed(profile, mean, overall):
        # None of n training values lay more than sqrt(n) deviations out (Samuelson's inequality),
        # so surprise starts there. Nearer values count only if half of the columns have one.
        reach = overall * max(np.sqrt(total) / _ORDINARY_Z, 1)
        if mean > 0 <= profile.mean.min():  # A few values among zeros say little about the next.
            reach *= 1 + _FEWEST_ROWS * (1 + (overall / mean) ** 2) / total
        beyond = _of_deviations(gaps / reach)
        return beyond + (gaps > _OUTLYING_Z * overall) * min(2 / n_columns, 0.5)
    # A class's deviation is floored, and widened where it rests on few rows.
    deviation = np.maximum(profile.deviation, overall / 4) * np.sqrt(1 + 10 / profile.count.clip(1))
    if (profile.mean > deviation).all():  # Positive amounts are more skewed the wider they are.
        deviation = deviation * (1 + 2 * deviation / profile.mean)
    return _of_deviations(gaps / deviation)


def _of_deviations(z: Array) -> Array:
    """Scale the squared z score to be 0 up to _ORDINARY_Z, and 1 at _OUTLYING_Z."""
    return np.maximum(z * z - _ORDINARY_Z**2, 0) / (_OUTLYING_Z**2 - _ORDINARY_Z**2)


def _of_levels(profile: LevelProfile) -> Array:
    """Return the surprise by class of each level, then of an unseen level, then of a blank.

    Only a level that the class never had is surprising. The chance of one is about the share of the
    class's rows whose level occurred once (Good-Turing). Surprise is full when that is 1% or less.
    """
    table = profile.counts.table
    novelty = ((table * (table <= 1)).sum(axis=0) + 1) / (table.sum(axis=0) + 1)
    surprise = (np.log(1 / novelty) / np.log(100)).clip(0, 1) * _NEW_LEVEL
    return np.vstack([(table == 0) * surprise, surprise, 0 * surprise])


def _is_long_tailed(profile: NumericProfile, mean: float, overall: float) -> bool:
    """Amounts and counts have long tails, which show as a narrow middle or a wide deviation."""
    x = profile.values[np.isfinite(profile.values)]
    if len(x) >= _FEWEST_ROWS and np.ptp(np.percentile(x, [25, 75])) < overall:
        return True
    return bool(min(x.min(initial=0), profile.mean.min()) >= 0 and overall > 0.6 * mean)
