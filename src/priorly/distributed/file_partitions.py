"""Files on a cluster. Each worker reads its own partitions, so all must see the same paths."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from priorly.data.batches import Executor, MapReduce, SchemaHints
from priorly.data.labelled_data import Data
from priorly.data.schema import BLANK, Schema
from priorly.data.streams import file_tables, progress, reader_notes
from priorly.distributed import tasks
from priorly.inspection.prediction_table import Predictions
from priorly.utils.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from priorly.io.source import Source

T = TypeVar("T")
Pair: TypeAlias = tuple["pl.DataFrame", "pl.DataFrame"]


class FileExecutor(Executor):
    """Runs a pass over files on the current cluster, with a task for each partition."""

    def run(self, job: MapReduce[T], source: Data) -> T:
        """The source's `X` is an open file; its `y` and `sample_weight` are columns' names."""
        y, weight = source.y, source.sample_weight

        def leaf(partition: "Source", schema: Schema) -> tuple[T, tasks.Notes]:
            own = replace(job, hints=replace(job.hints, schema=schema))
            return _noted(lambda: Data(partition, y, weight).map_reduce(own))

        task, shared = tasks.shipped(leaf), tasks.shipped(_shared_schema(source, job.hints))
        partitions = map(tasks.shipped, source.X.partitions())
        return tasks.summed([tasks.call(task, part, shared) for part in partitions], job.add)


def _shared_schema(source: Data, hints: SchemaHints) -> Schema:
    """Decide the kinds as one process would, so that the partitions cannot disagree."""
    schema = hints.schema
    if schema is not None and BLANK not in schema.kinds:
        return schema
    for batch in source.batches(hints):
        schema, formats = batch.rows.schema, batch.rows.table.formats or {}
        waiting = (name for name, kind in schema.kind_of.items() if kind == BLANK)
        if not any(name in formats and formats[name].type == "label" for name in waiting):
            break
    assert schema is not None  # Even an empty input is one batch.
    return schema


def predicted_here(predictions: Predictions, source: "Source") -> Iterator[Pair]:
    """Yield `predictions.frames` of a source, in this process."""
    model = predictions.model
    tables = file_tables(source, model.schema, raw=True)
    return predictions.frames((model.rows_of(t), raw) for t, raw in tables if raw is not None)


def predicted(client: Any, predictions: Predictions, source: "Source") -> Iterator[Pair]:
    """Yield `predictions.frames` of a source, with only a few partitions under way at a time."""
    pairs = _in_order(client, predictions, source)
    rule, classes = predictions.rule, predictions.model.classes
    if not rule.top:
        yield from pairs
        return
    raw, added = next(pairs)
    for more_raw, more_added in pairs:  # The best of all are among the best of each partition.
        raw, added = raw.vstack(more_raw), added.vstack(more_added)
        best = rule.best_rows(added[:, 1 : 1 + len(classes)].to_numpy(), classes)
        raw, added = raw[best], added[best]
    yield raw, added


def _in_order(client: Any, predictions: Predictions, source: "Source") -> Iterator[Pair]:
    partitions, shared = source.partitions(), client.compute(tasks.shipped(predictions))
    started = (client.submit(_predict, shared, partition, pure=False) for partition in partitions)
    running = deque(islice(started, 2 * sum(client.nthreads().values()) or 1))
    said: dict[str, None] = {}
    for n in range(1, len(partitions) + 1):
        pairs, notes = running.popleft().result()
        running.extend(islice(started, 1))
        said |= dict.fromkeys(notes)
        yield from pairs
        if report := progress.get():
            report(n / len(partitions))
    tasks.warn_of(said)


def _predict(predictions: Predictions, partition: "Source") -> tuple[list[Pair], tasks.Notes]:
    return _noted(lambda: list(predicted_here(predictions, partition)))


def _noted(read: Callable[[], T]) -> tuple[T, tasks.Notes]:
    notes: list[str] = []
    token = reader_notes.set(notes)
    try:
        return read(), tuple(notes)
    except FileNotFoundError as error:
        raise InputError(
            f"A worker cannot find {error.filename or 'the data'!r}. Keep the files, as UTF-8 "
            "and not in a zip archive, where every worker has the same path to them."
        ) from None
    finally:
        reader_notes.reset(token)
