"""Drawn rows, probability tables and credible intervals."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import CLASSICAL, EXAMPLES, close, mixed_table

import priorly
from priorly import InputError, JointBayes, LinearDiscriminant, NaiveBayes, QuadraticDiscriminant
from priorly.inspection.synthetic_data import monte_carlo


@pytest.mark.parametrize("kind", CLASSICAL)
def test_a_sample_has_the_types_of_training(kind, tmp_path):
    table = mixed_table(45).drop("note", "size", "mass").select("y", pl.exclude("y"))
    kind(columns={"visits": "categorical"}).fit(table, "y").save(tmp_path / "m.priorly")
    model = priorly.load(tmp_path / "m.priorly")
    drawn = model.sample(50, seed=0)
    assert drawn.schema == table.schema == model.sample(0).schema
    assert drawn.equals(model.sample(50, seed=0))
    assert not drawn.equals(model.sample(50, seed=1))


@pytest.mark.parametrize(
    "model",
    [
        NaiveBayes(columns={"visits": "poisson"}),
        NaiveBayes(columns={"size": "kde"}),
        LinearDiscriminant(shrinkage=0),
        QuadraticDiscriminant(shrinkage=0),
        JointBayes(columns={"size": "ignore", "mass": "ignore", "visits": "ignore"}, alpha=1),
    ],
)
def test_a_model_fitted_to_its_own_sample_predicts_alike(model):
    table = mixed_table(300, blanks=0).drop("note", "joined")
    before = model.fit(table, "y").predict_proba(table)
    drawn = model.sample(20_000, seed=0)
    left_out = [pl.lit(0).alias(name) for name in table.columns if name not in drawn]
    after = model.fit(drawn.with_columns(left_out), "y").predict_proba(table)
    assert np.abs(after - before).mean() < 0.012


def test_a_sample_follows_new_priors_and_names_its_target():
    X, y = np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 1]
    drawn = NaiveBayes().fit(X, y).with_priors({0: 0.9, 1: 0.1}).sample(5000, seed=0)
    assert drawn.columns == ["column_1", "target"]
    assert drawn["target"].mean() == pytest.approx(0.1, abs=0.015)


def test_a_sample_names_its_target_after_a_series_of_labels():
    model = NaiveBayes().fit([[1], [2]], pl.Series("risk", [0, 1]))
    assert model.sample(1).columns == ["column_1", "risk"]


def test_drawn_dates_keep_their_weekday_and_season():
    days = pl.date_range(date(2015, 1, 1), date(2024, 12, 31), eager=True)
    summer_weekend = (days.dt.weekday() > 5) & days.dt.month().is_between(6, 8)
    drawn = NaiveBayes(alpha=0).fit({"day": days}, summer_weekend.to_numpy()).sample(9000, seed=0)
    found = drawn.filter("target")["day"].dt
    assert (found.weekday() > 5).all()
    assert found.month().is_between(6, 8).mean() > 0.95


def test_what_is_no_density_cannot_be_drawn_from():
    with pytest.raises(InputError, match="not a normalised density"):
        NaiveBayes().fit(mixed_table(), "y").sample(5)
    with pytest.raises(InputError, match="not a normalised density"):
        priorly.BayesClassifier().fit(mixed_table().drop("note"), "y").sample(5)


@pytest.mark.parametrize("arguments", [(-1,), (2.5,), (10**12,), (5, -1), (5, "x")])
def test_a_bad_size_or_seed_is_refused(arguments):
    with pytest.raises(InputError, match="must be"):
        NaiveBayes().fit([[1], [2]], [0, 1]).sample(*arguments)


def test_the_monte_carlo_problem_has_its_known_limit():
    noisy, clean = monte_carlo(200_000, seed=0), monte_carlo(200_000, noise=0, seed=0)
    close(noisy.select(pl.mean("x1", "x2"), a=pl.std("x1"), b=pl.std("x2")), [[0, 10, 2, 4]], 0.01)
    assert clean["y"].equals((10 - 5 * clean["x1"] + clean["x2"] > 20).cast(int))
    assert (noisy["y"] == clean["y"]).mean() == pytest.approx(0.91353, abs=0.002)
    model = LinearDiscriminant(shrinkage=0).fit(monte_carlo(300, seed=1), "y")
    assert 0.9 < model.score(noisy, noisy["y"]) < 0.915


@pytest.mark.parametrize(("prior_alpha", "estimate"), [(0, 0.7), (1, 8 / 12)])
def test_seven_heads_in_ten_give_beta_8_4(prior_alpha, estimate):
    tosses = pl.DataFrame({"toss": ["heads"] * 7 + ["tails"] * 3})
    model = NaiveBayes(prior_alpha=prior_alpha).fit(tosses, "toss")
    heads = model.tables()["prior"].row(0)
    assert heads[:2] == ("heads", 7)
    close(heads[2:], [estimate, 0.390, 0.891], 5e-4)
    low, high = model.predict_interval([{}])
    close([low[0, 0], high[0, 0]], [0.390, 0.891], 0.02)


def test_tables_hold_counts_estimates_and_intervals():
    tables = NaiveBayes(m=3).fit(EXAMPLES / "mood.csv", "mood").tables(0.9)
    assert list(tables) == ["prior", "tie", "breakfast", "drink"]
    line = tables["tie"].filter(pl.col("class") == "good", value="yellow").row(0)
    close(line[2:], [1, 2 / 7, *stats.beta(2, 5).interval(0.9)])
    joined = NaiveBayes().fit(mixed_table(), "y").tables()["joined"]
    assert joined["estimate"].dt.year().to_list() == [2024] * 3


@pytest.mark.parametrize("kind", ["categorical", "bernoulli"])
def test_a_predictions_interval_matches_its_posterior(kind):
    X, y = np.array([[1]] * 8 + [[0]] * 2 + [[1]] * 3 + [[0]] * 7), [0] * 10 + [1] * 10
    random = np.random.default_rng(1)
    prior, first, second = (random.beta(a, b, 100_000) for a, b in ((11, 11), (9, 3), (4, 8)))
    p = prior * first / (prior * first + (1 - prior) * second)
    model = NaiveBayes(columns=kind).fit(X, y)
    low, high = model.predict_interval([[1], [0]], 0.8)
    close([low[0, 0], high[0, 0]], np.quantile(p, [0.1, 0.9]), 0.015)
    close(model.predict_interval([[1]], 0.8)[0], low[:1])


@pytest.mark.parametrize("model", [NaiveBayes(), JointBayes(), JointBayes(alpha=1)])
def test_intervals_hold_the_prediction_and_narrow_with_more_rows(model):
    table = priorly.read_table(EXAMPLES / "mood.csv")
    few = np.subtract(*model.fit(table, "mood").predict_interval(table))
    low, high = model.fit(table, "mood", np.full(9, 1000)).predict_interval(table)
    p = model.predict_proba(table)
    assert ((low - 0.001 <= p) & (p <= high + 0.001)).all()
    assert (high - low).max() < 0.06 < 0.4 < -few.max()


def test_an_interval_needs_counts_and_a_credibility():
    model = NaiveBayes().fit(mixed_table(), "y")
    with pytest.raises(InputError, match="made of counts"):
        model.predict_interval(mixed_table(3))
    with pytest.raises(InputError, match="between 0 and 1"):
        model.tables(95)
