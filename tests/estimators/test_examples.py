"""Worked examples whose answers are known from hand calculation or from the literature."""

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB
from support import EXAMPLES, close, outside

from priorly import JointBayes, LinearDiscriminant, NaiveBayes, read_table

CLIENTS = [{"income": i, "balance": b} for i, b in [(20, 10), (30, 40), (20, 5), (30, 5)]]


def test_mood():
    model = NaiveBayes(m=3).fit(EXAMPLES / "mood.csv", "mood")
    day = {"tie": "yellow", "breakfast": "bread", "drink": "juice"}
    close(np.exp(model.predict_joint_log_proba([day])), [[275 / 9216, 10 / 441]])
    close(model.predict_one(day)["bad"], 0.568206, 1e-6)
    frame = model.explain([day]).to_frame()
    assert frame.columns == ["row", "term", "value", "class", "evidence"]
    good = frame.filter(pl.col("class") == "good")
    assert good["term"].to_list() == ["prior", "tie", "breakfast", "drink"]
    close(good["evidence"].exp(), [4 / 9, 2 / 7, 5 / 14, 1 / 2])
    assert model.predict([["red", "fruit", "juice"]]).tolist() == ["good"]


def test_level_priors():
    shares = {"tie": {"red": 0.5, "yellow": 0.2, "blue": 0.3}}
    model = NaiveBayes(m=3, level_priors=shares).fit(EXAMPLES / "mood.csv", "mood")
    close(
        np.exp(model.predict_joint_log_proba([{"tie": "yellow"}])),
        [[5 / 9 * 1.6 / 8, 4 / 9 * 1.6 / 7]],
    )


def test_credit_joint_table():
    model = JointBayes().fit(EXAMPLES / "credit.csv", "risk")
    close(model.predict_proba(CLIENTS)[:, 0], [2 / 3, 0, 1, 4 / 7])


def test_credit_naive():
    def fitted(**settings):
        return NaiveBayes("categorical", **settings).fit(EXAMPLES / "credit.csv", "risk")

    expected = [[9 / 28, 1 / 21], [0, 1 / 21], [3 / 28, 0], [1 / 28, 0]]
    close(np.exp(fitted(alpha=0).predict_joint_log_proba(CLIENTS)), expected)
    close(fitted(prior_alpha=1).class_prior_, [5 / 9, 4 / 9])
    asked = [{"income": 30, "balance": 40}, {"income": 10, "balance": 30}]
    close(fitted().predict_proba(asked)[:, 0], [1 / 3, 1 / 5])


def test_spambase():
    table = read_table(outside("spambase.csv.gz"))
    X, y = table.drop("target").to_numpy(), table["target"].to_numpy()
    ours = NaiveBayes("gaussian", variance_prior=0).fit(table, "target")
    close(ours.predict_proba(table), GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X), 1e-8)


def test_sms_spam():
    table = read_table(outside("sms_spam.csv.gz"))
    assert (
        NaiveBayes().fit(table[:4000], "target").score(table[4000:], table["target"][4000:]) > 0.98
    )


def test_monte_carlo_nears_the_best_possible_rule():
    random = np.random.default_rng(0)
    X = random.normal([0, 10], [2, 4], (50_300, 2))
    y = 10 + X @ [-5, 1] + random.normal(0, 3, len(X)) > 20
    assert (
        0.90 < LinearDiscriminant(shrinkage=0).fit(X[:300], y[:300]).score(X[300:], y[300:]) < 0.917
    )


def test_coil_2000():
    train, test, labels = (
        read_table(outside(f"coil2000_raw/{name}2000.txt"))
        for name in ("ticdata", "ticeval", "tictgts")
    )
    model = LinearDiscriminant(shrinkage=0).fit(train, "column_86")
    bought = labels["column_1"].to_numpy()
    assert (model.predict(train) == train["column_86"].to_numpy()).sum() == 5457
    assert (model.predict(test) == bought).sum() == 3740
    assert bought[np.argsort(-model.predict_proba(test)[:, 1])[:800]].sum() == 118
    close(abs(model.intercept_), 10.23155, 1e-6)


@pytest.mark.parametrize(("prior_alpha", "heads"), [(0, 0.7), (1, 8 / 12), ({"heads": 2}, 9 / 12)])
def test_coin(prior_alpha, heads):
    tosses = pl.DataFrame({"side": ["heads"] * 7 + ["tails"] * 3})
    close(NaiveBayes(prior_alpha=prior_alpha).fit(tosses, "side").predict_one({})["heads"], heads)


def test_monty_hall():
    model = JointBayes().fit(EXAMPLES / "monty_hall.csv", "car", "weight")
    assert model.predict_one({"pick": 1, "opened": 3}) == pytest.approx({1: 1 / 3, 2: 2 / 3, 3: 0})
