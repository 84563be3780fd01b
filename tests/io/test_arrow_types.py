"""Types that Polars lacks read as the plain ones that say the same, from a file or a table."""

import os
from datetime import UTC, datetime, timedelta, timezone

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import close

from priorly import NaiveBayes, read_table
from priorly.cli import main
from priorly.io.arrow_types import from_arrow
from priorly.io.source import open_source

FREQUENCIES = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "W-SAT", "D", "B"]
FREQUENCIES += ["h", "min", "s", "ms", "us", "ns"]


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_periods_read_as_pandas_writes_them(frequency, tmp_path):
    periods = [*pd.period_range("1969-12-30", periods=9, freq=frequency), None]
    frame = pd.DataFrame({"x": pd.PeriodIndex(periods), "n": range(10)})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.assign(x=frame["x"].map(str, "ignore")).to_csv(tmp_path / "t.csv", index=False)
    assert read_table(tmp_path / "t.parquet").equals(read_table(tmp_path / "t.csv"))


INDIA = timezone(timedelta(hours=5, minutes=30))
COLUMNS = {
    "months": pd.period_range("2024-01", periods=4, freq="M"),
    "days": pd.period_range("2024-01-01", periods=4, freq="D"),
    "zone": pd.date_range("2024-01-01", periods=4, tz=INDIA),
    "ranges": pd.interval_range(0, 4),
}


@pytest.mark.filterwarnings("error::priorly.DataWarning")
@pytest.mark.parametrize("name", COLUMNS)
def test_one_answer_from_a_frame_a_table_and_a_file(name, tmp_path, small_batches):
    frame = pd.DataFrame({"x": COLUMNS[name].repeat(300), "y": pd.Index([*"aabb"]).repeat(300)})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_feather(tmp_path / "t.feather")
    before = dict(os.environ)
    forms = frame, pa.table(frame), tmp_path / "t.parquet", tmp_path / "t.feather"
    expected = NaiveBayes().fit(frame, "y").predict_proba(frame)
    assert expected[0, 0] > 0.9
    for training in forms:
        fitted = NaiveBayes().fit(training, "y")
        for rows in forms:
            close(fitted.predict_proba(rows), expected)
    assert os.environ == before
    fitted.save(tmp_path / "m")
    paths = [str(tmp_path / name) for name in ("m", "t.parquet", "out.csv")]
    assert main(["predict", *paths[:2], "-o", paths[2]]) == 0


def test_a_fixed_offset_is_the_same_moment(tmp_path):
    pd.DataFrame({"x": COLUMNS["zone"]}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet")["x"][0] == datetime(2023, 12, 31, 18, 30, tzinfo=UTC)


@pytest.mark.parametrize("options", ["", "(FIELD_IDS 'auto')"])
def test_duckdb_intervals_are_durations(options, tmp_path, small_batches):
    wait = "to_months((n % 2)::INT) + to_days(n::INT) + to_milliseconds(1500)"
    query = f"SELECT if(n = 2, NULL, {wait}) AS wait, n > 600 AS y FROM range(1200) t(n)"
    database, path = duckdb.connect(), tmp_path / "t.parquet"
    database.execute(f"COPY ({query}) TO '{path}' {options}")
    assert read_table(path)["wait"][:3].to_list() == [1.5, 31 * 86400 + 1.5, None]
    frame = database.sql(query).df()
    expected = NaiveBayes().fit(frame, "y").predict_proba(frame)
    for rows in (path, database.sql(query), database.sql(query).to_arrow_table()):
        close(NaiveBayes().fit(rows, "y").predict_proba(rows), expected)


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_an_infinite_date_is_a_blank(tmp_path, kind):
    values = "('2020-01-01'), ('infinity'), ('-infinity'), (null)"
    query = duckdb.sql(f"select d::{kind} as until from (values {values}) t(d)")
    query.write_parquet(str(path := tmp_path / "t.parquet"))
    assert read_table(path)["until"].is_null().to_list() == [False, True, True, True]


def test_the_users_code_never_runs_with_our_settings_of_polars(tmp_path, small_batches):
    table = pa.table({"x": pa.array(range(2000), pa.timestamp("us", "+05:30"))})
    before, checks = dict(os.environ), []

    def check():
        assert os.environ == before
        with pytest.raises(pl.exceptions.ComputeError, match="time zone"):
            pl.DataFrame(table)
        checks.append(True)

    def batches():
        check()
        yield from table.to_batches()

    assert from_arrow(pa.RecordBatchReader.from_batches(table.schema, batches())).height == 2000
    table.to_pandas().to_parquet(tmp_path / "t.parquet")
    for _ in open_source(tmp_path / "t.parquet").batches():
        check()
    assert len(checks) == 5
