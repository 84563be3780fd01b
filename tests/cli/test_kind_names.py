"""The words that the commands show for kinds of column, and that `columns` takes."""

import json

import numpy as np
import pytest
from support import close, mixed_table

import priorly
from priorly.cli import main
from priorly.utils.errors import InputError

TABLE = mixed_table(200).with_columns(emb=np.random.default_rng(0).normal(size=(200, 3)))


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_parquet("t.parquet")


def said(line, capsys):
    capsys.readouterr()
    assert main(line.split()) == 0
    return capsys.readouterr().out


def test_a_default_model_has_numbers_and_categories(capsys):
    for line in ("fit t.parquet -t y", "inspect t.priorly"):
        out = said(line, capsys)
        for words in ("number: size", "category: colour", "date: joined", "vector: emb", "text: "):
            assert words in out
        assert not {"gaussian:", "categorical:", "bernoulli:"} & set(out.split())
    assert {"number", "category", "vector"} <= set(said("inspect t.parquet", capsys).split())
    kinds = json.loads(said("inspect t.priorly --json", capsys))["columns"]
    assert kinds == priorly.load("t.priorly").kinds_
    assert (kinds["size"], kinds["colour"]) == ("gaussian", "categorical")


def test_a_classical_model_names_its_distributions(capsys):
    assert "gaussian: size" in said("fit t.parquet -t y --model naive", capsys)
    assert "emb = 3 numbers" in said("explain t.priorly emb=[1,2,3]", capsys)


def test_the_vectors_in_a_csv_of_predictions_can_be_read_again(capsys):
    said("fit t.parquet -t y --model naive", capsys)
    said("predict t.priorly t.parquet -o out.csv", capsys)
    model = priorly.load("t.priorly")
    close(model.predict_proba("out.csv"), model.predict_proba("t.parquet"))


def test_the_words_shown_can_be_declared(capsys):
    declared = {"visits": "category", "size": "number", "joined": "date", "emb": "vector"}
    flags = " ".join(f"--columns {name}={kind}" for name, kind in declared.items())
    said(f"fit t.parquet -t y {flags}", capsys)
    kinds = priorly.BayesClassifier(columns=declared).fit(TABLE, "y").kinds_
    assert kinds == priorly.load("t.priorly").kinds_
    assert [kinds[name] for name in declared] == ["categorical", "gaussian", "date", "vector"]


@pytest.mark.parametrize("kind", ["date", "vector"])
def test_numbers_cannot_be_declared_dates_or_vectors(kind):
    for X in (TABLE.select("size", "y"), "t.parquet"):
        with pytest.raises(InputError, match=f"'size' holds numbers.* as '{kind}'"):
            priorly.BayesClassifier(columns={"size": kind}).fit(X, "y")
    with pytest.raises(InputError, match="'column_1' holds numbers"):
        priorly.BayesClassifier(columns=kind).fit(np.eye(4), [0, 1, 0, 1])
