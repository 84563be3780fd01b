"""A uniform sample of the training rows, drawn while a fit reads them anyway."""

from copy import copy
from typing import Any, TypeVar

from priorly.data.batches import Batch, Executor, MapReduce
from priorly.data.labelled_data import Data
from priorly.models.model import Model
from priorly.sampling.reservoir import Reservoir

T = TypeVar("T")


class _ReservoirObserver(Executor):
    """Delegates each pass to another executor, and fills a reservoir during the first."""

    def __init__(self, inner: Executor) -> None:
        self.inner = inner
        self.reservoir: Reservoir | None = None

    def run(self, job: MapReduce[T], source: Any) -> T:
        if self.reservoir is not None:
            return self.inner.run(job, source)
        threshold = 1.0  # It falls as the reservoir fills, so later batches copy fewer rows.

        def measure(batch: Batch) -> tuple[T, Reservoir]:
            return job.measure(batch), Reservoir.of(batch, threshold)

        def add(a: tuple[T, Reservoir], b: tuple[T, Reservoir]) -> tuple[T, Reservoir]:
            nonlocal threshold
            sample = a[1].plus(b[1])
            threshold = min(threshold, sample.threshold)
            return job.add(a[0], b[0]), sample

        total, self.reservoir = self.inner.run(MapReduce(measure, add, job.hints), source)
        return total


def sampling(data: Data) -> Data:
    """Return data that keeps a sample as it is first read, so `sample_of` need not read it."""
    if isinstance(data.executor, _ReservoirObserver):
        return data
    observed = copy(data)  # Unlike `replace`, this shares what earlier passes found.
    object.__setattr__(observed, "executor", _ReservoirObserver(data.executor))
    return observed


def sample_of(model: Model, data: Data) -> Batch:
    """Return up to 20,000 of a model's training rows, fewer if they are wide, in their order."""
    observed = sampling(data)
    observer: Any = observed.executor
    if observer.reservoir is None:
        model.spec.summed(observed, lambda _: 0, max, model.schema)
    return observer.reservoir.batch(model.schema)
