"""A column of vectors is its numbers, named as one column."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import close, every_model, summed_evidence

import priorly
from priorly import BayesClassifier, JointBayes, NaiveBayes
from priorly.utils.errors import InputError


def embedded(n_rows=600, seed=0, length=12):
    """Every tenth vector is null. The others, and the age, tell the class."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n_rows)
    x = (random.normal(size=(n_rows, length)) + 0.9 * y[:, None]).astype(np.float32)
    vectors = [None if i % 10 == 3 else row for i, row in enumerate(x.tolist())]
    emb = pl.Series(vectors, dtype=pl.List(pl.Float32))
    return pl.DataFrame({"emb": emb, "age": random.normal(size=n_rows) + 0.7 * y, "y": y})


def flat(table):
    names = [f"emb[{j}]" for j in range(12)]
    return table.with_columns(pl.col("emb").list.to_struct(fields=names)).unnest("emb")


def in_double(table):
    return table.cast({"emb": pl.List(pl.Float64)})


def written(write, path):
    write(path)
    return path


TRAIN, TEST = embedded(), embedded(300, seed=1)
FORMS = {
    "list": lambda table, _: table,
    "array": lambda table, _: table.cast({"emb": pl.Array(pl.Float32, 12)}),
    "lazy": lambda table, _: table.lazy(),
    "pandas": lambda table, _: table.to_pandas(),
    "pandas of lists": lambda table, _: pd.DataFrame(table.to_dicts()),
    "pandas on arrow": lambda table, _: table.to_pandas(use_pyarrow_extension_array=True),
    "arrow": lambda table, _: table.to_arrow(),
    "dicts": lambda table, _: table.to_dicts(),
    "columns": lambda table, _: table.to_dict(as_series=False),
    "parquet": lambda table, folder: written(table.write_parquet, folder / "t.parquet"),
    "json lines": lambda table, folder: written(in_double(table).write_ndjson, folder / "t.jsonl"),
    "json": lambda table, folder: written(in_double(table).write_json, folder / "t.json"),
    "read_table": lambda t, folder: priorly.read_table(written(t.write_parquet, folder / "r.pq")),
}


@pytest.fixture(scope="module")
def model():
    return BayesClassifier().fit(TRAIN, "y")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_model_of_the_separate_numbers(form, tmp_path):
    fitted = NaiveBayes().fit(FORMS[form](TRAIN, tmp_path), "y")
    assert fitted.kinds_ == {"emb": "vector", "age": "gaussian"}
    expected = NaiveBayes().fit(flat(TRAIN), "y").predict_proba(flat(TEST))
    close(fitted.predict_proba(FORMS[form](TEST, tmp_path)), expected, 1e-6)


@every_model("JointBayes")
def test_explanations_name_one_column_and_still_add_up(model):
    fitted = model().fit(TRAIN, "y")
    assert fitted.score(TEST, "y") > 0.85
    lines = fitted.explain(TEST).to_frame()
    assert {"emb"} <= set(lines["term"]) <= {"prior", "emb", "age", "emb & age"}
    assert set(lines.filter(term="emb")["value"]) == {"12 numbers", None}
    close(summed_evidence(fitted, TEST), fitted.predict_joint_log_proba(TEST), 1e-6)
    assert fitted.reasons(TEST)["reason_1"].str.starts_with("emb = 12 numbers").mean() > 0.7
    assert fitted.importance()["column"].to_list() == ["emb", "age"]
    assert "emb = 12 numbers" in str(fitted.explain(TEST.drop("y").row(0, named=True)))


def test_one_row_takes_a_list_an_array_or_text(model, tmp_path):
    model.save(tmp_path / "m.priorly")
    loaded, rows = priorly.load(tmp_path / "m.priorly"), TEST.head(10).to_dicts()
    for form in (list, tuple, np.array, str):
        given = [row | {"emb": row["emb"] and form(row["emb"])} for row in rows]
        close([list(loaded.predict_one(r).values()) for r in given], model.predict_proba(rows))
    assert model.predict_one({"age": 1}) == model.predict_one({"age": 1, "emb": None})
    assert model.predict_one({"age": 1}) == model.predict_one({"age": 1, "emb": []})


@pytest.mark.parametrize("form", [f for f in FORMS if f != "array"])
def test_a_vector_of_another_length_is_refused_by_column_and_row(form, tmp_path):
    vectors = TRAIN["emb"].to_list()
    vectors[41] = vectors[41][:5]
    ragged = TRAIN.with_columns(pl.Series("emb", vectors))
    with pytest.raises(InputError, match="'emb', row 42 holds a list of 5, but others have 12"):
        BayesClassifier().fit(FORMS[form](ragged, tmp_path), "y")
    BayesClassifier(columns={"emb": "ignore"}).fit(FORMS[form](ragged, tmp_path), "y")


@pytest.mark.parametrize("cell", [[1.0, 2.0], 3.0, "hello", [1.0, *"abcdefghijk"]])
def test_new_cells_must_be_vectors_like_those_of_training(model, cell):
    with pytest.raises(InputError, match="Column 'emb', row 1 holds"):
        model.predict_one({"emb": cell, "age": 0})


def test_lists_of_strings_and_of_codes_stay_text_in_a_file(tmp_path):
    lists = {"tags": [["a", "b"], ["c"]] * 20, "codes": [[1, 2], [3]] * 20, "y": [0, 1] * 20}
    path = written(pl.DataFrame(lists).write_parquet, tmp_path / "t.parquet")
    assert priorly.read_table(path).row(0) == ("a, b", "1, 2", 0)
    with pytest.raises(InputError, match="'tags' holds lists"):
        NaiveBayes().fit(pl.DataFrame(lists).drop("codes"), "y")


def test_updates_and_columns_that_start_blank():
    blank = TRAIN.head(50).with_columns(pl.lit(None, pl.List(pl.Float32)).alias("emb"))
    with pytest.warns(priorly.DataWarning, match="emb"):
        updated = BayesClassifier().partial_fit(blank, "y")
    assert updated.partial_fit(TRAIN, "y").score(TEST, "y") > 0.85


def test_what_cannot_take_a_vector_says_so_or_goes_on_without_it(model, tmp_path):
    with pytest.raises(InputError, match="'emb' holds vectors"):
        model.to_sql("data")
    with pytest.raises(InputError, match="'emb' holds vectors"):
        model.what_if(TEST.head(1), columns="emb")
    with pytest.raises(InputError, match="'emb' holds vectors"):
        JointBayes().fit(TRAIN, "y")
    assert set(model.what_if(TEST.head(1))["column"]) <= {"age"}
    model.check(TRAIN, "y")
    model.report(TRAIN, "y", path=tmp_path / "r.html")
    assert "holds vectors, which a reader cannot type" in (tmp_path / "r.html").read_text()


def test_vectors_are_simulated():
    drawn = NaiveBayes().fit(TRAIN, "y").sample(5, seed=0)
    assert drawn.schema["emb"] == pl.Array(pl.Float64, 12)


def test_a_column_with_the_name_of_an_element_is_kept_apart():
    table = TRAIN.rename({"age": "emb[0]"})
    expected = NaiveBayes().fit(TRAIN, "y").predict_proba(TRAIN)
    close(NaiveBayes().fit(table, "y").predict_proba(table), expected)
