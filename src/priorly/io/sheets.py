"""The cells of one sheet: its merged ranges, and its values as columns."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree.ElementTree import iterparse

import polars as pl

Merged: TypeAlias = tuple[int, int, int]
"""The first row, the last row and the first column of a range of merged cells, from 0."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# Calamine gives "" for an error. Some writers store one as text, above all Excel's newer ones.
_NO_VALUES = {"", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!"}
_NO_VALUES |= {"#CALC!", "#FIELD!", "#BLOCKED!", "#BUSY!", "#CONNECT!", "#GETTING_DATA"}


def merged_in_ods(path: Path, sheet: str) -> Iterator[Merged]:
    """Yield the merged ranges of an OpenDocument sheet, which calamine does not report."""
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        name, row = "", 0
        for event, element in iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                name, row = element.get(f"{_TABLE}name"), 0
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                column = 0
                for cell in element if name == sheet else ():
                    if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                        yield row, row + height - 1, column
                    column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
                element.clear()


def fill_down(rows: list[list[Any]], ranges: Iterable[Merged]) -> None:
    """Give each row the value that is merged down into it.

    A row with no cell of its own stays empty: it is the lower half of a tall row, not another.
    """
    fills = [
        (rows[n], column, rows[first][column])
        for first, last, column in ranges
        for n in range(first + 1, min(last + 1, len(rows)))
        if column < len(rows[n]) and any(cell not in (None, "") for cell in rows[n])
    ]
    for row, column, value in fills:
        row[column] = value


def column_of(cells: Sequence[Any]) -> pl.Series:
    """Return cells as numbers, truth values, dates or durations if they all are; else as text."""
    types = set(map(type, cells))
    if str in types and not _NO_VALUES.isdisjoint(cells):
        cells = [None if cell in _NO_VALUES else cell for cell in cells]
        types = set(map(type, cells))
    types.discard(type(None))
    if types <= {str} or types in ({bool}, {timedelta}, {date}, {datetime}):
        return pl.Series(cells, dtype=None if types else pl.String)
    if types <= {float, int, bool}:
        return pl.Series(cells, dtype=pl.Float64)
    if types == {date, datetime}:
        return pl.Series([cell and _moment(cell) for cell in cells], dtype=pl.Datetime("us"))
    return pl.Series([text_of(cell) or None for cell in cells], dtype=pl.String)


def text_of(cell: Any) -> str:
    """Return a cell as a text file would spell it."""
    if isinstance(cell, float):
        return str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, time):
        return cell.isoformat("seconds")
    if isinstance(cell, timedelta):
        return text_of(cell.total_seconds())
    return "" if cell is None else str(_moment(cell) if isinstance(cell, date) else cell)


def _moment(day: date) -> datetime:
    return day if isinstance(day, datetime) else datetime.combine(day, time())
