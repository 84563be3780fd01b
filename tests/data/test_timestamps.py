"""The default model reads a timestamp's parts on the column's own clock, by every way in."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import close
from timestamps import ZONE, as_clock, as_text, in_zone, local_times

import priorly
from priorly import BayesClassifier, NaiveBayes
from priorly.utils.errors import InputError
from priorly.values.zones import clock_changes

TRAIN, TEST = local_times(), local_times(800, seed=1)


def written(table, path):
    {".csv": table.write_csv, ".parquet": table.write_parquet, ".jsonl": table.write_ndjson}[
        path.suffix
    ](path)
    return path


FORMS = {
    "polars": lambda table, _: table,
    "lazy": lambda table, _: table.lazy(),
    "pandas": lambda table, _: table.to_pandas(),
    "pandas on arrow": lambda table, _: table.to_pandas(use_pyarrow_extension_array=True),
    "arrow": lambda table, _: table.to_arrow(),
    "dicts": lambda table, _: table.to_dicts(),
    "text": lambda table, _: as_text(table),
    "parquet": lambda table, folder: written(table, folder / "t.parquet"),
    "csv": lambda table, folder: written(as_text(table), folder / "t.csv"),
    "json lines": lambda table, folder: written(as_text(table), folder / "t.jsonl"),
    "read_table": lambda table, folder: priorly.read_table(written(table, folder / "r.parquet")),
}


def parts(model, X):
    (rows,) = model.model_.rows(X)
    numbers = [rows.number(f"when ({part})").tolist() for part in ("hour", "day")]
    return [*numbers, *(rows.texts(f"when ({part})") for part in ("weekday", "month"))]


def expected_parts(table):
    when = table["when"].dt
    return [s.to_list() for s in (when.hour(), when.day(), *map(when.to_string, ("%a", "%b")))]


@pytest.fixture(scope="module", params=["named", "offsets"])
def model(request):
    return BayesClassifier().fit(TRAIN if request.param == "named" else as_text(TRAIN), "y")


def test_the_hour_and_the_day_are_learned(model):
    assert model.score(TEST, "y") > 0.94


@pytest.mark.parametrize("form", FORMS)
def test_training_finds_the_zone(form, tmp_path):
    fitted = BayesClassifier().fit(FORMS[form](TRAIN.head(600), tmp_path), "y")
    assert parts(fitted, TEST) == expected_parts(TEST)


@pytest.mark.parametrize("form", FORMS)
def test_new_rows_are_read_alike(model, form, tmp_path):
    X = FORMS[form](TEST, tmp_path)
    assert parts(model, X) == expected_parts(TEST)
    close(model.predict_proba(X), model.predict_proba(as_clock(TEST)))


def test_one_row_and_a_saved_model_agree(model, tmp_path):
    model.save(tmp_path / "m.priorly")
    loaded = priorly.load(tmp_path / "m.priorly")
    for form in (TEST, as_text(TEST), as_clock(TEST)):
        one_by_one = [list(loaded.predict_one(row).values()) for row in form.head(60).to_dicts()]
        close(one_by_one, model.predict_proba(TEST.head(60)))
    close(list(loaded.predict_one({}).values()), model.predict_proba([{"when": None}])[0])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_a_named_zone_is_applied_to_times_in_another(form, zone, tmp_path):
    fitted = BayesClassifier().fit(TRAIN.head(100), "y")
    assert parts(fitted, FORMS[form](in_zone(TEST, zone), tmp_path)) == expected_parts(TEST)


def test_the_days_on_which_clocks_change():
    starts = datetime(2024, 3, 10), datetime(2024, 11, 3)
    instants = [start + timedelta(minutes=15 * i) for start in starts for i in range(96)]
    table = in_zone(pl.DataFrame({"when": instants, "noise": 0.0}), ZONE)
    fitted = BayesClassifier().fit(TRAIN.head(100), "y")
    for X in (table, as_text(table), table.to_pandas()):
        assert parts(fitted, X) == expected_parts(table)


def test_the_table_of_a_zone_has_each_change_to_the_second():
    bounds, offsets = clock_changes("Australia/Lord_Howe")
    at = np.searchsorted(bounds, datetime.fromisoformat("2024-01-01 00:00Z").timestamp())
    assert bounds[at] == datetime.fromisoformat("2024-04-07 02:00+11:00").timestamp()
    assert offsets[at - 1 : at + 1].tolist() == [11 * 3600, 10.5 * 3600]


def test_times_that_have_lost_their_offsets_are_refused(tmp_path):
    path = written(as_text(TRAIN.head(100)), tmp_path / "t.csv")
    fitted, utc = BayesClassifier().fit(path, "y"), in_zone(TEST, "UTC")
    for X in (utc, priorly.read_table(path), written(utc, tmp_path / "t.parquet")):
        with pytest.raises(InputError, match=r"'when' held local times .* lost the local hour"):
            fitted.predict(X)


def test_one_instant_has_an_hour_for_each_offset(model):
    noon = datetime.fromisoformat("2024-05-01 12:00Z")
    times = [noon.astimezone(timezone(timedelta(hours=h))) for h in (-4, 0, 3)]
    hours = [8, 8, 8] if model.model_.schema.formats["when"].zone == ZONE else [8, 12, 15]
    columns = {"when": times, "noise": [0.0] * 3}
    assert parts(model, columns)[0] == parts(model, pd.DataFrame(columns))[0] == hours


def test_a_zone_that_is_only_an_offset(tmp_path):
    table = local_times(400, zone="Asia/Kolkata")
    frame = table.to_pandas()
    frame["when"] = frame["when"].dt.tz_convert("+05:30")
    frame.to_parquet(tmp_path / "t.parquet")
    for X in (frame, tmp_path / "t.parquet"):
        fitted = BayesClassifier().fit(X, "y")
        assert parts(fitted, X) == parts(fitted, table) == expected_parts(table)


@pytest.mark.parametrize("form", FORMS)
def test_classical_models_keep_utc_and_three_features(form, tmp_path):
    X = FORMS[form](TRAIN.head(600), tmp_path)
    fitted, utc = NaiveBayes().fit(X, "y"), as_clock(in_zone(TRAIN.head(600), "UTC"))
    assert list(fitted.model_.schema.parts) == ["when (weekday)", "when (month)"]
    close(fitted.predict_proba(X), NaiveBayes().fit(utc, "y").predict_proba(utc))


def test_models_in_different_zones_are_not_merged():
    one, other = (BayesClassifier().fit(in_zone(TRAIN.head(50), z), "y") for z in (ZONE, "CET"))
    with pytest.raises(InputError, match=r"'when' holds dates \(in America/New_York"):
        one.merge(other)


def test_importance_reasons_and_the_report_name_the_column(model, tmp_path):
    assert model.importance()["column"][0] == "when"
    assert any("when (hour)" in reason for reason in model.reasons(TEST.head(50))["reason_1"])
    assert np.isfinite(model.what_if(TEST.head(1))["probability"].to_numpy()).all()
    model.report(TRAIN, "y", path=tmp_path / "r.html")
    assert "YYYY-MM-DD HH:MM" in (tmp_path / "r.html").read_text()
