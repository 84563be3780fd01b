"""A column's values in a few named groups, none of which singles out a row."""

from dataclasses import dataclass

import numpy as np

from priorly.data.batches import Batch
from priorly.data.cell_values import number_of
from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.terms.feature_values import View, cell_type, view_of
from priorly.utils.records import Array

FEWEST_ROWS = 5
"""A level or word with fewer rows is not shown, as it could identify a person."""
_FEW_LEVELS = 30
"""A column with at most so many levels, and 1.5 rows or more to each, shows them all."""
OTHER, FILLED, BLANK = "(other)", "(filled in)", "(blank)"


@dataclass(frozen=True)
class Groups:
    """Row i is in the group `names[codes[i]]`."""

    codes: Array
    names: list[str]

    def table(self, others: Array, size: int, weights: Array) -> Array:
        """Return the weight of each (group, other code)."""
        cells = np.bincount(self.codes * size + others, weights, len(self.names) * size)
        return cells.reshape(-1, size)


def may_be_named(sizes: Array) -> Array:
    """Say, from each level's number of rows, which levels may be shown."""
    return (sizes >= FEWEST_ROWS) | (len(sizes) <= min(_FEW_LEVELS, sizes.sum() / 1.5))


def grouped(rows: Rows, name: str, weights: Array, most: int) -> Groups:
    """Return the commonest levels, or ranges of about equal size; then the rest, and blanks."""
    view = view_of(rows.schema, name)
    if view in ("number", "date"):
        factor = ranges(finite(rows, name), weights, most, view)
    else:
        factor = _commonest(levels_of(rows, name), weights, most)
    codes = np.where(factor.codes < 0, len(factor.values), factor.codes)
    present, codes = np.unique(codes, return_inverse=True)
    return Groups(codes, [[*factor.values, BLANK][i] for i in present])


def levels_of(rows: Rows, name: str) -> Factor:
    """Return a feature's levels. Truth values are named so, even if a sample holds 0 and 1."""
    factor = rows.factor(name)
    if cell_type(rows.schema, name) != "boolean":
        return factor
    return factor.renamed([{"0": "false", "1": "true"}.get(v, v) for v in factor.values])


def finite(rows: Rows, name: str) -> Array:
    """Return a feature as floats, with NaN for a blank or an infinity."""
    x = rows.number(name).astype(float)
    return np.where(np.isfinite(x), x, np.nan)


def quantiles(x: Array, weights: Array, shares: Array | list[float]) -> Array:
    """Return quantiles of the values that are not blank; zeros if there are none."""
    known = ~np.isnan(x)
    if not known.any():
        return np.zeros(len(shares))
    return np.quantile(x[known], shares, weights=weights[known], method="inverted_cdf")


def rounded(values: Array, span: float) -> Array:
    """Round to two or three digits of a span, which also hides the row that a value came from."""
    digits = 1 - int(np.floor(np.log10(span / 3))) if 1e-300 < span < 1e300 else 6
    return np.array([round(value, digits) + 0.0 for value in values.tolist()])


def distinctive_words(sample: Batch, name: str, shown: Array, most: int) -> tuple[list[str], Array]:
    """Return words that mark each shown class, and the share of each class's texts with them.

    A word that is in a share p of a class's texts and q of the others' scores (p - q) log(p / q),
    with Laplace smoothing. That favours words that are both common and one-sided.
    """
    tokens, labels = sample.rows.tokens(name), sample.labels
    size = max(len(tokens.vocabulary), 1)
    row, word = np.divmod(np.unique(tokens.rows() * size + tokens.ids), size)
    codes, weights = labels.codes[row], labels.weights[row]
    counts = np.column_stack([np.bincount(word, weights * (codes == k), size) for k in shown])
    totals, everywhere = labels.totals[shown], np.bincount(word, weights, size)[:, None]
    shares = counts / totals
    others = (everywhere - counts + 1) / (labels.totals.sum() - totals + 2)
    scores = (shares - others) * np.log((counts + 1) / (totals + 2) / others)
    scores[(shares <= others) | (np.bincount(word, minlength=size) < FEWEST_ROWS)[:, None]] = 0
    best = np.argsort(-scores, axis=0, kind="stable")[: max(most // len(shown), 1)]
    kept = [j for k, words in enumerate(best.T) for j in words if scores[j, k] > 0]
    kept = list(dict.fromkeys(kept))[:most]
    return [tokens.vocabulary[j] for j in kept], shares[kept]


def format_value(value: float, view: View = "number") -> str:
    """Return a number, or the date of a day's number."""
    if view == "date":
        return str(np.datetime64(int(np.floor(value)), "D"))
    return f"{value:,.12g}" if abs(value) >= 1e4 else f"{value:.12g}"


def ranges(x: Array, weights: Array, most: int, view: View) -> Factor:
    """Cut numbers into at most so many ranges, whose names give away no row's value."""
    blank = np.isnan(x)
    values = np.unique(x[~blank])
    if len(values) <= min(most, np.count_nonzero(~blank) / 1.5):
        codes = np.where(blank, -1, np.searchsorted(values, x))
        return Factor(codes, [format_value(float(f"{value:.7g}"), view) for value in values])
    # A value that most rows share, such as 0, would swallow every cut.
    lowest = x == values[0]
    has_spike = bool(lowest.sum() >= max(FEWEST_ROWS, np.count_nonzero(~blank) / 3))
    rest = np.where(lowest, np.nan, x) if has_spike else x
    n_ranges = max(int((most - 1) * (1 - lowest.mean()) + 1), 2) if has_spike else most
    cuts = quantiles(rest, weights, np.linspace(0, 1, min(n_ranges, most - has_spike) + 1)[1:-1])
    span = min(np.diff(np.unique(cuts)), default=np.ptp(values) / 4) * 4
    cuts = np.unique(np.floor(cuts) if view == "date" else rounded(cuts, span))
    # Whole numbers and days are named by their first and last; other ranges end before the next.
    whole = view == "date" or not (values % 1).any()
    starts, ends = (
        [format_value(cut, view) for cut in edges] for edges in (cuts, cuts[1:] - whole)
    )
    between = (a if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=False))
    below, above = ("before", "later") if view == "date" else ("under", "more")
    names = [f"{below} {starts[0]}", *between, f"{starts[-1]} or {above}"]
    codes = np.where(lowest & has_spike, 0, 1 + np.searchsorted(cuts, x, side="right"))
    first = format_value(float(f"{values[0]:.7g}"), view) if has_spike else ""
    return Factor(np.where(blank, -1, codes), [first, *names])


def _commonest(factor: Factor, weights: Array, most: int) -> Factor:
    sizes = np.bincount(factor.codes + 1, weights, len(factor.values) + 1)[1:]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    kept = order[may_be_named(factor.sizes()[order])][:most].tolist()
    numbers = {i: number_of(factor.values[i], None) for i in kept}
    if None not in numbers.values():
        kept.sort(key=lambda i: numbers[i] or 0.0)
    places = np.full(len(sizes), len(kept))
    places[kept] = range(len(kept))
    return Factor(
        factor.spread(places, -1, np.intp),
        [*(factor.values[i] for i in kept), OTHER if kept else FILLED],
    )
