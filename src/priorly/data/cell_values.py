"""What one cell means under its column's format, whatever type of object holds it.

Text is read by `Format.read`, as in a file. A value of the column's own type stands for itself,
unless it is a missing code. Any other value is read as a file would spell it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from priorly.data.factor import Factor
from priorly.utils.errors import InputError
from priorly.utils.records import Array
from priorly.values.formats import Format
from priorly.values.level_matching import is_blank, level_name, not_one_value
from priorly.values.spellings import PADDING
from priorly.values.zones import naive

PART_LEVELS = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
AS_WRITTEN = Format("label", missing=())
"""The format under which only an empty cell is blank."""
HOUR_ROUNDING = 1e-7
"""In hours. Days since 1970 are rounded by less, which could put 07:00 in the hour before."""
_EPOCH = datetime(1970, 1, 1)
_FALLBACKS = (Format("number"), Format("boolean"))
_OWN_TYPES = {float: "number", int: "number", bool: "boolean"}
_LABEL = Format("label")


def value_of(cell: Any, format: Format) -> Any:
    """Return a cell's value, or None for a blank. Raise ValueError if it is unreadable."""
    if isinstance(cell, str):
        return format.read(cell)
    if cell.__hash__ is None:
        raise not_one_value(cell)
    if is_blank(cell):
        return None
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    if format.type == "date" and isinstance(cell, date):
        cell = naive(cell, format.zone) if isinstance(cell, datetime) else cell
        return None if _moment(cell) in format.missing_codes else cell
    if format.type == "number" and not isinstance(cell, date):
        cell = int(cell) if isinstance(cell, bool | np.bool_) else cell
        return None if format.missing_codes and _as_float(cell) in format.missing_codes else cell
    return format.read(str(level_name(cell)))


def number_of(cell: Any, format: Format | None) -> float | None:
    """Return a cell as a number: NaN if it is blank, and None if it is unreadable.

    A date is days since 1970. The format is None where training had a bare array.
    """
    try:
        if format is not None and format.type not in ("label", "blank"):
            if _OWN_TYPES.get(type(cell)) == format.type:  # A short cut for `predict_one`.
                return np.nan if cell in format.missing_codes else float(cell)
            return _as_float(value_of(cell, format))
        if is_blank(cell) or (format is not None and value_of(cell, format) is None):
            return np.nan
    except InputError:
        raise
    except (ValueError, OverflowError):
        return None
    if not isinstance(cell, str):
        return _as_float(cell)
    numbers = (number_of(cell, fallback) for fallback in _FALLBACKS)
    return next((number for number in numbers if number is not None), None)


def level_of(cell: Any, format: Format | None) -> str | None:
    """Return the name of a cell's level, or None for a blank. Raise ValueError if unreadable."""
    if format is None:
        if not isinstance(cell, str):
            return level_name(cell)
        with suppress(ValueError):
            return level_of(cell, _FALLBACKS[0])
        format = _LABEL
    value = value_of(cell, format)
    if type(value) is float and isinstance(cell, str) and cell.strip().lstrip("-").isdecimal():
        return str(int(cell))  # A float would round a long code.
    return level_name(value)


def level_reader(format: Format | None) -> Callable[[Any], str | None]:
    """Return `level_of` for one column. It remembers the latest cells, which tend to recur."""
    return lru_cache(maxsize=256, typed=True)(partial(level_of, format=format))


def levels_of(cells: Sequence[Any], format: Format | None) -> tuple[list[str | None], list[int]]:
    """Return `level_of` each cell, and the positions of the unreadable ones, which get None."""
    if format and format.keeps_text and set(map(type, cells)) == {str}:  # Many, if it is free text.
        blanks = frozenset(format.blanks)
        texts: list[Any] = list(map(str.strip, cells, repeat(PADDING)))
        if blanks.isdisjoint(texts):
            return texts, []
        return [None if text in blanks else text for text in texts], []
    names: list[str | None] = []
    unreadable = []
    for position, cell in enumerate(cells):
        try:
            names.append(level_of(cell, format))
        except InputError:
            raise
        except ValueError:
            names.append(None)
            unreadable.append(position)
    return names, unreadable


def missing_numbers(format: Format) -> list[float]:
    """Return a format's missing codes as `number_of` would give them if they were values."""
    return sorted(x for x in map(_as_float, format.missing_codes) if x is not None)


def _moment(day: date) -> datetime:
    return naive(day) if isinstance(day, datetime) else datetime.combine(day, time())


def _as_float(value: Any) -> float | None:
    if value is None:
        return np.nan
    if isinstance(value, date):
        return (_moment(value) - _EPOCH) / timedelta(days=1)
    if isinstance(value, time):
        return (datetime.combine(_EPOCH, value, None) - _EPOCH).total_seconds()
    if isinstance(value, np.datetime64):
        return float(day_numbers(np.asarray(value)))
    try:
        return value.total_seconds() if isinstance(value, timedelta) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def day_numbers(dates: Array) -> Array:
    """Return dates as days since 1970, with NaN for blanks."""
    return (dates.astype("datetime64[us]") - np.datetime64(_EPOCH)) / np.timedelta64(1, "D")


def date_number(days: Array, part: str) -> Array:
    """Return the hour, or the day of the month, of days since 1970."""
    known = np.isfinite(days)
    days = np.where(known, days, 0)
    whole = np.floor(days)
    if part == "hour":
        numbers = np.minimum(np.floor((days - whole) * 24 + HOUR_ROUNDING), 23)
    else:
        dates = whole.astype(np.int64).astype("datetime64[D]")
        numbers = (dates - dates.astype("datetime64[M]")).astype(np.int64) + 1
    return np.where(known, numbers, np.nan)


def date_part(days: Array, part: str) -> Factor:
    """Return the weekday or the month of days since 1970."""
    known = np.isfinite(days)
    whole = np.floor(np.where(known, days, 0)).astype(np.int64)
    if part == "weekday":
        codes = (whole + 3) % 7  # 1 January 1970 was a Thursday.
    else:
        codes = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    return Factor(np.where(known, codes, -1).astype(np.int32), PART_LEVELS[part])
