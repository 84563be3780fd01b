"""CSV and its relatives.

`Dialect.split` defines what the rows are. Polars reads a block in its place only when the block
is shown to be plain RFC 4180, on which the two agree.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from shlex import quote as quoted
from typing import IO, Self

import polars as pl

from priorly.io.base import (
    BATCH_BYTES,
    Chunks,
    FileReader,
    Numbers,
    Request,
    batch_rows,
    sample_frames,
    shown,
)
from priorly.io.csv_blocks import (
    RowBlock,
    blocks,
    count,
    has_escapes,
    hide_escapes,
    placeholders,
    plain_rows,
)
from priorly.io.csv_dialect import SPACED, Dialect
from priorly.io.csv_sniffing import (
    find_dialect,
    has_ambiguous_quoting,
    is_all_in_single_quotes,
    needs_single_quotes,
    settle_quoting,
    top_rows,
    uses_quoting,
)
from priorly.io.header import Header, Row, find_header
from priorly.io.non_data_rows import find_non_data_rows, without
from priorly.io.text_file import TextFile
from priorly.utils.errors import InputError

_HEAD_ROWS = 200  # The first rows, among which the header is sought.
_PYTHON_ROWS = 10_000  # The most rows held as Python strings, which take many times their size.
_PROBES = 40  # Places in a large file from which rows are sampled.
_PROBE_BYTES = 1 << 15
# A quoted cell with up to this many separators may look like rows by chance. It is a judgement.
_MAX_QUOTED_SEPARATORS = 20


class CsvReader(FileReader):
    """A text file with a row on each line."""

    is_delimited = True
    is_settled = False  # The dialect's quote and escapes have been checked against the whole file.
    span: tuple[RowBlock, int] | None = None  # A partition's block, emptied, and its size.

    def __init__(self, text: TextFile, request: Request) -> None:
        self.text, self.request, self.name = text, request, text.name
        self._read_top()
        if not self.header.columns:
            raise InputError(f"{text.name} holds no table: it is empty. Check the file.")
        self.has_header, self.separator = self.header.cells is not None, self.dialect.separator
        self.schema = {str(n): pl.String() for n in range(self.header.width)}
        line_size = len(text.head) / len(lines_of(text.head))
        self.size = int(min(BATCH_BYTES, line_size * batch_rows(self.header.width)))
        self.is_in_memory = text.fits(self.size)
        frames = [frame for frame, _ in self.stream([], {})] if self.is_in_memory else self._probe()
        frames = frames or [self._named(pl.DataFrame(schema=self.schema))]
        layout = {"format": "text", **self.dialect.describe(), "header": self.header.describe()}
        text.layout.update(layout)
        super().__init__(text.name, pl.concat(frames), text.layout)

    def stream(self, columns: Sequence[str], numbers: Numbers) -> Chunks:
        total = self.text.file.path.stat().st_size
        typed = {
            str(n): numbers[name]
            for n, name in self.header.columns.items()
            if name in numbers and _are_plain(self._sample[name], numbers[name])
        }
        with self.text.file.open() as (stream, disk):
            for block in self._blocks(stream):
                grid, is_last = self._parse(block, typed), block.is_last
                del block
                yield self._rows(grid, is_last), 1.0 if self.span else disk.tell() / total

    def partitions(self) -> Iterator[Self]:
        if self.text.file.compression:
            yield self
            return
        with self.text.file.open() as (stream, _):
            n_rows = 0
            for block in self._blocks(stream):
                partition = copy(self)
                partition.span, partition.first_row = (
                    (replace(block, data=b""), len(block.data)),
                    n_rows,
                )
                n_rows += block.n_rows or block.data.count(b"\n")
                yield partition

    def _read_top(self) -> None:
        """Set the dialect, the header, and the number of lines before the first row."""
        self.dialect = find_dialect(lines_of(self.text.head), self.text.file.suffix, self.request)
        first, notes = self.dialect, dict(self.request.notes)
        self.header, self.skipped = self._find_header()
        if self.header.columns and self._dialect_for(self.text.head.encode()) != first:
            self.request.notes = notes
            self.header, self.skipped = self._find_header()

    def _find_header(self) -> tuple[Header, int]:
        head, request = self.text.head, self.request
        top = top_rows(self.dialect, head, _HEAD_ROWS + (request.options.skip_rows or 0))
        grid = [row for row, _ in top]
        if head.lstrip('"').startswith("sep="):
            grid[0] = []
        whole = self.text.whole and (not top or top[-1][1] == len(head))
        header = find_header(self.name, grid, request, whole)
        return header, len(lines_of(head[: top[header.start - 1][1]])) if header.start else 0

    def _dialect_for(self, data: bytes) -> Dialect:
        """Return the dialect. At the first ambiguous quoting, decide it from the whole file."""
        separator, given = self.dialect.separator, self.request.options.quote
        if not self.is_settled and has_ambiguous_quoting(data, separator):
            quotes: Sequence[str] = [self.dialect.quote]
            if given is None and not is_all_in_single_quotes(self.text.head, separator):
                quotes = "'\"" if needs_single_quotes(self.text, separator) else "\"'"
            self.dialect = settle_quoting(self.dialect, self.header.width, self._texts, quotes)
            self.is_settled = True
        return self.dialect

    def _texts(self, dialect: Dialect) -> Iterator[str]:
        with self.text.file.open() as (stream, _):
            self._skip_top(stream)
            for block in blocks(self.text, stream, BATCH_BYTES // 16, 0, lambda _: dialect):
                yield block.data.decode("latin-1")  # Only the marks matter, which are ASCII.

    @cached_property
    def _trusts_quotes(self) -> bool:
        is_named = self.request.options.quote is not None
        return is_named or uses_quoting(self.dialect, self.header.width, self._texts)

    def _blocks(self, stream: IO[bytes]) -> Iterator[RowBlock]:
        if self.span:
            block, size = self.span
            stream.seek(block.start)
            return iter([replace(block, data=stream.read(size))])
        self._skip_top(stream)
        return blocks(self.text, stream, self.size, self.header.width, self._dialect_for)

    def _rows(self, grid: pl.DataFrame, last: bool) -> pl.DataFrame:
        dropped = find_non_data_rows(self.name, grid, self.header, self.request, last)
        return self._named(without(grid, dropped))

    def _skip_top(self, stream: IO[bytes]) -> None:
        stream.seek(self.text.bom)
        left = self.skipped
        while left > 0 and (line := self.text.block(stream, 0)):
            pieces = line.splitlines(keepends=True)  # A lone carriage return ends a line too.
            if len(pieces) > left:
                stream.seek(-sum(map(len, pieces[left:])), io.SEEK_CUR)
            left -= len(pieces)

    def _parse(self, block: RowBlock, typed: Numbers) -> pl.DataFrame:
        """Return a block's cells by the quickest way that reads them rightly."""
        for dtypes in [typed, {}] if typed else [{}]:
            if (grid := self._parse_plain(block, dtypes)) is not None:
                return grid
        rows, grids = self._split(block), []
        while len(some := list(islice(rows, _PYTHON_ROWS))) == _PYTHON_ROWS:
            grids.append(self._grid(some))
        return pl.concat([*grids, self._grid(some)], rechunk=True) if grids else self._grid(some)

    def _parse_plain(self, block: RowBlock, typed: Numbers) -> pl.DataFrame | None:
        """Return the block's cells as Polars reads them, or None if `Dialect.split` may differ."""
        data, separator, quote = block.data, self.dialect.separator, self.dialect.quote
        if block.n_rows is None:
            return None
        hidden = hide_escapes(data, self.dialect) if has_escapes(data, self.dialect) else None
        data = hidden or data
        has_quotes = bool(quote) and quote.encode() in data
        try:
            grid = pl.read_csv(
                self.text.in_utf8(data),
                has_header=False,
                separator=separator,
                quote_char=quote if has_quotes else None,
                null_values=[""] if has_quotes else None,
                schema={**self.schema, **typed},
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        if grid.height != block.n_rows:  # Polars takes text that starts with x^ for zlib data.
            return None
        if grid.to_series(grid.width - 1).null_count():  # Polars pads a short row in silence.
            counts = pl.col(pl.String).str.count_matches(separator, literal=True).sum()
            inside = sum(cells.item() for cells in grid.select(counts)) if has_quotes else 0
            n_empty = grid.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
            full = [n * (grid.width - 1) for n in (grid.height, grid.height - n_empty)]
            if count(data, separator) - inside not in full:
                return None
        if hidden:
            escaped = {
                placeholder: mark for mark, placeholder in placeholders(self.dialect).items()
            }
            grid = grid.with_columns(pl.col(pl.String).str.replace_many(escaped))
        spans_lines = has_quotes and count(data, "\n") > grid.height - (data[-1:] != b"\n")
        return None if spans_lines and self._may_have_joined_rows(grid) else grid

    def _may_have_joined_rows(self, grid: pl.DataFrame) -> bool:
        """Say whether a cell of several lines may be rows that two stray quotes have joined."""
        if grid.width == 1:
            return not self._trusts_quotes
        texts = pl.col(pl.String).str
        odd = texts.contains("\n", literal=True) & texts.contains(self.separator, literal=True)
        odd &= ~texts.contains_any(self.dialect.signs_of_text)
        rows = grid.filter(pl.any_horizontal(odd, False)).select(pl.all().cast(pl.String))
        return any(
            self.dialect.looks_like_rows(row, grid.width) and not self._is_one_row(row)
            for row in map(list, rows.fill_null("").iter_rows())
        )

    def _is_one_row(self, row: Row) -> bool:
        """Say whether to believe the quotes around lines that look like rows."""
        n_inside = sum(cell.count(self.separator) for cell in row)
        is_likely = n_inside <= _MAX_QUOTED_SEPARATORS or self.request.options.quote is not None
        return len(row) == self.header.width and is_likely and self._trusts_quotes

    def _split(self, block: RowBlock) -> Iterator[Row]:
        """Yield a block's rows, each with a cell for every column."""
        text, width, start = self.text.decode(block.data), self.header.width, 0

        def line(position: int) -> int:
            return self.text.line_at(block.start) + len(lines_of(text[:position]))

        for row, end in _rejoined(self.dialect.split(text), text, width):
            spans_lines = text.find("\n", start, end - 1) >= 0
            if (
                spans_lines
                and self.dialect.looks_like_rows(row, width)
                and not self._is_one_row(row)
            ):
                rows = self._between_stray_quotes(text[start:end], row, partial(line, start))
            else:
                rows = [row]
            for row in rows:
                if len(row) == width:
                    yield row
                elif fitted := self._fit(row, partial(line, start)):
                    yield fitted
            start = end

    def _between_stray_quotes(self, text: str, row: Row, line: Callable[[], int]) -> list[Row]:
        """Return each line as a row. Refuse, unless this kind of file is often without quoting."""
        lines = [written.rstrip("\r\n") for written in lines_of(text)]
        is_unquoted = (self.separator == "\t" or len(row) == 1) and not self._trusts_quotes
        if len(row) == self.header.width and not is_unquoted:
            raise InputError(
                f"A quote on line {line():,} of {self.name} joins {len(lines):,} lines that look "
                f"like rows, from {shown(lines[:1])}. If they are rows, remove the quote or pass "
                f"--quote none. If they are one cell, pass --quote {quoted(self.dialect.quote)}."
            )
        self.request.note(
            f"{self.name} has quotes that would join lines which look like rows, such as "
            f"{shown(lines[:1])}. They were read as rows. To join them, pass "
            f"--quote {quoted(self.dialect.quote)}.",
            about=(self.name, "quotes"),
        )
        return [self.dialect.split_line(written) for written in lines]

    def _fit(self, row: Row, line: Callable[[], int]) -> Row | None:
        """Return a row of the wrong length at the right one, or None for a comment."""
        width = self.header.width
        filled = [cell for cell in row if cell.strip()]
        if row and row[0].startswith(("# ", "// ")):
            self.request.note(f"Dropped {shown(row)} from {self.name}: it is a comment.")
            return None
        shifted = self.separator in SPACED and len(filled) > 1
        if shifted or any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Line {line():,} of {self.name} has {len(row)} cells, "
                f"but the table has {width} columns: {shown([self.separator.join(row)])}. Put "
                "quotes around a cell that holds the separator, or set --separator, --quote or "
                "--skip-rows."
            )
        if len(filled) > 1 and len(row) <= max(self.header.columns):
            self.request.note(
                f"{self.name} has rows with too few cells, such as {shown(row)}. "
                "Their last columns are blank.",
                about=(self.name, "short"),
            )
        return row[:width] + [""] * (width - len(row))

    def _grid(self, rows: list[Row]) -> pl.DataFrame:
        columns = zip(*rows, strict=True) if rows else [()] * self.header.width
        return pl.DataFrame(
            [
                pl.Series(name, [cell or None for cell in cells], pl.String)
                for name, cells in zip(self.schema, columns, strict=True)
            ]
        )

    def _named(self, grid: pl.DataFrame) -> pl.DataFrame:
        columns = grid.get_columns()
        return pl.DataFrame([columns[n].alias(name) for n, name in self.header.columns.items()])

    def _probe(self) -> list[pl.DataFrame]:
        """Return rows from places spread over the file."""
        size, found = self.text.file.path.stat().st_size, list[bytes]()
        stride = max(size, self.size) // _PROBES
        with self.text.file.open() as (stream, _):
            self._skip_top(stream)
            while data := self.text.block(stream, _PROBE_BYTES):
                found.append(data)
                if len(found) > 2 * _PROBES:  # A compressed file is longer than its size says.
                    found, stride = found[::2], 2 * stride
                place = stream.tell() + max(stride - _PROBE_BYTES, 0)
                if stream.tell() < size - _PROBE_BYTES < place and not self.text.file.compression:
                    place = size - _PROBE_BYTES
                stream.seek(place)
                self.text.block(stream, 0)
        grid = self._parse_lines(b"".join(found))
        if grid is None:  # Only reading from the start shows where a row of several lines starts.
            return sample_frames(frame for frame, _ in self.stream([], {}))
        dropped = find_non_data_rows(
            self.name, grid, self.header, Request(self.request.options), False
        )
        return [self._named(without(grid, dropped))]

    def _parse_lines(self, data: bytes) -> pl.DataFrame | None:
        """Return the full rows among lines from anywhere, unless a row may run over several."""
        dialect = self._dialect_for(data)
        quote = dialect.quote.encode()
        _, n_rows = plain_rows(data, dialect) or (0, None)
        is_unsure = quote and n_rows != data.count(b"\n")
        if is_unsure and any(line.count(quote) % 2 for line in data.split(b"\n")):
            return None
        if dialect.escapes != "nowhere" and re.search(rb"\\[\r\n%s]" % quote, data):
            return None
        if (grid := self._parse_plain(RowBlock(data, 0, False, n_rows), {})) is not None:
            return grid
        rows = dialect.split(self.text.decode(data))
        return self._grid([row for row, _ in rows if len(row) == self.header.width])


def _rejoined(rows: Iterable[tuple[Row, int]], text: str, width: int) -> Iterator[tuple[Row, int]]:
    """Join the pieces of a row that has carriage returns in its cells.

    Python's csv module, and so pandas, leaves them unquoted when lines end in a line feed.
    """
    pieces: list[tuple[Row, int]] = []
    for row, end in rows:
        if text[end - 1] == "\r" and len(row) <= width and len(pieces) < 1000:
            pieces.append((row, end))
            continue
        if pieces:
            joined = [""]
            for cells, _ in (*pieces, (row, end)):
                joined[-1:] = [joined[-1] + "".join(cells[:1]), *cells[1:]]
                joined[-1] += "\r"
            if len(joined) == width > 1:
                row = [*joined[:-1], joined[-1][:-1]]
            else:
                yield from pieces
            pieces = []
        yield row, end
    yield from pieces


def _are_plain(cells: pl.Series, dtype: pl.DataType) -> bool:
    return cells.cast(dtype, strict=False).null_count() == cells.null_count()


def lines_of(text: str) -> list[str]:
    """Return the lines of a text, each with its end."""
    return io.StringIO(text, newline="").readlines()
