"""Rows that repeat neither mislead the default model about other rows, nor go unheard."""

import sqlite3

import numpy as np
import polars as pl
import pytest
from repeating import REPEATS, categories, numbers, with_visit, with_zeros
from sklearn.metrics import log_loss
from support import close, summed_evidence

from priorly import BayesClassifier, load
from priorly.sampling import priority_sample

NEW = numbers(10_000, seed=9)
ZEROS = dict.fromkeys("abcd", 0.0) | {"g": "A"}


def fit(table, weights=None):
    return BayesClassifier().fit(table, "y", weights)


def loss(model, rows):
    return log_loss(rows["y"], model.predict_proba(rows))


def texts(n_rows, random):
    y = random.integers(2, size=n_rows)
    telling = random.integers(150, size=(n_rows, 8)) + 150 * y[:, None]
    words = np.where(
        random.random((n_rows, 8)) < 0.25, telling, random.integers(3000, size=(n_rows, 8))
    )
    return pl.DataFrame({"text": [" ".join(f"w{w}" for w in row) for row in words], "y": y})


@pytest.mark.parametrize(("share", "n_placeholders"), [(0.05, 1), (0.004, 1), (0.2, 100)])
def test_placeholder_texts_under_both_labels_cost_the_other_texts_nothing(share, n_placeholders):
    random = np.random.default_rng(0)
    table, new = texts(5000, random), texts(3000, random)
    filled = pl.Series(random.random(5000) < share)
    which = pl.Series([f"no comment was given p{i % n_placeholders}" for i in range(5000)])
    model = fit(table.with_columns(text=pl.when(filled).then(which).otherwise("text")))
    clean = fit(table.filter(~filled))
    assert model.score(new) > clean.score(new) - 0.01
    assert loss(model, new) < 1.15 * loss(clean, new)


@pytest.mark.parametrize("rate", [0.38, 0.0])
def test_rows_of_zeros_get_their_own_rate_and_spare_the_others(rate):
    model = fit(with_zeros(numbers(10_000), 0.4, rate))
    assert model.score(NEW) > 0.755
    close(model.predict_one(ZEROS)["yes"], rate, 0.02)


@pytest.mark.parametrize("names", [("no", "yes"), ("stay", "churn"), ("0", "1")])
def test_a_sample_keeps_a_common_row_whatever_the_classes_are_called(names, monkeypatch):
    monkeypatch.setattr(priority_sample, "MAX_ROWS", 5000)
    monkeypatch.setattr("priorly.io.base.BATCH_CELLS", 40_000)
    renamed = pl.col("y").replace(dict(zip(("no", "yes"), names, strict=True)))
    model = fit(with_zeros(numbers(30_000), 0.4, 0.38).with_columns(renamed).lazy())
    close(model.predict_one(ZEROS)[names[1]], 0.38, 0.02)
    assert model.score(NEW.with_columns(renamed)) > 0.755


def with_codes(n_rows):
    random = np.random.default_rng(0)
    x = random.exponential(10, n_rows)
    y = np.r_[random.logistic(size=n_rows) < x / 10 - 1, np.arange(300) < 270, np.arange(300) < 30]
    return pl.DataFrame({"x": np.r_[x, [-1] * 300, [-2] * 300], "y": y})


@pytest.mark.parametrize("n_rows", [400, 5000, 20_000])
def test_special_codes_in_a_number_get_their_own_rates(n_rows):
    p = fit(with_codes(n_rows)).predict_proba({"x": [-1, -2]})[:, 1]
    np.testing.assert_allclose(p, [0.9, 0.1], atol=0.04)


def test_special_codes_are_explained_exported_saved_and_updated(tmp_path):
    model, rows = fit(with_codes(20_000)), pl.DataFrame({"x": [-1.0, -2, 0.5, 30, None]})
    expected = model.predict_proba(rows)
    close(summed_evidence(model, rows), model.predict_joint_log_proba(rows))
    database = sqlite3.connect(":memory:")
    rows.to_pandas().to_sql("t", database, index=False)
    close([row[-2:] for row in database.execute(model.to_sql("t", "sqlite"))], expected, 1e-6)
    model.save(tmp_path / "m.priorly")
    more = {"x": [-2.0] * 600, "y": [True] * 600}
    updated = load(tmp_path / "m.priorly").partial_fit(more, "y")
    assert updated.predict_proba(rows)[1, 1] > expected[1, 1] + 0.2
    close(updated.forget(more, "y").predict_proba(rows), expected)


def test_more_rows_of_a_few_categories_are_no_worse(monkeypatch):
    monkeypatch.setattr(priority_sample, "MAX_ROWS", 5000)
    new = categories(50_000, 9, 7, -2.0)
    few, many = (fit(categories(n, 0, 7, -2.0)) for n in (4000, 150_000))
    assert loss(many, new) < loss(few, new)
    close(many.predict_proba(new)[:, 1].mean(), (new["y"] == "yes").mean(), 0.005)


@pytest.mark.parametrize("draw", [numbers, categories])
@pytest.mark.parametrize("repeat", ["five times", "weighted", "three visits", "some visits"])
def test_copies_and_visits_make_the_model_no_surer(draw, repeat):
    table, new = draw(800), with_visit(draw(5000, seed=9), seed=9)
    assert loss(fit(*REPEATS[repeat](table)), new) < 1.06 * loss(fit(table), new)


@pytest.mark.parametrize("weight", [1 / 3000, 2.5])
def test_fractional_weights_on_a_few_categories_change_nothing(weight):
    table = categories(3000, n_columns=3)
    close(
        fit(table, np.full(3000, weight)).predict_proba(table),
        fit(table).predict_proba(table),
        0.02,
    )


def test_a_balanced_design_is_not_taken_for_copies():
    town = np.arange(1000) % 50
    table = pl.DataFrame({"town": [f"t{t}" for t in town], "y": town * town % 7 < 2})
    table = table.with_columns(region=np.array(list("nsew"))[town % 4])
    assert loss(fit(table), table) < 0.05
