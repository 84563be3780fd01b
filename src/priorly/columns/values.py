"""Single values and dates as numbers."""

from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from priorly.base.records import Array
from priorly.columns.factor import Factor, is_blank
from priorly.reading.formats import Format
from priorly.reading.spellings import naive

PART_LEVELS = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
_EPOCH = datetime(1970, 1, 1)
_FALLBACKS = (Format("number"), Format("boolean"))


def number_of(value: Any, format: Format | None) -> float | None:
    """Return a cell as a number: NaN if it is blank, and None if it is unreadable."""
    if isinstance(value, str):
        for candidate in _FALLBACKS if format is None or format.type == "label" else (format,):
            try:
                return number_of(candidate.read(value), None)
            except ValueError:
                continue
        return None
    if is_blank(value):
        return np.nan
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (naive(moment) - _EPOCH) / timedelta(days=1)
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


def date_part(days: Array, part: str) -> Factor:
    """Return the weekday or the month of days since 1970."""
    known = np.isfinite(days)
    whole = np.floor(np.where(known, days, 0)).astype(np.int64)
    if part == "weekday":
        codes = (whole + 3) % 7
    else:
        codes = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    return Factor(np.where(known, codes, -1).astype(np.int32), PART_LEVELS[part])
