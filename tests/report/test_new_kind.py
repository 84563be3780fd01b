"""A kind of column that nothing but its registration knows of works in every use of a model."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support import close, mixed_table, summed_evidence

import priorly
from priorly.report import content
from priorly.statistics.moments import quotient
from priorly.terms.categorical import Categorical
from priorly.terms.kinds import KINDS
from priorly.terms.linear_counts import LinearCountTerm


class Geometric(LinearCountTerm):
    def log_tables(self):
        mean = quotient(self.statistic.total + 1, self.statistic.count + 1).T
        return np.log(mean / (1 + mean)), -np.log1p(mean)


class Graded(Categorical):
    """Any kind whose values are levels."""


@pytest.fixture(params=[("visits", Geometric), ("colour", Graded)], ids=["numbers", "levels"])
def novel(request, monkeypatch, tmp_path):
    """A model that has been saved and loaded, its rows, and its column of the new kind."""
    column, term = request.param
    monkeypatch.setitem(KINDS, "novel", term)
    table = mixed_table().select(column, "size", "y")
    priorly.NaiveBayes(columns={column: "novel"}).fit(table, "y").save(tmp_path / "m.priorly")
    model = priorly.load(tmp_path / "m.priorly")
    assert term in map(type, model.model_.terms)
    return model, table, column


def test_it_is_explained(novel):
    model, table, column = novel
    close(summed_evidence(model, table), model.predict_joint_log_proba(table))
    assert column in model.what_if(table.drop_nulls()[0])["column"]
    assert set(model.importance(table)["column"]) == {column, "size"}


def test_it_is_exported(novel):
    model, table, column = novel
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({column}, size, y)")
        database.executemany("INSERT INTO data VALUES (?, ?, ?)", table.rows())
        scored = database.execute(model.to_sql("data", "sqlite")).fetchall()
    close([row[-3:] for row in scored], model.predict_proba(table), 1e-6)


def test_it_is_reported(novel, monkeypatch, tmp_path):
    model, table, column = novel
    monkeypatch.setattr(content, "as_svg", lambda figure: "")
    model.report(table, path=tmp_path / "r.html", folds=2)
    assert f">{column}</label>" in (tmp_path / "r.html").read_text(encoding="utf-8")
