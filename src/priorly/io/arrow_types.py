"""Arrow and Parquet types that Polars lacks, as the plain types that say the same."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from functools import partial
from typing import Any

import polars as pl

from priorly.values.zones import zone_of

_SWITCHES = ("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "POLARS_IMPORT_INTERVAL_AS_STRUCT")
_switch_lock = threading.Lock()
_switch_users = 0

_DAYS_IN_MONTH = 30  # As DuckDB and PostgreSQL count the months of an interval.
_INTERVAL = pl.Struct({"months": pl.Int32, "days": pl.Int32, "nanoseconds": pl.Duration("ns")})
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_CLOCKS: dict[str, tuple[int, Any, str]] = {
    "h": (3_600_000, "ms", "%H:00"),
    "min": (60_000, "ms", "%H:%M"),
    "s": (1000, "ms", "%H:%M:%S"),
    "ms": (1, "ms", "%H:%M:%S%.3f"),
    "us": (1, "us", "%H:%M:%S%.6f"),
    "ns": (1, "ns", "%H:%M:%S%.9f"),
}
"""Each pandas period that is shorter than a day: its length, the unit of that, and its pattern."""
_BEFORE_PANDAS_2_2 = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


@contextmanager
def any_arrow_type() -> Iterator[None]:
    """Have Polars load intervals, and zones such as +05:30, which it otherwise refuses.

    Its only switches for these are environment variables. They are set below `os.environ`, where
    Polars sees them and Python code does not, until the last thread leaves this block. So the block
    must not yield or run the user's code. A variable that the user has set is left alone.
    """
    _count_user(1)
    try:
        yield
    finally:
        _count_user(-1)


def _count_user(change: int) -> None:
    global _switch_users
    with _switch_lock:
        _switch_users += change
        for name in _SWITCHES:
            if name not in os.environ:
                os.putenv(name, "1") if _switch_users else os.unsetenv(name)
        pl.Config.reload_env_vars()


def is_refused(dtype: Any) -> bool:
    """Say whether a type can be loaded only under `any_arrow_type`."""
    if isinstance(dtype, pl.Struct):
        return dtype == _INTERVAL or any(is_refused(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return is_refused(dtype.inner)
    return isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-"))


def from_arrow(table: Any) -> pl.DataFrame:
    """Return a table or a stream of Arrow's as a frame."""
    if hasattr(table, "read_all"):  # PyArrow's reader may draw its batches from the user's code.
        table = table.read_all()
    with any_arrow_type():
        return plain_frame(pl.DataFrame(table))


def column_from_arrow(column: Any) -> pl.Series:
    """Return an array of Arrow's as a series, with the name that it had in its table."""
    with any_arrow_type():
        return plain_column(pl.Series(getattr(column, "_name", None) or "", column))


def plain_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """Return a frame with `plain_column` in place of each column."""
    odd = pl.BaseExtension | pl.Date | pl.Datetime
    if not any(isinstance(dtype, odd) or is_refused(dtype) for dtype in frame.dtypes):
        return frame
    return pl.DataFrame([plain_column(column) for column in frame])


def plain_column(column: pl.Series) -> pl.Series:
    """Return an interval as a duration, and the other types that Polars lacks as text."""
    dtype = column.dtype
    if dtype == _INTERVAL:
        return with_durations(column.to_frame().lazy()).collect().to_series()
    if isinstance(dtype, pl.Datetime) and is_refused(dtype):
        return _with_offset(column, dtype)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return _finite(column)
    if not isinstance(dtype, pl.BaseExtension):
        return column
    stored = column.ext.storage()
    if dtype.ext_name() == "pandas.period":
        return _periods(stored, json.loads(dtype.ext_metadata() or "")["freq"])
    if dtype.ext_name() == "pandas.interval":
        closed = json.loads(dtype.ext_metadata() or "")["closed"]
        return _spelled(stored, partial(_range, closed))
    return stored


def with_durations(query: pl.LazyFrame) -> pl.LazyFrame:
    """Make a duration of each interval, which Polars loads as a struct of its parts."""
    for n, (name, dtype) in enumerate(query.collect_schema().items()):
        if dtype == _INTERVAL:
            months, days, rest = (pl.nth(n).struct.field(part.name) for part in _INTERVAL.fields)
            total = duration(months, days, rest.dt.total_microseconds())
            query = query.with_columns(total.alias(name))
    return query


def duration(months: pl.Expr, days: pl.Expr, microseconds: pl.Expr) -> pl.Expr:
    """Add up the parts of an interval."""
    days = months.cast(pl.Int64) * _DAYS_IN_MONTH + days
    return (days * 86_400_000_000 + microseconds).cast(pl.Duration("us"))


def _finite(moments: pl.Series) -> pl.Series:
    """Blank the dates 'infinity' and '-infinity', which databases store as the extreme integers."""
    ticks, end = moments.to_physical(), 2**31 - 1 if moments.dtype == pl.Date else 2**63 - 1
    is_finite = ticks.is_between(-end, end, "none")
    return moments if is_finite.all() else moments.set(~is_finite.fill_null(True), None)


def _with_offset(moments: pl.Series, dtype: pl.Datetime) -> pl.Series:
    """Spell times in a zone such as +05:30 as ISO text, which keeps both instant and clock."""
    offset = zone_of(str(dtype.time_zone)).utcoffset(None) or timedelta()
    utc = _finite(moments.to_physical().cast(pl.Datetime(dtype.time_unit)))
    return (utc + offset).dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{dtype.time_zone}")


def _periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Spell periods, which pandas numbers from the one that holds the start of 1970."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    unit = _BEFORE_PANDAS_2_2.get(unit, unit)
    if unit not in _CLOCKS:
        return _spelled(ordinals, partial(_period, unit, anchor))
    length, tick, clock = _CLOCKS[unit]
    return (ordinals * length).cast(pl.Datetime(tick)).dt.to_string(f"%Y-%m-%d {clock}")


def _period(unit: str, anchor: str, n: int) -> str:
    epoch = date(1970, 1, 1)  # A Thursday.
    if unit == "Y":
        return str(1970 + n)
    if unit == "Q":
        return f"{1970 + n // 4}Q{n % 4 + 1}"
    if unit == "M":
        return f"{1970 + n // 12}-{n % 12 + 1:02}"
    if unit == "W":
        end = epoch + timedelta(7 * n - 4 + _WEEK_ENDS.index(anchor or "SUN"))
        return f"{end - timedelta(6)}/{end}"
    if unit == "B":  # Only Monday to Friday are numbered.
        n += 2 * ((n + 3) // 5)
    return str(epoch + timedelta(n))


def _range(closed: str, ends: dict[str, Any]) -> str:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{ends['left']}, {ends['right']}{closing}"


def _spelled(column: pl.Series, spell: Callable[[Any], str]) -> pl.Series:
    values = column.to_list()
    return pl.Series(column.name, [v if v is None else spell(v) for v in values], pl.String)
