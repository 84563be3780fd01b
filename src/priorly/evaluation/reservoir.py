"""A bounded, uniform sample of training rows, drawn while a fit reads them anyway."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from priorly.data.batches import Batch, Data
from priorly.data.kind_inference import Declared
from priorly.data.labels import Labels
from priorly.data.rows import Rows
from priorly.data.schema import BLANK, Schema
from priorly.evaluation.census import positions_of
from priorly.models.model import Model
from priorly.sampling.priority_sample import stacked, takeable
from priorly.utils.records import Array

T = TypeVar("T")

MOST_ROWS = 20_000
_FEWEST_ROWS = 1_000
_MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Reservoir:
    """Each row draws a lot, and those with the lowest stay. So samples add up."""

    rows: Rows
    labels: Labels
    lots: Array
    positions: Array
    """Of the rows in the user's data."""

    @classmethod
    def of(cls, batch: Batch, bar: float = 1.0) -> "Reservoir":
        """Sample a batch. A row whose lot is above `bar` is not wanted, so it is not copied."""
        table = batch.rows.table
        lots = np.random.default_rng([table.first_row, table.n_rows]).random(table.n_rows)
        return cls(batch.rows, batch.labels, lots, positions_of(table))._lowest(bar)

    @property
    def bar(self) -> float:
        """The lot that a further row must be below."""
        return float(self.lots.max()) if len(self.lots) == self._room else 1.0

    def plus(self, other: "Reservoir") -> "Reservoir":
        """Return the sample of both samples' rows."""
        schema, a, b = self.rows.schema.merged(other.rows.schema), self.labels, other.labels
        classes = a.classes.joined(b.classes, schema.loose)
        codes = [classes.find(own.classes.labels, schema.loose)[own.codes] for own in (a, b)]
        return Reservoir(
            stacked([Rows(side.rows.table, schema) for side in (self, other)]),
            Labels(classes, np.concatenate(codes), np.append(a.weights, b.weights)),
            np.append(self.lots, other.lots),
            np.append(self.positions, other.positions),
        )._lowest(1)

    def batch(self, schema: Schema) -> Batch:
        """Return the sampled rows, in their order and with their own numbers."""
        table = replace(takeable(self.rows.table), kept=self.positions)
        return Batch(Rows(table, schema), self.labels)

    @property
    def _room(self) -> int:
        return min(max(_MOST_CELLS // (len(self.rows.schema.names) + 1), _FEWEST_ROWS), MOST_ROWS)

    def _lowest(self, bar: float) -> "Reservoir":
        stay = np.flatnonzero(self.lots <= bar)
        if len(stay) > self._room:
            stay = np.sort(stay[np.argpartition(self.lots[stay], self._room)[: self._room]])
        rows = stacked([self.rows], stay)
        return Reservoir(rows, self.labels.take(stay), self.lots[stay], self.positions[stay])


@dataclass(frozen=True, kw_only=True)
class _Sampling(Data):
    inner: Data
    drawn: list[Reservoir] = field(default_factory=list)

    def batches(
        self, schema: Schema | None, declared: Declared = None, default: str = BLANK
    ) -> Iterator[Batch]:
        return self.inner.batches(schema, declared, default)

    def summed(
        self,
        measure: Callable[[Batch], T],
        add: Callable[[T, T], T],
        schema: Schema | None,
        declared: Declared = None,
        default: str = BLANK,
    ) -> T:
        if self.drawn:
            return self.inner.summed(measure, add, schema, declared, default)
        bar = 1.0

        def both(a: tuple[T, Reservoir], b: tuple[T, Reservoir]) -> tuple[T, Reservoir]:
            nonlocal bar
            kept = a[1].plus(b[1])
            bar = min(bar, kept.bar)
            return add(a[0], b[0]), kept

        total, kept = self.inner.summed(
            lambda batch: (measure(batch), Reservoir.of(batch, bar)),
            both,
            schema,
            declared,
            default,
        )
        self.drawn.append(kept)
        return total


def sampling(data: Data) -> _Sampling:
    """Return data that keeps a sample as it is first read, so `sample_of` need not read it."""
    if isinstance(data, _Sampling):
        return data
    return _Sampling(data.X, data.y, data.sample_weight, inner=data)


def sample_of(model: Model, data: Data) -> Batch:
    """Return up to 20,000 of a model's training rows, fewer if they are wide, in their order."""
    watched = sampling(data)
    if not watched.drawn:
        model.spec.summed(watched, lambda _: 0, max, model.schema)
    return watched.drawn[0].batch(model.schema)
