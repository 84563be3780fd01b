"""Whatever type a database gives a column, it is read rightly or the query stops."""

from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from priorly import NaiveBayes
from priorly.values.formats import Format


def fitted(values, kind=None, format=None):
    """Return a model in which each of some values points to a class of its own."""
    x = pl.Series(values)
    table = pl.DataFrame({"x": pl.concat([x] * 3 + [x.reverse()]), "y": [*range(len(x))] * 4})
    model = NaiveBayes(columns=kind).fit(table, "y")
    if format:
        schema = replace(model.model_.schema, formats={"x": format})
        model.model_ = replace(model.model_, schema=schema)
    return model


def column(*values):
    return pl.DataFrame({"x": values})


@pytest.mark.parametrize("type", ["SMALLINT", "BIGINT", "REAL", "NUMERIC(9, 2)", "TEXT"])
@pytest.mark.parametrize("kind", ["gaussian", "categorical", "poisson"])
def test_numbers_of_any_type(database, kind, type):
    database.check(fitted([1, 3, 20], kind), column(1, 3, 20, 7, 0, None), types={"x": type})


@pytest.mark.parametrize("type", ["DOUBLE PRECISION", "REAL", "TEXT"])
def test_fractions_as_levels(database, type):
    values = [0.1, 2.5, -7.0, 1e-7, 1e16, *([1 / 3] if type == "DOUBLE PRECISION" else [])]
    stored = column(*map(str, values)) if type == "TEXT" else None
    new = column(*values).cast(
        pl.Float32 if type == "REAL" and database.dialect != "sqlite" else float
    )
    database.check(fitted(values, "categorical"), new, stored, {"x": type})


def test_numbers_held_as_text(database):
    stored = column("1", " 2.5 ", "+3e0", "-.5", "", "N/A", "nan", "?", None)
    database.check(fitted([1.0, 2.0, 4.0]), column(1.0, 2.5, 3.0, -0.5, *[None] * 5), stored)


def test_a_decimal_comma_and_a_number_that_means_blank(database):
    model = fitted([1.0, 2.0, 4.0], format=Format("number", decimal=",", missing=("-999",)))
    database.check(model, column(1.5, 2.0, None), column("1,5", "2", "-999"))
    database.check(model, column(1.5, None), column(1.5, -999.0))
    with pytest.raises(database.error, match=r"1\.234"):
        database.score(model, column("1.234"))


@pytest.mark.parametrize("cell", ["1,200", "$5", "12abc", "0x10", "1_0", "inf", "1e999", "true"])
def test_other_text_in_a_number_column_stops_the_query(database, cell):
    with pytest.raises(database.error, match="must be a number"):
        database.score(fitted([1.0, 2.0, 4.0]), column("1", cell))


@pytest.mark.parametrize("kind", [None, "categorical"])
def test_booleans(database, kind):
    model, new = fitted([True, False], kind), column(True, False, None)
    database.check(model, new)
    database.check(model, new, column("TRUE", "false", ""))
    database.check(model, new, column(1, 0, None))
    if kind is None:
        database.check(model, new, column("yes", "N", None))


@pytest.mark.parametrize("levels", [("Yes", "No"), ("1", "0")])
def test_levels_that_the_database_made_booleans(database, levels):
    database.check(fitted(levels, "categorical"), column(*levels), column(True, False))


def dated():
    random = np.random.default_rng(0)
    days = [date(1969, 1, 1) + timedelta(int(n)) for n in random.integers(0, 700, 300)]
    y = [(day.weekday() + day.month + (day.year > 1969)) % 3 for day in days]
    return NaiveBayes().fit(
        pl.DataFrame({"x": days, "y": y}).filter(pl.col("x").dt.month() != 5), "y"
    )


def test_dates_and_their_parts(database):
    model = dated()
    days = column(
        *(date(1968, 12, 20) + timedelta(11 * n) for n in range(70)), date(2400, 2, 29), None
    )
    moments = column(datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(1970, 3, 1, 6, 30), None)
    for new in (days, moments):
        database.check(model, new)
        database.check(model, new, new.cast(pl.String))


def test_times_are_read_to_the_microsecond(database):
    moments = [datetime(2024, 5, 1, 8) + timedelta(microseconds=100 * n) for n in (1, 2, 9)]
    database.check(fitted(moments), column(*moments))


def test_zoned_times_are_read_in_utc_whatever_the_settings(database):
    new = column(datetime(1970, 2, 28, 23, 30), datetime(1970, 3, 1, 0, 30))
    stored = column("1970-03-01T01:30:00+02:00", "1970-03-01 00:30:00Z")
    settings = {"duckdb": ["TimeZone = 'Asia/Tokyo'"], "sqlite": []}.get(
        database.dialect, ["TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'"]
    )
    for setting in settings:
        database.execute(f"SET {setting}")
    model = dated()
    for rows, type in ((stored, "TEXT"), (stored, "TIMESTAMPTZ"), (new, "TIMESTAMP")):
        database.load(rows, types={"x": type})
        query = f"SELECT p_0, p_1, p_2 FROM ({model.to_sql('data', database.dialect)}) AS scored"
        np.testing.assert_allclose(database.query(query)[1], model.predict_proba(new), atol=1e-9)
    for setting in settings:
        database.execute(f"RESET {setting.split()[0]}")


@pytest.mark.parametrize("cell", ["03/04/2024", "2024-02-31", "now", 20240304, 2460000.5])
def test_a_date_that_is_not_iso_stops_the_query(database, cell):
    with pytest.raises(database.error, match=r"must be a date|out of range"):
        database.score(dated(), column(cell))


def test_dates_as_levels(database):
    days = column(date(2024, 1, 1), date(2024, 1, 2), date(2024, 3, 1))
    model = fitted(days["x"], "categorical")
    database.check(model, days)
    database.check(model, days.cast(pl.Datetime))


def test_levels_however_they_are_spelt(database):
    levels = ["New York", "a", "A", "Café", "Straße", "ЖЁЛТЫЙ", "it's", "02139", "2.5", "_b", "m²"]
    levels += ["no.", "12345678901234567", "12345678901234568", "東京", "İzmir", "οδός", "1", "1.0"]
    others = ["new  york ", "NEW_YORK", "new\tyork.", "new\u00a0york", "newyork", "new__york", "a "]
    others += ["CAFÉ", "cafe\u0301", "cafe", "STRASSE", "жёлтый", "It’s", "2139", "2139.0", "2.50"]
    others += ["_B", "b", " b", "M²", "m2", "NO", "12345678901234567.0", "12345678901234569", "01"]
    others += [" 東京", "İZMIR", "ΟΔΌΣ", "\ufeffcafé", "", "  ", "nan", "1e999", None]
    database.check(fitted(levels, "categorical"), column(*levels, *others))


def test_a_collation_that_ignores_case_does_not_join_levels(database):
    if database.dialect == "postgres":
        database.execute("CREATE TYPE letter AS ENUM ('b', 'A', 'a', 'B')")
    type = "letter" if database.dialect == "postgres" else "TEXT COLLATE NOCASE"
    for levels in (["a", "A", "b"], [*"aAbBcCdDeE"]):
        database.check(fitted(levels), column("a", "A", "b", "B"), types={"x": type})


def test_an_absent_column_stops_the_query(database):
    with pytest.raises(database.error, match=r"\bx\b"):
        database.score(fitted(["x", "z"]), pl.DataFrame({"other": ["x"]}))
