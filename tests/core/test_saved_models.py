"""Models that earlier releases wrote must go on loading, whole.

Never write over the files in `saved`. Beside each model are the answers that its release gave for
some rows: those in the CSV file of the same name or, without one, in `rows.csv`.
"""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from support import close, mixed_table

import priorly
from priorly.terms.kinds import KINDS

SAVED = Path(__file__).with_name("saved")
FORMAT_1_RECORDS = """
    Axes CellSums Centroids Classes CoMoments Combinations Counts Crosses Curves Default Format Gaps
    Gaussians Grid Grids JointTable Lda Levels Model Moments Naive NonZeros Phrases Plan Qda Rule
    Schema Smoothing Sums Tallies Trees ValueGrid Vocabulary
"""


@pytest.fixture(params=sorted(SAVED.glob("*/*.priorly")), ids=lambda p: f"{p.parent.name}-{p.stem}")
def saved(request):
    """A model, some rows, and the answers that it gave for them when it was saved."""
    path = request.param
    rows = path.with_suffix(".csv") if path.with_suffix(".csv").exists() else SAVED / "rows.csv"
    return priorly.load(path), rows, json.loads(path.with_suffix(".json").read_text())


def test_an_old_model_predicts_and_decides(saved):
    model, rows, expected = saved
    close(model.predict_proba(rows), expected["probabilities"], 1e-7)
    assert model.decide(rows).tolist() == expected["decisions"]


def test_an_old_model_explains(saved):
    """The expected evidence is the first row's, for the first class."""
    model, rows, expected = saved
    frame = model.explain(rows).to_frame()
    frame = frame.filter(pl.col("row") == frame["row"][0], pl.col("class") == frame["class"][0])
    evidence = dict(frame.group_by(frame.columns[1]).agg(pl.sum("evidence")).iter_rows())
    assert evidence == pytest.approx(expected["evidence"], abs=1e-7)


def test_an_old_model_learns_and_forgets(saved):
    model, rows, expected = saved
    close(model.partial_fit(rows, "y").predict_proba(rows), expected["updated"], 1e-7)
    close(model.forget(rows, "y").predict_proba(rows), expected["probabilities"], 1e-7)


def test_an_old_model_can_be_saved_again(saved, tmp_path):
    model, rows, expected = saved
    model.save(tmp_path / "again.priorly")
    again = priorly.load(tmp_path / "again.priorly")
    close(again.predict_proba(rows), expected["probabilities"], 1e-7)


def test_every_record_of_format_1_is_in_some_file():
    content = b"".join(path.read_bytes() for path in SAVED.glob("v1/*.priorly"))
    found = {name.decode() for name in re.findall(rb'"record":"(\w+)"', content)}
    assert found == set(FORMAT_1_RECORDS.split())


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_column_loads(kind, tmp_path):
    table = mixed_table().select("visits", "y")
    model = priorly.NaiveBayes(kind).fit(table, "y")
    model.save(tmp_path / "m.priorly")
    close(priorly.load(tmp_path / "m.priorly").predict_proba(table), model.predict_proba(table))
