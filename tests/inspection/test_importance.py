"""A column has one importance however it is asked for, and that is below the target's entropy."""

import json
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import close, every_model, outside

import priorly
from priorly import BayesClassifier, NaiveBayes
from priorly.cli import main
from priorly.models.information import Importance, information


def skewed(n_rows, seed=0):
    """A rare class; `rare` is nearly always zero, and `never` is always zero in that class."""
    random = np.random.default_rng(seed)
    y = random.random(n_rows) < 0.1
    return pl.DataFrame(
        {
            "strong": random.poisson(1 + 4 * y),
            "rare": (random.random(n_rows) < 0.004 + 0.03 * y) * random.integers(1, 5, n_rows),
            "never": (random.random(n_rows) < 0.01 * ~y) * 1,
            "colour": np.where(random.random(n_rows) < 0.3 + 0.3 * y, "red", "blue"),
            "y": y,
        }
    )


TABLE = skewed(3000)


def bits(model, X=None):
    return dict(model.importance(X).select("column", "bits").rows())


def entropy(model):
    return -model.class_prior_ @ np.log2(model.class_prior_)


def agree(path, target, model, tmp_path, capsys):
    saved = str(tmp_path / "m")
    flags = ["--target", target, "--model", model.spec.name, "-o", saved, "--json"]
    assert main(["fit", str(path), *flags]) == 0
    at_fit = json.loads(capsys.readouterr().out)["importance"]
    assert main(["explain", saved, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["importance"] == at_fit
    fitted = model().fit(path, target)
    for found in (bits(fitted), bits(fitted, path), bits(pickle.loads(pickle.dumps(fitted)))):
        assert found == pytest.approx(at_fit, abs=0.02)
        assert max(found.values()) < entropy(fitted)
    return at_fit


@every_model()
def test_every_way_gives_one_figure(model, tmp_path, capsys):
    TABLE.write_csv(tmp_path / "t.csv")
    found = agree(tmp_path / "t.csv", "y", model, tmp_path, capsys)
    assert found["strong"] > 0.1 > found["rare"]
    assert found.get("never", 0) < 0.01


@pytest.mark.parametrize("model", [BayesClassifier, NaiveBayes])
def test_the_caravan_data(model, tmp_path, capsys):
    path = outside("coil2000_train.csv.gz")
    found = agree(path, "target", model, tmp_path, capsys)
    assert found["APLEZIER"] < 0.05


@every_model()
def test_figures_follow_updates_merges_and_forgetting(model, tmp_path):
    first = model().fit(TABLE[:2000], "y")
    first.save(tmp_path / "m")
    loaded = priorly.load(tmp_path / "m")
    merged = loaded.merge(loaded.fit_alike(TABLE[2000:], "y"))
    assert bits(merged) == pytest.approx(bits(merged, TABLE), abs=0.03)
    for each in (first, loaded):
        each.partial_fit(TABLE[2000:], "y")
        assert bits(each) == pytest.approx(bits(each, TABLE), abs=0.03)
        each.forget(TABLE[:1000], "y")
        assert bits(each) == pytest.approx(bits(each, TABLE[1000:]), abs=0.03)
        assert not each.model_.importance.samples


def test_batches_that_each_hold_one_class_are_measured_together():
    model = NaiveBayes()
    for part in TABLE.sort("y").iter_slices(100):
        model.partial_fit(part, "y")
    assert bits(model) == pytest.approx(bits(NaiveBayes().fit(TABLE, "y")), abs=0.03)


def test_weights_count_as_rows():
    counted = TABLE.group_by(TABLE.columns, maintain_order=True).len()
    expected = bits(NaiveBayes().fit(TABLE, "y"))
    assert bits(NaiveBayes().fit(counted, "y", "len")) == pytest.approx(expected, abs=0.03)


def test_a_default_model_without_figures_draws_rare_values_rarely():
    model = BayesClassifier().fit(TABLE, "y")
    expected = bits(model)
    model.model_ = replace(model.model_, training_rows=None, importance=Importance())
    assert bits(model) == pytest.approx(expected, abs=0.04)


def test_information_is_the_mutual_information_whatever_the_offsets():
    joint = np.array([[0.5, 0.2, 0.1], [0.02, 0.08, 0.1]])
    prior, shares = joint.sum(axis=1), joint.sum(axis=0)
    expected = (joint * np.log2(joint / np.outer(prior, shares))).sum()
    evidence = np.log(joint) + np.array([[[0], [0]], [[90], [-3]]])
    close(information(evidence, shares, prior), [expected] * 2, 1e-3)
