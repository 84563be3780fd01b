"""Ways to assign rows to folds. Each gives the same assignment on every pass over the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar
from zlib import crc32

import numpy as np

from priorly.data.batches import Batch
from priorly.data.cell_values import day_numbers, number_of
from priorly.data.cells import Cells, cells_of
from priorly.data.factor import Factor
from priorly.data.kind_inference import find_column
from priorly.data.table import Table
from priorly.evaluation.accumulator import check_classes
from priorly.evaluation.case_structure import CaseStructure
from priorly.utils.errors import InputError
from priorly.utils.hashing import mix_bits
from priorly.utils.records import Array
from priorly.values.format_guessing import guess_format
from priorly.values.formats import Format
from priorly.values.level_matching import level_name
from priorly.values.spellings import normalise

FoldIndices = tuple[Array, Array]
"""The positions and the weights of the rows that one fold gets from one batch."""
Key = Callable[[Table], Cells]

# These three only bound the memory.
_MAX_COPIES = 1 << 21  # Counts that add up to more are split by binomial draws, not one by one.
_BUCKET_BITS = 14  # Groups are hashed to 16,384 buckets.
_MAX_TIMES = 1 << 16  # With more distinct times, neighbouring ones are merged.


@dataclass(frozen=True)
class Splitter(ABC):
    """`count` folds, of which those in `tested` are scored by a model of other folds."""

    related: ClassVar[bool] = True
    """Whether a fold's rows have more in common than rows taken at random."""
    ordered: ClassVar[bool] = False
    """Whether a fold is scored by the earlier folds only."""

    count: int

    @property
    def tested(self) -> Sequence[int]:
        return range(self.ordered, self.count)

    @abstractmethod
    def split(self, batch: Batch) -> list[FoldIndices]:
        """Return each fold's share of a batch."""

    def _indices(self, folds: Array, weights: Array) -> list[FoldIndices]:
        order = np.argsort(folds.astype(np.uint16, copy=False), kind="stable")
        ends = np.bincount(folds.astype(np.intp), minlength=self.count).cumsum()
        return [(rows, weights[rows]) for rows in np.split(order, ends[:-1])]


@dataclass(frozen=True)
class StratifiedFolds(Splitter):
    """Each class's cases are shuffled and spread evenly. The rows of one case stay together."""

    related = False

    structure: CaseStructure
    seed: int = 0

    def split(self, batch: Batch) -> list[FoldIndices]:
        random = np.random.default_rng([self.seed, batch.rows.table.first_row])
        codes, weights = batch.labels.codes, batch.labels.weights
        if (keys := self.structure.case_keys(batch)) is not None:
            return self._indices(self._by_case(keys, codes, random), weights)
        if weights.max(initial=1) == 1 or not self.structure.has_counts:
            return self._indices(self._shuffled(codes, random), weights)
        # A count stands for separate cases, which are assigned to folds one by one.
        left, indices = (
            np.ceil(weights / self.structure.case_weights(batch.labels)).astype(np.int64),
            [],
        )
        each = weights / left
        if left.sum(dtype=float) <= _MAX_COPIES:
            copies = np.repeat(np.arange(len(codes)), left)
            folds = self._shuffled(codes[copies], random)
            shares: Iterable[Array] = (np.bincount(copies[folds == f]) for f in range(self.count))
        else:
            shares = self._drawn(left, random)
        for share in shares:
            rows = np.flatnonzero(share)
            indices.append((rows, share[rows] * each[rows]))
        return indices

    def _by_case(self, keys: Array, codes: Array, random: np.random.Generator) -> Array:
        if len(keys) < self.structure.sample.n_rows:  # A case may have rows in other batches.
            return (mix_bits(keys + np.uint64(self.seed % 2**64)) >> np.uint64(32)) % self.count
        _, first, case = np.unique(keys, return_index=True, return_inverse=True)
        return self._shuffled(codes[first], random)[case]

    def _shuffled(self, codes: Array, random: np.random.Generator) -> Array:
        order = random.permutation(self.count).astype(np.uint16)
        cycle = np.tile(order, len(codes) // self.count + 1)[: len(codes)]
        for of_class in np.split(cycle, np.bincount(codes).cumsum()[:-1]):
            random.shuffle(of_class)
        folds = np.empty_like(cycle)
        folds[np.argsort(codes.astype(np.uint16), kind="stable")] = cycle
        return folds

    def _drawn(self, left: Array, random: np.random.Generator) -> Iterator[Array]:
        for remaining in range(self.count, 0, -1):
            share = random.binomial(left, 1 / remaining)
            left = left - share
            yield share


@dataclass(frozen=True)
class HoldOut(StratifiedFolds):
    """Only the first fold is scored."""

    @property
    def tested(self) -> Sequence[int]:
        return range(1)


@dataclass(frozen=True)
class GroupFolds(Splitter):
    """A group's rows stay together. Groups are hashed to buckets, so that memory is bounded."""

    key: Key
    fold_of_bucket: Array

    @classmethod
    def of(cls, count: int, key: Key, batches: Iterable[Batch], seed: int) -> "GroupFolds":
        """Give each bucket, the largest first, to the fold that most lacks its classes."""
        by_class: dict[Any, Array] = {}
        for batch in batches:
            buckets, labels = _buckets(key(batch.rows.table)), batch.labels
            check_classes(len({*by_class, *labels.classes.labels}))  # Each takes a row of buckets.
            for k, label in enumerate(labels.classes.labels):
                own = labels.codes == k
                sizes = np.bincount(buckets[own], labels.weights[own], 1 << _BUCKET_BITS)
                by_class[label] = by_class.get(label, 0) + sizes
        table = np.reshape([s / s.sum() for s in by_class.values()], (-1, 1 << _BUCKET_BITS)).T
        used = np.random.default_rng(seed).permutation(np.flatnonzero(table.any(axis=1)))
        if len(used) == 1:
            raise InputError("Every row is in one group, so none can be held out. Choose another.")
        loads, folds = np.zeros((count, table.shape[1])), np.zeros(len(table), np.uint16)
        for bucket in used[np.argsort(-table[used].sum(axis=1), kind="stable")]:
            folds[bucket] = (loads @ (table[bucket] + 1e-9)).argmin()
            loads[folds[bucket]] += table[bucket]
        return cls(count, key, folds)

    def split(self, batch: Batch) -> list[FoldIndices]:
        buckets = _buckets(self.key(batch.rows.table))
        return self._indices(self.fold_of_bucket[buckets], batch.labels.weights)


@dataclass(frozen=True)
class TimeFolds(Splitter):
    """Periods of about equal weight. Rows with the same time stay in one period."""

    ordered = True

    key: Key
    ends: Array
    format: Format | None
    """How to read times that are text. It is chosen once, so day and month never swap midway."""

    @classmethod
    def of(cls, count: int, key: Key, batches: Iterable[Batch]) -> "TimeFolds":
        """Find `count` periods to score, and one before them to start from."""
        times: Array = np.empty(0)
        weights: Array = np.empty(0)
        format = None
        for batch in batches:
            if (
                format is None
                and isinstance(cells := key(batch.rows.table), Factor)
                and cells.values
            ):
                format = guess_format("time", [str(value) for value in cells.values])
            times, at = np.unique(np.append(times, _times(key, batch, format)), return_inverse=True)
            weights = np.bincount(at, np.append(weights, batch.labels.weights))
            starts = np.arange(0, len(times), len(times) // _MAX_TIMES + 1)
            if len(starts) < len(times):
                times, weights = times[starts], np.add.reduceat(weights, starts)
        if len(times) < 2:
            raise InputError("Time-ordered folds need at least two different times.")
        shares = np.arange(1, count + 1) / (count + 1) * weights.sum() * (1 - 1e-12)
        ends = np.unique(times[np.searchsorted(weights.cumsum(), shares).clip(max=len(times) - 2)])
        return cls(len(ends) + 1, key, ends, format)

    def split(self, batch: Batch) -> list[FoldIndices]:
        periods = np.searchsorted(self.ends, _times(self.key, batch, self.format))
        return self._indices(periods, batch.labels.weights)


def key_of(given: Any, what: str) -> Key:
    """Return a reader of a named column, or of a value per row that was given beside the table."""
    if isinstance(given, str):
        return lambda table: table.cells(find_column(given, table.names))
    if np.ndim(given) != 1:
        raise InputError(f"{what} must be a column's name, or one value per row.")
    cells = cells_of(np.array(given) if isinstance(given, list | tuple | range) else given)
    beside = Table((what,), len(given), lambda _: cells)

    def read(table: Table) -> Cells:
        rows = table.row_indices()
        if rows.max(initial=-1) >= len(given):
            raise InputError(f"{what} has {len(given):,} values, but there are more rows.")
        return beside.take(rows).cells(what)

    return read


def _buckets(cells: Cells) -> Array:
    """Hash values alike whatever their type in this batch. The blanks are one group."""
    if isinstance(cells, Factor):
        hashes = [
            crc32(normalise(v).encode(errors="replace"))
            if isinstance(v, str)
            else number_of(v, None)
            for v in cells.values
        ]
        names = (str(level_name(value)).encode() for value in cells.values)
        hashes = [crc32(n) if h is None else h for h, n in zip(hashes, names, strict=True)]
        cells = cells.spread(hashes, np.nan, float)
    numbers = _as_floats(cells)
    bits = np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.uint64)
    for shift in (32, 29):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(0x9E3779B97F4A7C15)
    return (bits >> np.uint64(64 - _BUCKET_BITS)).astype(np.intp)


def _times(key: Key, batch: Batch, format: Format | None) -> Array:
    cells = key(batch.rows.table)
    if isinstance(cells, Factor):
        cells = cells.spread([number_of(value, format) for value in cells.values], np.nan, float)
    times = _as_floats(cells)
    if len(lacking := np.flatnonzero(np.isnan(times))):
        raise InputError(
            f"The time of row {batch.rows.table.row_number(lacking[0]):,} is not a date or a "
            "number. Time-ordered folds need one in every row: fill it in, or remove the row."
        )
    return times


def _as_floats(cells: Array) -> Array:
    return day_numbers(cells) if cells.dtype.kind == "M" else cells.astype(float)
