"""`Format.read` for whole columns: Polars reads the common spellings, and `read` the rest."""

import math
import re
from datetime import datetime

import polars as pl

from priorly.values.formats import Format
from priorly.values.spellings import EXACT_DIGITS, PADDING, SIGNS, digits_pattern
from priorly.values.zones import OWN_OFFSETS, clock_times, zone_of

DTYPES = {
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Datetime("us"),
    "vector": pl.List(pl.Float64),
}
# Up to about this many different cells, `Format.read` on each is quicker than Polars' patterns.
_FEW = 300
_CLOCKS = ("", "T%H:%M:%S%.f", " %H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p")
_ZONED = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z")
_CLOCK_AND_OFFSET = r"(:\d\d(?:\.\d+)?)(?:Z|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)$"
_DAYS = {"day-first": ("%d/%m/%Y", "%d-%m-%Y"), "month-first": ("%m/%d/%Y", "%m-%d-%Y")}


def convert(format: Format, series: pl.Series) -> tuple[pl.Series, list[int]]:
    """Return a column's values under a format, and the positions of its unreadable cells."""
    if format.type == "vector":  # They are checked and read where they are used.
        return series if type_of(series.dtype) == "vector" else as_text(series), []
    if series.dtype != pl.String:
        series = simplify(series, format.zone)
        if format.type == type_of(series.dtype) != "label":
            return _typed(format, series)
        if format.type == "number" and series.dtype == pl.Boolean:
            return series.cast(pl.Float64), []
        series = as_text(series)
    if format.type not in DTYPES:
        return _labels(format, series), []
    if format.type == "number" and format.decimal != ",":
        values = series.cast(pl.Float64, strict=False)
        if not math.isfinite(values.sum()):  # One quick call rules out NaN and infinity.
            values = values.set(~values.is_finite().fill_null(True), None)
    else:
        values = pl.repeat(None, len(series), dtype=DTYPES[format.type], eager=True)
    unreadable: list[int] = []
    if values.null_count() > series.null_count():
        left = (values.is_null() & series.is_not_null()).arg_true()
        cells = series.gather(left)
        if format.type != "boolean" and cells.n_unique() > _FEW:
            quick = (_numbers if format.type == "number" else _dates)(format, cells)
            values = values.scatter(left, quick)
            left, cells = left.filter(quick.is_null()), cells.filter(quick.is_null())
        read, failed = {}, []
        for cell in cells.unique():
            try:
                read[cell] = format.read(cell)
            except ValueError:
                failed.append(cell)
        if any(value is not None for value in read.values()):
            known = pl.Series(list(read.values()), dtype=values.dtype)
            rest = cells.replace_strict(list(read), known, default=None, return_dtype=values.dtype)
            values = values.scatter(left, rest)
        unreadable = left.filter(cells.is_in(failed)).to_list() if failed else []
    if format.missing_codes:
        values = _typed(format, values)[0]
    return values.alias(series.name), unreadable


def type_of(dtype: pl.DataType) -> str:
    """Return the type of format that a simplified column of this dtype has."""
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        return "vector"
    return "boolean" if dtype == pl.Boolean else "label"


def simplify(series: pl.Series, zone: str = "") -> pl.Series:
    """Return a column as numbers, truth values, strings, vectors, or times on a zone's clock."""
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        if not zone:
            return utc
        times = clock_times(series.name, utc.to_numpy(), zone_of(dtype.time_zone), zone)
        return pl.Series(series.name, times)
    if dtype == pl.Duration:  # NumPy divides exactly; Polars multiplies by 1e-6.
        seconds = series.dt.total_microseconds().to_numpy() / 1e6
        return pl.Series(series.name, seconds, nan_to_null=True)
    if dtype.is_decimal():
        return series.cast(pl.Float64)
    return series if type_of(dtype) != "label" else as_text(series)


def as_text(series: pl.Series) -> pl.Series:
    """Return a column as a file would spell it."""
    if series.dtype.is_nested() or series.dtype == pl.Binary:
        return pl.Series(series.name, [spell(item) or None for item in series.to_list()], pl.String)
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if series.dtype == pl.Datetime:
        return series.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if series.dtype == pl.Time:
        return series.dt.to_string("%H:%M:%S%.6f").str.strip_suffix(".000000")
    return series.dt.to_string() if series.dtype == pl.Duration else series.cast(pl.String)


def common_dtype(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    """Return a dtype that holds the values of both."""
    if one == other or pl.Null in (one, other):
        return other if one == pl.Null else one
    if one.is_integer() and other.is_integer():
        return pl.Int64()
    if type_of(one) == type_of(other) == "vector":
        return DTYPES["vector"]
    return pl.Float64() if one.is_numeric() and other.is_numeric() else pl.String()


def cast_to(series: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Return a column in its `common_dtype` with others."""
    return as_text(series) if dtype == pl.String else series.cast(dtype)


def unnest(table: pl.LazyFrame) -> pl.LazyFrame:
    """Give each field of a nested object a column of its own, named parent.field."""
    while nested := [name for name, t in table.collect_schema().items() if t == pl.Struct]:
        table = table.unnest(pl.selectors.by_name(nested), separator=".")
    return table


def spell(value: object) -> str:
    """Return a value as text, and a list as its items with commas between."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return ", ".join(filter(None, map(spell, items)))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _typed(format: Format, series: pl.Series) -> tuple[pl.Series, list[int]]:
    """Convert a column that has its type already: blank its NaNs, infinities and missing codes."""
    unreadable = []
    if series.dtype.is_float() and not math.isfinite(series.sum()):
        unreadable = series.is_infinite().arg_true().to_list()
        series = series.set(~series.is_finite().fill_null(True), None)
    if format.missing_codes:
        series = _without_codes(format, series, series.cast(DTYPES[format.type]))
    return series, unreadable


def _without_codes(format: Format, series: pl.Series, values: pl.Series) -> pl.Series:
    """Blank the cells whose values are missing codes."""
    codes = pl.Series(list(format.missing_codes), dtype=values.dtype)
    return series.set(values.is_in(codes.implode()).fill_null(False), None)


def _labels(format: Format, series: pl.Series) -> pl.Series:
    # Looking at a category's few levels is quicker than rewriting its many cells.
    if not format.digits and series.head(1000).n_unique() <= _FEW:
        levels = series.unique().drop_nulls()
        if len(levels) <= 10 * _FEW and all(format.read(level) == level for level in levels):
            return series
    text = series.str.strip_chars(PADDING)
    text = text.set(text.is_in(format.blanks).fill_null(False), None)
    if format.missing_codes:
        numbers = text.cast(pl.Float64, strict=False)
        text = _without_codes(format, text, numbers.set(text.str.len_bytes() > EXACT_DIGITS, None))
    if format.truths:
        levels = text.str.to_lowercase().replace_strict(format.synonyms, default=None)
        text = text.zip_with(levels.is_null(), levels)
    if format.digits:
        codes = text.str.strip_suffix(".0")
        text = codes.str.zfill(format.digits).zip_with(codes.str.contains("^[0-9]+$"), text)
    return text


def _numbers(format: Format, cells: pl.Series) -> pl.Series:
    """Read numbers with padding, thousands marks, a decimal comma or a unit."""
    unit = re.escape(format.unit) if format.unit else f"[{SIGNS}]"
    digits = digits_pattern(format.decimal)
    before = f"|-?{re.escape(format.unit)} ?{digits}" if format.unit in tuple(SIGNS[:-1]) else ""
    space = " " if format.unit.isalpha() else " ?"
    text = cells.str.strip_chars(PADDING)
    fits = text.str.contains(f"^(?:-?{digits}(?:{space}{unit})?{before})$")
    marks = [
        "." if format.decimal == "," else ",",
        "'",
        " ",
        *([format.unit] if format.unit else SIGNS),
    ]
    text = text.str.replace_many(marks, [""] * len(marks)).str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False)
    return values.set(~(fits & values.is_finite()).fill_null(False), None)


def _dates(format: Format, cells: pl.Series) -> pl.Series:
    """Read dates by a pattern that agrees with `Format.read` on about 20 evenly spaced cells."""
    if format.zone == OWN_OFFSETS and "%" not in format.date_format:
        cells = cells.str.replace(_CLOCK_AND_OFFSET, "${1}")
    probes: dict[str, datetime | None] = {}
    for cell in cells.gather_every(len(cells) // 20):
        try:
            moment = format.read(cell)
        except ValueError:
            continue
        if isinstance(moment, datetime):
            probes[cell] = moment
    days = ("%Y-%m-%d", *_DAYS.get(format.date_format, ()), "%d.%m.%Y", "%Y/%m/%d")
    patterns = [day + clock for day in days for clock in _CLOCKS] + list(_ZONED)
    for pattern in [format.date_format] if "%" in format.date_format else patterns:
        if format.zone == OWN_OFFSETS and re.search("%[#:]?z", pattern):
            continue  # Polars would keep only the instant.
        try:
            tried = _parse(pl.Series(list(probes), dtype=pl.String), pattern, format.zone)
            if probes and tried.to_list() == [*probes.values()]:
                return _parse(cells, pattern, format.zone)
        except pl.exceptions.PolarsError:  # A pattern that only Python knows.
            break
    return pl.repeat(None, len(cells), dtype=DTYPES["date"], eager=True)


def _parse(cells: pl.Series, pattern: str, zone: str) -> pl.Series:
    moments = simplify(cells.str.to_datetime(pattern, time_unit="us", strict=False), zone)
    # Polars takes the 24 of 1/2/24 for the year 24.
    return moments.set(~moments.dt.year().is_between(1000, 9999).fill_null(False), None)


def read_column(format: Format, series: pl.Series) -> pl.Series:
    """Return `Format.read` of every cell, with null for the blank and the unreadable."""
    return convert(format, series)[0]
