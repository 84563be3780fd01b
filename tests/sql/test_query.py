"""The statement: its columns, names, decisions and refusals, and the command that writes it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import mixed_table

import priorly
from priorly import NaiveBayes
from priorly.cli import main
from priorly.models.decision_rule import Rule
from priorly.sql import expressions
from priorly.utils.errors import DataWarning, InputError

TABLE = mixed_table().drop("note")
ODD = [
    "it's",
    'say "no"',
    "a\\",
    "\\'; --",
    "{0} %s ?",
    "/* $1 */",
    "two\r\nlines",
    "_0",
    "é.ü",
    "t",
]


def ruled(model, **rule):
    model.model_ = replace(model.model_, rule=Rule.of(model.model_, **rule))
    return model


def test_the_rows_come_back_as_they_were_with_their_duplicates(database):
    rows = pl.DataFrame({"v1": ["p", "p", None], "value": [1, 1, 2], "item": [0.5, 0.5, None]})
    model = NaiveBayes().fit(rows, ["a", "b", "b"])
    database.load(rows)
    database.execute("CREATE VIEW source AS SELECT *, 7 AS s FROM data")
    database.execute(f"CREATE VIEW scored AS {model.to_sql('source', database.dialect)}")
    names, result = database.query("SELECT * FROM scored ORDER BY value")
    assert database.query("SELECT count(*) FROM scored WHERE p_b > 0 AND value = 1")[1] == [(2,)]
    for view in ("scored", "source"):
        database.execute(f"DROP VIEW {view}")
    assert names == ["v1", "value", "item", "s", "prediction", "p_a", "p_b"]
    assert [row[:3] for row in result] == rows.rows()
    np.testing.assert_allclose([row[-2:] for row in result], model.predict_proba(rows))


def test_an_empty_table(database):
    assert database.score(NaiveBayes().fit(TABLE, "y"), TABLE.clear())[0] == []


def test_names_levels_and_labels_stay_data(database):
    table = pl.DataFrame({name: np.roll(ODD, i) for i, name in enumerate(ODD)})
    table = table.with_columns(pl.Series("it's a {number}", np.arange(10.0)))
    model = NaiveBayes(columns=dict.fromkeys(ODD, "categorical"))
    database.check(model.fit(table, ODD), table)
    database.check(model.fit(table[:4], ODD[:4]), table)


@pytest.mark.parametrize(
    ("name", "given"),
    [("my table", None), ('a"b', None), ("x; -- y", None), ("a.b", '"a.b"'), ("t", "{schema}.t")],
)
def test_table_names(database, name, given):
    database.load(TABLE, name)
    given = (given or name).format(schema="public" if database.dialect == "postgres" else "main")
    assert (
        len(database.query(NaiveBayes().fit(TABLE, "y").to_sql(given, database.dialect))[1]) == 120
    )


@pytest.mark.parametrize("labels", [(False, True), (-1, 10), (0.5, 2.0)])
def test_labels_keep_their_type(database, labels):
    rows = pl.DataFrame({"x": ["a", "b"] * 3})
    database.check(NaiveBayes().fit(rows, labels * 3), rows)


@pytest.mark.parametrize(
    "rule",
    [
        {"threshold": {"b": 0.1}},
        {"threshold": {"a": 0.2, "c": 0.05}},
        {"threshold": {"a": 0.9, "b": 0.6, "c": 0.99}},
        {"threshold": {"b": 0}},
        {"costs": {("c", "a"): 20, ("c", "b"): 9, ("a", "a"): -0.5}},
        {"costs": np.zeros((3, 3))},
        {"min_confidence": 0.8},
        {"threshold": {"b": 0.1}, "min_confidence": 0.3},
    ],
)
def test_the_saved_rule(database, rule):
    model = ruled(NaiveBayes().fit(TABLE, "y"), **rule)
    assert database.score(model, TABLE)[0] == model.decide(TABLE).tolist()
    assert model.decide(TABLE).tolist() != NaiveBayes().fit(TABLE, "y").predict(TABLE).tolist()


def test_exactly_a_fifth_meets_a_threshold_of_a_fifth(database):
    rows = pl.DataFrame({"x": ["a"] * 5})
    model = ruled(NaiveBayes().fit(rows, [1, 0, 0, 0, 0]), threshold={1: 0.2})
    assert database.score(model, rows)[0] == [1] * 5
    assert database.score(ruled(model, min_confidence=0.8), rows)[0] == ["0"] * 5
    assert database.score(ruled(model, min_confidence=0.81), rows)[0] == ["unsure"] * 5


@pytest.mark.parametrize("name", ["NaiveBayes", "BayesClassifier"])
def test_text_is_refused_by_name(name):
    model = getattr(priorly, name)().fit(mixed_table(600)["note", "y"], "y")
    with pytest.raises(InputError, match=r"'note' is modelled as free text.*--ignore"):
        model.to_sql("data")


def test_other_refusals(monkeypatch):
    model = NaiveBayes().fit(TABLE, "y")
    with pytest.raises(InputError, match="postgres"):
        model.to_sql("data", "postgresql")
    with pytest.raises(InputError, match="name of a table"):
        model.to_sql("")
    with pytest.raises(InputError, match="NUL"):
        NaiveBayes().fit(pl.DataFrame({"x": ["a\0b", "c"]}), [0, 1]).to_sql("data")
    with pytest.raises(InputError, match="1,663 columns that PostgreSQL allows"):
        NaiveBayes().fit(np.ones((4, 1700)).cumsum(axis=0), [0, 0, 1, 1]).to_sql("data", "postgres")
    with pytest.raises(InputError, match=r"top 5.*ORDER BY \"p_b\" DESC LIMIT 5"):
        ruled(NaiveBayes().fit(TABLE, "y"), top={"b": 5}).to_sql("data")
    monkeypatch.setattr(expressions, "MOST_CHARACTERS", 1000)
    with pytest.raises(InputError, match=r"1,000 characters.*priorly predict"):
        model.to_sql("data")


@pytest.mark.parametrize(
    ("dialect", "names"), [("duckdb", ["x", "X"]), ("postgres", ["é" * 32 + "a", "é" * 32 + "b"])]
)
def test_names_that_a_database_cannot_tell_apart(dialect, names):
    with pytest.raises(InputError, match="cannot tell the columns"):
        NaiveBayes().fit(pl.DataFrame(dict.fromkeys(names, (1, 2))), [0, 1]).to_sql("t", dialect)
    with pytest.warns(DataWarning, match="cannot tell the columns 'p_"):
        NaiveBayes().fit(pl.DataFrame({"a": [1, 2]}), names).to_sql("t", dialect)


def test_a_heading_that_postgres_shortens_is_reported():
    with pytest.warns(DataWarning, match="shortens"):
        NaiveBayes().fit(pl.DataFrame({"a": [1, 2]}), ["a" * 70, "b"]).to_sql("t", "postgres")


def test_the_command(database, tmp_path, capsys):
    model, file, out = NaiveBayes().fit(TABLE, "y"), str(tmp_path / "m.priorly"), tmp_path / "q.sql"
    ruled(model, min_confidence=0.9).save(file)
    export = ["export", file, "--to", "sql", "--dialect", database.dialect, "--table", "loans"]
    database.load(TABLE, "loans")

    def predictions(query):
        return [row[TABLE.width] for row in database.query(query)[1]]

    assert main(export) == 0
    assert predictions(capsys.readouterr().out) == model.decide(TABLE).tolist()
    assert main([*export, "--threshold", "b=0.1", "-o", str(out)]) == 0
    assert predictions(out.read_text()) == model.decide(TABLE, threshold={"b": 0.1}).tolist()
    for mistake in (["-o", file], ["--top", "b=3", "-o", str(out)], ["--to", "onnx"]):
        assert main([*export, *mistake]) == 2
    assert out.read_text().startswith("SELECT")
    assert priorly.load(file).classes_.tolist() == ["a", "b", "c"]
