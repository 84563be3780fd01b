"""A bounded sample of the distinct training rows, with the weight of all their copies.

It is a priority sample (Duffield, Lund and Thorup). A row's priority is its weight divided by
a hash of its features, and each class keeps its rows of highest priority. So a common row is always
kept, a rare class is kept entire, and the samples of batches add up to a sample of the whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from priorly.data.batches import Batch
from priorly.data.labels import Classes, Labels
from priorly.data.rows import Rows
from priorly.data.schema import Schema
from priorly.sampling.equal_keys import count_distinct, in_order, run_starts
from priorly.sampling.row_keys import numeric_features, row_keys, string_features
from priorly.sampling.stacking import stacked
from priorly.statistics.base import ROUNDING, never_learned_error
from priorly.utils.hashing import mix_bits
from priorly.utils.records import Array
from priorly.values.level_matching import LevelMatcher

# The limits are judgements. The cells take at most 160 MB.
MAX_ROWS = 1_000_000
USUAL_ROWS = 50_000
"""The limit of a sample that is not `large`."""
MAX_CELLS = 20_000_000
MAX_LEVELS = 250_000
"""Names take far more memory than cells. A sample that has met more levels keeps so many rows."""
_LEVEL_CELLS = 0.5  # A level's code is half the size of a number.
_TEXT_CELLS = MAX_CELLS // USUAL_ROWS  # Texts may be of any length, so they get no more rows.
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
    large: bool = False
    """Whether it may hold up to `MAX_ROWS` rows, as the default model's does."""
    quota: int = MAX_ROWS
    """The most rows that a class may have drawn. It only falls, as dropped rows cannot return."""
    has_many_levels: bool = False
    """Whether it has ever held more than `MAX_LEVELS` levels."""

    @classmethod
    def of(
        cls,
        batch: Batch,
        learning: bool = True,
        large: bool = False,
        admission: "Admission | None" = None,
    ) -> "PrioritySample":
        """Sample one batch. The result shares no memory with it.

        With an `admission`, the result is only of use for adding to the sample that gave it.
        """
        rows, labels = batch.rows, batch.labels
        counts = listings = labels.weights  # Without weights, one array serves for all three.
        if (labels.weights != 1).any():
            counts, listings = copies_of(labels.weights), np.ones(rows.n_rows)
        whole = cls(
            rows, labels, counts, listings, labels.totals, rows.n_rows, True, batch.unlabelled
        )
        return replace(whole, large=large).collapsed(learning, admission)

    @classmethod
    def concatenated(
        cls, parts: Sequence["PrioritySample"], into: Array | None = None
    ) -> "PrioritySample":
        """Put samples end to end, ready to be `collapsed`. `into` is as for `stacked`."""
        schema = reduce(Schema.merged, (part.rows.schema for part in parts))
        classes = reduce(lambda a, b: a.joined(b, schema.loose), (p.labels.classes for p in parts))
        totals, codes = np.zeros(len(classes)), []
        for part in parts:
            index = classes.find(part.labels.classes.labels, schema.loose)
            np.add.at(totals, index, part.totals)
            codes.append(index.astype(np.int16)[part.labels.codes])
        weights = counts = listings = np.concatenate([part.labels.weights for part in parts])
        if not all(part.is_unweighted for part in parts):
            counts = np.concatenate([part.counts for part in parts])
            listings = np.concatenate([part.listings for part in parts])
        return cls(
            stacked([Rows(part.rows.table, schema) for part in parts], into=into),
            Labels(classes, np.concatenate(codes), weights),
            counts,
            listings,
            totals,
            sum(part.n_rows for part in parts),
            all(part.complete for part in parts),
            sum(part.unlabelled for part in parts),
            large=all(part.large for part in parts),
            quota=min(part.quota for part in parts),
            has_many_levels=any(part.has_many_levels for part in parts),
        )

    @property
    def capacity(self) -> int:
        """The most rows that it may hold, besides as many companions.

        Were it to follow the length of the texts or the entries of a sparse matrix, the sample
        would depend on the order of the rows. So a sparse matrix counts as if it were dense.
        """
        schema = self.rows.schema
        width = 1 if self.rows.table.is_sparse else schema.width
        n_rows = min(USUAL_ROWS, MAX_CELLS // max(width, 1))
        if self.large:
            cells = len(numeric_features(schema)) + _LEVEL_CELLS * len(string_features(schema))
            cells += _TEXT_CELLS * len(schema.features.get("text", ()))
            most = MAX_LEVELS if self.has_many_levels else MAX_ROWS
            # Fitting holds several numbers for each row and class, and copies of the cells.
            cells = 2 * cells + 3 * (len(self.labels.classes) - 1)
            n_rows = max(n_rows, min(int(MAX_CELLS / max(cells, 1)), most))
        return min(n_rows, MAX_ROWS)

    @property
    def is_unweighted(self) -> bool:
        """Whether the weights, the counts and the listings are one array."""
        return self.counts is self.listings is self.labels.weights

    @cached_property
    def keys(self) -> Array:
        """The `row_keys` of the rows. Rows that differ only in their labels are neighbours."""
        return row_keys(self.rows)

    @property
    def has_repeats(self) -> bool:
        """Whether any row has copies, under its own label or another."""
        return bool((self.counts > 1).any() or not run_starts(self.keys).all())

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
        starts = np.flatnonzero(run_starts(self.keys))
        return np.minimum.reduceat(factors, starts).repeat(np.diff(starts, append=len(factors)))

    def plus(self, other: "PrioritySample", sign: int = 1) -> "PrioritySample":
        """Add another sample or, if both are complete, take it away."""
        if sign < 0:
            other = replace(
                other,
                labels=replace(other.labels, weights=-other.labels.weights),
                counts=-other.counts,
                listings=-other.listings,
                totals=-other.totals,
                n_rows=-other.n_rows,
            )
        return self.concatenated([self, other]).collapsed()

    def scaled(self, factor: float) -> "PrioritySample":
        """Multiply the weight of every row."""
        labels = replace(self.labels, weights=factor * self.labels.weights)
        return replace(self, labels=labels, totals=factor * self.totals)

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

    def collapsed(
        self,
        learning: bool = False,
        admission: "Admission | None" = None,
        into: Array | None = None,
    ) -> "PrioritySample":
        """Merge equal rows by adding their weights, and keep those of highest priority."""
        labels, capacity, quota = self.labels, self.capacity, self.quota
        keys = row_keys(self.rows, learning=learning)
        draws = _draws(keys, labels.codes)
        if len(keys) > 2 * capacity and not admission and count_distinct(keys) == len(keys):
            # No two rows are equal, so the rest need not be put in order.
            quota = min(quota, _quota(labels.codes, capacity))
            order = np.flatnonzero(_lowest(draws / labels.weights, labels.codes, quota))
            order = order[np.argsort(draws[order])]
            draws = draws[order]
        else:
            order, draws = in_order(draws)
        starts = run_starts(draws)
        first: Array | slice = slice(None) if starts.all() else np.flatnonzero(starts)

        def summed(values: Array) -> Array:
            values = values[order]
            return values if isinstance(first, slice) else np.add.reduceat(values, first)

        weights, chosen, draws = summed(labels.weights), order[first], draws[first]
        left: Array | slice = slice(None)
        if (labels.weights < 0).any():
            weights[np.abs(weights) <= ROUNDING * summed(np.abs(labels.weights))] = 0
            if (weights < 0).any():
                raise never_learned_error("a comparison with the rows in memory")
            left = np.flatnonzero(weights > 0)
        weights, chosen, codes = weights[left], chosen[left], labels.codes[chosen[left]]
        ranks, is_whole = draws[left] / weights, len(order) == len(keys)
        del draws
        quota, keys = min(quota, _quota(codes, capacity)), keys[chosen]
        drawn = _lowest(ranks, codes, quota)
        if admission:
            drawn &= admission.admits(ranks, replace(labels, codes=codes), self.rows.schema)
        del ranks
        kept: Array | slice = slice(None)
        if not drawn.all():
            kept = _with_companions(drawn, keys, capacity)
            if admission:
                kept |= admission.holds(keys)
        keys, weights, codes = keys[kept], weights[kept], codes[kept].astype(np.intp, copy=False)
        counts = listings = weights
        if not self.is_unweighted:
            counts = np.maximum(summed(self.counts)[left][kept], 1)
            listings = np.maximum(summed(self.listings)[left][kept], 1)
        sample = replace(
            self,
            rows=stacked([self.rows], chosen[kept], into),
            labels=Labels(labels.classes, codes, weights),
            counts=counts,
            listings=listings,
            complete=self.complete and is_whole and bool(drawn.all()),
            companions=~drawn[kept],
            quota=quota,
        )
        vars(sample)["keys"] = keys  # Filling the cache saves hashing the rows again.
        if self.large and not self.has_many_levels and _n_levels(sample.rows) > MAX_LEVELS:
            return replace(sample, has_many_levels=True).collapsed(into=into)
        return sample


@dataclass(frozen=True)
class Admission:
    """Which further rows can still enter a full sample."""

    schema: Schema
    classes: Classes
    thresholds: Array
    """For each class, and last for a new one, the highest draw over weight that it takes."""
    held: Array
    """The sample's hashes, in ascending order."""

    @classmethod
    def of(cls, sample: PrioritySample) -> "Admission | None":
        """Return None if the sample still takes every row."""
        if sample.complete or sample.companions is None:
            return None
        labels, drawn = sample.labels, ~sample.companions
        ranks = _draws(sample.keys, labels.codes) / labels.weights
        thresholds = np.zeros(len(labels.classes) + 1)
        np.maximum.at(thresholds, labels.codes, np.where(drawn, ranks, 0))
        thresholds[np.bincount(labels.codes, drawn, len(thresholds)) < sample.quota] = np.inf
        # A new class renumbers the others, which can change the last bit of a rank.
        thresholds *= 1 + ROUNDING
        return cls(sample.rows.schema, labels.classes, thresholds, _hashes(sample.keys))

    def admits(self, ranks: Array, labels: Labels, schema: Schema) -> Array:
        """Mark the rows whose draws, over their weights, are low enough."""
        if schema.features != self.schema.features:  # Every row has another hash now.
            return np.ones(len(ranks), bool)
        found = self.classes.find(labels.classes.labels, schema.loose)
        return ranks <= self.thresholds[found][labels.codes]

    def holds(self, keys: Array) -> Array:
        """Mark the rows whose features are in the sample, so that all their weight is counted."""
        hashes = _hashes(keys)
        return self.held.take(np.searchsorted(self.held, hashes), mode="clip") == hashes


def copies_of(weights: Array) -> Array:
    """Return the rows that each weight stands for: itself if it is whole, and otherwise one."""
    return np.where((weights == np.rint(weights)) & (weights < 2**53), weights, 1.0)


def priority_indices(keys: Array, classes: Array, capacity: int) -> Array:
    """Return the rows of each class with the lowest keys, `capacity` at most, in their order.

    A key is a uniform draw divided by the row's weight. Only the largest classes lose any rows.
    """
    return np.flatnonzero(_lowest(keys, classes, _quota(classes, capacity)))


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


def _n_levels(rows: Rows) -> int:
    return sum(len(rows.factor(name).values) for name in string_features(rows.schema))


def _hashes(keys: Array) -> Array:
    return mix_bits(keys + _OFFSET)


def _draws(keys: Array, classes: Array) -> Array:
    """Return a uniform draw for each row. Rows that differ only in their labels get close ones."""
    draws = _hashes(keys)
    draws += classes.astype(np.uint64)
    return draws


def _quota(classes: Array, capacity: int) -> int:
    """Return the most rows that each class can keep, if all together may keep `capacity`."""
    if len(classes) <= capacity:
        return capacity
    ascending = np.sort(np.bincount(classes))
    quotas = (capacity - np.cumsum(ascending) + ascending) // np.arange(len(ascending), 0, -1)
    return max(int(quotas[np.argmax(quotas < ascending)]), 1)


def _lowest(keys: Array, classes: Array, quota: int) -> Array:
    """Mark the `quota` rows of each class that have the lowest keys."""
    marked = np.ones(len(keys), bool)
    if len(keys) > quota:
        for rows in _by_class(classes):
            if len(rows) > quota:
                marked[rows[np.argpartition(keys[rows], quota)[quota:]]] = False
    return marked


def _with_companions(drawn: Array, keys: Array, most: int) -> Array:
    """Mark the drawn rows, and up to `most` others that have the same key as one of them.

    Were a row kept under one label only, its features would seem to tell that label.
    """
    kept, starts = drawn.copy(), run_starts(keys)
    if not starts.all():
        twins = np.flatnonzero(~starts | ~np.roll(starts, -1))
        group = np.cumsum(starts[twins]) - 1
        wanted = np.bincount(group, drawn[twins])[group] > 0
        kept[twins[wanted & ~drawn[twins]][:most]] = True
    return kept


def _by_class(classes: Array) -> list[Array]:
    order = np.argsort(classes.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(classes))[:-1])
