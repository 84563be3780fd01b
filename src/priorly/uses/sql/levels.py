"""Columns as levels, matched as in Python: as written or, failing that, by value or by spelling."""

import ast
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

import numpy as np

from priorly.reading.formats import Format
from priorly.reading.levels import Levels, level_name, unshared
from priorly.reading.spellings import TRUTHS, naive
from priorly.uses.sql.arithmetic import Arithmetic, X, Y, bounds
from priorly.uses.sql.columns import column, microseconds, number, refusal
from priorly.uses.sql.engine import ISO_DATE, ISO_ZONE
from priorly.uses.sql.spellings import SPACES, by_spelling
from priorly.uses.sql.values import Value

_EXACT = 2**53
_FOUND_BY_VALUE = re.compile(r"(?!-?\d{14,}$)[-\d.: e]+")
_CLOCK = re.compile(r"(?:(-?\d{1,9}) days?,? \+?)?(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?", re.ASCII)
_ZONED_CLOCK = re.compile(r"(\d\d:\d\d:\d\d)(?:(\.\d+?)0*)?([-+]\d\d(?::(?!00)\d\d)?)(?::00)?")
_BYTES = re.compile(r"""b(['"])(?:(?!\1)[ -\[\]-~]|\\[\\'nrt]|\\x[0-9a-f]{2})*\1""")


def level(q: Arithmetic, name: str, levels: Sequence[str], format: Format, loose: bool) -> Value:
    """Return the position of a column's value among some levels, or a blank."""
    text = _text(q, name, levels)
    exact = q.position(text, dict(_aliases(levels)) | {key: i for i, key in enumerate(levels)})
    index = Levels(levels)
    keys = {str(level_name(x)): i for x, i in index.by_number.items()} | index.by_spelling
    keys = {word: keys[n] for word, n in (("false", "0"), ("true", "1")) if n in keys} | keys
    # Most rows have matched by now, and a NULL makes the rest quick for them.
    other = q.standard("CASE WHEN _0 IS NULL THEN _1 END", exact, text)
    numbers, clocks, found = _numbers(levels, keys, format), unshared(_clocks(levels)), []
    if numbers:
        found.append(_among(q, _value(q, name, other, numbers, written=True), numbers))
        if loose and format.type in ("number", "boolean"):  # The file may have had 1,5 or $5.
            found.append(_among(q, number(q, name, format), numbers))
    if clocks:
        found.append(_among(q, _value(q, name, other, clocks, written=False), clocks))
    found += _by_moment(q, name, other, levels, format)
    if format.type in ("number", "date"):
        keys = {key: i for key, i in keys.items() if not _FOUND_BY_VALUE.fullmatch(key)}
    return q.coalesce([exact, *found, *([by_spelling(q, other, keys)] if keys else [])])


def filled(q: Arithmetic, name: str, blanks: Sequence[str]) -> Value:
    """Return 0 where a column is NULL, NaN, spaces or one of `blanks`, and 1 elsewhere."""
    spaces = " || ".join(f"CHR({ord(space)})" for space in SPACES)
    text = q.standard(f"COALESCE(TRIM(_0, {spaces}), '')", _text(q, name, ()), depth=18)
    return q.coalesce([q.position(text, dict.fromkeys(("", *blanks), 0)), q.number(1.0)])


def _text(q: Arithmetic, name: str, levels: Sequence[str]) -> Value:
    """A database may have made booleans of the levels yes and no, so those are spelt back."""
    spellings = [[key for key in levels if TRUTHS.get(key.lower()) is t] for t in (False, True)]
    no, yes = (q.engine.string(keys[0]) if len(keys) == 1 else None for keys in spellings)
    return q.make(q.engine.level(column(q.engine, name), (no, yes)), blank=True, depth=24)


def _aliases(levels: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield how a database writes the levels that are bytes, or times of day with a zone."""
    for position, key in enumerate(levels):
        if clock := _ZONED_CLOCK.fullmatch(key):
            yield "".join(clock.groups("")), position
        elif _BYTES.fullmatch(key):
            value = ast.literal_eval(key)
            yield f"X'{value.hex().upper()}'", position
            with suppress(ValueError):
                yield str(UUID(bytes=value)), position


def _numbers(levels: Sequence[str], keys: dict[str, int], format: Format) -> dict[float, int]:
    """Return the level that each number stands for: 2.50 is 2.5, and 2139 is 02139."""
    positions = {}
    for key, position in keys.items():
        with suppress(ValueError), np.errstate(over="ignore"):
            for x in (float(key), float(np.float32(key))):
                if math.isfinite(x) and level_name(x) == key:
                    positions[x] = position
    if format.type == "number":  # A Decimal's name keeps all its digits.
        decimals = (i for i, key in enumerate(levels) if re.fullmatch(r"-?\d+\.\d+", key))
        positions = unshared((float(levels[i]), i) for i in decimals) | positions
    if any(re.fullmatch(r"-?\d{16,99}", key) and int(key) != float(key) for key in levels):
        # These are codes, which a double would round to other codes.
        return {x: i for x, i in positions.items() if abs(x) < _EXACT}
    return positions


def _clocks(levels: Sequence[str]) -> Iterator[tuple[float, int]]:
    """Yield the seconds of the levels that are written as 9:00:00 or 1 day, 9:00:00."""
    for position, key in enumerate(levels):
        if match := _CLOCK.fullmatch(key):
            days, hours, minutes, seconds = match.groups("0")
            whole = ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60
            yield (whole * 10**9 + round(float(seconds) * 1e9)) / 10**9, position


def _value(q: Arithmetic, name: str, text: Value, wanted: Iterable[float], written: bool) -> Value:
    """Read a number, or the seconds of a time or duration; if `written`, a number in text too."""
    engine, cell = q.engine, column(q.engine, name)
    is_number, value = engine.typed_number(cell)
    if written:  # As in Python, a long text or integer is not rounded.
        is_number = f"{engine.is_number(X)} AND (LENGTH({X}) < 16 OR {engine.is_fractional(cell)})"
        value = engine.write("CAST(_0 AS DOUBLE)", X)
    is_clock, seconds = engine.typed_seconds(cell)
    if any(round(x, 6) != x for x in wanted):
        seconds = refusal(engine, name, "seconds, as some levels have nanoseconds", X)
    sql = (
        f"CASE WHEN {X} IS NULL THEN NULL WHEN {is_number} THEN {value} "
        f"WHEN {is_clock} THEN {seconds} END"
    )
    return q.make(sql, q.standard("TRIM(_0)", text), blank=True, depth=engine.most_depth)


def _among(q: Arithmetic, x: Value, numbers: dict[float, int]) -> Value:
    values, table = map(np.array, zip(*sorted(numbers.items()), strict=True))
    at = q.bin(x, values[1:])
    parts = x, q.lookup(at, values), q.lookup(at, table)
    return q.standard("CASE WHEN _0 = _1 THEN _2 END", *parts, **bounds(table))


def _by_moment(
    q: Arithmetic, name: str, text: Value, levels: Sequence[str], format: Format
) -> list[Value]:
    """Microseconds are compared as text, as a double cannot hold those of a distant year."""
    moments, engine = [], q.engine
    for position, key in enumerate(levels):
        if re.match(f"{ISO_DATE}{ISO_ZONE}?$", key):
            with suppress(ValueError, OverflowError):
                since = naive(datetime.fromisoformat(key)) - datetime(1970, 1, 1)
                moments.append((str(since // timedelta(microseconds=1)), position))
    if not moments:
        return []
    positions = unshared(moments)
    value = engine.write("CAST(CAST(_0 AS BIGINT) AS TEXT)", Y)
    if len(positions) < len(moments):
        advice = "text, as two levels are the same time to the microsecond"
        value = engine.write("CAST(_0 AS TEXT)", refusal(engine, name, advice, X))
    sql = f"CASE WHEN {X} IS NOT NULL AND {Y} IS NOT NULL THEN {value} END"
    since_1970 = q.make(sql, text, microseconds(q, name, format), blank=True, depth=18, named=True)
    return [q.position(since_1970, positions or dict(moments))]
