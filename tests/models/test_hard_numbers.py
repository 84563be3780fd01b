"""Ordinary numbers, levels and texts that other tools get wrong."""

import unicodedata

import numpy as np
import pytest
from scipy import sparse
from support import close, every_model

from priorly import InputError, JointBayes, LinearDiscriminant, NaiveBayes, QuadraticDiscriminant

D, Y = np.array([[1.0], [2], [3], [5], [6], [7]]), list("aaabbb")
AT_THREE = 1 / (1 + np.exp(-6))
exact_models = pytest.mark.parametrize(
    "model",
    [
        NaiveBayes,
        lambda: LinearDiscriminant(shrinkage=0),
        lambda: QuadraticDiscriminant(shrinkage=0),
    ],
)


def p_a(model, *row):
    return model.predict_proba([list(row)])[0, 0]


@every_model()
@pytest.mark.parametrize("asked", ["never seen", None, "", np.nan])
def test_an_unseen_level_or_a_blank_gets_the_prior(model, asked):
    close(p_a(model().fit([["r"], ["r"], ["g"]], list("aab")), asked), 2 / 3)


@every_model()
def test_a_blank_number_gets_the_prior(model):
    close(p_a(model().fit(D, Y), np.nan), 0.5)


@every_model()
@pytest.mark.parametrize("asked", [5, 6])
def test_a_constant_column_is_no_evidence(model, asked):
    close(p_a(model().fit([[5], [5], [5]], list("aab")), asked), 2 / 3)


def test_a_wide_class_that_arrives_later_does_not_swamp_the_others():
    model = NaiveBayes()
    for row, label in [*zip(D, Y, strict=True), ([-1e5], "c"), ([1e5], "c")]:
        model.partial_fit([row], [label])
    close(p_a(model, 3), AT_THREE, 1e-4)


@exact_models
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e9), (1e-12, 0), (-1e30, 0), (1, 1e15)])
def test_unit_and_origin_change_nothing(model, scale, offset):
    close(p_a(model().fit(D * scale + offset, Y), 3 * scale + offset), AT_THREE)


@every_model("JointBayes")
def test_unit_and_origin_change_nothing_in_any_model(model):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 200)
    X = random.integers(-40, 40, (200, 3)) + 20.0 * y[:, None]
    moved = X * [1024, 1 / 64, 1] + [0, 3, 1e9]
    close(model().fit(moved, y).predict_proba(moved), model().fit(X, y).predict_proba(X), 1e-5)


def test_a_column_in_large_units_does_not_blunt_the_others():
    close(p_a(NaiveBayes().fit(np.c_[D, [0, 1e6, 2e6] * 2], Y), 3, 1e6), AT_THREE)


@exact_models
def test_an_all_zero_column_in_float32(model):
    fitted = model().fit(np.c_[D, np.zeros(6)].astype(np.float32), Y)
    close(fitted.predict_proba(np.array([[3, 1e4]], np.float32)), [[AT_THREE, 1 - AT_THREE]])


@every_model("JointBayes")
def test_degenerate_covariances(model):
    assert model().fit([[1], [2], [3], [9]], list("aaab")).predict([[8.9]]) == ["b"]
    assert model().fit(np.c_[D, 2 * D], Y).predict([[3, 6]]) == ["a"]
    split = [[1, 0], [2, 0], [3, 0], [1, 1], [2, 1], [3, 1]]
    assert model().fit(split, Y).predict(split).tolist() == Y


@exact_models
def test_degenerate_covariances_by_maximum_likelihood(model):
    test_degenerate_covariances(model)


@every_model()
@pytest.mark.parametrize("far", [1e10, 1e300, np.inf])
def test_probabilities_stay_finite_far_out(model, far):
    probabilities = model().fit(np.c_[D, D**2], Y).predict_proba([[far, -far], [far, 3]])
    close(probabilities.sum(axis=1), 1)


@exact_models
def test_far_out_the_nearer_class_still_wins(model):
    assert model().fit(D, Y).predict([[-1e300], [1e300]]).tolist() == ["a", "b"]


def test_priors_do_not_leak_into_the_covariance():
    model = LinearDiscriminant(shrinkage=0, priors={"a": 0.9, "b": 0.1})
    close(p_a(model.fit([[1], [2], [3], [3], [6], [9]], Y), 6), 0.4495, 1e-4)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kind", ["multinomial", "complement", "bernoulli", "poisson"])
def test_maximum_likelihood_with_zero_counts(kind, form):
    model = NaiveBayes(kind, alpha=0).fit(form([[2, 0], [0, 2], [0, 2]]), list("abb"))
    close(model.predict_proba(form([[1, 0], [1, 1]]))[:, 0], [1, 1 / 3])


def test_a_row_of_weight_zero_adds_no_level():
    model = NaiveBayes().fit([["x"], ["x"], ["y"], ["z"]], list("aabb"), [1, 1, 1, 0])
    close(p_a(model, "x"), 9 / 11)


@every_model()
@pytest.mark.parametrize(("row", "label", "weight"), [("x", "b", 1), ("x", "a", 3), ("x", "c", 1)])
def test_forgetting_what_was_never_learned_is_refused(model, row, label, weight):
    fitted = model().fit([["x"], ["x"], ["y"], ["y"]], list("aabb"))
    before = p_a(fitted, "x")
    with pytest.raises(InputError, match="never learned"):
        fitted.forget([[row]], [label], [weight])
    assert p_a(fitted, "x") == before


@exact_models
@pytest.mark.parametrize("outlier", [30, 1e3, 1e6, 1e9, 1e12, 1e20, 1e38])
@pytest.mark.parametrize("labels", ["a", "ab"])
def test_forgetting_an_outlier_is_exact_or_refused(model, outlier, labels):
    outliers = [[outlier]] * len(labels)
    fitted = model().fit([*outliers, *D.tolist()], [*labels, *Y])
    try:
        fitted.forget(outliers, list(labels))
    except InputError as error:
        assert outlier >= 1e3 and "rounding" in str(error)
    else:
        close(p_a(fitted, 3), AT_THREE)


@exact_models
def test_forgetting_the_only_value_that_differs_leaves_a_constant_column(model):
    fitted = (
        model().fit(np.c_[[*D, [2.5]], [0.1] * 6 + [3.7]], [*Y, "a"]).forget([[2.5, 3.7]], ["a"])
    )
    close(p_a(fitted, 3, 50), AT_THREE)


@exact_models
def test_batches_far_from_zero_equal_one_fit(model):
    random = np.random.default_rng(1)
    y = random.integers(0, 2, 90)
    X = random.normal(y[:, None], 1, (90, 2)) + 1e10
    streamed = model()
    for start in range(0, 90, 7):
        streamed.partial_fit(X[start : start + 7], y[start : start + 7])
    close(streamed.predict_proba(X), model().fit(X, y).predict_proba(X))


@every_model()
def test_a_level_and_a_class_first_seen_in_an_update_are_learned(model):
    fitted = model().fit([["x"], ["y"]] * 5, ["b", "c"] * 5).partial_fit([["z"]] * 5, ["a"] * 5)
    assert fitted.predict([["z"], ["x"], ["y"]]).tolist() == ["a", "b", "c"]


def test_a_class_that_is_forgotten_is_gone_and_one_named_early_has_no_probability():
    model = NaiveBayes().partial_fit(D, Y, classes=["a", "b", "z"])
    close(model.predict_proba([[3]]), [[AT_THREE, 1 - AT_THREE, 0]])
    assert model.forget(D[:3], Y[:3]).classes_.tolist() == ["b", "z"]


def test_an_unseen_combination_gets_the_prior_even_with_smoothing():
    model = JointBayes(alpha=1).fit([["p", "p"], ["p", "p"], ["q", "q"]], list("aab"))
    close(p_a(model, "p", "q"), 2 / 3)


@every_model("JointBayes")
@pytest.mark.parametrize(
    ("a", "b", "asked"),
    [
        ("1 2", "x y", "1"),
        ("今天天气很好我们去公园", "免费领取现金大奖快点击", "天气好"),
        ("あしたは雨がふります", "いますぐお金をゲット", "雨"),
        ("Привет как дела", "купи дешево сейчас", "ПРИВЕТ!"),
        ("le café près", "le cafe pres", unicodedata.normalize("NFD", "Café")),
        ("good 😀😀", "good 😡😡", "😀"),
        ("नमस्ते दोस्त कैसे", "पैसा जीतो अभी", "दोस्त"),
    ],
)
def test_text_in_any_script_is_classified_by_content(model, a, b, asked):
    fitted = model().fit([a, b], ["a", "b"])
    assert fitted.predict_one({"column_1": asked})["a"] > 0.55
    close(fitted.predict_proba([[None], [" "]]), 0.5)
