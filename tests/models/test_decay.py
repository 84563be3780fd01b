"""Decay is a change of weights, and a rolling window or a forgotten typo leaves a fresh fit."""

import pickle

import numpy as np
import polars as pl
import pytest
from support import CLASSICAL, close, mixed_table

from priorly import BayesClassifier, InputError, LinearDiscriminant, NaiveBayes
from priorly import QuadraticDiscriminant as Quadratic

OLD, NEW = mixed_table(200), mixed_table(100, seed=1)
KINDS = {"size": "kde", "visits": "poisson"}


@pytest.mark.parametrize("model", [*(kind() for kind in CLASSICAL), NaiveBayes(KINDS)])
def test_decay_equals_lighter_rows(model):
    old, new = (
        t["colour", "member", "y"] if type(model).__name__ == "JointBayes" else t
        for t in (OLD, NEW)
    )
    weights = np.repeat([0.3, 1], [len(old), len(new)])
    expected = model.fit(pl.concat([old, new]), "y", weights).predict_proba(new)
    decayed = model.fit(old, "y").decay(0.3)
    close(decayed.partial_fit(new, "y").predict_proba(new), expected)
    assert model.class_count_.sum() == len(old)
    decayed.forget(old, "y", weights[: len(old)])
    close(decayed.predict_proba(new), model.fit(new, "y").predict_proba(new))


@pytest.mark.parametrize("factor", [0, -0.5, 1.5, np.nan, "0.9", None, True])
def test_a_bad_factor_is_refused(factor):
    with pytest.raises(InputError, match="decay must be above 0 and at most 1"):
        NaiveBayes().fit(OLD, "y").decay(factor)


@pytest.mark.parametrize("model", [NaiveBayes, LinearDiscriminant, Quadratic, BayesClassifier])
@pytest.mark.parametrize("n_rows", [20, 1000])
@pytest.mark.parametrize("at", [0, 5])
def test_a_typo_can_be_forgotten(model, n_rows, at):
    y = np.arange(n_rows) % 2
    X = np.random.default_rng(0).normal(y[:, None], size=(n_rows, 3))
    X[at, 0], kept = 9999, np.arange(n_rows) != at
    fitted = pickle.loads(pickle.dumps(model().fit(X, y)))
    expected = fitted.fit_alike(X[kept], y[kept]).predict_proba(X[kept])
    close(fitted.forget(X[~kept], y[~kept]).predict_proba(X[kept]), expected, 1e-8)


@pytest.mark.parametrize("model", [NaiveBayes, LinearDiscriminant, Quadratic])
def test_a_rolling_window_passes_over_outliers(model):
    y = np.arange(3000) % 2
    X = np.random.default_rng(0).normal(y[:, None], size=(3000, 3))
    X[:2500:450, 0] = 9999
    fitted = model().fit(X[:300], y[:300])
    for at in range(300, 3000, 100):
        fitted.partial_fit(X[at : at + 100], y[at : at + 100])
        fitted.forget(X[at - 300 : at - 200], y[at - 300 : at - 200])
    close(
        fitted.predict_proba(X[-99:]), model().fit(X[-300:], y[-300:]).predict_proba(X[-99:]), 1e-8
    )
