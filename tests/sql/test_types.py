"""Each type of column, as a level and as a number, in the type that a database has for it."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import cache
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

import priorly
from priorly import JointBayes, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore:The query gives NULL")

FRACTIONS = (0, 500_000, 250_000, 123_400, 1, 999_999)
TIMES = [time(9 + i, 0, i, us) for i, us in enumerate(FRACTIONS)] + [time(0), time(17)]
DURATIONS = [timedelta(40 * i - 41, 7 * i, us) for i, us in enumerate(FRACTIONS)]
DURATIONS += [timedelta(0), timedelta(1), timedelta(hours=9), timedelta(4000)]
MOMENTS = [datetime(2024, 3, 4, 9, 0, 0, us) for us in FRACTIONS]
MOMENTS += [
    datetime(2024, 1, 1),
    datetime(1969, 12, 31, 23, 59, 59, 500_000),
    datetime(2024, 7, 1, 5),
]
DISTANT = [datetime(9999, 12, 31, 23, 59, 59, us) for us in (999_999, 999_990, 999_980, 999_991)]
DECIMALS = [Decimal(n).quantize(Decimal("1e-18")) for n in ("1.5", "20", "0", "-0.1", "1e-8", "7")]
BYTES = [b"abc", b"ABC", b"\0\xff", b"it's \\\"\n", b" ", b"", b"it's", b"x"]
UUIDS = [UUID(int=7**n) for n in (45, 44, 3, 40)]
RANDOM = np.random.default_rng(0)
FLOATS = [0.1, -0.0, 1234567.125, 1.2345678e12, 1e20, 1e-7, *RANDOM.normal(size=30) ** 9]
EAST = timezone(timedelta(hours=2))


def objects(values):
    return pd.Series(values, dtype=object)


def zoned(moments):
    return pl.Series(moments).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata")


# A column, and its type in DuckDB, PostgreSQL and SQLite. Training lacks its last value.
NUMBERS = {
    "time": (pl.Series(TIMES), "TIME", "TIME", "TEXT"),
    "time in nanoseconds": (pl.Series(TIMES), "TIME_NS", "TIME", "TEXT"),
    "time objects": (objects(TIMES), "TIME", "TIME", "TEXT"),
    "duration": (pl.Series(DURATIONS), "INTERVAL", "INTERVAL", "REAL"),
    "pandas duration": (pd.Series(DURATIONS).dt.as_unit("ns"), "INTERVAL", "INTERVAL", "REAL"),
    "duration objects": (objects(DURATIONS), "INTERVAL", "INTERVAL", "REAL"),
    "duration categories": (pd.Series(DURATIONS, dtype="category"), "INTERVAL", "INTERVAL", "REAL"),
    "date": (pl.Series([date(y, 3, 4) for y in (1, 1969, 2024, 9999, 5)]), "DATE", "DATE", "TEXT"),
    "timestamp": (pl.Series(MOMENTS), "TIMESTAMP", "TIMESTAMP", "TEXT"),
    "distant timestamp": (pl.Series(MOMENTS + DISTANT), "TIMESTAMP", "TIMESTAMP", "TEXT"),
    "timestamp objects": (objects(MOMENTS), "TIMESTAMP", "TIMESTAMP", "TEXT"),
    "timestamp categories": (pd.Series(MOMENTS, dtype="category"), *["TIMESTAMP"] * 2, "TEXT"),
    "nanoseconds": (pd.Series(MOMENTS) + pd.Timedelta(789), "TIMESTAMP_NS", "TEXT", "TEXT"),
    "zoned": (zoned(MOMENTS), "TIMESTAMPTZ", "TIMESTAMPTZ", "TEXT"),
    "pandas zoned": (pd.Series(MOMENTS).dt.tz_localize(EAST), *["TIMESTAMPTZ"] * 2, "TEXT"),
    "decimal": (pl.Series(DECIMALS), *["DECIMAL(38, 18)"] * 3),
    "decimal objects": (objects(DECIMALS), *["DECIMAL(38, 18)"] * 3),
    "long decimal": (pl.Series([Decimal(7**n) for n in (30, 1, 25, 26)]), *["DECIMAL(38, 0)"] * 3),
    "float32": (pl.Series(FLOATS, dtype=pl.Float32), "REAL", "REAL", "REAL"),
    "float64": (pl.Series([1e15 + 2, 2.0**70, *FLOATS]), "DOUBLE", "FLOAT8", "REAL"),
    "boolean": (pl.Series([True, False, True]), "BOOLEAN", "BOOLEAN", "BOOLEAN"),
    "pandas boolean": (pd.Series([True, False, True], dtype="boolean"), *["BOOLEAN"] * 3),
    "int64": (pl.Series([1, -(2**63), 2**60, 2**63 - 1, 2**60 + 1]), *["BIGINT"] * 3),
    "uint64": (pd.Series([1, 2**63, 2**64 - 1, 2**63 + 1]), "UBIGINT", "NUMERIC", "TEXT"),
    "int128": (
        pl.Series([1, 2**100, 2**100 + 2, 2**100 + 1], dtype=pl.Int128),
        *("HUGEINT", "NUMERIC", "TEXT"),
    ),
}
COLUMNS = NUMBERS | {
    "infinity": (pl.Series([np.inf, -np.inf, 1.0, 2.0]), "DOUBLE", "FLOAT8", "REAL"),
    "zoned time": (
        objects([t.replace(tzinfo=z) for t in TIMES[:3] for z in (UTC, EAST)]),
        *("TIMETZ", "TIMETZ", "TEXT"),
    ),
    "enum": (
        pl.Series([*"bAaB"], dtype=pl.Enum([*"aAbB"])),
        "ENUM('a','A','b','B')",
        *["TEXT"] * 2,
    ),
    "binary": (pl.Series(BYTES), "BLOB", "BYTEA", "BLOB"),
    "uuid": (objects(UUIDS), "UUID", "UUID", "TEXT"),
}
MODELS = {
    "joint": ("JointBayes", {}),
    "naive levels": ("NaiveBayes", {"columns": "categorical"}),
    "default levels": ("BayesClassifier", {"columns": "categorical"}),
    "naive": ("NaiveBayes", {}),
    "default": ("BayesClassifier", {}),
    "linear": ("LinearDiscriminant", {}),
    "quadratic": ("QuadraticDiscriminant", {}),
    "naive numbers": ("NaiveBayes", {"columns": "gaussian"}),
}


@cache
def fitted(column, model):
    values, (name, settings) = COLUMNS[column][0], MODELS[model]
    rows = np.tile(np.arange(len(values) - 1), 12)
    x = values.gather(rows) if isinstance(values, pl.Series) else values.iloc[rows]
    return getattr(priorly, name)(**settings).fit({"x": x}, rows % 2)


def literal(value, type):
    """Write a value as the database's own literal, so that no driver changes it."""
    if isinstance(value, bytes):
        forms = {"BYTEA": "'\\x{}'", "BLOB": "UNHEX('{}')", "sqlite BLOB": "X'{}'"}
        return forms[type].format(value.hex())
    if isinstance(value, timedelta):
        us = value // timedelta(microseconds=1)
        days, rest = divmod(us, 86_400_000_000)
        return f"'{days} days {rest} microseconds'" if type == "INTERVAL" else f"{us} / 1e6"
    if type.startswith("sqlite") and isinstance(value, bool | np.bool_ | float):
        return f"{value:.17e}".replace("inf", "9e999")
    if isinstance(value, time | datetime) and not value.tzinfo and "." in str(value):
        return f"'{str(value).rstrip('0')}'"
    return f"'{value:f}'" if isinstance(value, Decimal) else f"'{value}'"


def scored(database, model, values, type):
    database.execute("DROP TABLE IF EXISTS data")
    database.execute(f"CREATE TABLE data (i INTEGER, x {type})")
    type = f"sqlite {type}" if database.dialect == "sqlite" else type
    rows = ", ".join(f"({i}, {literal(value, type)})" for i, value in enumerate(values))
    database.execute(f"INSERT INTO data VALUES {rows}")
    query = f"SELECT p_0, p_1 FROM ({model.to_sql('data', database.dialect)}) AS scored ORDER BY i"
    return database.query(query)[1]


@pytest.mark.parametrize("column", COLUMNS)
def test_every_type_in_every_model(database, column):
    values, *types = COLUMNS[column]
    type = types[["duckdb", "postgres", "sqlite"].index(database.dialect)]
    for name in MODELS if column in NUMBERS else list(MODELS)[: 3 if column == "infinity" else 5]:
        model = fitted(column, name)
        p, expected = scored(database, model, values, type), model.predict_proba({"x": values})
        np.testing.assert_allclose(p, expected, rtol=0, atol=1e-6, err_msg=name)
        if name == "joint":
            np.testing.assert_allclose([row[1] for row in p[:-1]], np.arange(len(p) - 1) % 2)


def test_zoned_levels_whatever_the_settings(database):
    settings = {"sqlite": [], "duckdb": ["TimeZone = 'Asia/Tokyo'"]}.get(
        database.dialect,
        ["TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'", "IntervalStyle = 'sql_standard'"],
    )
    for setting in settings:
        database.execute(f"SET {setting}")
    try:
        for column in ("zoned", "date", "timestamp"):
            test_every_type_in_every_model(database, column)
    finally:
        for setting in settings:
            database.execute(f"RESET {setting.split()[0]}")


@pytest.mark.parametrize(
    ("levels", "values", "type"),
    [
        (["09:00", "17:30"], [time(9), time(17, 30)], "TIME"),
        (["2024-03-04T09:00:00.5Z", "2024-03-04T09:00"], MOMENTS[1::-1], "TIMESTAMP"),
        ([value.bytes for value in UUIDS[:2]], UUIDS[:2], "UUID"),
    ],
)
def test_levels_that_the_database_gave_a_type(database, levels, values, type):
    model = NaiveBayes(columns="categorical", alpha=0).fit({"x": levels}, [0, 1])
    np.testing.assert_allclose(scored(database, model, values, type), np.eye(2))


@pytest.mark.parametrize(
    ("levels", "value", "type", "message"),
    [
        (pl.Series([1, 2]).cast(pl.Duration("ns")), time(0), "TIME", "seconds"),
        (objects([pd.Timestamp(1), pd.Timestamp(2)]), date(1970, 1, 1), "TIMESTAMP", "text, as"),
        (pl.Series(MOMENTS[:2]), "03/04/2024", "TEXT", "a date"),
    ],
)
def test_levels_that_cannot_be_matched_stop_the_query(database, levels, value, type, message):
    with pytest.raises(database.error, match=f"x'+ must be {message}"):
        scored(database, JointBayes().fit({"x": levels}, [0, 1]), [value], type)


def test_levels_that_a_file_wrote_as_numbers(database, tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("x;y\n1,5;0\n2,5;1\n")
    model = JointBayes().fit(path, "y")
    p = scored(database, model, ["1,5", "2,50", "NA"], "TEXT")
    np.testing.assert_allclose(p, [[1, 0], [0, 1], [0.5, 0.5]])
    with pytest.raises(database.error, match="must be a number"):
        scored(database, model, ["1,5 €"], "TEXT")
