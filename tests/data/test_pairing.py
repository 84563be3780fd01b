"""Rows are paired with the right labels, weights and results, or the call is refused."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score
from support import close, every_model, mixed_table

from priorly import DataWarning, InputError, LinearDiscriminant, NaiveBayes, evaluate

TABLE = mixed_table(blanks=0).select("size", "visits", "colour", "y")
FRAME = TABLE.to_pandas()
X, Y = FRAME.drop(columns="y"), FRAME["y"]
MIXED = Y.sample(frac=1, random_state=0)
FITTED = NaiveBayes().fit(X, Y)
WITH_LABELS = {
    "fit": lambda *data: NaiveBayes().fit(*data),
    "partial_fit": lambda *data: NaiveBayes().partial_fit(*data),
    "forget": lambda *data: NaiveBayes().fit(X, Y).forget(*data),
    "fit_alike": FITTED.fit_alike,
    "score": FITTED.score,
    "check": FITTED.check,
    "report": FITTED.report,
    "plot": FITTED.plot_roc,
    "evaluate": lambda *data: evaluate(NaiveBayes(), *data),
    "test": lambda *data: evaluate(FITTED, test=data),
}


@pytest.mark.parametrize("call", WITH_LABELS)
def test_one_index_in_two_orders_is_refused(call):
    with pytest.raises(InputError, match=r"y\.loc\[X\.index\].*y\.to_numpy\(\)"):
        WITH_LABELS[call](X, MIXED)


def test_every_pair_of_indexes_is_checked():
    weights = pd.Series(1.0, MIXED.index)
    with pytest.raises(InputError, match="X and sample_weight have the same index"):
        NaiveBayes().fit(FRAME, "y", weights)
    with pytest.raises(InputError, match="y and sample_weight have the same index"):
        NaiveBayes().fit(X.to_numpy(), Y, weights)
    with pytest.raises(InputError, match=r"X\['size'\] and X\['y'\] have the same index"):
        NaiveBayes().fit({"size": X["size"], "y": MIXED}, "y")
    twice = FRAME.set_axis(np.arange(120) // 2)
    with pytest.raises(InputError, match="give each row its own label"):
        NaiveBayes().fit(twice, twice["y"][::-1])


@pytest.mark.parametrize("key", ["group", "time"])
def test_groups_and_times_are_checked_too(key):
    values = {key: X["visits"].loc[MIXED.index]}
    with pytest.raises(InputError, match=f"X and {key} have the same index"):
        evaluate(NaiveBayes(), X, Y, **values)
    with pytest.raises(InputError, match=f"X and {key} have the same index"):
        FITTED.plot_roc(X, Y, **values)
    with pytest.raises(InputError, match=f"paired with {key}"):
        evaluate(NaiveBayes(), TABLE.lazy().unique(), "y", **values)


def test_equal_or_different_indexes_pair_by_position():
    expected, rows = FITTED.predict_proba(X), X.loc[MIXED.index]
    close(NaiveBayes().fit(rows, MIXED).predict_proba(X), expected)
    close(NaiveBayes().fit(X, MIXED.loc[X.index]).predict_proba(X), expected)
    close(NaiveBayes().fit(X.set_axis(X.index + 5), Y).predict_proba(X), expected)
    levels = pd.MultiIndex.from_arrays([X.index, X.index])
    close(NaiveBayes().fit(X.set_axis(levels), Y).predict_proba(X), expected)
    assert cross_val_score(NaiveBayes(), rows, MIXED).mean() > 0.6


LAZY = TABLE.with_row_index("n").lazy()
OTHER = pl.LazyFrame({"colour": ["red", "green", "blue", "it's"], "price": [1, 2, 3, 4]})
OPEN = {
    "join": LAZY.join(OTHER, "colour"),
    "left join": LAZY.join(OTHER, "colour", "left"),
    "unique": LAZY.unique(),
    "group_by": LAZY.group_by("n").first(),
    "union": pl.union([LAZY.head(60), LAZY.tail(60)]),
    "under a filter": LAZY.unique().filter(pl.col("size").is_finite()),
    "under a function": LAZY.unique().map_batches(lambda frame: frame),
    "under a join": LAZY.unique().join(OTHER, "colour", maintain_order="left"),
    "ties": LAZY.unique().sort("colour", maintain_order=True),
    "shuffle": LAZY.select(pl.all().shuffle()),
}
FIXED = {
    "plain": LAZY,
    "filter": LAZY.filter(pl.col("n") % 3 > 0),
    "join": LAZY.join(OTHER.unique(), "colour", maintain_order="left"),
    "as of": LAZY.join_asof(LAZY.select("n", z="n"), on="n"),
    "unique": LAZY.unique(maintain_order=True),
    "group_by": LAZY.group_by("n", maintain_order=True).first(),
    "concat": pl.concat([LAZY, LAZY]),
    "sorted join": LAZY.join(OTHER, "colour").sort("n").drop("n"),
    "stable sort": LAZY.sort("colour", maintain_order=True),
    "seeded shuffle": LAZY.select(pl.all().shuffle(seed=1)),
    "function": LAZY.map_batches(lambda frame: frame),
}


@pytest.mark.parametrize("name", OPEN)
def test_a_query_in_no_fixed_order_needs_its_labels_inside(name):
    query = OPEN[name]
    with pytest.raises(InputError, match=r"paired with y.*collect\(\)"):
        NaiveBayes().fit(query, Y)
    with pytest.raises(InputError, match="paired with sample_weight"):
        NaiveBayes().fit(query, "y", np.ones(120))
    with pytest.raises(InputError, match="paired with the results"):
        FITTED.predict(query)
    assert NaiveBayes().fit(query, "y").class_count_.sum() == 120


@pytest.mark.parametrize("name", FIXED)
def test_a_query_in_a_fixed_order_pairs_by_position(name):
    query = FIXED[name]
    whole = query.collect()
    close(FITTED.predict_proba(query), FITTED.predict_proba(whole))
    close(FITTED.score(query.drop("y"), whole["y"]), FITTED.score(whole))


def test_every_use_of_positions_checks_the_order():
    query = OPEN["join"]
    for call in WITH_LABELS.values():
        with pytest.raises(InputError, match="another order"):
            call(query, Y)
    transform = LinearDiscriminant().fit(X, Y).transform
    for call in (FITTED.decide, FITTED.explain, FITTED.reasons, FITTED.predict_interval, transform):
        with pytest.raises(InputError, match="another order"):
            call(query)
    with pytest.raises(InputError, match="y is a query"):
        NaiveBayes().fit(TABLE, query.select("y"))
    close(FITTED.score(query), FITTED.score(TABLE))


def test_a_shuffled_dask_frame():
    frame = dd.from_pandas(FRAME.assign(n=range(120)), npartitions=3)
    shuffled = frame.shuffle("colour", shuffle_method="disk")
    for rows in (shuffled, shuffled.sort_values("visits")):
        with pytest.raises(InputError, match=r"persist\(\)"):
            FITTED.predict(rows)
    with pytest.raises(InputError, match=r"persist\(\)"):
        evaluate(NaiveBayes(), shuffled, shuffled["y"])
    for rows in (shuffled.persist(), shuffled.sort_values("n"), shuffled.set_index("n")):
        close(FITTED.predict_proba(rows).compute(), FITTED.predict_proba(rows.compute()))
    fitted = NaiveBayes().fit(shuffled[list(X)], shuffled["y"])
    close(fitted.predict_proba(X), FITTED.predict_proba(X))


def test_a_duckdb_join():
    rows = duckdb.connect().from_df(FRAME.assign(n=range(120)))
    joined = rows.set_alias("a").join(rows.select("n").set_alias("b"), "n")
    with pytest.raises(InputError, match="order it by"):
        FITTED.predict(joined)
    listed = rows.filter(f"n in {tuple(range(120))}").select("*, n as date_joined, n as window_n")
    for query in (rows, joined.order("n"), listed, rows.select("*, row_number() over () as r")):
        close(FITTED.predict_proba(query), FITTED.predict_proba(X))


@every_model()
def test_a_pandas_row_is_one_row(model):
    fitted = model().fit(FRAME, "y")
    expected = fitted.predict_proba(X[1:2])
    for row in (X.iloc[1], FRAME.iloc[1], X.iloc[1][::-1], X.iloc[1].rename(str.upper)):
        close(fitted.predict_proba(row), expected)
    close(fitted.predict_proba(list(X.itertuples())[1]), expected)
    row = X.iloc[1]
    assert str(fitted.explain(row)) == str(fitted.explain(X[1:2]))
    assert fitted.what_if(row).equals(fitted.what_if(dict(row)))
    assert fitted.reasons(row).equals(fitted.reasons(X[1:2]))
    for values in (X.to_numpy()[1], row.tolist(), tuple(row)):
        assert str(fitted.explain(values)) == str(fitted.explain(row))
        assert fitted.what_if(values).equals(fitted.what_if(row))
        assert fitted.reasons(values).equals(fitted.reasons(row))
    close(fitted.predict_proba(row[:2])[0], list(fitted.predict_one(row[:2]).values()))


def test_rows_of_numbered_and_single_columns():
    for frame in (
        X.set_axis(range(3), axis=1),
        X.set_axis([2019, 2020, 2021], axis=1),
        X[["size"]],
    ):
        fitted = NaiveBayes().fit(frame, Y)
        close(fitted.predict_proba(frame.iloc[1]), fitted.predict_proba(frame[1:2]))
    assert FITTED.plot_evidence(X.iloc[1]).axes


def test_a_series_of_texts_is_a_column():
    texts = pd.Series(["buy it now for less", "see you at the lunch"], ["first", "second"])
    for training in (texts, texts.rename("body"), texts.tolist()):
        fitted = NaiveBayes().fit(training, ["spam", "ham"])
        for new in (texts, texts.rename("body"), texts.reset_index(drop=True), texts.array):
            assert fitted.predict(new).tolist() == ["spam", "ham"]


def saved(path):
    TABLE.write_csv(path / "t.csv")
    return path / "t.csv"


@every_model()
def test_labels_from_an_arrow_table_are_no_feature(model, recwarn):
    table = TABLE.to_arrow()
    fitted = model().fit(table, table["y"])
    assert not [w for w in recwarn if "equals" in str(w.message)]
    assert list(fitted.kinds_) == list(X)
    close(fitted.score(table), model().fit(TABLE, "y").score(TABLE))


@pytest.mark.parametrize("labels", [Y.to_numpy(), Y.tolist(), Y.array])
@pytest.mark.parametrize(
    "form", [lambda _: FRAME, lambda _: TABLE.to_dict(), lambda _: TABLE.lazy(), saved]
)
def test_a_copy_of_the_labels_is_no_feature(form, labels, tmp_path, monkeypatch):
    monkeypatch.setattr("priorly.io.base.BATCH_ROWS", 50)
    with pytest.warns(DataWarning, match="'y' equals y in every row"):
        fitted = NaiveBayes().fit(form(tmp_path), labels)
    close(fitted.predict_proba(X), FITTED.predict_proba(X))


def test_a_column_that_only_starts_like_the_labels_is_a_feature(monkeypatch):
    monkeypatch.setattr("priorly.io.base.BATCH_ROWS", 30)
    table = TABLE.sort("y")
    with pytest.warns(DataWarning, match="equals y"):
        assert "y" not in NaiveBayes().fit(table.lazy(), table["y"].to_list()).kinds_
    assert "y" in NaiveBayes().fit(table.lazy(), [*table["y"][:-1], "a"]).kinds_
    assert "y" in NaiveBayes({"y": "categorical"}).fit(table, table["y"].to_list()).kinds_
    assert "a" in NaiveBayes().fit({"a": [0, 1, 1], "b": [3, 4, 5]}, [0, 1, 1]).kinds_


def test_a_copy_of_the_labels_among_numbers_or_in_dask():
    numbers = X[["size", "visits"]].assign(y=Y == "a").astype(float)
    with pytest.warns(DataWarning, match="equals y"):
        assert "y" not in NaiveBayes().fit(numbers, numbers["y"].to_numpy(int)).kinds_
    parts = dd.from_pandas(FRAME, npartitions=2)
    assert "y" not in NaiveBayes().fit(parts, parts["y"].str.strip()).kinds_
    assert "visits" in NaiveBayes().fit(parts, parts["visits"] > 2).kinds_


def test_weights_from_the_table_are_no_feature():
    frame = FRAME.assign(w=np.where(Y == "a", 3.0, 1.0))
    expected = NaiveBayes().fit(frame, "y", "w").predict_proba(X)
    for weights in (frame["w"], frame["w"].to_numpy()):
        with pytest.warns(DataWarning, match="'w' equals sample_weight"):
            close(NaiveBayes().fit(frame, "y", weights).predict_proba(X), expected)
    parts = dd.from_pandas(frame, npartitions=2)
    close(NaiveBayes().fit(parts, "y", parts["w"]).predict_proba(X), expected)
    assert "w" in NaiveBayes({"w": "gaussian"}).fit(frame, "y", frame["w"]).kinds_
