"""What holds the rows, the labels or a setting makes no difference to the model."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import cross_val_predict
from support import close, every_model, mixed_table

from priorly import BayesClassifier, InputError, LinearDiscriminant, NaiveBayes, evaluate
from priorly.cli import main

TABLE = mixed_table(blanks=0).select("size", "visits", "colour", "y")
FRAME = TABLE.to_pandas()
X, Y = FRAME.drop(columns="y"), FRAME["y"]
EXPECTED = NaiveBayes().fit(TABLE, "y").predict_proba(TABLE)


def test_a_stored_index_is_no_feature(tmp_path):
    frame = FRAME.sort_values("y", ignore_index=True).sample(frac=1, random_state=0)
    frame.to_parquet(one := tmp_path / "one.parquet")
    frame.to_feather(feather := tmp_path / "t.feather")
    frame.set_index([frame.index, frame.index * 2]).to_parquet(two := tmp_path / "two.parquet")
    dd.from_pandas(frame, npartitions=2).to_parquet(folder := tmp_path / "dask")
    pl.read_parquet(one).write_csv(csv := tmp_path / "t.csv")
    frames = [pa.Table.from_pandas(frame), pl.scan_parquet(one), pl.read_parquet(two)]
    frames += [pl.read_ipc(feather), pl.scan_parquet(folder), pd.read_csv(csv)]
    for rows in (*frames, one, two, feather, folder, csv):
        fitted = NaiveBayes().fit(rows, "y")
        assert list(fitted.kinds_) == list(X)
        close(fitted.predict_proba(X.to_numpy()), EXPECTED)
        assert len(fitted.predict(rows)) == 120
    assert main(["fit", str(csv), "-t", "y", "-o", str(tmp_path / "m")]) == 0
    assert main(["inspect", str(csv)]) == 0


def test_a_model_that_has_a_stored_index_still_reads_it(tmp_path):
    table = TABLE.rename({"visits": "__index_level_0__"})
    table.write_parquet(tmp_path / "t.parquet")
    fitted = NaiveBayes({"__index_level_0__": "gaussian"}).fit(table, "y")
    for rows in (table, tmp_path / "t.parquet"):
        close(fitted.predict_proba(rows), EXPECTED)


@pytest.mark.parametrize(
    ("form", "labels"),
    [
        (lambda y: pd.array(y, "Int64"), [3, 7]),
        (lambda y: pd.array(y, "boolean"), [False, True]),
        (lambda y: pd.array(y, "string"), ["a", "b"]),
        (pd.Categorical, ["a", "b"]),
        (lambda y: pd.Index(y, dtype="Int64"), [3, 7]),
        (lambda y: np.array(y, np.dtypes.StringDType(na_object=None)), ["a", "b"]),
        (pa.array, [3, 7]),
        (lambda y: pa.chunked_array([y]).dictionary_encode(), ["a", "b"]),
        (lambda y: pa.table({"label": y}), [3, 7]),
        (lambda y: pl.LazyFrame({"label": y}), [3, 7]),
        (iter, [3, 7]),
        (lambda y: dict(enumerate(y)).values(), ["a", "b"]),
    ],
)
@pytest.mark.filterwarnings("ignore:A column-vector", "ignore:1 row without")
@pytest.mark.parametrize("last", [[], [None]])
def test_labels_in_any_container(form, labels, last):
    y = labels * 3 + last
    rows = [[n % 2 + n / 100] for n in range(len(y))]
    fitted = NaiveBayes().fit(rows, form(y))
    assert repr(fitted.predict(rows[:2]).tolist()) == repr(labels)
    assert fitted.score(rows, form(y)) == 1


ONE_SHOT = {
    "reader": lambda t: t.to_arrow().to_reader(50),
    "batches": lambda t: iter(t.to_arrow().to_batches(50)),
    "frames": lambda t: t.iter_slices(50),
    "pandas chunks": lambda t: (part.to_pandas() for part in t.iter_slices(50)),
    "dicts": lambda t: t.iter_rows(named=True),
    "relation": lambda t: duckdb.connect().from_arrow(t.to_arrow()),
    "result": lambda t: duckdb.connect().register("t", t.to_arrow()).execute("FROM t"),
}


@pytest.mark.parametrize("name", ONE_SHOT)
def test_rows_that_can_be_read_once(name):
    once = ONE_SHOT[name]
    fitted = NaiveBayes().fit(once(TABLE), "y")
    close(fitted.predict_proba(once(TABLE)), EXPECTED)
    close(evaluate(fitted, once(TABLE), "y").log_loss, evaluate(fitted, TABLE, "y").log_loss)
    assert LinearDiscriminant().fit_transform(once(TABLE), "y").shape == (120, 2)


def test_a_reader_that_is_too_long_for_one_pass():
    x = np.random.default_rng(0).normal(size=120_000)
    table = pa.table({"x": x, "y": x > 0})
    fitted = BayesClassifier(interactions=False).fit(table.to_reader(10_000), "y")
    assert fitted.class_count_.sum() == 120_000
    assert fitted.score(table.to_reader()) > 0.98


@pytest.mark.parametrize("labels", [pl.col("y"), pl.col("y").rank("dense")])
def test_a_query_that_runs_only_once_loses_no_rows(labels, monkeypatch):
    monkeypatch.setattr("priorly.io.base.BATCH_ROWS", 50)
    table = TABLE.select("size", labels)
    with pytest.raises(InputError, match="only once"):
        evaluate(NaiveBayes(), pl.scan_arrow_c_stream(table.to_arrow().to_reader(50)), "y")


def test_an_open_file_is_refused(tmp_path):
    TABLE.write_csv(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as file, pytest.raises(InputError, match="Pass its path"):
        NaiveBayes().fit(file, "y")


@every_model()
def test_a_column_named_by_a_year(model, tmp_path):
    years = X.set_axis([2019, 2020, 2021], axis=1)
    fitted = model({2020: "categorical"}).fit(years, Y)
    assert list(fitted.kinds_) == ["2019", "2020", "2021"]
    assert fitted.kinds_["2020"] == "categorical"
    expected = model({"visits": "categorical"}).fit(X, Y).predict_proba(X)
    years.to_csv(tmp_path / "t.csv", index=False)
    for rows in (years[[2021, 2019, 2020]], years.to_numpy(), X.set_axis(range(3), axis=1)):
        close(fitted.predict_proba(rows), fitted.predict_proba(years))
    close(fitted.predict_proba(tmp_path / "t.csv"), fitted.predict_proba(years))
    if model is not BayesClassifier:  # Its sample depends on the names.
        close(fitted.predict_proba(years), expected)
    with pytest.raises(InputError, match="these rows lack"):
        fitted.predict(X.set_axis([2021, 2022, 2023], axis=1))


def test_numbers_that_are_positions():
    assert list(NaiveBayes().fit(FRAME.set_axis([5, 6, 7, 8], axis=1), 8).kinds_) == [*"567"]
    numbered = X.set_axis(range(3), axis=1)
    assert NaiveBayes({1: "poisson"}).fit(numbered, Y).kinds_["column_2"] == "poisson"
    close(NaiveBayes().fit(X, Y).predict_proba(X.set_axis([1, 2, 3], axis=1)), EXPECTED)
    close(NaiveBayes().fit(numbered.assign(y=Y), "y").predict_proba(numbered[[2, 0, 1]]), EXPECTED)
    parts = dd.from_pandas(X.set_axis([7, 8, 9], axis=1).assign(y=Y), npartitions=2)
    close(NaiveBayes().fit(parts, "y").predict_proba(parts[[9, 8, 7]]).compute(), EXPECTED)


@every_model()
def test_priors_by_label_where_scikit_learn_numbers_the_labels(model):
    by_label = model(priors={"a": 0.2, "b": 0.3, "c": 0.5})
    with pytest.raises(InputError, match=r"cross_val_predict.*a list in that order"):
        cross_val_predict(by_label, X, Y, method="predict_proba")
    folds = [(np.arange(60), np.arange(60, 120)), (np.arange(60, 120), np.arange(60))]
    found = cross_val_predict(model(priors=[0.2, 0.3, 0.5]), X, Y, cv=folds, method="predict_proba")
    close(found[60:], by_label.fit(X[:60], Y[:60]).predict_proba(X[60:]), 0.05)


@pytest.mark.parametrize("source", [np.random.RandomState, np.random.default_rng])
def test_a_source_of_random_numbers_is_a_seed(source, tmp_path):
    fitted = BayesClassifier(random_state=source(0)).fit(X, Y)
    halves = BayesClassifier(random_state=source(0)).fit(X[:60], Y[:60]).partial_fit(X[60:], Y[60:])
    close(halves.predict_proba(X), fitted.predict_proba(X), 1e-6)
    fitted.save(tmp_path / "m")
