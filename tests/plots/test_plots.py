"""What the figures hold."""

import subprocess
import sys

import matplotlib
import numpy as np
import polars as pl
import pytest
from support import EXAMPLES, close, every_model, mixed_table

import priorly
from priorly.cli import main
from priorly.data.rows import Rows
from priorly.data.table import as_table
from priorly.inspection.value_groups import grouped
from priorly.plots.style import as_svg, distinct

PENGUINS = str(EXAMPLES / "penguins.csv")


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.mark.parametrize("threshold", [0.5, 0.1])
def test_the_monte_carlo_boundary_and_its_four_kinds_of_point(threshold):
    train, test = (priorly.monte_carlo(300, seed=seed) for seed in (1, 2))
    model = priorly.LinearDiscriminant(shrinkage=0).fit(train, "y")
    figure = model.plot_boundary(test, threshold={1: threshold})
    _, line, *marks = figure.axes[0].collections
    along = model.predict_proba(line.get_paths()[0].vertices[5:-5])[:, 1]
    assert np.abs(along - threshold).max() < 0.03
    real, said = test["y"].to_numpy() == 1, model.predict_proba(test)[:, 1] >= threshold
    kinds = {
        "true positive": real & said,
        "true negative": ~real & ~said,
        "false positive": ~real & said,
        "false negative": real & ~said,
    }
    assert texts(figure.legends[0].texts)[:4] == [
        f"{k} ({rows.sum()})" for k, rows in kinds.items()
    ]
    for mark, rows in zip(marks, kinds.values(), strict=True):
        close(mark.get_offsets(), test[:, :2].to_numpy()[rows])
    assert (
        len({mark.get_paths()[0].vertices.tobytes() for mark in marks}) == 4
    )  # Not by colour alone.


def test_evidence_bars_are_the_log_odds_of_the_mood_example():
    model = priorly.NaiveBayes(m=3).fit(EXAMPLES / "mood.csv", "mood")
    (axes,) = model.plot_evidence({"tie": "yellow", "breakfast": "bread", "drink": "juice"}).axes
    odds = [5 / 4, (11 / 16) / (5 / 14), (5 / 16) / (1 / 2), (1 / 4) / (2 / 7), 0.568206 / 0.431794]
    close([bar.get_width() for bar in axes.patches], np.log(odds), 1e-5)
    assert texts(axes.get_yticklabels())[1] == "breakfast = bread"


def test_an_impossible_class_is_drawn_as_decisive():
    model = priorly.NaiveBayes(columns="categorical", alpha=0).fit(EXAMPLES / "credit.csv", "risk")
    assert "decisive" in texts(model.plot_evidence({"income": 30, "balance": 40}).axes[0].texts)


def test_distributions_are_shares_of_each_class():
    table = priorly.read_table(PENGUINS).drop_nulls()
    model = priorly.NaiveBayes().fit(table, "species")
    islands, masses = model.plot_distributions(table, columns=["Island", "body_mass_g"]).axes
    assert texts(islands.get_yticklabels()) == ["Biscoe", "Dream", "Torgersen"]
    close([bar.get_width() for bar in islands.patches[3:]], [0, 1, 0, 1, 0, 0])
    shares, edges, _ = masses.patches[0].get_data()
    adelie = table.filter(species="Adelie")["body_mass_g"]
    close(shares, np.histogram(adelie.clip(edges[0], edges[-1]), edges)[0] / len(adelie))


def test_truth_values_are_named():
    table = mixed_table().select("member", "y")
    (axes,) = priorly.NaiveBayes().fit(table, "y").plot_distributions(table).axes
    assert sorted(texts(axes.get_yticklabels())) == ["(blank)", "false", "true"]


def test_quality_plots_are_held_out():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 30)), np.arange(100) % 2
    model = priorly.QuadraticDiscriminant(shrinkage=0).fit(X, y)
    assert model.score(X, y) == 1
    assert model.plot_gains(X, y).axes[0].lines[1].get_ydata()[100] < 0.7
    with pytest.warns(priorly.DataWarning, match="too good"):
        assert model.plot_gains(X, y, test=True).axes[0].lines[1].get_ydata()[100] == 1
    counts = list(map(int, texts(model.plot_confusion(X, y).axes[0].texts)))
    assert (
        counts
        == priorly.evaluate(priorly.QuadraticDiscriminant(shrinkage=0), X, y)
        .confusion.ravel()
        .tolist()
    )


def test_a_calibrated_model_lies_on_the_diagonal():
    model = priorly.LinearDiscriminant().fit(priorly.monte_carlo(300, seed=0), "y")
    (axes,) = model.plot_calibration(model.sample(20_000, seed=1), test=True).axes
    predicted, observed = axes.collections[1].get_offsets().T
    assert len(predicted) > 10
    assert np.abs(predicted - observed).max() < 0.07


@every_model("JointBayes")
def test_every_model_has_a_boundary_beside_other_columns(model):
    table = mixed_table(blanks=0)
    figure = model().fit(table, "y").plot_boundary(table, columns=["size", "mass"])
    assert texts(figure.legends[0].texts)[:3] == ["a (40)", "b (40)", "c (40)"]
    assert "two columns alone" in figure.axes[0].get_title("right")
    assert "Training rows" in figure.axes[0].get_title("right")
    assert sum(getattr(drawn, "filled", False) for drawn in figure.axes[0].collections) == 3


def test_users_text_is_not_mathtext_and_no_setting_changes():
    before, odd = dict(matplotlib.rcParams), ["$\\bad{$", "_hidden"]
    table = pl.DataFrame({"$\\a$": odd * 5, "$\\b$": [1, 2] * 5, "$\\c$": range(10), "y": odd * 5})
    model = priorly.NaiveBayes().fit(table, "y")
    figures = [model.plot_distributions(table), model.plot_boundary(table), model.plot_roc(table)]
    figures += [model.plot_confusion(table), model.plot_evidence(table[0])]
    assert all("$\\bad{$" in as_svg(figure) or "_hidden" in as_svg(figure) for figure in figures)
    assert texts(figures[0].legends[0].texts) == odd
    assert figures[-1]._repr_png_()[0].startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == before


def test_long_names_stay_distinct():
    for names in (["x" * 30 + "a", "x" * 30 + "b"], ["x" * 30 + c + "x" * 30 for c in "ab"]):
        assert len(set(distinct(names, 12))) == 2


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (list(range(100)), ["under 24", "24 to 48", "49 to 73", "74 or more"]),
        ([0] * 70 + list(range(10, 40)), ["0", "under 24", "24 or more"]),
        ([1, 2, None] * 4, ["1", "2", "(blank)"]),
        (["ann", "bo", "cy", "dee"], ["(filled in)"]),
    ],
)
def test_groups(values, names):
    model = priorly.NaiveBayes().fit({"x": values}, np.arange(len(values)) % 2).model_
    rows = Rows(as_table({"x": values}), model.schema)
    assert grouped(rows, "x", np.ones(len(values)), 4).names == names


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    priorly.NaiveBayes().fit(PENGUINS, "species").save("m.priorly")
    return tmp_path


@pytest.mark.parametrize(
    ("kind", "arguments", "name", "start"),
    [
        ("distributions", [PENGUINS, "--column", "island", "-o", "d.svg"], "d.svg", b"<?xml"),
        ("boundary", [PENGUINS, "--positive", "gentoo", "-o", "b.pdf"], "b.pdf", b"%PDF"),
        ("evidence", ["island=Dream", "body_mass_g=3600"], "evidence.png", b"\x89PNG"),
        ("evidence", [PENGUINS, "--row", "4"], "evidence.png", b"\x89PNG"),
        ("gains", [PENGUINS], "gains.png", b"\x89PNG"),
    ],
)
def test_the_command_saves_plots(saved, kind, arguments, name, start):
    assert main(["plot", kind, "m.priorly", *arguments]) == 0
    assert (saved / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("gain", [], "nearest name is 'gains'"),
        ("roc", ["-o", "rows.csv"], "must end in one of"),
        ("roc", ["--column", "sex"], "--column is for"),
        (
            "boundary",
            ["--column", "sex", "--column", "year"],
            "two columns that are modelled as numbers",
        ),
        ("distributions", ["--column", "iland"], "'island'"),
        ("evidence", [], "--row 1"),
    ],
)
def test_the_command_explains_mistakes(saved, capsys, kind, arguments, message):
    assert main(["plot", kind, "m.priorly", PENGUINS, *arguments]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in saved.iterdir()] == ["m.priorly"]


def test_the_report_imports_neither_pyplot_nor_scikit_learn(saved):
    credit = str(EXAMPLES / "credit.csv")
    command = ["fit", credit, "--target", "risk", "--model", "naive", "--report", "r.html"]
    script = (
        f"import sys, priorly.cli; assert not priorly.cli.main({command!r}); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True, text=True
    )
    assert not {"matplotlib.pyplot", "sklearn"} & set(done.stdout.split())


def test_dates_that_stand_for_never_are_drawn():
    days = np.datetime64("2020-01-01") + np.arange(200)
    days[::2] = np.datetime64("9999-12-31")
    table = pl.DataFrame({"ends": days, "y": np.arange(200) // 100})
    assert "9999-12-31" in as_svg(priorly.NaiveBayes().fit(table, "y").plot_distributions(table))
