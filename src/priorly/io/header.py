"""Where a table starts in a grid of cells, and what its columns are called.

The scores and thresholds here are judgements, which the hard cases in `tests/io` hold in place.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from priorly.io.base import Request, check_width, shown
from priorly.io.surveys import count_descriptions, survey_names
from priorly.values.spellings import BLANK_VALUES, PADDING, is_value, normalise

Row = list[str]
_SAMPLE_ROWS = 40  # Rows under a possible header that it is compared with.


@dataclass(frozen=True)
class Header:
    """The top of a table."""

    start: int  # The first row of data.
    width: int  # Cells in a row, counting those of empty columns.
    columns: dict[int, str]  # The name of each position that is kept.
    cells: Row | None  # The header as written, if there is one.

    def describe(self) -> str:
        """Return the guess in a few words."""
        return "yes" if self.cells else "none"


def find_header(name: str, grid: Sequence[Row], request: Request, whole: bool) -> Header:
    """Find the header among a file's first rows. `whole` says that these are all its rows."""
    options = request.options
    check_width(name, max(map(len, grid), default=0))
    rows = [[cell.strip(PADDING) for cell in row] for row in grid]
    lines = [n for n in range(options.skip_rows or 0, len(rows)) if not is_filler(rows[n])]
    if not lines:
        return Header(len(rows), 0, {}, None)
    if options.skip_rows is None:
        gaps = {k for k, n in enumerate(lines[:-1]) if not any(rows[n + 1])}
        lines = lines[_count_titles([rows[n] for n in lines], gaps, request) :]
    for row in rows[options.skip_rows or 0 : lines[0]]:
        if any(row):
            request.note(f"Skipped {shown(row)}, above the table in {name}.")
    top, body = rows[lines[0]], [rows[n] for n in lines[1:]]
    n_described = 0 if options.header is False else count_descriptions(top, body[:_SAMPLE_ROWS])
    has_header = options.header
    if has_header is None:
        has_header = n_described > 0 or _is_header(top, body, request)
    start, names = lines[0] + has_header, top
    if not has_header:
        body = [top, *body]
    elif n_described:
        for row in body[:n_described]:
            request.note(f"Skipped {shown(row)}, a row that describes the columns of {name}.")
        names = survey_names(top, body[0])
        start, body = lines[n_described] + 1, body[n_described:]
    elif body and _is_units(body[0], body[1:]):
        request.note(f"Skipped {shown(body[0])}, a row of units under the header of {name}.")
        start, body = lines[1] + 1, body[1:]
    names = _aligned(name, names, body, request) if has_header else [""] * _width([top], body)
    kept = [n for n in range(len(names)) if names[n] or any(any(row[n : n + 1]) for row in body)]
    if not has_header:  # Columns go by position, so drop only one made by a trailing separator.
        is_spare = whole and f"column_{len(names)}" not in (request.names or ())
        kept = list(range(len(names) - (is_spare and len(names) - 1 not in kept)))
    unique = name_columns(name, [names[n] for n in kept], request)
    columns = dict(zip(kept, unique, strict=True))
    return Header(start, len(names), columns, top if has_header else None)


def _width(*groups: list[Row]) -> int:
    return max(commonest([len(row) for row in rows]) for rows in groups if rows)


def _aligned(file: str, top: Row, body: list[Row], request: Request) -> Row:
    """Return the header's names, one over each cell of a row."""
    names = list(top)
    if len(names) > 1 and names[0].startswith("# ") and names[0][2:5].lower() != "of ":
        names[0] = names[0][2:]  # As NumPy writes a header.
    if _width([top], body) != len(names) + 1:
        return names
    if not any(any(row[len(names) :]) for row in body):
        return [*names, ""]
    is_first = len({row[0] for row in body}) == len(body)  # R writes no name over its row names.
    which = "first" if is_first else "last"
    request.note(f"The header of {file} is one name short: its {which} column has none.")
    return ["", *names] if is_first else [*names, ""]


def name_columns(file: str, names: Sequence[str], request: Request) -> list[str]:
    """Return names that are trimmed, not empty and all different."""
    given = [" ".join(name.strip(PADDING).split()) for name in names]
    # Polars would take such a name for a pattern, unless something follows it.
    given = [name + " " * (name == "*" or name[:1] + name[-1:] == "^$") for name in given]
    taken, unique = set(given), {}
    for position, name in enumerate(given, 1):
        new = base = name or f"column_{position}"
        copy = 1
        while new in unique or (new != name and new in taken):
            copy += 1
            new = f"{base}_{copy}"
        if name and new != name:
            request.note(f"{file} repeats the name {name!r}: column {position} is now {new!r}.")
        unique[new] = position
    return list(unique)


def is_filler(row: Sequence[str]) -> bool:
    """Say whether a row is empty, a code fence, or a rule under a header."""
    text = "".join(row)
    is_rule = (
        "---" in text and all("--" in cell for cell in row if cell) and not text.strip("-+:| ")
    )
    return (
        not text
        or is_rule
        or bool(text.startswith("```") and re.fullmatch(r"```\w*", text) and text in row)
    )


def commonest(numbers: Sequence[int]) -> int:
    """Return the commonest number, the largest if several are."""
    counts = Counter(numbers)
    return max(counts, key=lambda number: (counts[number], number))


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _count_titles(rows: list[Row], gaps: set[int], request: Request) -> int:
    """Return how many titles, comments and rows of group names stand above the table.

    `gaps` are the rows that have an empty one under them.
    """
    if _n_named(rows[0], request) == len(rows[0]) > 1:
        return 0
    named = [_n_named(row, request) for row in rows[:_SAMPLE_ROWS]]
    if max(named) > (len(request.names or ()) > 2):
        return named.index(max(named))
    data = [row for row in rows if not row[0].startswith("#")] or rows
    data = data[len(data) // 2 :]
    length, filled = (
        commonest([len(row) for row in data]),
        commonest([_filled(row) for row in data]),
    )
    has_hashes = length == 1 or sum(row[0][:1] == "#" for row in rows[len(rows) // 2 :]) > 1

    def is_comment(row: Row) -> bool:
        return row[0].startswith(("# ", "// ") if has_hashes else ("#", "//"))

    def is_title(n: int, row: Row) -> bool:
        if is_comment(row):
            is_prose = row[0].count(" ") > 3 or any(map(is_value, row[0].split()[1:] + row))
            return len(row) != length or _filled(row) == 1 or (is_prose and " " in row[0])
        if n in gaps and n + 1 not in gaps:
            if _filled(row) < filled or _is_wordy(rows[n + 1]) > _is_wordy(row):
                return True
            if _is_wordy(rows[n + 1]) and _header_score(rows[n + 1], rows[n + 2 :]) > 0:
                return True
        if _filled(row) == 1 and filled > 1:
            return len(row) != length or bool(row[0] and not is_value(row[0]))
        return len(row) < length - 1

    first = next((n for n, row in enumerate(rows) if not is_title(n, row)), 0)
    if count_descriptions(rows[first], rows[first + 1 : first + _SAMPLE_ROWS]):
        return first
    # Rows that might be data are titles too if a fuller row under them is plainly the header.
    most = 0
    for n, row in enumerate(rows[first : first + _SAMPLE_ROWS], first):
        if is_comment(row):
            continue
        if n > first and _filled(row) > most and _is_wordy(row):
            needed = 2 if most * 2 > filled else min(most, 1)
            if _header_score(row, rows[n + 1 :]) >= needed and not _is_units(row, rows[n + 1 :]):
                return n
        if (most := max(most, _filled(row))) >= length:
            break
    return first


def _is_wordy(row: Row) -> bool:
    """Say whether a row has no number, date or truth value."""
    return not any(map(is_value, row))


def _n_named(row: Row, request: Request) -> int:
    """Count the expected column names that a row has."""
    return len(request.normalised_names.intersection(map(normalise, row))) if request.names else 0


def _is_header(top: Row, body: list[Row], request: Request) -> bool:
    if _n_named(top, request) * 2 >= min(_filled(top), len(request.names or top)):
        return True
    wordy = _is_wordy(top)
    expects_none = request.names and all(name.startswith("column_") for name in request.names)
    if not body:
        return wordy and (not request.names or _n_named(top, request) > 0)
    if expects_none and not wordy:
        return False
    vote = _header_score(top, body)
    return vote > 0 or (vote == 0 and wordy and not expects_none)


def _header_score(top: Row, body: list[Row]) -> int:
    """Score a row as the header of the rows under it. A positive score means that it is one.

    A word over numbers or dates scores 2. A year over other numbers, a short name over long texts,
    or a new word over repeating levels scores 1. A cell like those under it scores -1.
    """
    spelling = "".join(top).lower()
    others = [row for row in body if "".join(row).lower() != spelling]
    n_repeats, body = len(body) - len(others), others
    if body and len(body[-1]) == len(top) + 1 and body[-1][-1]:
        body = [row[1:] for row in body]
    numbers = [int(cell) for cell in top if cell.isascii() and cell.isdigit() and len(cell) < 9]
    steps = {after - before for before, after in pairwise(numbers)}
    is_series = len(steps) == 1 and min(steps) > 0  # Such as years, or pandas' 0, 1, 2.
    vote = 0
    for position, cell in enumerate(top[:200]):
        column = [row[position] for row in body if len(row) > position]
        column = [below for below in column if below.lower() not in BLANK_VALUES]
        if cell.lower() in BLANK_VALUES or not column:
            continue
        first = column[:_SAMPLE_ROWS]
        if sum(map(is_value, first[:10])) * 2 > len(first[:10]):
            if not is_value(cell):
                vote += 2
            elif not (is_series and cell.isdigit()):
                vote -= 1
            elif numbers[:2] == [0, 1]:
                vote += -1 if any(map(str.isdigit, first)) else 1
            else:
                years = [
                    year
                    for year in (cell, *first)
                    if year.isdecimal() and 1900 < int(year[:9]) < 2100
                ]
                vote += 1 if years == [cell] else -1
        elif cell in column:
            vote -= 1 + n_repeats  # Then a row like this one is data too, and no second header.
        elif sum(map(len, first)) > 25 * len(first):
            vote += (
                1
                if 2 * len(cell) * len(first) < sum(map(len, first)) and cell.count(" ") < 3
                else -1
            )
        elif len(column) >= 6 and len(set(column)) * 3 <= len(column):
            vote += 1
    return vote


def _is_units(row: Row, body: list[Row]) -> bool:
    """Say whether a row holds only short marks such as "kg" or "-", each over numbers."""
    cells = [(n, cell) for n, cell in enumerate(row) if cell]
    if len(body) < 2 or any(len(cell) > 8 or is_value(cell) for _, cell in cells):
        return False
    if any(cell in below[n : n + 1] for n, cell in cells if cell != "-" for below in body):
        return False  # A mark that comes again in its column is a value, such as "<LOD".
    if len(cells) == len(row) and all(cell.isalpha() and len(cell) > 3 for cell in row):
        return False
    # Dashes may mean "no unit". But if they come again further down, they are blanks in data.
    are_dashes = 1 < row.count("-") < len(row) and not any("-" in below for below in body)
    return all(
        any(is_value(below[n]) for below in body[:5] if len(below) > n) for n, cell in cells
    ) and (are_dashes or any(cell.lower() not in BLANK_VALUES for _, cell in cells))
