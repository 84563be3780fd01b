"""Batches of labelled rows, the sources that yield them, and the executors that reduce them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from priorly.data.kind_inference import Declared
from priorly.data.labels import Labels
from priorly.data.rows import Rows
from priorly.data.schema import BLANK, Schema
from priorly.utils.records import Array
from priorly.utils.reduction import tree_reduce

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    """Training rows. Those without a label or with no weight are already left out."""

    rows: Rows
    labels: Labels
    unlabelled: int = 0

    def take(self, rows: Array) -> "Batch":
        """Return the rows at some positions."""
        return Batch(self.rows.take(rows), self.labels.take(rows))


@dataclass(frozen=True)
class SchemaHints:
    """What is known about the columns before the data is read."""

    schema: Schema | None = None
    """The schema to extend, such as that of a model which is being updated."""
    declared: Declared = None
    """The kinds that the user gave."""
    default: str = BLANK
    """The kind of every other column. `BLANK` means that it is inferred from the values."""
    local_time: bool = False
    """The `Schema.local_time` of a new schema."""


@dataclass(frozen=True)
class MapReduce(Generic[T]):
    """One pass over the data: `measure` each batch, which may be empty, and `add` the results."""

    measure: Callable[[Batch], T]
    add: Callable[[T, T], T]
    hints: SchemaHints
    in_turn: Callable[[Iterable[Batch]], T] | None = None
    """A cheaper way to the same total, for batches that one process reads one after another."""


class Executor:
    """Runs a pass in this process, batch by batch. The subclasses in `distributed` use Dask."""

    aligns_series: ClassVar[bool] = False
    """Whether the executor itself pairs a series of labels or weights with the rows."""

    def run(self, job: MapReduce[T], source: Any) -> T:
        """Return the job's total over a `BatchSource`. A subclass may need a particular type."""
        batches = source.batches(job.hints)
        if job.in_turn:
            return job.in_turn(batches)
        return tree_reduce(map(job.measure, batches), job.add)


class BatchSource(ABC):
    """Labelled rows that can be read in batches, any number of times."""

    executor: Executor = Executor()

    @abstractmethod
    def batches(self, hints: SchemaHints) -> Iterator[Batch]:
        """Read the rows once, in this process. Each batch's schema extends the one before."""

    def map_reduce(self, job: MapReduce[T]) -> T:
        """Run a pass with the source's executor."""
        return self.executor.run(job, self)


@dataclass(frozen=True)
class PreparedBatches(BatchSource):
    """Rows that are already batches, such as a sample or the training folds."""

    read: Callable[[], Iterable[Batch]]

    def batches(self, hints: SchemaHints) -> Iterator[Batch]:
        schema = hints.schema
        for batch in self.read():
            yield batch if schema is None else Batch(Rows(batch.rows.table, schema), batch.labels)
