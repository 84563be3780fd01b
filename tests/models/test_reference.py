"""The histograms that monitoring keeps follow the model's rows, and give none of them away."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, every_model, mixed_table

from priorly import NaiveBayes, load
from priorly.statistics.buckets import MAX_BUCKETS, Buckets

A, B = mixed_table(300), mixed_table(200, seed=1)
numbers = st.lists(st.floats(-1e140, 1e140) | st.floats(1e9, 1e9 + 1), max_size=300)


def counted(values):
    return Buckets.of(np.array(values, float), np.ones(len(values)))


def assert_same(a, b):
    assert (a.dropped_bits, a.keys.tolist()) == (b.dropped_bits, b.keys.tolist())
    close(a.weights, b.weights)


def reference(model):
    return model.model_.measured_reference


def saved(model, folder):
    model.save(folder / "m.priorly")
    return load(folder / "m.priorly")


@given(numbers, numbers)
def test_buckets_add_and_subtract(left, right):
    both = counted(left + right)
    assert_same(counted(left).plus(counted(right)), both)
    assert len(both.keys) <= MAX_BUCKETS
    rest = both.minus(counted(right), 0)
    inside = [
        (low <= np.array(left)) & (np.array(left) <= high)
        for low, high in zip(*rest.edges(), strict=True)
    ]
    assert [found.sum() for found in inside] == rest.weights.tolist()
    assert rest.weights.sum() == len(left)


@pytest.mark.parametrize("transform", [np.exp, lambda x: x, lambda x: 1e12 + x, lambda x: x**9])
def test_no_bucket_holds_much_of_a_continuous_column(transform):
    assert counted(transform(np.random.default_rng(0).normal(size=2000))).weights.max() < 200


@every_model("JointBayes")
def test_saved_models_add_and_subtract(model, tmp_path):
    first = saved(model().fit(A, "y"), tmp_path)
    before = reference(first)
    whole = reference(model().fit(A.vstack(B), "y"))
    merged = reference(first.merge(saved(first.fit_alike(B, "y"), tmp_path)))
    both = saved(first.partial_fit(B, "y"), tmp_path)
    for name, buckets in whole.buckets.items():
        assert_same(reference(both).buckets[name], buckets)
        assert_same(merged.buckets[name], buckets)
    left = reference(both.forget(B, "y"))
    close([left.weight, left.squares, left.variance], [300, 300, 0])
    assert_same(left.buckets["visits"], before.buckets["visits"])


def test_forgetting_most_of_a_sampled_fit_raises_no_false_alarm(tmp_path):
    X = np.random.default_rng(0).normal(size=(62_000, 3))
    X[:30_000] += 3
    y = np.arange(len(X)) % 2
    for gone in (30_000, 57_000):
        model = saved(NaiveBayes().fit(X[:60_000], y[:60_000]), tmp_path).forget(X[:gone], y[:gone])
        assert "drifted" not in model.monitor(X[60_000:])["status"]
        assert model.monitor(X[:2000])["status"][1:].to_list() == ["drifted"] * 3


def test_no_value_is_kept_in_full_and_a_forgotten_one_leaves_no_bucket(tmp_path):
    X = np.random.default_rng(0).lognormal(10, 0.5, size=(40, 1))
    X[0], y = 1_234_567.891, np.arange(40) % 2
    model = saved(NaiveBayes().fit(X, y), tmp_path)
    lows, highs = reference(model).buckets["column_1"].edges()
    assert (highs - lows > lows / 2**11).all()
    assert X[0].tobytes() not in pickle.dumps(NaiveBayes().fit(X, y))
    assert reference(model.forget(X[:1], y[:1])).buckets["column_1"].edges()[1].max() < 2e5


def test_scaling_a_reference_equals_scaling_the_weights():
    whole = NaiveBayes().fit(A, "y").model_.reference.scaled(0.25).measured(None)
    light = reference(NaiveBayes().fit(A, "y", np.full(len(A), 0.25)))
    close([whole.weight, whole.squares], [light.weight, light.squares])
    for name, buckets in light.buckets.items():
        assert_same(whole.buckets[name], buckets)
