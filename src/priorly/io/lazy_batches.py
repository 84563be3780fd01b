"""A Polars query's rows, a batch at a time."""

import re
from collections.abc import Iterator
from itertools import count
from math import ceil

import polars as pl

from priorly.io.base import BATCH_BYTES, batch_rows
from priorly.io.polars_settings import polars_settings

PROBE_ROWS = 500

# To find a row, Polars reads the footer of each earlier file, so there must be under a thousand.
_SEEKING = re.compile(
    r"(Parquet|Ipc) SCAN \[(?!.*\d{4} other sources).*\n.*\n"
    r" *SLICE: Positive \{ offset: 7919, len: 1 \}"
)


def frames_of(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Yield a query's rows in order, in batches of bounded rows and bytes.

    Polars' streaming engine decodes several row groups ahead for each core, and keeps all that it
    has mapped of an Arrow file. So it runs only the queries that cannot be read slice by slice.
    """
    if _can_seek(query):
        frames = _slices(query, 2 * rows_in_batch(query.head(PROBE_ROWS).collect()))
    else:
        frames = _streamed(query)
    for frame in frames:
        if frame.height:
            yield from frame.iter_slices(
                ceil(frame.height / ceil(frame.height / rows_in_batch(frame)))
            )


def rows_in_batch(like: pl.DataFrame) -> int:
    """Return how many rows like these make a batch."""
    row_size = like.estimated_size() / max(like.height, 1)
    return max(min(batch_rows(like.width), int(2 * BATCH_BYTES / (row_size + 1))), 1)


def _can_seek(query: pl.LazyFrame) -> bool:
    """Say whether a slice of the query is a slice of one scan, which skips the earlier rows."""
    plan = query.slice(7919, 1).explain()
    return len(re.findall(r"SCAN|DF \[|CACHE\[", plan)) == 1 and bool(_SEEKING.search(plan))


def _slices(query: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    for start in count(0, size):
        frame = query.slice(start, size).collect()
        yield frame
        if frame.height < size:
            return


def _streamed(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Each core holds several chunks of a CSV file, and only the environment sets their size."""
    with polars_settings(POLARS_CSV_CHUNK_SIZE=str(1 << 20)):
        yield from query.collect_batches(chunk_size=batch_rows(len(query.collect_schema())))
