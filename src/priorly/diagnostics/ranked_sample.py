"""A bounded sample of training rows in one form, whatever each column's kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from priorly.data.batches import Batch
from priorly.data.factor import Factor
from priorly.data.labels import Labels
from priorly.data.rows import Names
from priorly.data.schema import UNUSED, VECTOR, Schema
from priorly.evaluation.case_structure import CaseStructure
from priorly.inspection.selection import sample_indices
from priorly.models.model import Model
from priorly.terms.feature_values import is_numeric
from priorly.utils.records import Array

# These bound the time that the checks take. The sample has about _MOST_CELLS values.
MOST_COLUMNS = 5_000
_MOST_ROWS = 20_000
_FEWEST_ROWS = 300
_MOST_CELLS = 400_000


@dataclass(frozen=True)
class RankedSample:
    """`codes[column, row]` is a position among the column's `values`, or -1 for a blank."""

    names: Names
    codes: Array
    values: Sequence[Sequence[Any]]
    ordered: Array
    """Whether each column's values are ascending numbers."""
    labels: Labels
    """The classes, with weights that are scaled to sum to the effective sample size."""
    schema: Schema

    @classmethod
    def of(cls, model: Model, batch: Batch, structure: CaseStructure) -> Self:
        """Number the values of the columns that a model could learn from, in one row per case."""
        if (keys := structure.case_keys(batch)) is not None:
            batch = batch.take(np.sort(np.unique(keys, return_index=True)[1]))
        if len(kept := rows_to_check(model, batch.rows.n_rows)) < batch.rows.n_rows:
            batch = batch.take(kept)
        rows, weights = batch.rows, batch.labels.weights
        names = _candidates(model) if rows.n_rows else ()
        numeric = tuple(n for n in names if is_numeric(model.schema, n))
        factors = dict(zip(numeric, map(_ascending, rows.numbers(numeric).T), strict=True))
        columns = [factors.get(name) or rows.factor(name) for name in names]
        squares = weights * (structure.case_weights(batch.labels) if keys is None else weights)
        weights = weights * weights.sum() / squares.sum()  # Kish's effective size.
        return cls(
            names,
            np.array([column.codes for column in columns], np.int32),
            [column.values for column in columns],
            np.array([name in factors for name in names]),
            Labels(batch.labels.classes, batch.labels.codes, weights),
            model.schema,
        )

    def counts(self, j: int) -> Array:
        """Return a column's weight by value and class, with the blanks first."""
        size = len(self.labels.classes)
        cells = (self.codes[j].astype(np.intp) + 1) * size + self.labels.codes
        table = np.bincount(cells, self.labels.weights, (len(self.values[j]) + 1) * size)
        return table.reshape(-1, size)


def rows_to_check(model: Model, n_rows: int) -> Array:
    """Return the positions of a sample whose size falls as the model widens."""
    width = len(_candidates(model)) + len(model.classes)
    return sample_indices(n_rows, min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS))


def _candidates(model: Model) -> Names:
    """Return the columns to check, even those that the model gave no weight, such as duplicates."""
    kinds = model.kinds.items()
    return tuple(name for name, kind in kinds if kind not in (VECTOR, *UNUSED))[:MOST_COLUMNS]


def _ascending(numbers: Array) -> Factor:
    values, codes = np.unique(numbers, return_inverse=True)
    known = values[~np.isnan(values)]
    return Factor(np.where(codes < len(known), codes, -1), known.tolist())
