"""Which rows are one case, and so must be held out together.

Equal rows have two explanations. They may be copies: a file named twice, an oversampled class, a
weight. A model that is scored on a copy of a row that it learned from looks too good. Or they may
be separate cases that happen to be equal, as in a table of a few categories or where a placeholder
fills many rows. New rows will equal those too, and holding them out together looks too bad.

Cross-validation, the intervals, the warnings and the default model's own weights all ask `Cases`.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from priorly.data.labels import Labels
from priorly.data.rows import Names, Rows
from priorly.sampling.chance_repeats import FEW_ROWS, Repeats
from priorly.sampling.equal_keys import groups
from priorly.sampling.priority_sample import PrioritySample
from priorly.sampling.recurring_cases import ENOUGH_FOR_DIVISOR, differing_columns
from priorly.sampling.row_keys import measurements, row_keys, string_features
from priorly.sampling.stacking import stacked
from priorly.utils.hashing import mix_bits
from priorly.utils.records import Array

_COMMON = 20
"""A row is common if it has this many times the 90th percentile of its class's counts.
The factor is a judgement."""
_MAX_EXAMINED = 8_000
"""Only this many distinct rows are examined, which keeps the tests cheap."""


@dataclass(frozen=True)
class Cases:
    """How the rows of one data set divide into independent cases."""

    by_chance: bool = True
    """Whether equal rows are separate cases. If not, those with the same `keys` are one."""
    differing: Names = ()
    """The features in which the rows of one case may differ, such as the number of a visit."""
    common: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The keys, such as a placeholder's, whose rows are separate cases in any event."""
    typical: float = 1.0
    """The median count of a distinct row. So many copies of a `common` row count as one case."""
    multiples: dict[str, int] = field(default_factory=dict)
    """By class, how many times over the data holds every case, if that is more than once."""

    @classmethod
    def of(cls, sample: PrioritySample, share: float = 1.0) -> Self:
        """Decide from a sample of the distinct rows, among a uniform `share` of all the rows."""
        if not sample.rows.n_rows:
            return cls()
        if differing := differing_columns(sample, share):
            linked = cls(differing=differing)._judged(sample)
            if not linked.by_chance:
                return linked
        return cls()._judged(sample) if sample.has_repeats else cls()

    def keys(self, rows: Rows, whole: Array | None = None) -> Array:
        """Hash what the rows of one case have in common. `whole` is their `row_keys`, if known."""
        keys = row_keys(rows) if whole is None else whole
        return mix_bits(keys - row_keys(rows, self.differing) if self.differing else keys)

    def are_separate(self, keys: Array) -> Array:
        """Say of each key whether its rows are separate cases."""
        return np.isin(keys, self.common) | self.by_chance

    def multiple(self, labels: Labels) -> Array:
        """Return, for each row, how many times over the data holds the cases of its class."""
        return np.array([self.multiples.get(n, 1) for n in labels.classes.names])[labels.codes]

    def counted(self, sample: PrioritySample) -> tuple[Array, Array]:
        """Return a number for each row's case, and the row's effective sample size.

        The rows of one case share a number, and divide a size of one in proportion to weight.
        """
        labels, alone = sample.labels, np.arange(sample.rows.n_rows)
        if self.by_chance:
            return alone, np.maximum(sample.counts / self.multiple(labels), 1)
        n_cases = np.maximum(sample.counts / self.typical, 1)
        keys = self.keys(sample.rows, sample.keys)
        separate = self.are_separate(keys)
        first, group = groups(keys)
        shares = labels.weights / np.bincount(group, labels.weights)[group]
        return np.where(separate, alone, first[group]), np.where(separate, n_cases, shares)

    def _judged(self, sample: PrioritySample) -> Self:
        """Decide whether chance explains the rows that have the same key."""
        labels, schema = sample.labels, sample.rows.schema
        keys = self.keys(sample.rows, sample.keys)
        first, group = groups(keys)
        # A cell is a key under one label.
        at, cell = groups(keys + labels.codes.astype(np.uint64))
        keys = keys[first]
        counts, classes, group = np.bincount(cell, sample.counts), labels.codes[at], group[at]
        multiples = _multiples(counts, classes, len(labels.classes))
        divided = counts / multiples[classes]
        # If every cell has the same count, the data is either copies or a balanced design.
        uniform = bool((divided == 1).all() and multiples.max() > 1)
        sizes = np.bincount(group, counts if uniform else divided)
        examined = first[:_MAX_EXAMINED]  # They are in the order of their hashes.
        features = measurements(schema) + string_features(schema)
        repeats = Repeats(
            stacked([sample.rows], examined),
            tuple(name for name in features if name not in self.differing),
            len(examined) / sample.expansion[first].sum(),
            float(np.average(sizes > 1, weights=sample.expansion[first])),
            float(np.sum(np.bincount(group) > 1) / np.maximum(np.sum(sizes > 1), 1)),
            float(sizes.mean()),
            uniform or bool(np.ptp(sizes) == 0),
        )
        # The rows of several cases that share a key cannot be told apart, so they stay together
        # unless the keys are too few to fill the folds.
        linked = self.differing and multiples.max() > 1 and len(keys) > FEW_ROWS
        by_chance = not linked and repeats.are_by_chance()
        if uniform and by_chance:
            return self
        named = zip(labels.classes.names, multiples.tolist(), strict=True)
        return replace(
            self,
            by_chance=by_chance,
            common=keys[np.unique(group[_stand_out(divided, classes)])],
            typical=float(np.median(counts)),
            multiples={name: multiple for name, multiple in named if multiple > 1},
        )


def _multiples(counts: Array, classes: Array, n_classes: int) -> Array:
    """Return each class's greatest common divisor of counts, where that cannot be luck."""
    divisors = np.zeros(n_classes, np.int64)
    np.gcd.at(divisors, classes, np.minimum(counts, 2**62).astype(np.int64))
    overall = np.gcd.reduce(divisors) if len(counts) >= ENOUGH_FOR_DIVISOR else 1
    enough = np.bincount(classes, minlength=n_classes) >= ENOUGH_FOR_DIVISOR
    return np.where(enough, divisors, overall)


def _stand_out(counts: Array, classes: Array) -> Array:
    """Mark the rows that are far more common than the rest of a class whose counts are alike."""
    marked = np.zeros(len(counts), bool)
    for k in np.unique(classes[counts >= _COMMON]):
        own = classes == k
        peers = counts[own] if own.sum() > 3 else counts  # A placeholder may be its whole class.
        middle, high = np.quantile(peers, [0.5, 0.9], method="lower")
        marked[own] = (high <= 4 * middle) & (counts[own] >= _COMMON * high)
    return marked
