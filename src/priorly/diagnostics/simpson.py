"""Simpson's paradox: a gap between two levels that every group of another column reverses."""

from collections.abc import Iterator
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from priorly.diagnostics.finding import Evidence, Finding
from priorly.diagnostics.ranked_sample import RankedSample
from priorly.inspection.selection import largest
from priorly.inspection.value_groups import ranges
from priorly.statistics.moments import quotient
from priorly.terms.feature_values import as_text, view_of
from priorly.utils.records import Array

# Two levels of one column, the arms, are compared within the groups of another column.
# The first four limits keep the number of comparisons small, and the tables readable.
_MOST_ARMS = 4
_MOST_GROUPS = 8
_MOST_COLUMNS = 30
_MOST_CLASSES = 4
_MOST_FINDINGS = 2
_FEWEST_ROWS = 5  # A group with fewer in either arm need not show the reversal.
_LEAST_GAP = 0.03  # A smaller difference in a class's share is judged not to matter.
_SIGNIFICANCE = 0.075
"""The one-sided level, which is divided among the comparisons (Bonferroni's correction).

It is above the usual 0.05 so that the textbook example of the kidney stones is found.
"""


class _Grouping(NamedTuple):
    column: str
    codes: Array
    names: list[str]
    whole: bool
    """Whether each group is one value, and not a range."""


class _Reversal(NamedTuple):
    z_score: float
    compared: _Grouping
    arms: tuple[int, int]
    within: _Grouping
    label: str
    hits: Array
    sizes: Array


def find_reversals(table: RankedSample) -> Iterator[Finding]:
    """Find the most significant reversals, allowing for the number of comparisons made."""
    groupings = [g for j in _strongest(table) if (g := _grouping(table, j))]
    totals = table.labels.totals
    classes = np.argsort(-totals, kind="stable")[: 1 if len(totals) == 2 else _MOST_CLASSES]
    found, tried = [], 0
    for compared in groupings:
        others = [g for g in groupings if g is not compared]
        if not others or not compared.whole or len(compared.names) > _MOST_ARMS:
            continue
        counts = _counts(compared, others, classes, table)
        for arms in combinations(range(len(compared.names)), 2):
            sizes = counts[:, :, arms].sum(axis=-1)
            confounded = _confounded(sizes)
            for place, k in enumerate(classes):
                hits = counts[:, :, arms, place]
                tried += int(confounded.sum())
                z_score = _reversal_z(hits, sizes) * confounded
                label = table.labels.classes.names[k]
                found += [
                    _Reversal(z_score[j], compared, arms, others[j], label, hits[j], sizes[j])
                    for j in np.flatnonzero(z_score)
                ]
    least = -NormalDist().inv_cdf(
        _SIGNIFICANCE / max(tried / 2, 1)
    )  # Each pair is tried both ways.
    best = {
        r.compared.column: r for r in sorted(found, key=lambda r: r.z_score) if r.z_score > least
    }
    for reversal in sorted(best.values(), key=lambda r: -r.z_score)[:_MOST_FINDINGS]:
        yield _finding(reversal)


def _strongest(table: RankedSample) -> list[int]:
    """Return the columns, or in a wide table those whose halves differ most in their classes."""
    usable = np.flatnonzero(table.ordered | [len(v) <= 2 * _MOST_GROUPS for v in table.values])
    if len(usable) > _MOST_COLUMNS:
        codes = table.codes[usable]
        upper = codes > codes.mean(axis=1, keepdims=True)
        commonest = table.labels.codes == table.labels.totals.argmax()
        strength = np.abs((upper * (commonest - commonest.mean()).astype(np.float32)).sum(axis=1))
        usable = usable[largest(strength, _MOST_COLUMNS)]
    return usable.tolist()


def _grouping(table: RankedSample, j: int) -> _Grouping | None:
    """Group rows by value or, where there are many numbers, by quartile."""
    codes, values, name = table.codes[j], table.values[j], table.names[j]
    sizes = table.counts(j)[1:].sum(axis=1)
    used = np.flatnonzero(sizes)
    if len(used) < 2 or (len(used) > _MOST_GROUPS and not table.ordered[j]):
        return None
    if len(used) <= _MOST_GROUPS:
        names = [str(as_text(table.schema, name, values[i])) for i in used.tolist()]
        return _Grouping(name, np.where(codes < 0, -1, np.searchsorted(used, codes)), names, True)
    x = np.append(values, np.nan)[codes]
    x[np.isinf(x)] = np.nan
    quarters = ranges(x, table.labels.weights, 4, view_of(table.schema, name))
    return _Grouping(name, quarters.codes, list(quarters.values), False)


def _counts(
    compared: _Grouping, others: list[_Grouping], classes: Array, table: RankedSample
) -> Array:
    """Return weights by other column, its group, arm, and place in `classes` or after them."""
    place = np.full(len(table.labels.classes), len(classes))
    place[classes] = np.arange(len(classes))
    shape = (_MOST_GROUPS + 1, _MOST_ARMS + 1, len(classes) + 1)
    cells = (compared.codes + 1) * shape[2] + place[table.labels.codes]
    step, weights = shape[1] * shape[2], table.labels.weights
    tables = [np.bincount((g.codes + 1) * step + cells, weights, shape[0] * step) for g in others]
    return np.reshape(tables, (-1, *shape))[:, 1:, 1:]


def _confounded(sizes: Array) -> Array:
    """Say whether the two arms are spread over the groups differently, far beyond chance."""
    total = sizes.sum(axis=(1, 2), keepdims=True)
    expected = quotient(sizes.sum(axis=1, keepdims=True) * sizes.sum(axis=2, keepdims=True), total)
    chi_squared = quotient((sizes - expected) ** 2, expected).sum(axis=(1, 2))
    # This line is a rough stand-in for a far upper quantile of chi-squared, without SciPy.
    return chi_squared > 12 + 3 * np.count_nonzero(sizes.any(axis=2), axis=1)


def _reversal_z(hits: Array, sizes: Array) -> Array:
    """Return the smaller of two z scores: of the overall gap, and of the opposite gap in groups.

    The second is Cochran's test for stratified 2 x 2 tables. The result is zero unless every group
    that is large enough reverses the gap, and those groups hold 90% of the rows.
    """

    def gaps(hits: Array, sizes: Array) -> tuple[Array, Array, Array]:
        shares, total = quotient(hits, sizes), sizes.sum(axis=-1)
        share, weight = quotient(hits.sum(axis=-1), total), quotient(sizes.prod(axis=-1), total)
        return shares[..., 0] - shares[..., 1], weight, weight * share * (1 - share)

    overall, weight, variance = gaps(hits.sum(axis=1), sizes.sum(axis=1))
    within, weights, variances = gaps(hits, sizes)
    judged = sizes.min(axis=2) >= _FEWEST_ROWS
    against = -np.sign(overall)[:, None] * within
    pooled_gap = (against * weights).sum(axis=1)
    reversed_ = ((against > 0) | ~judged).all(axis=1) & (judged.sum(axis=1) >= 2)
    reversed_ &= (sizes.sum(axis=2) * judged).sum(axis=1) >= 0.9 * sizes.sum(axis=(1, 2))
    reversed_ &= (np.abs(overall) >= _LEAST_GAP) & (pooled_gap >= _LEAST_GAP * weights.sum(axis=1))
    z = quotient(np.abs(overall) * weight, np.sqrt(variance))
    return reversed_ * np.minimum(z, quotient(pooled_gap, np.sqrt(variances.sum(axis=1))))


def _finding(reversal: _Reversal) -> Finding:
    z_score, compared, arms, within, label, hits, sizes = reversal
    names = [compared.names[arm] for arm in arms]
    shares = hits.sum(axis=0) / sizes.sum(axis=0)
    low, high = np.argsort(shares)
    groups = np.flatnonzero(sizes.any(axis=1))

    def cells(hits: Array, sizes: Array) -> list[str]:
        pairs = zip(hits, sizes, strict=True)
        return [f"{h:,.0f}/{n:,.0f} ({h / n:.1%})" if n else "-" for h, n in pairs]

    every = "every group" if (sizes[groups] >= _FEWEST_ROWS).all() else "every sizeable group"
    message = (
        f"Simpson's paradox: {label!r} is less common where {compared.column!r} is {names[low]!r} "
        f"than where it is {names[high]!r} ({shares[low]:.1%} against {shares[high]:.1%}), yet "
        f"more common in {every} of {within.column!r}. Do not read {compared.column!r} without it."
    )
    if z_score < 1.96:
        message += " The gaps are small enough to be chance."
    overall = (("all rows", *cells(hits.sum(axis=0), sizes.sum(axis=0))),)
    split = tuple((within.names[g], *cells(hits[g], sizes[g])) for g in groups)
    title = f"{label} by {compared.column}"
    tables = (
        Evidence(title, ("", *names), overall),
        Evidence(f"{title}, within {within.column}", (within.column, *names), split),
    )
    return Finding("simpson", (compared.column, within.column), message, tables)
