"""Drift: columns whose distribution in new rows differs from that in training."""

from collections.abc import Iterator, Sequence

import numpy as np

from priorly.diagnostics.finding import Evidence, Finding, named
from priorly.diagnostics.profiles import LevelProfile, NumericProfile, Profile
from priorly.models.model import Model

_FEWEST_ROWS = 30  # The usual rule of thumb for a normal approximation.
_Z = 5.0  # Chance exceeds this in fewer than one of 100,000 columns.
# With many rows any change is significant, so it must also be large. These sizes are judgements.
_LEAST_SHIFT = 0.5  # Of the mean, in standard deviations.
_LEAST_WIDENING = 2.0  # The ratio of the standard deviations.
_LEAST_MOVED = 0.2  # The share of the rows that have moved between levels, or to or from blank.
_CLIP_DEVIATIONS = 6.0
"""Values are clipped this many deviations out, so that one outlier is not drift."""
_MOST_SHOWN = 10

Shift = tuple[float, str, str, str]
"""A change's size as a multiple of its threshold, what changed, and the old and new values."""


def find_drift(profiles: Sequence[Profile], model: Model) -> Iterator[Finding]:
    """Find the columns whose mean, spread, shares of levels or share of blanks has moved far."""
    changes = {}
    for profile in profiles:
        found = _numbers(profile) if isinstance(profile, NumericProfile) else _levels(profile)
        if change := max([*found, *_blanks(profile, model.class_counts.sum())], default=None):
            changes[profile.column] = change
    if not changes:
        return
    names = tuple(sorted(changes, key=changes.__getitem__, reverse=True))
    _, what, before, now = changes[names[0]]
    rows = tuple((name, *changes[name][1:]) for name in names[:_MOST_SHOWN])
    yield Finding(
        "drift",
        names,
        f"These rows have drifted from training in {named(names)}: the {what} of {names[0]!r} was "
        f"{before} and is now {now}. Check how they were made, and test or update the model.",
        (Evidence("What has drifted", ("column", "what", "training", "now"), rows),),
    )


def _numbers(profile: NumericProfile) -> Iterator[Shift]:
    """Compare the means by a two-sample z test, and look for a wider spread."""
    x = profile.values[~profile.is_blank]
    mean, deviation = profile.overall()
    if min(len(x), profile.n_filled) < _FEWEST_ROWS or not deviation:
        return
    z = (
        x.clip(mean - _CLIP_DEVIATIONS * deviation, mean + _CLIP_DEVIATIONS * deviation) - mean
    ) / deviation
    shift, spread = abs(z.mean()), z.std()
    error = np.sqrt(max(spread, 1) ** 2 / len(x) + 1 / profile.n_filled)
    if shift > max(_LEAST_SHIFT, _Z * error):
        yield shift / _LEAST_SHIFT, "mean", f"{mean:.4g}", f"{x.mean():.4g}"
    # By Chebyshev's inequality, at most a quarter of training lay beyond two deviations.
    far = np.mean(np.abs(z) > 2)
    if spread > _LEAST_WIDENING and far > 0.25 and len(x) * far >= _FEWEST_ROWS / 2:
        yield spread / _LEAST_WIDENING, "standard deviation", f"{deviation:.4g}", f"{x.std():.4g}"


def _levels(profile: LevelProfile) -> Iterator[Shift]:
    """Compare the levels' shares by a chi-squared test and by their total variation distance."""
    before = np.append(profile.counts.table.sum(axis=1), 0)
    now = np.bincount(profile.found[profile.found >= 0], minlength=len(before))
    n_before, n_now = before.sum(), now.sum()
    if min(n_before, n_now) < _FEWEST_ROWS:
        return
    # Levels with an expected count under 5 are pooled, as the test needs. The share of the levels
    # that were seen once is the share of new levels to expect (the Good-Turing estimate).
    rare = (before * min(n_now / n_before, 1) < 5) & (before > 0)
    once = min(before[rare & (before <= 1)].sum(), now[-1] * n_before / n_now)
    judged = np.flatnonzero(~rare[:-1] & (before[:-1] > 0))
    names = [f"share of {profile.counts.keys[i]!r}" for i in judged]
    names += ["share of rare levels", "share of new levels"]
    old = np.array([*before[judged], before[rare].sum() - once, once]) / n_before
    new = np.array([*now[judged], now[rare].sum(), now[-1]]) / n_now
    both = (old * n_before + new * n_now) / (n_before + n_now)
    used = both > 0
    chi_squared = ((old - new)[used] ** 2 / both[used]).sum() / (1 / n_before + 1 / n_now)
    freedom = max(used.sum() - 1, 1)
    # This is the chi-squared quantile that matches _Z, by the Wilson-Hilferty approximation.
    bound = freedom * (1 - 2 / (9 * freedom) + _Z * np.sqrt(2 / (9 * freedom))) ** 3
    # Sampling alone gives about this distance: a normal error averages sqrt(2 / pi) deviations.
    noise = np.sqrt(2 / np.pi * both * (1 - both).clip(0) * (1 / n_before + 1 / n_now)).sum() / 2
    moved = np.abs(old - new).sum() / 2
    if chi_squared > bound and moved > np.hypot(_LEAST_MOVED, noise):
        at = len(old) - 1 if new[-1] - old[-1] > moved / 2 else (new - old).argmax()
        yield moved / _LEAST_MOVED, names[at], f"{old[at]:.0%}", f"{new[at]:.0%}"


def _blanks(profile: Profile, n_before: float) -> Iterator[Shift]:
    """Compare the shares of blanks by a z test, with the largest variance a share can have."""
    blank = profile.is_blank
    old, new = max(1 - profile.n_filled / n_before, 0), blank.mean()
    error = np.sqrt(0.25 / len(blank) + 0.25 / n_before)
    if len(blank) >= _FEWEST_ROWS and abs(new - old) > max(_LEAST_MOVED, _Z * error):
        yield abs(new - old) / _LEAST_MOVED, "share of blanks", f"{old:.0%}", f"{new:.0%}"
