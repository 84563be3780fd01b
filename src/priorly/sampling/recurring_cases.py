"""Finding rows of one case that differ in a few columns, such as the visits of a patient.

Rows are paired where they agree on an *anchor*, a few of the most varied columns. If the pairs also
agree on most other columns and on their labels, the remaining columns are those that vary within a
case. A column's information is -log of the chance that two random rows agree on it. The thresholds
in this file are judgements, not derived from a model.
"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from priorly.data.rows import Names, Rows
from priorly.sampling.equal_keys import count_distinct, in_order
from priorly.sampling.priority_sample import PrioritySample
from priorly.sampling.row_keys import measurements, row_keys, string_features
from priorly.utils.records import Array

_MIN_PAIRS, _MAX_PAIRS = 10, 2_000
_MAX_CELLS = 1_000_000  # Pairs times columns.
_MAX_ANCHORED, _MAX_LONE = 12, 64
ENOUGH_FOR_DIVISOR = 20
"""A common divisor of this many counts is no accident: all are even about once in a million."""
_MIN_LINKED = 0.05
"""The share of rows that must repeat a case. Fewer could hardly bias a held-out metric."""
_WIDESPREAD = 0.3
"""If this share of rows repeat a case, its rows need only agree `_LOOSELY` on their label."""
_SELDOM = 0.2
"""Paired rows share a column if they differ in it this seldom, relative to random pairs."""
_LOOSELY = 0.6
"""If their labels differ more often than this, relative to random pairs, little leaks."""


def differing_columns(sample: PrioritySample, share: float) -> Names:
    """Return the columns that tell apart rows which otherwise agree far beyond chance."""
    rows = sample.rows
    names = measurements(rows.schema) + string_features(rows.schema)
    n_pairs = min(_MAX_PAIRS, _MAX_CELLS // max(len(names), 1), rows.n_rows // 2)
    if len(names) < 2 or n_pairs < _MIN_PAIRS:
        return ()
    search = _Search(sample, share, names, n_pairs)
    return next(filter(None, map(search.beside, search.anchors())), ()) or search.lone_column()


class _Search:
    def __init__(self, sample: PrioritySample, share: float, names: Names, n_pairs: int) -> None:
        self.sample, self.rows, self.names, self.n_pairs = sample, sample.rows, names, n_pairs
        some = np.arange(n_pairs)  # The rows are in the order of their hashes, so these are random.
        self.usual = _agreement(self.rows, some, some + n_pairs).mean(axis=0)
        self.information = -np.log(np.maximum(self.usual, 1 / n_pairs))
        self.ranked = np.argsort(-self.information, kind="stable")[:_MAX_ANCHORED].tolist()
        # In a sample of a share s of the rows, a row's partner is there with the chance s.
        self.fewest_linked = _MIN_LINKED * self.rows.n_rows * share / sample.expansion.mean()
        self.keys = sample.keys

    def anchors(self) -> Iterator[list[int]]:
        """Yield sets of the most varied columns, of which some will lack those that differ."""
        ranked = self.ranked
        if len(ranked) >= 6:
            yield from (ranked[0::3], ranked[1::3], ranked[2::3], ranked[len(ranked) // 2 :])
        yield from ([j] for j in ranked[:3])
        if (d := len(self.names)) > _MAX_ANCHORED:  # In a wide table, a few columns may say little.
            yield from (list(range(d // 2)), list(range(d // 2, d)))

    def beside(self, anchor: list[int]) -> Names:
        """Pair the rows that agree on some columns, and return what differs if they are one case.

        They are if they agree on further columns too, which hold much of a row's information.
        """
        rows, names, information = self.rows, self.names, self.information
        keys = row_keys(rows, [names[j] for j in anchor])
        if rows.n_rows - count_distinct(keys) < max(_MIN_PAIRS, self.fewest_linked):
            return ()
        same = _agreement(rows, *self._pairs(keys))
        same = same[~same.all(axis=1)]  # These differ only in their labels.
        if len(same) < _MIN_PAIRS:
            return ()
        shared = 1 - same.mean(axis=0) <= _SELDOM * (1 - self.usual)
        known, differing = information[shared].sum(), tuple(compress(names, ~shared))
        texts = rows.schema.features.get("text", ())
        if (
            not (known > information[anchor].sum() + 1 or names[anchor[0]] in texts)
            or known < 0.4 * information.sum()
            or len(differing) > max(3, len(names) // 2)
        ):
            return ()
        keys = self.keys - row_keys(rows, differing)
        n_cases = count_distinct(keys)
        # In a full table of combinations, rows that differ in some other column are as common.
        others = (names[j] for j in self.ranked if shared[j] and names[j] not in texts)
        merged = (count_distinct(keys - row_keys(rows, (name,))) for name in others)
        if rows.n_rows - n_cases < self.fewest_linked or any(n < 0.8 * n_cases for n in merged):
            return ()
        # The classes of some tables fix many columns, so such cases must also recur equally often.
        sizes = np.unique(keys, return_counts=True)[1]
        if len(differing) > max(3, len(names) // 4) and np.gcd.reduce(sizes) == 1:
            return ()
        # A few rows of any large table are alike, so a few must agree on their labels too.
        widespread = rows.n_rows - n_cases >= self.fewest_linked * _WIDESPREAD / _MIN_LINKED
        return differing if self._disagreement(keys) < (_LOOSELY if widespread else _SELDOM) else ()

    def lone_column(self) -> Names:
        """Return a column without which many rows are equal, labels included.

        This finds the cases of a table of categories, in which any anchor agrees by chance.
        """
        if len(self.names) > _MAX_LONE or len(self.names) * self.rows.n_rows > _MAX_CELLS:
            return ()
        n_keys = count_distinct(self.keys)
        without = [self.keys - row_keys(self.rows, (name,)) for name in self.names]
        lost = n_keys - np.array([count_distinct(keys) for keys in without])
        lost[n_keys - lost < ENOUGH_FOR_DIVISOR] = 0  # What is left would be too few cases.
        for j in np.flatnonzero(2 * lost >= n_keys).tolist():
            if self._are_multiples(without[j]):
                return (self.names[j],)
        second, first = np.argsort(lost, kind="stable")[-2:]
        if lost[first] < max(_MIN_PAIRS, self.fewest_linked, 3 * lost[second]):
            return ()
        return (self.names[first],) if self._disagreement(without[first]) < _SELDOM else ()

    def _are_multiples(self, keys: Array) -> bool:
        """Say whether the counts by key and label vary, yet have a divisor that the rows' lack."""
        _, cell = np.unique(keys + self.sample.labels.codes.astype(np.uint64), return_inverse=True)
        counts = np.minimum(self.sample.counts, 2**40)
        sizes = np.bincount(cell, counts).astype(np.int64)
        larger = np.gcd.reduce(sizes) > np.gcd.reduce(counts.astype(np.int64))
        return bool(larger and len(sizes) >= ENOUGH_FOR_DIVISOR and np.ptp(sizes))

    def _disagreement(self, keys: Array) -> float:
        """Return how often rows with equal keys differ in label, relative to random pairs."""
        (a, b), codes = self._pairs(keys), self.sample.labels.codes
        usual = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
        return float(np.mean(codes[a] != codes[b]) / max(usual, 1e-9))

    def _pairs(self, keys: Array) -> tuple[Array, Array]:
        """Return some pairs of rows with equal keys."""
        order, keys = in_order(keys)
        at = np.flatnonzero(keys[1:] == keys[:-1])
        at = at[:: len(at) // self.n_pairs + 1]
        return order[at], order[at + 1]


def _agreement(rows: Rows, a: Array, b: Array) -> Array:
    """Say of each pair of rows and each feature whether the two agree. Blanks agree."""
    numeric = measurements(rows.schema)
    if (matrix := rows.sparse(numeric)) is not None:
        x, y = matrix[a].toarray(), matrix[b].toarray()
    else:
        matrix = rows.numbers(numeric)
        x, y = matrix[a], matrix[b]
    levels = (rows.factor(name).codes for name in string_features(rows.schema))
    equal = (x == y) | np.isnan(x) & np.isnan(y)
    return np.column_stack([equal, *(codes[a] == codes[b] for codes in levels)])
