"""A numeric feature's distribution in training: as a histogram, or else by its moments."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from priorly.data.rows import Rows
from priorly.diagnostics.stability import Difference, Shift, compare, effective_size, normal_tail
from priorly.statistics.moments import LARGEST
from priorly.terms.feature_values import as_datetimes
from priorly.utils.records import Array
from priorly.utils.text_layout import percent

_DECILES = np.arange(1, 10) / 10
_QUARTILES = np.array([0.25, 0.5, 0.75])
_YEAR = 365.0
_CLIP_DEVIATIONS = 6.0  # Values are clipped this far out, so that one outlier is not drift.


@dataclass(frozen=True)
class Quantiles:
    """Ascending buckets from `lows` to `highs`, with their shares of the values in training."""

    feature: str
    lows: Array
    highs: Array
    shares: Array
    blank: float
    n_rows: float
    """The effective number of rows behind the shares."""
    is_date: bool = False
    is_log_odds: bool = False
    """Whether the values are written as probabilities."""
    has_range: bool = True
    """Whether the buckets end where training's values did."""

    def shift(self, rows: Rows, weights: Array) -> Shift:
        """Compare the feature in some rows."""
        return self.shift_of(rows.number(self.feature).astype(float), weights)

    def shift_of(self, values: Array, weights: Array) -> Shift:
        """Compare values by decile, with bins for blanks and for each side of training's range."""
        known, starts = ~np.isnan(values), self._starts
        x, size = values[known], len(starts)
        codes = np.full(len(values), size + 2)
        codes[known] = np.searchsorted(self.lows[starts[1:]], x, "right") + 1
        if self.has_range:
            codes[values < self.lows[0]], codes[values > self.highs[-1]] = 0, size + 1
        now = np.bincount(codes, weights, size + 3) / weights.sum()
        inside = np.add.reduceat(self.shares, starts) * (1 - self.blank)
        old = np.array([0, *inside, 0, self.blank])
        # Training is never outside its own range, which costs a degree of freedom on each side.
        psi, p_value = compare(old, now, self.n_rows, effective_size(weights), 2 * self.has_range)
        is_whole = bool((x == np.rint(x)).all())
        names = self._names(is_whole)
        gained = int((now - old).argmax())
        change, is_expected = Difference.of_share(names[gained], old[gained], now[gained]), False
        if not len(x) or abs(now[-1] - old[-1]) > np.abs(now - old).sum() / 4:
            change = Difference.of_share("of blanks", old[-1], now[-1])
        else:
            low, median, high = np.quantile(
                x, _QUARTILES, weights=weights[known], method="inverted_cdf"
            )
            first, usual, third = self._values_at(_QUARTILES, is_whole)
            below, up_to = self.shares @ (self.highs < median), self.shares @ (self.lows <= median)
            if below > 0.6 or up_to < 0.4:
                write = self._writer
                change = Difference("median", write(usual), write(median))
            elif not (is_whole and third - first < 5) and _differ(high - low, third - first):
                change = Difference(
                    "interquartile range", f"{third - first:.3g}", f"{high - low:.3g}"
                )
            # New rows are bound to be later, by up to a year or as long as training lasted.
            grace = min(self.highs[-1] - self.lows[0] + 1, _YEAR)
            is_expected = bool(self.is_date and up_to > 0.9 and median <= self.highs[-1] + grace)
        unseen = now[0] + now[-2] if self.has_range else math.nan
        return Shift(
            psi, p_value, change, names, old, now, now[-1], self.blank, unseen, is_expected
        )

    def restored(self, rows: Rows, random: np.random.Generator) -> Array:
        """Map each value to the one of the same rank in training, and restore the blanks' share."""
        x = rows.number(self.feature).astype(float)
        known, blank = (random.permutation(np.flatnonzero(np.isnan(x) == b)) for b in (False, True))
        n_known = round(len(x) * (1 - self.blank))
        kept, filled = known[:n_known], blank[: max(n_known - len(known), 0)]
        kept = kept[np.argsort(x[kept], kind="stable")]
        result = np.full(len(x), np.nan)
        is_whole = bool((x[kept] == np.rint(x[kept])).all())
        for at in (kept, filled):
            result[at] = self._values_at((np.arange(len(at)) + 0.5) / max(len(at), 1), is_whole)
        buckets = (np.searchsorted(self.lows, v, "right") for v in (x, result))
        is_near = np.equal(*buckets) & (x <= self.highs[-1]) & ~np.isnan(result)
        if self.is_date:  # Whole weeks keep the weekday and the hour.
            result[kept] = x[kept] + 7 * np.rint((result[kept] - x[kept]) / 7)
        return np.where(is_near, x, result)

    def _values_at(self, levels: Array, is_whole: bool) -> Array:
        """Return training's quantiles, each as the middle of its bucket."""
        at = np.searchsorted(np.cumsum(self.shares), levels).clip(max=len(self.shares) - 1)
        lows, highs = self.lows[at], self.highs[at]
        middle = lows / 2 + highs / 2
        whole = np.maximum(np.floor(middle), np.ceil(lows))
        return np.where(is_whole & (whole <= highs), whole, middle)

    @cached_property
    def _starts(self) -> Array:
        """The first bucket of each bin. A very common value, such as zero, is a bin by itself."""
        ends = np.cumsum(self.shares)
        nearest = np.abs(ends[:, None] - _DECILES).argmin(axis=0) + 1
        common = np.flatnonzero(self.shares >= 0.1)
        starts = np.unique([0, *nearest, *common, *(common + 1)])
        return starts[starts < len(self.shares)]

    def _names(self, is_whole: bool) -> tuple[str, ...]:
        lows, highs = self.lows[self._starts], self.highs[np.append(self._starts[1:], 0) - 1]
        if is_whole and (np.ceil(lows) <= highs).all():
            lows, highs = np.ceil(lows), np.floor(highs)
        write = self._writer
        ends = [(write(low), write(high)) for low, high in zip(lows, highs, strict=True)]
        inside = [f"at {a}" if a == b else f"from {a} to {b}" for a, b in ends]
        if not self.has_range and len(ends) > 1:
            inside[0], inside[-1] = f"below {ends[1][0]}", f"from {ends[-1][0]}"
        return f"below {ends[0][0]}", *inside, f"above {ends[-1][1]}", "blank"

    @cached_property
    def _writer(self) -> Callable[[float], str]:
        """Write a value with the fewest digits, from three, that tell the bins apart."""
        if self.is_date:
            unit = "D" if self.highs[-1] - self.lows[0] > 20 else "m"
            return lambda x: str(as_datetimes(np.array(x)).astype(f"datetime64[{unit}]"))
        if self.is_log_odds:
            return lambda x: percent(float(expit(np.array(x))))
        edges = self.lows[self._starts].tolist()
        apart = (
            d for d in range(3, 17) if all(f"{a:.{d}g}" != f"{b:.{d}g}" for a, b in pairwise(edges))
        )
        digits = next(apart, 17)
        return lambda x: f"{float(f'{x:.{digits}g}') + 0:,.{max(digits, 12)}g}"


@dataclass(frozen=True)
class MeanAndDeviation:
    """All that is known of a feature without a histogram. The tests assume no shape."""

    feature: str
    mean: float
    deviation: float
    blank: float
    n_rows: float
    is_date: bool = False

    def shift(self, rows: Rows, weights: Array) -> Shift:
        """Compare the blanks, the mean and the spread. The index is that of two normal curves."""
        values = rows.number(self.feature).astype(float).clip(-LARGEST, LARGEST)
        known = ~np.isnan(values)
        blank = float(weights @ ~known / weights.sum())
        old, now = np.array([1 - self.blank, self.blank]), np.array([1 - blank, blank])
        psi, p_value = compare(old, now, self.n_rows, effective_size(weights))
        change = Difference.of_share("of blanks", self.blank, blank)
        shift = Shift(psi, p_value, change, blank=blank, blank_in_training=self.blank)
        if not (known.any() and self.deviation):
            return shift
        found = [shift, *self._of_values(values[known], weights[known], shift)]
        return max(found, key=lambda s: (s.p_value < 1e-4, s.psi))

    def _of_values(self, x: Array, weights: Array, shift: Shift) -> list[Shift]:
        n, n_old = effective_size(weights), max(self.n_rows * (1 - self.blank), 1)
        shares = weights / weights.sum()
        z = ((x - self.mean) / self.deviation).clip(-_CLIP_DEVIATIONS, _CLIP_DEVIATIONS)
        moved = float(shares @ z)
        spread = math.sqrt(shares @ (z - moved) ** 2)
        error = math.sqrt(max(spread, 1) ** 2 / n + 1 / n_old)
        mean = float(shares @ x)
        change = Difference("mean", self._write(self.mean), self._write(mean))
        # Evenly spread dates end 1.73 deviations from their mean, and span twice that.
        grace = 1.73 * self.deviation + min(3.46 * self.deviation, _YEAR)
        is_expected = self.is_date and 0 < mean - self.mean < grace
        p_value = 2 * normal_tail(abs(moved) / error)
        found = [
            replace(shift, psi=moved**2, p_value=p_value, change=change, is_expected=is_expected)
        ]
        # By Chebyshev's inequality, at most a quarter of training lay beyond two deviations.
        if (far := float(shares @ (np.abs(z - moved) > 2))) > 0.25:
            _, p_value = compare(np.array([0.75, 0.25]), np.array([1 - far, far]), n_old, n)
            wider = math.sqrt(shares @ (x - mean) ** 2)
            change = Difference("standard deviation", f"{self.deviation:.4g}", f"{wider:.4g}")
            psi = moved**2 + (spread - 1 / spread) ** 2 / 2
            found.append(replace(shift, psi=psi, p_value=p_value, change=change))
        if x.min() == x.max():  # By Cantelli's inequality, at most this share had that one value.
            most = 1 / (1 + moved**2)
            _, p_value = compare(np.array([most, 1 - most]), np.array([1.0, 0]), n_old, n)
            change = Difference("standard deviation", f"{self.deviation:.4g}", "0")
            if p_value < 0.01:  # No normal curve fits a constant, so any large index would do.
                found.append(replace(shift, psi=max(moved**2, 1), p_value=p_value, change=change))
        return found

    def restored(self, rows: Rows, random: np.random.Generator) -> Array:
        """Move the values to training's mean."""
        x = rows.number(self.feature).astype(float).clip(-LARGEST, LARGEST)
        known = x[~np.isnan(x)]
        gap = self.mean - known.mean() if len(known) else 0
        return x + (7 * np.rint(gap / 7) if self.is_date else gap)

    def _write(self, value: float) -> str:
        if self.is_date:
            return str(as_datetimes(np.array(value)).astype("datetime64[D]"))
        digits = 4 + int(np.log10(1 + abs(self.mean) / self.deviation))
        return f"{value:,.{min(digits, 17)}g}"


def _differ(a: float, b: float) -> bool:
    return max(a, b) > 1.5 * min(a, b)


def expit(log_odds: Array) -> Array:
    """Return the probabilities that have these log odds."""
    return np.exp(-np.logaddexp(0, -log_odds))
