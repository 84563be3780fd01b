"""A bounded sample of the distinct training rows, with the weight of all their copies.

It is a priority sample (Duffield, Lund and Thorup). A row's priority is its weight divided by
a hash of its features, and each class keeps its rows of highest priority. So a common row is always
kept, a rare class is kept entire, and the samples of batches add up to a sample of the whole.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from priorly.data.batches import Batch
from priorly.data.labels import Labels
from priorly.data.rows import Rows
from priorly.data.schema import Schema
from priorly.sampling.row_keys import row_keys
from priorly.sampling.stacking import stacked
from priorly.statistics.base import ROUNDING, never_learned_error
from priorly.utils.hashing import mix_bits
from priorly.utils.records import Array
from priorly.values.level_matching import LevelMatcher

# The limits are judgements. The cells take at most 160 MB.
MAX_ROWS = 50_000
MAX_CELLS = 20_000_000
_OFFSET = np.uint64(0x2545F4914F6CDD1D)  # Without it, a row of zeros would hash lowest of all.


@dataclass(frozen=True)
class PrioritySample:
    """Distinct rows with their summed weights, in the order of their hashes."""

    rows: Rows
    labels: Labels
    counts: Array
    """How many copies each row stands for, by `copies_of`."""
    listings: Array
    """How many rows of the data it stands for, whatever their weights."""
    totals: Array
    """The weight of each class among all the rows that were seen."""
    n_rows: int
    complete: bool
    """Whether every row that was seen is here."""
    unlabelled: int = 0
    companions: Array | None = None
    """The rows that are here only because a row with the same features, but another label, is."""

    @classmethod
    def of(cls, batch: Batch, learning: bool = True) -> "PrioritySample":
        """Sample one batch. The result shares no memory with it."""
        rows, labels = batch.rows, batch.labels
        counts = copies_of(labels.weights)
        listings = np.ones(rows.n_rows)
        whole = cls(
            rows, labels, counts, listings, labels.totals, rows.n_rows, True, batch.unlabelled
        )
        return whole.collapsed(learning)

    @property
    def has_repeats(self) -> bool:
        """Whether any row has copies, under its own label or another."""
        # Rows that differ only in their labels are neighbours.
        return bool((self.counts > 1).any() or not np.diff(row_keys(self.rows)).all())

    def under(self, schema: Schema) -> "PrioritySample":
        """Return the sample with only the features of a schema that leaves some out."""
        if schema.kinds == self.rows.schema.kinds:
            return self
        return replace(self, rows=Rows(self.rows.table, schema)).collapsed()

    @cached_property
    def expansion(self) -> Array:
        """Each row's expansion factor: one over its probability of being in the sample."""
        factors = np.ones(self.rows.n_rows)
        if self.complete or self.companions is None:
            return factors
        drawn = np.flatnonzero(~self.companions)
        factors[self.companions] = np.inf
        factors[drawn] = expansion(self.labels.take(drawn), self.totals)
        starts = _starts(row_keys(self.rows))
        return np.minimum.reduceat(factors, starts).repeat(np.diff(starts, append=len(factors)))

    def plus(self, other: "PrioritySample", sign: int = 1) -> "PrioritySample":
        """Add another sample or, if both are complete, take it away."""
        schema = self.rows.schema.merged(other.rows.schema)
        classes = self.labels.classes.joined(other.labels.classes, schema.loose)
        totals, codes = np.zeros(len(classes)), []
        for sample, factor in ((self, 1), (other, sign)):
            index = classes.find(sample.labels.classes.labels, schema.loose)
            np.add.at(totals, index, factor * sample.totals)
            codes.append(index[sample.labels.codes])
        weights = np.concatenate([self.labels.weights, sign * other.labels.weights])
        return PrioritySample(
            stacked([Rows(sample.rows.table, schema) for sample in (self, other)]),
            Labels(classes, np.concatenate(codes), weights),
            np.concatenate([self.counts, sign * other.counts]),
            np.concatenate([self.listings, sign * other.listings]),
            totals,
            self.n_rows + sign * other.n_rows,
            self.complete and other.complete,
            self.unlabelled + other.unlabelled,
        ).collapsed()

    def spelt_as(self, other: "PrioritySample", keep_apart: bool = False) -> "PrioritySample":
        """Name each level as the one that it is found as among another sample's levels."""
        table, schema = self.rows.table, self.rows.schema
        respelt = {}
        for name in other.rows.schema.features.get("categorical", ()):
            if name in table.positions:
                factor = self.rows.factor(name)
                names = LevelMatcher(other.rows.factor(name).values).spell(
                    factor.values, keep_apart
                )
                if names != list(factor.values):
                    respelt[table.positions[name]] = factor.renamed(names)
        if not respelt:
            return self
        renamed = replace(table, column=lambda j: respelt.get(j) or table.column(j), _cells={})
        return replace(self, rows=stacked([Rows(renamed, schema)]))

    def without_empty_classes(self) -> "PrioritySample":
        """Drop the classes that have no rows left."""
        labels = self.labels
        kept, codes = np.unique(labels.codes, return_inverse=True)
        classes = replace(labels.classes, labels=tuple(labels.classes.labels[k] for k in kept))
        return replace(
            self, labels=Labels(classes, codes, labels.weights), totals=self.totals[kept]
        )

    def collapsed(self, learning: bool = False) -> "PrioritySample":
        """Merge equal rows by adding their weights, and keep those of highest priority."""
        rows, labels = self.rows, self.labels
        plain = mix_bits(row_keys(rows, learning=learning) + _OFFSET)
        keys = plain + labels.codes.astype(np.uint64)
        width = 1 if rows.table.is_sparse else rows.schema.width
        capacity = min(MAX_ROWS, MAX_CELLS // max(width, 1))
        if len(keys) > 2 * capacity and np.diff(np.sort(plain)).all():
            # No two rows are equal, so the rest need not be put in order.
            order = priority_indices(keys / labels.weights, labels.codes, capacity)
            order = order[np.argsort(keys[order])]
        else:
            order = np.argsort(keys)
        starts = _starts(keys[order])

        def summed(values: Array) -> Array:
            in_order = values[order]
            return np.add.reduceat(in_order, starts) if len(starts) < len(order) else in_order

        weights = summed(labels.weights)
        if (labels.weights < 0).any():
            weights[np.abs(weights) <= ROUNDING * summed(np.abs(labels.weights))] = 0
            if (weights < 0).any():
                raise never_learned_error("a comparison with the rows in memory")
        left = np.flatnonzero(weights > 0)
        chosen = order[starts[left]]
        kept = priority_indices(keys[chosen] / weights[left], labels.codes[chosen], capacity)
        drawn = np.zeros(len(chosen), bool)
        drawn[kept] = True
        if len(kept) < len(chosen):
            # Were a row kept under one label only, its features would seem to tell that label.
            plain = plain[chosen]
            twins = np.flatnonzero(plain[1:] == plain[:-1])
            twins = np.union1d(twins, twins + 1)
            more = twins[np.isin(plain[twins], plain[twins[drawn[twins]]]) & ~drawn[twins]]
            kept = np.union1d(kept, more[:capacity])
        return replace(
            self,
            rows=stacked([rows], chosen[kept]),
            labels=Labels(labels.classes, labels.codes[chosen[kept]], weights[left[kept]]),
            counts=np.maximum(summed(self.counts)[left[kept]], 1),
            listings=np.maximum(summed(self.listings)[left[kept]], 1),
            complete=self.complete and bool(drawn.all()) and len(order) == len(keys),
            companions=~drawn[kept],
        )


def copies_of(weights: Array) -> Array:
    """Return the rows that each weight stands for: itself if it is whole, and otherwise one."""
    return np.where((weights == np.rint(weights)) & (weights < 2**53), weights, 1.0)


def priority_indices(keys: Array, classes: Array, capacity: int) -> Array:
    """Return the rows of each class with the lowest keys, `capacity` at most, in their order.

    A key is a uniform draw divided by the row's weight. Only the largest classes lose any rows.
    """
    if len(classes) <= capacity:
        return np.arange(len(classes))
    sizes = np.bincount(classes)
    ascending = np.sort(sizes)
    quotas = (capacity - np.cumsum(ascending) + ascending) // np.arange(len(sizes), 0, -1)
    quota = max(quotas[np.argmax(quotas < ascending)], 1)
    kept = [
        rows[np.argpartition(keys[rows], quota)[:quota]] if len(rows) > quota else rows
        for rows in _by_class(classes)
    ]
    return np.sort(np.concatenate(kept))


def expansion(labels: Labels, totals: Array) -> Array:
    """Return one over each row's chance of being in a priority sample of classes of these totals.

    Every row lighter than its class's threshold stands for that much weight. The threshold is the
    one at which the rows then add up to the class's total.
    """
    factors = np.ones(len(labels.codes))
    for total, rows in zip(totals, _by_class(labels.codes), strict=False):
        if len(rows):
            ascending = np.sort(labels.weights[rows])
            heavier = ascending.sum() - np.cumsum(ascending)
            threshold = ((total - heavier) / np.arange(1, len(rows) + 1)).min()
            factors[rows] = np.maximum(threshold / labels.weights[rows], 1)
    return factors


def _starts(keys: Array) -> Array:
    """Return where each run of equal keys starts."""
    return np.flatnonzero(np.diff(keys, prepend=~keys[:1]))


def _by_class(classes: Array) -> list[Array]:
    order = np.argsort(classes.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(classes))[:-1])
