"""A delimited file as blocks of whole rows, so that where it is cut makes no difference."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from priorly.io.base import MAX_LINE
from priorly.io.csv_dialect import SPACED, Dialect
from priorly.io.non_data_rows import CONTEXT_ROWS, is_ordinary
from priorly.io.text_file import TextFile
from priorly.utils.errors import InputError
from priorly.utils.records import Array

_MAX_EXTRA_LINES = 200  # The most lines read past a block's size to find a safe place to cut.
_STEP = 1 << 18  # Bytes compared at a time, so that the result stays in the processor's cache.


@dataclass(frozen=True)
class RowBlock:
    """Whole rows, and where they start in the file."""

    data: bytes
    start: int
    is_last: bool
    n_rows: int | None
    """The number of rows, or None unless Polars can read them: RFC 4180, apart from escapes."""


def blocks(
    text: TextFile,
    stream: IO[bytes],
    size: int,
    width: int,
    dialect_for: Callable[[bytes], Dialect],
) -> Iterator[RowBlock]:
    """Yield the rest of a file in blocks of about `size` bytes."""
    start, rest = stream.tell(), b""
    while data := text.block(stream, size, rest):
        more, rest = _extend_to_safe_cut(text, stream, data, dialect_for(b""), width)
        data += more
        dialect = dialect_for(data)
        end, n_rows = plain_rows(data, dialect) or (None, None)
        if not rest and end != len(data):
            end, n_rows = len(data), None
        elif end is None:
            end = dialect.end_of_rows(data.decode("latin-1"))  # Positions are then bytes.
        if len(data) - end > MAX_LINE:
            raise InputError(
                f"A quote on line {text.line_at(start + end):,} of {text.name} is not closed "
                f"within {MAX_LINE >> 20} MB. If it is a stray one, pass --quote none."
            )
        is_last, data, rest = not rest, data[:end], data[end:] + rest
        if data:
            yield RowBlock(data, start, is_last, n_rows)
        start += end


def _extend_to_safe_cut(
    text: TextFile, stream: IO[bytes], data: bytes, dialect: Dialect, width: int
) -> tuple[bytes, bytes]:
    """Return the lines that a block must take in, and the lines after those, if the file goes on.

    Titles, totals and footnotes are known by the rows around them, so a cut is made only among
    ordinary rows. A width of 0 says that any cut will do.
    """
    if not width:
        return b"", text.block(stream, 0)
    lines, n_ordinary = [data[data.rfind(b"\n", 0, -1) + 1 :]], 0
    while len(lines) < _MAX_EXTRA_LINES:
        line = lines[-1][:2000].decode(errors="replace").rstrip("\r\n")
        n_ordinary = n_ordinary + 1 if is_ordinary(dialect.split_line(line), width) else 0
        if n_ordinary > CONTEXT_ROWS or (len(lines) > 1 and sum(map(len, lines)) > MAX_LINE // 16):
            break
        if not (following := text.block(stream, 0)):
            return b"".join(lines[1:]), b""
        lines.append(following)
    cut = max(len(lines) - CONTEXT_ROWS, 1)
    return b"".join(lines[1:cut]), b"".join(lines[cut:])


def plain_rows(data: bytes, dialect: Dialect) -> tuple[int, int] | None:
    """Return where the last whole row ends and the number of rows, if all is plain RFC 4180."""
    if not dialect.separator or dialect.separator in SPACED:
        return None
    if has_escapes(data, dialect):
        hidden = hide_escapes(data, dialect)
        return None if hidden is None else plain_rows(hidden, replace(dialect, escapes="nowhere"))
    has_quotes = bool(dialect.quote) and dialect.quote.encode() in data
    if not has_quotes and b"\r" not in data:
        return len(data), count(data, "\n") + (not data.endswith(b"\n"))
    codes, ends = np.frombuffer(data, np.uint8), _positions(data, "\n")
    quotes = _positions(data, dialect.quote) if has_quotes else ends[:0]
    # Quotes open and close in turn. A doubled one closes the cell and at once opens it again.
    is_edge = np.zeros(256, bool)
    is_edge[list(f"{dialect.separator}{dialect.quote}\r\n".encode())] = True
    before, after = quotes[::2] - 1, quotes[1::2] + 1
    if not all(is_edge.take(codes.take(beside, mode="clip")).all() for beside in (before, after)):
        return None
    n_paired = np.count_nonzero(codes.take(ends - 1, mode="clip") == ord("\r"))
    if b"\r" in data and count(data, "\r") > n_paired:  # Outside quotes, a lone one ends a line.
        returns = _positions(data, "\r")
        alone = returns[codes.take(returns + 1, mode="clip") != ord("\n")]
        if (np.searchsorted(quotes, alone) % 2 == 0).any():
            return None
    if has_quotes:
        ends = ends[np.searchsorted(quotes, ends) & 1 == 0]
    if len(quotes) % 2:
        return int(ends[-1]) + 1 if len(ends) else 0, len(ends)
    return len(data), len(ends) + (not data.endswith(b"\n"))


def has_escapes(data: bytes, dialect: Dialect) -> bool:
    """Say whether a backslash in some text may be an escape."""
    return dialect.escapes != "nowhere" and b"\\" in data


def placeholders(dialect: Dialect) -> dict[str, str]:
    """Return the characters that can be escaped, each with two control codes to stand for it."""
    pairs = {"\\": "\1\2", dialect.quote: "\1\3", dialect.separator: "\1\4"}
    return {dialect.quote: "\1\3"} if dialect.escapes == "before a quote" else pairs


def hide_escapes(data: bytes, dialect: Dialect) -> bytes | None:
    """Return text of the same length with `placeholders` for its escapes, which Polars cannot read.

    Return None if that would change the rows or the cells.
    """
    if b"\1" in data or dialect.separator <= "\4":
        return None
    for character, placeholder in placeholders(dialect).items():
        data = data.replace(f"\\{character}".encode(), placeholder.encode())
    if b"\\\n" in data or b"\\\r" in data or data.endswith(b"\\"):
        return None
    if dialect.escapes == "everywhere":
        return data
    n_quotes_before = np.searchsorted(_positions(data, dialect.quote), _positions(data, "\1"))
    return data if (n_quotes_before & 1).all() else None


def count(data: bytes, character: str) -> int:
    """Return how often a character occurs, several times faster than `bytes.count`."""
    return sum(int(np.count_nonzero(found)) for found in _matches(data, character))


def _positions(data: bytes, character: str) -> Array:
    matches = enumerate(_matches(data, character))
    return np.concatenate([np.flatnonzero(found) + n * _STEP for n, found in matches])


def _matches(data: bytes, character: str) -> Iterator[Array]:
    codes = np.frombuffer(data, np.uint8)
    return (codes[n : n + _STEP] == ord(character) for n in range(0, len(data) or 1, _STEP))
