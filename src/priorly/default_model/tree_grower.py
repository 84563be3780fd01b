"""Growing a grove of trees, all of them a depth at a time."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from priorly.default_model.binning import coarse_codes, recoded
from priorly.default_model.learners.base import HeldOutRows
from priorly.default_model.learners.bin_mapper import CODES, FIRST, UNKNOWN
from priorly.default_model.learners.trees import (
    LEAF,
    MASK_BITS,
    STRENGTHS,
    Trees,
    goes_right,
    packed,
)
from priorly.utils.lanes import add_at, lanes, lanewise
from priorly.utils.records import Array

FOLDS = 4
"""Each row is kept out of one in so many trees."""
MAX_DEPTH = 14
MAX_ROWS = 8_000
BREADTH = 32
"""The nodes that are split at each depth, on average over the trees."""
_BINS = 32
_RANGES = _BINS - FIRST
"""Features are compared on so few ranges. The winner's cut is then refined among its codes."""
_RUNNING = np.tri(_BINS, dtype=np.float32).T  # A product with this is faster than `cumsum`.
_GROUPS = 4  # With more classes than this, each node deals them into groups by size.


@dataclass(frozen=True)
class _Rows:
    """The rows of all the trees that are still in a growing node."""

    rows: Array
    nodes: Array

    def within(self, kept: Array, n_nodes: int) -> "_Rows":
        """Keep the rows of some nodes, and number those from zero."""
        position = np.full(n_nodes + 1, -1, np.int32)
        position[kept] = np.arange(len(kept))
        nodes = position.take(self.nodes)
        staying = np.flatnonzero(nodes >= 0)
        return _Rows(self.rows.take(staying), nodes.take(staying))


class Grower:
    """Grows trees on the judges' rows, with splits that minimise the Gini impurity."""

    def __init__(self, judges: HeldOutRows, sizes: Array, n_classes: int) -> None:
        self.judges, self.n_classes = judges, n_classes
        self.codes, grid = judges.view.codes, judges.view.grid
        self.n_numeric = len(grid.numeric)
        self.usable = np.flatnonzero(grid.sizes > FIRST)
        groups = coarse_codes(grid, sizes, _RANGES, MASK_BITS - FIRST)
        self.coarse, self.n_bins = recoded(self.codes, groups), int(groups.max()) + 1
        self.n_levels = int(groups[self.n_numeric :].max(initial=0)) + 1
        self.last_code = (
            np.array([np.bincount(row, minlength=_BINS) for row in groups]).cumsum(1) - 1
        )
        # The total, then orthogonal contrasts between the groups: their squares add up to Gini's.
        n_groups = min(n_classes, _GROUPS)
        basis = np.linalg.qr(np.column_stack([np.ones(n_groups), np.eye(n_groups)[:, :-1]]))[0]
        self.contrasts = np.vstack([np.ones(n_groups), basis.T[1:]]).astype(np.float32)
        self.refining = grid.sizes[: self.n_numeric].max(initial=0) > FIRST + _RANGES
        self.breadth = max(min(BREADTH, 2000 // n_classes), 1)

    def grove(
        self, n_trees: int, tried: float, emphasis: Array, random: np.random.Generator
    ) -> tuple[Trees, Array]:
        """Grow trees that try a share of the features at each node, on rows with these weights.

        Also return, for each row, the trees that were grown without it.
        """
        n_rows = len(self.codes)
        left_out = random.integers(FOLDS, size=(n_trees // FOLDS, n_rows))[:, self.judges.first]
        left_out += np.arange(0, n_trees, FOLDS)[:, None]
        # Too many rows are thinned, the most emphasised least, and weighted to make up for it.
        chance = np.minimum(emphasis * (MAX_ROWS / emphasis.sum()), 1) if n_rows > MAX_ROWS else 1
        bag = random.random((n_trees, n_rows), np.float32) < chance
        bag[left_out, np.arange(n_rows)] &= self.judges.recurs
        weights = emphasis / chance
        weights = (weights * (self.judges.weights.sum() / weights.sum())).astype(np.float32)
        trees, rows = np.nonzero(bag)
        growing = _Rows(rows.astype(np.int32), trees.astype(np.int32))
        n_tried = min(max(round(tried * len(self.usable)), 2), len(self.usable), 48)
        owners, tests = [np.arange(n_trees)], []
        for _ in range(MAX_DEPTH):
            n_nodes = len(owners[-1])
            mixed, counts = self._most_mixed(growing, n_nodes, weights, n_trees * self.breadth)
            if not len(mixed):
                break
            growing = growing.within(mixed, n_nodes)
            found = self._splits(growing, counts, n_tried, weights, random)
            tests.append(np.full(n_nodes, LEAF))
            tests[-1][mixed] = found
            owners.append(owners[-1][tests[-1] != LEAF].repeat(2))
            _descend(
                self.codes, found, 2 * np.cumsum(found != LEAF) - 2, growing.rows, growing.nodes
            )
        tests.append(np.full(len(owners[-1]), LEAF))
        return _by_tree(np.concatenate(tests), np.concatenate(owners), n_trees), left_out

    def _most_mixed(
        self, growing: _Rows, n_nodes: int, weights: Array, room: int
    ) -> tuple[Array, Array]:
        """Return the nodes with the most weight outside their largest class, and their counts."""
        counts = np.zeros((n_nodes + 1, self.n_classes), np.float32)
        _count(
            growing.rows,
            growing.nodes,
            self.judges.classes,
            weights,
            self.n_classes,
            counts.ravel(),
        )
        minority = (counts.sum(axis=1) - counts.max(axis=1))[:-1]
        order = np.argsort(-minority, kind="stable")[:room]
        mixed = np.sort(order[minority[order] > 0])
        return mixed, counts[mixed]

    def _splits(
        self,
        growing: _Rows,
        counts: Array,
        n_tried: int,
        weights: Array,
        random: np.random.Generator,
    ) -> Array:
        """Return each node's best test, or `LEAF`."""
        n_nodes, n_groups = len(counts), len(self.contrasts)
        draws = random.random((n_nodes, len(self.usable)), np.float32)
        features = self.usable[np.argsort(draws, axis=1)[:, :n_tried]]
        groups = np.argsort(np.argsort(-counts, kind="stable")) % n_groups
        rows, nodes = growing.rows, growing.nodes

        def histograms(codes: Array, features: Array, low: Array, n_bins: int) -> Array:
            sums = np.zeros((n_groups, features.size * n_bins), np.float32)
            labelled = self.judges.classes, groups, weights
            _histogram(codes, features, low, n_bins, rows, nodes, *labelled, sums.ravel())
            return (self.contrasts @ sums).reshape(n_groups, *features.shape, n_bins)

        sums = histograms(self.coarse, features, np.zeros(n_nodes, np.intp), self.n_bins)
        levels = self._sort_levels(sums, features >= self.n_numeric)
        gains, each = _gains(sums), np.arange(n_nodes)
        slot = gains.reshape(n_nodes, -1).argmax(axis=1) // self.n_bins
        feature, gains = features[each, slot], gains[each, slot]
        place = _middle_best(gains)
        cut = self.last_code[feature, place]
        if self.refining:
            low = cut - _BINS // 2
            cut = low + _middle_best(
                _gains(histograms(self.codes, feature[:, None], low, _BINS))[:, 0]
            )
        right = np.arange(self.n_levels) > place[:, None]
        mask = (right << levels[each, slot]).sum(axis=1)
        numeric = feature < self.n_numeric
        tests = packed(
            feature, np.where(numeric, cut.clip(0, CODES - 1), CODES - 1), mask * ~numeric
        )
        return np.where(gains.max(axis=1) > 1e-4, tests, LEAF)

    def _sort_levels(self, sums: Array, categorical: Array) -> Array:
        """Sort each categorical histogram by its levels' means, and return the order."""
        order = np.zeros((*categorical.shape, self.n_levels), np.intp)
        if categorical.any():
            part = sums[:, categorical, : self.n_levels]
            size, total = part[:2]
            mean = total.sum(axis=1, keepdims=True) / size.sum(axis=1, keepdims=True)
            order[categorical] = ranks = np.argsort(
                (total - size * mean) / (size + 1), kind="stable"
            )
            sums[:, categorical, : self.n_levels] = part[:, np.arange(len(ranks))[:, None], ranks]
        return order


def _gains(sums: Array) -> Array:
    """Return the fall in impurity from a split after each bin."""
    n_bins = sums.shape[-1]
    size, *totals = (sums.reshape(-1, n_bins) @ _RUNNING[:n_bins, :n_bins]).reshape(sums.shape)
    whole = size[..., -1:]
    gains = reduce(iadd, ((total - size * (total[..., -1:] / whole)) ** 2 for total in totals))
    gains /= (size + 1) * (np.abs(whole - size) + 1)
    gains *= whole + 2
    return gains


def _middle_best(gains: Array) -> Array:
    """Return the best place in each row; across empty bins, which tie, the middle one."""
    first = gains.argmax(axis=1)
    best = gains[np.arange(len(gains)), first]
    return first + ((gains == best[:, None]).sum(axis=1) - 1) // 2


def _by_tree(tests: Array, owners: Array, n_trees: int) -> Trees:
    """Gather nodes, which are listed depth by depth, into one run for each tree."""
    order = np.argsort(owners, kind="stable")
    position, split = np.argsort(order), np.flatnonzero(tests != LEAF)
    tests[split] |= (position[n_trees::2] - position[split]) << 16
    return Trees(np.zeros(len(STRENGTHS)), tests[order], np.bincount(owners))


@lanewise(lambda rows, *_: len(rows))
def _count(
    rows: Array, nodes: Array, classes: Array, weights: Array, width: int, counts: Array
) -> None:
    for at in lanes(len(rows)):
        row = np.uintp(rows[at])
        add_at(
            counts, (nodes[at] * width + classes[row]) + (nodes[at] < 0) * len(counts), weights[row]
        )


@lanewise(lambda _codes, features, _low, _bins, rows, *_: len(rows) * features.shape[1])
def _histogram(
    codes: Array,
    features: Array,
    low: Array,
    n_bins: int,
    rows: Array,
    nodes: Array,
    classes: Array,
    groups: Array,
    weights: Array,
    sums: Array,
) -> None:
    width = features.shape[1]
    for at in lanes(len(rows), 1):
        row, node = np.uintp(rows[at]), np.uintp(nodes[at])
        start = (groups[node, np.uintp(classes[row])] * len(features) + nodes[at]) * width * n_bins
        amount, shift = weights[row], low[node]
        for slot in lanes(width):
            place = np.minimum(
                np.maximum(codes[row, np.uintp(features[node, slot])] - shift, 0), n_bins - 1
            )
            add_at(sums, start + slot * n_bins + place, amount)


@lanewise(lambda _codes, _tests, _left, rows, _nodes: 2 * len(rows))
def _descend(codes: Array, tests: Array, left: Array, rows: Array, nodes: Array) -> None:
    """Move each row to its node's child, or to -1 if it stops."""
    for at in lanes(len(rows)):
        test = tests[nodes[at]]
        code = np.int64(codes[rows[at], test & 255])
        onward = (test != LEAF) & (code != UNKNOWN)
        nodes[at] = onward * (left[nodes[at]] + goes_right(test, code) + 1) - 1
