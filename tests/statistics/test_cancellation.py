"""Forgetting heavy rows gives a fresh fit or a refusal, and never loses the light ones."""

import pickle

import numpy as np
import polars as pl
import pytest
from support import CLASSICAL, close

import priorly
from priorly import InputError, NaiveBayes

KEPT = pl.DataFrame({"c": list("uvuv"), "y": list("aabb"), "w": [0.1, 0.3, 0.7, 0.2]})


@pytest.mark.parametrize("model", CLASSICAL)
@pytest.mark.parametrize("power", [*range(5), *range(6, 21)])
def test_a_heavy_row_is_forgotten_exactly_or_not_at_all(model, power, tmp_path):
    gone = pl.DataFrame({"c": ["u"], "y": ["a"], "w": [10.0**power]})
    model().fit(pl.concat([KEPT, gone]), "y", "w").save(tmp_path / "m")
    fitted = priorly.load(tmp_path / "m")
    if power > 5:
        with pytest.raises(InputError, match="lost to rounding"):
            fitted.forget(gone, "y", "w")
    else:
        fresh = model().fit(KEPT, "y", "w")
        close(fitted.forget(gone, "y", "w").predict_proba(KEPT), fresh.predict_proba(KEPT))


def test_a_saved_default_model_refuses_too(tmp_path):
    gone = pl.DataFrame({"c": ["w"], "y": ["a"], "w": [1e13]})
    priorly.BayesClassifier().fit(pl.concat([KEPT, gone]), "y", "w").save(tmp_path / "m")
    with pytest.raises(InputError, match="lost to rounding"):
        priorly.load(tmp_path / "m").forget(gone, "y", "w")


@pytest.mark.parametrize("model", [NaiveBayes, priorly.BayesClassifier])
def test_recent_rows_can_be_forgotten_under_weights_that_decay(model):
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 1000))
    table = pl.DataFrame({"a": a, "b": b, "y": a * b + 0.3 * noise > 0}).with_columns(
        c=pl.format("c{}", pl.int_range(1000) % 980), w=0.5 ** np.linspace(730 / 30, 0, 1000)
    )
    columns = {"c": "categorical"}
    fitted = pickle.loads(pickle.dumps(model(columns).fit(table, "y", "w")))
    expected = fitted.fit_alike(table[:980], "y", "w").predict_proba(table[:980])
    for row in table[980:].iter_slices(1):
        fitted.forget(row, "y", "w")
    close(fitted.predict_proba(table[:980]), expected)


def test_whole_weights_are_exact_however_heavy():
    kept = KEPT.with_columns(w=pl.Series([1, 3, 7, 2]))
    gone = pl.DataFrame({"c": ["u"], "y": ["a"], "w": [10**15]})
    model = NaiveBayes().fit(pl.concat([kept, gone]), "y", "w").forget(gone, "y", "w")
    close(model.predict_proba(kept), NaiveBayes().fit(kept, "y", "w").predict_proba(kept))


def test_a_whole_class_of_fractional_rows_goes_in_any_order():
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "c": random.choice(list("uvw"), 30_000),
            "y": random.choice(list("abc"), 30_000),
            "w": random.choice([0.1, 0.37, 2.3], 30_000),
        }
    )
    gone = table.filter(y="c").sort("w")
    model = NaiveBayes().fit(table, "y", "w").forget(gone, "y", "w")
    assert model.classes_.tolist() == ["a", "b"]
