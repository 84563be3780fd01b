"""Which dialect a delimited file is written in.

The shares and counts that decide between dialects are judgements, which the hard cases in
`tests/io` hold in place. None is derived.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from priorly.io.base import Request
from priorly.io.csv_dialect import ESCAPES, ONE_COLUMN, Dialect
from priorly.io.header import Row, commonest, is_filler
from priorly.io.text_file import TextFile
from priorly.values.spellings import as_number, is_value, normalise

_SAMPLE_ROWS = 100  # The first rows, on which each separator is tried.
_MAX_FAULTS = 1000  # Counting stops here. Of dialects that reach it, the last to do so wins.
_DECISIVE_BALANCE = 30  # At this score, `uses_quoting` need not read the rest of the file.

Texts = Callable[[Dialect], Iterable[str]]
"""Reads a file's text from the top, in blocks of whole rows of a dialect."""


def find_dialect(lines: list[str], suffix: str, request: Request) -> Dialect:
    """Choose the separator under which the most of the first rows have the same number of cells."""
    options = request.options
    lines = [line[: 1 << 20] for line in lines[options.skip_rows or 0 :]]
    text = "".join(lines)
    if options.separator:
        return _with_quote(options.separator.replace("none", ""), text, options.quote)[0]
    if hint := re.match(r'"?sep=([\t -~])"?[\r\n]', text):
        return _with_quote(hint[1], text, options.quote)[0]
    if lines and normalise(lines[0]) in map(normalise, request.names or ()):
        return _with_quote(ONE_COLUMN, text, options.quote)[0]
    # A semicolon beats a comma that does as well, since that one may be a decimal mark.
    marks = [mark for mark in "\t;|," if mark in text]
    tried = [_with_quote(mark, text, options.quote, thorough=False) for mark in marks]
    if all(_consistency(rows) < 1 for _, rows in tried):
        tried = [_with_quote(mark, text, options.quote) for mark in marks]
    best, rows = max(tried, key=lambda pair: _consistency(pair[1]), default=(Dialect(""), []))
    if _consistency(rows) < (0.95 if best.separator == "," else 0.6) and suffix not in (
        ".tsv",
        ".tab",
    ):
        tried = [_with_quote(gap, text, options.quote) for gap in ("  ", " ") if gap in text]
        for aligned, cells in sorted(tried, key=lambda pair: -_consistency(pair[1])):
            if _consistency(cells) > _consistency(rows) and _is_aligned(cells, text, suffix):
                return aligned
    if not rows or _is_one_column(rows, best.separator):
        return _with_quote(ONE_COLUMN, text, options.quote)[0]
    return best


def top_rows(dialect: Dialect, text: str, n_rows: int) -> list[tuple[Row, int]]:
    """Return the first rows and their ends, from text that may stop in the middle of a cell."""
    rows = list(islice(dialect.split(text), n_rows))
    if len(rows) > 5 and dialect.quote and dialect.quote in text[: rows[-1][1]]:
        end = dialect.end_of_rows(text)
        finished = [row for row in rows if row[1] <= end]
        return finished if len(finished) > 5 else rows
    return rows


def has_ambiguous_quoting(data: bytes, separator: str) -> bool:
    """Say whether text has an escape or single quotes, on which the dialects disagree."""
    ends = re.escape(separator.encode()) + rb"\r\n"
    if b"\\" in data and re.search(rb"\\[\\\"'%s]" % ends, data):
        return True
    return b"'" in data and bool(re.search(rb"'(?:(?<![^%s]')|(?<=[%s] '))" % (ends, ends), data))


def settle_quoting(dialect: Dialect, width: int, texts: Texts, quotes: Sequence[str]) -> Dialect:
    """Return the quote and escapes that leave the fewest faults in a whole file.

    Of two that do equally well, the earlier of `ESCAPES` is taken. The first of `quotes` gives way
    only to one that leaves no fault.
    """
    best, least = dialect, (_MAX_FAULTS + 1, 0)
    for candidate in _candidates(dialect, quotes):
        is_usual = candidate.quote == quotes[0]
        n_faults, n_read, most = 0, 0, min(least[0], _MAX_FAULTS) if is_usual else 1
        for text in texts(candidate):
            faults = list(islice(candidate.faults(text, width), most - n_faults))
            n_faults += len(faults)
            n_read += faults[-1] if n_faults == most else len(text)
            if n_faults == most:
                break
        score = n_faults, -n_read * (n_faults == _MAX_FAULTS)
        if score < least and (is_usual or not n_faults):
            best, least = candidate, score
        if not n_faults:
            break
    return best


def uses_quoting(dialect: Dialect, width: int, texts: Texts) -> bool:
    """Say whether a file's quotes mostly enclose cells, rather than being part of their text.

    Each row with a quote scores -3 if it is malformed, 1 if it may be several rows between two
    stray quotes, and otherwise 3.
    """
    balance = 0
    for text in texts(dialect):
        start = 0
        for row, end in dialect.split(text) if dialect.quote in text else ():
            if dialect.quote in (written := text[start:end]):
                is_faulty = any(True for _ in dialect.faults(written, width))
                balance += -3 if is_faulty else 1 if dialect.looks_like_rows(row, width) else 3
                if abs(balance) >= _DECISIVE_BALANCE:
                    return balance > 0
            start = end
    return balance > (2 if width > 1 else 0)  # In one column, any cell of lines looks like rows.


def is_all_in_single_quotes(text: str, separator: str) -> bool:
    """Say whether single quotes enclose cells on most of the first lines."""
    lines = text[: 1 << 16].splitlines()[:_SAMPLE_ROWS] if "'" in text else []
    start, end = f"(?:^|{re.escape(separator)}) ?", f"(?={re.escape(separator)}|$)"
    enclosed = sum(bool(re.search(f"{start}'[^']*'{end}", line)) for line in lines)
    return enclosed * 2 > len(lines) and not re.search(f'{start}"', "\n".join(lines), re.M)


def needs_single_quotes(text: TextFile, separator: str) -> bool:
    """Say whether a file has no double quotes, and single ones where a writer would put them.

    That is around a name in the header, around a doubled quote or, as Weka does, around every cell
    that has a space. Otherwise a cell such as 'quoted' is most likely written as it is meant.
    """
    if text.has(b'"'):
        return False
    ends = re.escape(separator.encode()) + rb"\r\n"
    enclosing = rb"'(?<![^%s]')[^'\r\n]*?(?:%s)[^\r\n]*'(?![^%s])"
    if re.match(r"'[^\n]*'", text.head) or text.has(enclosing % (ends, rb"''|\\'", ends)):
        return True
    bare_with_space = rb"(?<![^%s]) *+[^'%s ][^%s ]*+ +[^%s ]" % (ends, ends, ends, ends)
    is_weka = separator == "," and text.has(enclosing % (ends, b" ", ends))
    return is_weka and not text.has(bare_with_space)


def _candidates(dialect: Dialect, quotes: Iterable[str]) -> list[Dialect]:
    return [
        replace(dialect, quote=quote, escapes=escapes)
        for quote in quotes
        for escapes in ESCAPES[: None if quote and dialect.separator else 1]
    ]


def _with_quote(
    separator: str, text: str, quote: str | None, thorough: bool = True
) -> tuple[Dialect, list[Row]]:
    """Return the dialect that goes with a separator, and the first rows under it.

    `thorough` also tries the escapes and the other quote.
    """
    quotes = "\"'" if quote is None else [quote.replace("none", "")]
    if quote is None and is_all_in_single_quotes(text, separator):
        quotes = "'"
    candidates = _candidates(Dialect(separator), quotes)
    dialect, rows = candidates[0], _rows(candidates[0], text)
    if thorough and 0 < _consistency(rows) < 1 and has_ambiguous_quoting(text.encode(), separator):
        tried = [
            (dialect, rows),
            *((candidate, _rows(candidate, text)) for candidate in candidates[1:]),
        ]
        dialect, rows = max(tried, key=lambda pair: _consistency(pair[1]))
    cells = [cell for row in rows for cell in row[1:]]
    padded = sum(cell[:1] == " " for cell in cells) * 2 > len(cells)
    return replace(dialect, padded=True) if padded else dialect, rows


def _rows(dialect: Dialect, text: str) -> list[Row]:
    rows = [row for row, _ in top_rows(dialect, text, _SAMPLE_ROWS)]
    rows = [row for row in rows if not is_filler([cell.strip() for cell in row])]
    return [row for row in rows if not row[0].startswith("#")] or rows


def _consistency(rows: list[Row]) -> float:
    """Return the share of rows with the usual number of cells, a ragged one counting half."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return (widths.total() + max(widths.values())) / 2 / len(rows) if widths else 0


def _is_aligned(rows: list[Row], text: str, suffix: str) -> bool:
    """Tell columns with spaces between them from one column of phrases."""
    width = commonest([len(row) for row in rows])
    full = [row for row in rows if len(row) == width]
    if width < 2 or len(full) < 0.7 * len(rows):
        return False
    for column in zip(*full, strict=True):  # A number and more in each cell is two columns.
        words = (cell.split() for cell in column[1:] if not is_value(cell))
        if sum(len(some) > 1 and any(map(is_value, some)) for some in words) * 2 > len(full):
            return False
    has_numbers = any(all(is_value(row[n]) for row in full[1:] or full) for n in range(width))
    if len(rows[0]) == 1 and "  " not in text and width == 2:
        return False
    return has_numbers or (len(full) == len(rows) > 2 and (suffix != ".csv" or "  " in text))


def _is_one_column(rows: list[Row], separator: str) -> bool:
    """Tell one column whose cells hold commas from a table under a title."""
    if len(rows[0]) > 1 or _consistency(rows) == 0:
        return _consistency(rows) < 0.5
    commas = [cell for row in rows for cell in row[1:]]
    is_prose = separator == "," and sum(cell[:1] == " " for cell in commas) > 0.8 * len(commas)
    is_ragged = len({len(row) for row in rows[len(rows) // 2 :]}) > 1
    are_numbers = all(as_number(separator.join(row))[0] for row in rows[1:])
    return are_numbers or (is_ragged and (is_prose or _consistency(rows) < 0.5))
