"""Dask DataFrames, as training data and as rows to predict."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from priorly.data.batches import Batch, Executor, MapReduce
from priorly.data.cells import library
from priorly.data.kind_inference import resolved
from priorly.data.labelled_data import Data
from priorly.data.rows import Rows
from priorly.data.schema import IDENTIFIER, IGNORE, UNUSED, VECTOR, Schema
from priorly.data.table import Table, as_table
from priorly.distributed import tasks
from priorly.models.model import Model
from priorly.terms.feature_values import is_numeric
from priorly.utils.errors import InputError
from priorly.utils.records import Array

T = TypeVar("T")

_SAMPLE_ROWS = 16_000
"""The sample from which kinds are inferred. Sampling hides repeats, so it stays below the 20,000
distinct strings that `kind_inference` takes for an identifier."""
_MIN_SAMPLED = 200  # Rows from each partition.
_ADDED_COLUMNS = {"y": "priorly: labels", "sample_weight": "priorly: weights"}


class FrameExecutor(Executor):
    """Runs a pass over the partitions of a Dask DataFrame, wherever they are."""

    aligns_series = True

    def run(self, job: MapReduce[T], source: Data) -> T:
        """The source's `y` and `sample_weight` are each a column's name or a Dask Series."""
        frame, weight = _frame(source.X), source.sample_weight
        given = {"y": source.y, "sample_weight": weight}
        if _is_column(source.y, frame):
            given["y"] = source.y.name
        kept = job.hints.declared if isinstance(job.hints.declared, dict) else ()
        if _is_column(weight, frame) and weight.name not in kept:
            given["sample_weight"] = weight.name
        series = {
            _ADDED_COLUMNS[name]: v for name, v in given.items() if not isinstance(v, str | None)
        }
        if any(library(value) != "dask" or value.ndim != 1 for value in series.values()):
            raise InputError(
                "With a Dask DataFrame, y and sample_weight must each be the name of a column, or "
                "a Dask Series with the same partitions."
            )
        named = {name: value for name, value in given.items() if _ADDED_COLUMNS[name] not in series}
        # The tasks must not refer to the source, or each would carry the whole frame's graph.
        beside, is_test = list(series), source.is_test
        titles = {name: given[name].name for name in _ADDED_COLUMNS if name not in named}

        def batch_of(rows: Any, partition: Any, schema: Schema | None) -> Batch:
            own = {
                name: partition[_ADDED_COLUMNS[name]].rename(title)
                for name, title in titles.items()
            }
            data = Data(rows, **named, **own, is_test=is_test)
            (batch,) = data.batches(replace(job.hints, schema=schema))
            return batch

        def leaf(partition: Any, schema: Schema, number: int) -> tuple[T, tasks.Notes]:
            with _in_partition(number):
                table = _converted(partition.drop(columns=beside), schema)
                with tasks.caught() as found:
                    batch = batch_of(table, partition, schema)
                    _read_numbers(batch.rows)
                notes = tuple(f"Partition {number}: {warning.message}" for warning in found)
                return job.measure(batch), notes

        whole = frame.assign(**series) if series else frame
        schema = _shared_schema(
            frame, batch_of(frame._meta, whole._meta, job.hints.schema).rows.schema
        )
        task, shared = tasks.shipped(leaf), tasks.shipped(schema)
        partitions = enumerate(whole.to_delayed())
        return tasks.summed([tasks.call(task, part, shared, n) for n, part in partitions], job.add)


def mapped(model: Model, X: Any, compute: Callable[[Rows], Array]) -> Any:
    """Return a lazy Dask array of a result per row, with a chunk for each partition."""
    import dask.array

    frame = _frame(X)
    trained = model.schema.names
    example = compute(model.rows_of(as_table(frame._meta, trained)))  # A lacking column fails here.

    def block(partition: Any, number: int) -> Array:
        with _in_partition(number):
            return compute(model.rows_of(as_table(partition, trained)))

    job = tasks.shipped(block)
    shape = (np.nan, *example.shape[1:])
    arrays: Any = dask.array
    return arrays.concatenate(
        [
            arrays.from_delayed(tasks.call(job, partition, n), shape, meta=example)
            for n, partition in enumerate(frame.to_delayed())
        ]
    )


def _is_column(series: Any, frame: Any) -> bool:
    from dask.tokenize import tokenize

    name = getattr(series, "name", None)
    if library(series) != "dask" or not isinstance(name, str) or name not in frame.columns:
        return False
    own = frame[name]
    if tokenize(series) == tokenize(own):
        return True
    same = (own.astype(str) == series.astype(str)) | (own.isna() & series.isna())
    return bool(same.all().compute())


def _frame(X: Any) -> Any:
    if hasattr(X, "to_dask_dataframe") and getattr(X, "ndim", 0) == 2:
        return X.to_dask_dataframe()
    if not hasattr(X, "map_partitions") or not hasattr(X, "ndim"):
        raise InputError(f"Expected a Dask DataFrame, not a {type(X).__name__}. Convert it first.")
    return X if X.ndim == 2 else X.to_frame()


@contextmanager
def _in_partition(number: int) -> Iterator[None]:
    """Name the partition in an error, as rows are counted from its start."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Partition {number}: {error}") from None


def _converted(partition: Any, schema: Schema) -> Table:
    """Convert the columns in use, before taking the lock under which warnings are caught."""
    table = as_table(partition, schema.names)
    for name in table.names:
        if name == schema.target or schema.kind_of.get(name, IGNORE) not in (IGNORE, IDENTIFIER):
            table.cells(name)
    return table


def _read_numbers(rows: Rows) -> None:
    """Read the columns that are modelled as numbers, which warns of their unreadable cells."""
    for name, kind in rows.schema.kind_of.items():
        if kind not in (VECTOR, *UNUSED) and is_numeric(rows.schema, name):
            rows.number(name)


def _shared_schema(frame: Any, schema: Schema) -> Schema:
    """Decide what each column of strings is, once for all partitions, and on a worker.

    Any other column has its kind from its dtype, so partitions cannot disagree about it.
    """
    empty = as_table(frame._meta, schema.names)
    names = schema.names_for(empty.names, empty.named)
    undecided = {
        label: name
        for label, name, dtype in zip(frame.columns, names, frame.dtypes, strict=True)
        if dtype.kind in "OU"
        and dtype.name != "category"
        and (name not in schema.formats or schema.formats[name].type == "blank")
        and schema.kind_of.get(name, IGNORE) not in (IGNORE, IDENTIFIER)
        and is_numeric(schema, name)
    }
    if not undecided:
        return schema
    first, *rest = frame[list(undecided)].to_delayed()
    quota = max(_SAMPLE_ROWS // max(len(rest), 1), _MIN_SAMPLED)

    def decide(*parts: Any) -> Schema:
        return resolved(schema, as_table(_concatenated(*parts).rename(columns=undecided)))

    samples = [tasks.call(_thinned, partition, quota) for partition in rest]
    if samples:
        samples = [tasks.tree(samples, lambda a, b: _thinned(_concatenated(a, b), _SAMPLE_ROWS))]
    return tasks.call(tasks.shipped(decide), first, *samples).compute()


def _concatenated(*frames: Any) -> Any:
    import pandas as pd

    return pd.concat(frames, ignore_index=True)


def _thinned(frame: Any, n_rows: int) -> Any:
    """Return about `n_rows` rows, with some from each column's values however rare those are."""
    if len(frame) <= n_rows:
        return frame
    random = np.random.default_rng(0)
    kept = [random.choice(len(frame), n_rows, replace=False)]
    for filled in map(np.flatnonzero, frame.notna().to_numpy().T):
        if len(filled) * n_rows < 20 * len(frame):
            kept.append(random.permutation(filled)[:20])
    return frame.iloc[np.unique(np.concatenate(kept))]
