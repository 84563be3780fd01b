"""Rows that are like no class, though one of them must still get the highest probability."""

from collections.abc import Iterator, Sequence

import numpy as np

from priorly.data.rows import Rows
from priorly.diagnostics.finding import Evidence, Finding
from priorly.diagnostics.profiles import LevelProfile, NumericProfile, Profile
from priorly.utils.records import Array

_FEWEST_ROWS = 30
_ORDINARY_Z = 4.0
"""A value this many deviations from a class's mean is no surprise."""
_OUTLYING_Z = 8.0
"""One this far out is enough by itself, and so are three levels that are wholly unexpected."""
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
        (rows.table.row_number(row), profiles[j].column, _value(profiles[j], row))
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
    """Return (rows, classes) surprise."""
    if isinstance(profile, LevelProfile):
        return _of_levels(profile)[profile.found[rows]]
    mean, overall = profile.overall()
    total, x = profile.count.sum(), profile.values[rows, None]
    if total < _FEWEST_ROWS or not overall:
        return np.zeros((len(x), len(profile.mean)))
    gaps = np.nan_to_num(np.abs(x - profile.mean)).clip(max=1e20 * overall)
    if _is_long_tailed(profile, mean, overall):
        # No training value lay more deviations out than the root of their number (Samuelson).
        # Short of that, it takes far values in half of the columns.
        reach = overall * max(np.sqrt(total) / _ORDINARY_Z, 1)
        if mean > 0 <= profile.mean.min():  # A few values among zeros say little about the next.
            reach *= 1 + _FEWEST_ROWS * (1 + (overall / mean) ** 2) / total
        beyond = _of_deviations(gaps / reach)
        return beyond + (gaps > _OUTLYING_Z * overall) * min(2 / n_columns, 0.5)
    deviation = np.maximum(profile.deviation, overall / 4) * np.sqrt(1 + 10 / profile.count.clip(1))
    if (profile.mean > deviation).all():  # The wider a size's spread, the more it is skewed.
        deviation = deviation * (1 + 2 * deviation / profile.mean)
    return _of_deviations(gaps / deviation)


def _of_deviations(z: Array) -> Array:
    return np.maximum(z * z - _ORDINARY_Z**2, 0) / (_OUTLYING_Z**2 - _ORDINARY_Z**2)


def _of_levels(profile: LevelProfile) -> Array:
    """A level that a class never had is as surprising as levels that it had once are rare."""
    table = profile.counts.table
    novelty = ((table * (table <= 1)).sum(axis=0) + 1) / (table.sum(axis=0) + 1)
    surprise = (np.log(1 / novelty) / np.log(100)).clip(0, 1) * 0.34
    return np.vstack([(table == 0) * surprise, surprise, 0 * surprise])


def _is_long_tailed(profile: NumericProfile, mean: float, overall: float) -> bool:
    """Amounts and counts have long tails, which show as a narrow middle or a wide deviation."""
    x = profile.values[np.isfinite(profile.values)]
    if len(x) >= _FEWEST_ROWS and np.ptp(np.percentile(x, [25, 75])) < overall:
        return True
    return bool(min(x.min(initial=0), profile.mean.min()) >= 0 and overall > 0.6 * mean)


def _value(profile: Profile, row: int) -> str:
    if isinstance(profile, NumericProfile):
        return f"{profile.values[row]:.6g}"
    return repr(profile.values.values[profile.values.codes[row]])
