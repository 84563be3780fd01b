"""Drawing the default model's sample from a stream, in little more memory than it takes itself."""

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np

from priorly.data.batches import Batch, BatchSource, MapReduce, SchemaHints
from priorly.data.rows import Names
from priorly.data.schema import Schema
from priorly.sampling.priority_sample import Admission, PrioritySample
from priorly.sampling.row_keys import numeric_features
from priorly.utils.records import Array

_WAITING_SHARE = 0.25
"""New rows wait until they are this share of the capacity. More would save time and cost memory."""
_MAX_WAITING_BATCHES = 256


def large_sample(data: BatchSource, hints: SchemaHints) -> PrioritySample:
    """Return the `large` sample of some data, wherever its rows are."""
    measure = partial(PrioritySample.of, large=True)
    return data.map_reduce(MapReduce(measure, PrioritySample.plus, hints, _streamed))


def _streamed(batches: Iterable[Batch]) -> PrioritySample:
    """Add up the samples of batches, leaving out at once the rows that the sum would drop.

    Once the sample is full, ever fewer rows are admitted, so the number of merges grows only with
    the logarithm of the number of rows.
    """
    pool = _Pool()
    for batch in batches:
        pool.add(batch)
        del batch
    pool.merge()
    return pool.parts[0]


class _Pool:
    """The sample so far, followed by the samples of batches that wait to join it."""

    def __init__(self) -> None:
        self.parts: list[PrioritySample] = []
        self.admission: Admission | None = None
        self.buffer: Array | None = None
        """The matrix whose first rows hold the sample's numbers. Each merge overwrites it."""
        self.columns: Names = ()

    def add(self, batch: Batch) -> None:
        self.parts.append(PrioritySample.of(batch, large=True, admission=self.admission))
        held, *waiting = (part.rows.n_rows for part in self.parts)
        enough = min(held, _WAITING_SHARE * self.parts[0].capacity)
        if waiting and (sum(waiting) >= enough or len(waiting) >= _MAX_WAITING_BATCHES):
            self.merge()
            self.admission = Admission.of(self.parts[0])

    def merge(self) -> None:
        if len(self.parts) > 1:
            self.admission = None
            self._make_room()
            # The parts are released before the sort, which needs the most memory.
            self.parts = [PrioritySample.concatenated(self.parts, into=self.buffer)]
            self.parts = [self.parts[0].collapsed(into=self.buffer)]

    def _make_room(self) -> None:
        """See that a sample which is no longer small has a buffer that all the parts fit in."""
        schema = reduce(Schema.merged, (part.rows.schema for part in self.parts))
        columns, capacity = numeric_features(schema), self.parts[0].capacity
        n_rows = sum(part.rows.n_rows for part in self.parts)
        if self.buffer is not None and columns == self.columns and n_rows <= len(self.buffer):
            return
        self.buffer, self.columns = None, columns
        is_sparse = any(part.rows.table.is_sparse for part in self.parts)
        if n_rows > _WAITING_SHARE * capacity and not is_sparse:
            # Pages that are never written take no memory.
            self.buffer = np.empty((n_rows + 3 * capacity // 2, len(columns)), order="F")
