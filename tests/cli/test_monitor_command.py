"""`priorly monitor`: its output, its exit status and its page."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from priorly.cli import main

ODD = "<img src=x>\x1b[31m"


def table(seed):
    random = np.random.default_rng(seed)
    x, level = random.normal(size=1000), random.choice(["<b>p</b>", "q"], 1000)
    return pl.DataFrame({ODD: x, "level": level, "y": 2 * x + random.logistic(size=1000) > 1})


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(0).write_parquet("old.parquet")
    assert (
        main(["fit", "old.parquet", "-t", "y", "--model", "naive", "-o", "m.priorly", "--json"])
        == 0
    )
    estimate = json.loads(capsys.readouterr().out)["estimate"]

    def run(rows, *arguments):
        rows.write_parquet("new.parquet")
        status = main(["monitor", "m.priorly", "new.parquet", *arguments])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in arguments else out + err

    run.estimate = estimate
    return run


def test_the_status_tells_drift_from_a_mistake(run):
    new = table(1).drop("y")
    assert run(new)[0] == 0
    assert run(new.with_columns(pl.col(ODD) + 1))[0] == 3
    assert run(new.with_columns(pl.col(ODD) + 1), "--max-psi", "5")[0] == 0
    assert run(new.drop("level"))[0] == 2
    assert run(new, "--report", "new.parquet")[0] == 2


def test_labels_are_judged_against_the_estimate_of_the_fit(run):
    status, found = run(table(1), "--json")
    figures = {figure["name"]: figure for figure in found["figures"]}
    assert (status, figures["auc"]["expected"]) == (0, pytest.approx(run.estimate["auc"]))
    status, found = run(table(1).with_columns(pl.col("y").shuffle(0)), "--json")
    assert (status, found["alarm"]) == (3, True)
    assert [f["name"] for f in found["figures"] if f["is_worse"]] == ["auc", "log_loss"]
    assert {column["status"] for column in found["columns"]} == {"stable"}


def test_the_estimate_outlives_an_update(run, capsys):
    table(2).write_parquet("more.parquet")
    assert main(["update", "m.priorly", "more.parquet"]) == 0
    capsys.readouterr()
    assert run(table(1), "--json")[1]["figures"][0]["expected"] == pytest.approx(
        run.estimate["auc"]
    )


def test_labels_that_have_not_arrived_are_no_error(run):
    status, found = run(table(1).with_columns(y=pl.lit(None, pl.Boolean)), "--json")
    assert (status, found["figures"]) == (0, [])


def test_names_stay_text(run):
    status, printed = run(table(1).with_columns(pl.col(ODD) + 1), "--report", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert (status, "\x1b" in printed, "<img src=x>\\x1b" in printed) == (3, False, True)
    assert "&lt;img src=x&gt;" in page
    assert "&lt;b&gt;p" in page
    assert not [tag for tag in ("<img", "<b>", "<script") if tag in page]
