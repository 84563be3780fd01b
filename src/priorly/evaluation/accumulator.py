"""Held-out predictions, summed as they arrive so that memory does not grow with the rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from priorly.data.batches import Batch
from priorly.data.labels import Classes, Labels
from priorly.evaluation.case_structure import CaseStructure
from priorly.evaluation.curves import Ranking
from priorly.models.decision_rule import Rule
from priorly.models.model import Model
from priorly.models.probabilities import most_probable
from priorly.utils.errors import InputError
from priorly.utils.kernels import kernel
from priorly.utils.records import Array
from priorly.utils.threads import spans

MAX_CLASSES = 2_000  # A confusion matrix of this size takes 32 MB.
EXACT_CELLS = 1 << 19
"""Up to this many rows times classes are ranked exactly. More are ranked on a fine grid."""
_CLUSTER_BITS = 14  # Cases are hashed to 16,384 clusters, which bounds the memory.
MIN_PROBABILITY = float(np.finfo(float).eps)
"""Probabilities are clipped to this, as in scikit-learn, so no row's log loss exceeds 36."""


class Accumulator:
    """Sums over rows. `labels` are the model's classes, then any that only these rows have."""

    def __init__(self, classes: Classes, n_folds: int = 1, rule: Rule | None = None) -> None:
        check_classes(len(classes))
        size = len(classes)
        self.classes = classes
        self.labels: list[Any] = list(classes.labels)
        self.confusion = np.zeros((size, size))
        self.top = (rule.top_class, rule.top) if rule and rule.top else None
        """The class and size of a top-n rule. Its rows are found at the end, from the rankings."""
        self.rule = (
            rule if rule and (rule.thresholds or rule.costs or rule.min_confidence) else None
        )
        self.decided = np.zeros((size, size + 1))
        """Like `confusion`, for the rule's choices. The last column is for unsure rows."""
        self.cheapest = np.zeros((size, size))
        """Likewise for the least expected cost, with every row answered."""
        self.losses = np.zeros((4, size))
        """By true class: the sums of the log loss, its square, the Brier score and its square."""
        self.folds = np.zeros((n_folds, 3))
        """By fold: the weight, the weight that was right, and the log loss."""
        self.squared_weights = 0.0
        """The sum of the cases' squared weights. A count of 3 is three cases of weight 1."""
        self.clusters = np.zeros((1 << _CLUSTER_BITS, 3))
        """Like `folds`, by a hash of the case. It stays zero unless a case has several rows."""
        self._held: list[tuple[Array, Array, Array]] = []
        self._grid: Array | None = None

    def score(self, model: Model, batch: Batch, structure: CaseStructure, fold: int = 0) -> None:
        """Add a model's predictions for rows that it has not learned from."""
        size = len(self.classes)
        runs = spans(batch.rows.n_rows, size, 1 << 22)
        for run in runs if batch.rows.n_rows else ():
            part = batch if len(runs) == 1 else batch.take(np.arange(run.start, run.stop))
            p = own = model.probabilities(part.rows)
            if model.classes.labels != self.classes.labels:
                p = np.zeros((len(own), size))
                p[:, self.classes.find(model.classes.labels, loosely=True)] = own
            keys = structure.case_keys(part)
            at = np.zeros(0, np.uint64) if keys is None else keys >> np.uint64(64 - _CLUSTER_BITS)
            self._add(p, self._truth(part.labels), part.labels.weights, fold, at)
            self.squared_weights += float(
                (part.labels.weights * structure.case_weights(part.labels)).sum()
            )

    def rankings(self) -> list[Ranking]:
        """Return the ranking of each label."""
        if self._grid is None:
            p, truth, weights = map(np.concatenate, zip(*self._held, strict=True))
            known = [Ranking.of(p[:, k], truth == k, weights) for k in range(p.shape[1])]
        else:
            known = [Ranking(*g[g[:, 1] + g[:, 2] > 0][::-1].T.copy()) for g in self._grid]
        sizes, sides = self.confusion.sum(axis=1), np.array([True, False])
        return known + [
            Ranking.of(np.zeros(2), sides, np.array([size, sizes.sum() - size]))
            for size in sizes[len(known) :]
        ]

    def _truth(self, labels: Labels) -> Array:
        if labels.classes.labels == self.classes.labels:
            return labels.codes
        theirs = labels.classes.labels
        found = Classes(tuple(self.labels)).find(theirs, loosely=True)
        if len(new := np.flatnonzero(found < 0)):
            found[new] = len(self.labels) + np.arange(len(new))
            self.labels += [theirs[k] for k in new]
            check_classes(len(self.labels))
            self.confusion = np.pad(self.confusion, (0, len(new)))
            self.cheapest = np.pad(self.cheapest, (0, len(new)))
            self.decided = np.pad(self.decided, [(0, len(new)), (0, 0)])
            self.decided = np.insert(self.decided, [-1] * len(new), 0, axis=1)
            self.losses = np.pad(self.losses, [(0, 0), (0, len(new))])
        return found[labels.codes]

    def _add(self, p: Array, truth: Array, weights: Array, fold: int, clusters: Array) -> None:
        best = most_probable(p)
        log_loss = np.empty(len(p))
        _add_rows(p, truth, best, weights, self.confusion, self.losses, log_loss)
        sums = weights, weights * (best == truth), weights * log_loss
        self.folds[fold] += [column.sum() for column in sums]
        for j, column in enumerate(sums if len(clusters) else ()):
            self.clusters[:, j] += np.bincount(clusters.astype(np.intp), column, len(self.clusters))
        if self.rule is not None:
            chosen = self.rule.for_one_row().apply(p, self.classes)
            np.add.at(self.decided, (truth, chosen), weights)
            if self.rule.costs and self.rule.min_confidence:
                chosen = replace(self.rule, min_confidence=0.0).apply(p, self.classes)
            np.add.at(self.cheapest, (truth, chosen), weights)
        self._held.append((p, truth, weights))
        if self._grid is None and sum(held[0].size for held in self._held) > EXACT_CELLS:
            steps = int(np.clip((1 << 20) // p.shape[1], 1 << 10, 1 << 15))
            self._grid = np.zeros((p.shape[1], steps, 4))
            self._grid[..., 0] = 1
        while self._grid is not None and self._held:
            p, truth, weights = self._held.pop()
            _add_to_grid(p, p.view(np.int64), (1 - p).view(np.int64), truth, weights, self._grid)


def check_classes(count: int) -> None:
    """Refuse more classes than a confusion matrix should hold."""
    if count > MAX_CLASSES:
        raise InputError(
            f"There are {count:,} classes; the limit for an evaluation is {MAX_CLASSES:,}. "
            "Group the classes, or choose another target."
        )


@kernel(lambda p, *_: p.size)
def _add_rows(
    p: Array,
    truth: Array,
    best: Array,
    weights: Array,
    confusion: Array,
    losses: Array,
    log_loss: Array,
) -> None:
    scale = 0.5 if p.shape[1] == 2 else 1.0  # The binary Brier score counts only one class.
    for i in range(len(p)):
        k, weight = truth[i], weights[i]
        brier, given = 0.0 if k < p.shape[1] else 1.0, 0.0
        for j in range(p.shape[1]):
            given = p[i, j] if j == k else given
            brier += (p[i, j] - (1.0 if j == k else 0.0)) ** 2
        loss, brier = -np.log(max(given, MIN_PROBABILITY)), scale * brier
        confusion[k, best[i]] += weight
        losses[0, k] += weight * loss
        losses[1, k] += weight * loss * loss
        losses[2, k] += weight * brier
        losses[3, k] += weight * brier * brier
        log_loss[i] = loss


@kernel(lambda p, *_: 4 * p.size)
def _add_to_grid(
    p: Array, bits: Array, other_bits: Array, truth: Array, weights: Array, grid: Array
) -> None:
    """Add rows to a histogram of probabilities, which has the fields of a `Ranking` per bin.

    The bin is z / (|z| + 6) scaled to the grid, where z is the log odds in bits. So bins are
    finest at even odds, and no probability falls outside them.
    """
    half = grid.shape[1] / 2
    for i in range(len(p)):
        for k in range(p.shape[1]):
            # A float's bits rise as its logarithm does, so this is about log2 of the odds.
            odds = (bits[i, k] - other_bits[i, k]) * 2.0**-52
            step = int(half + half * odds / (abs(odds) + 6))
            grid[k, step, 0] = min(grid[k, step, 0], p[i, k])
            grid[k, step, 1 if truth[i] == k else 2] += weights[i]
            grid[k, step, 3] += weights[i] * p[i, k]
