"""A bounded sample of a stream of new rows, in the columns that a model uses."""

from copy import copy
from dataclasses import replace

from priorly.data.batches import Batch
from priorly.data.column_selection import keeping
from priorly.data.rows import Rows
from priorly.models.model import Model
from priorly.sampling.reservoir import Reservoir, unlabelled
from priorly.utils.records import Array


class NewRows:
    """Up to 20,000 of the rows seen so far, or fewer if they are wide."""

    def __init__(self, model: Model) -> None:
        self.model, self.n_rows = model, 0
        self._schema = keeping(model.schema, model.used_columns)
        self._sample: Reservoir | None = None

    def see(self, rows: Rows, weights: Array | None = None) -> None:
        """Sample one more batch."""
        if not rows.n_rows:
            return
        seen, held = copy(rows), self._sample  # The copy shares what has been converted.
        # A matrix is kept whole, as it is far quicker to score than its columns one by one.
        is_whole = rows.table.matrix is not None and rows.table.names == self.model.schema.names
        seen.schema = self.model.schema if is_whole else self._schema
        batch = unlabelled(seen)
        if weights is not None:
            batch = Batch(seen, replace(batch.labels, weights=weights))
        new = Reservoir.of(batch, held.threshold if held else 1.0)
        self._sample = held.plus(new) if held else new
        self.n_rows += rows.n_rows

    def batch(self) -> Batch:
        """Return the sample, which must have a row."""
        assert self._sample is not None
        return self._sample.batch(self.model.schema)
