"""Warnings from the data. Each stays quiet unless the problem is both large and beyond chance."""

from typing import Any

from priorly.data.batches import Batch
from priorly.data.labelled_data import Data
from priorly.data.rows import Rows
from priorly.diagnostics.drift import find_drift
from priorly.diagnostics.duplicate_columns import find_duplicate_columns
from priorly.diagnostics.duplicate_rows import find_duplicate_rows
from priorly.diagnostics.finding import Finding
from priorly.diagnostics.leaks import find_leaks
from priorly.diagnostics.new_rows import NewRows
from priorly.diagnostics.outliers import find_outliers
from priorly.diagnostics.profiles import profiles
from priorly.diagnostics.ranked_sample import RankedSample, rows_to_check
from priorly.diagnostics.simpson import find_reversals
from priorly.evaluation.case_structure import CaseStructure
from priorly.evaluation.training_sample import sample_of
from priorly.models.model import Model

__all__ = ["DriftMonitor", "Finding", "check", "in_new_rows", "in_training"]


def check(model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> list[Finding]:
    """Check any input: with labels as training rows, and without as new rows."""
    if y is not None:
        return in_training(model, sample_of(model, Data(X, y, sample_weight)))
    watch = DriftMonitor(model)
    for rows in model.rows(X):
        watch.see(rows)
    return watch.findings()


def in_training(model: Model, batch: Batch) -> list[Finding]:
    """Look for leaks, repeats and Simpson's paradox in a sample of the training rows."""
    if not batch.rows.n_rows:
        return []
    structure = CaseStructure.of_batch(model, batch)
    table = RankedSample.of(model, batch, structure)
    if not table.names:
        return []
    return [
        *find_leaks(table),
        *find_duplicate_rows(structure, model),
        *find_duplicate_columns(table),
        *find_reversals(table),
    ]


def in_new_rows(model: Model, rows: Rows) -> list[Finding]:
    """Look for drift from training, and for rows that are unlikely under every class."""
    watch = DriftMonitor(model)
    watch.see(rows)
    return watch.findings()


class DriftMonitor(NewRows):
    """`in_new_rows` for a stream. Its first batch alone would mislead, as a file may be sorted."""

    def findings(self) -> list[Finding]:
        """Check the rows seen so far."""
        if not self.n_rows:
            return []
        model, batch = self.model, self.batch()
        rows = batch.rows
        if len(kept := rows_to_check(model, rows.n_rows)) < rows.n_rows:
            rows = rows.take(kept)
        drift = find_drift(model, batch.rows, batch.labels.weights)
        return [*drift, *find_outliers(profiles(model, rows), rows)]
