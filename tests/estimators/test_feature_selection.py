"""`feature_importances_`, and scikit-learn's selectors, which read it or `coef_`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_selection import RFE, SelectFromModel

from priorly import (
    BayesClassifier,
    JointBayes,
    LinearDiscriminant,
    NaiveBayes,
    QuadraticDiscriminant,
)

MODELS = [BayesClassifier, NaiveBayes, JointBayes, LinearDiscriminant, QuadraticDiscriminant]
CONTAINERS = {
    "array": np.asarray,
    "sparse": sparse.csr_array,
    "pandas": lambda X: pd.DataFrame(X, columns=list("abcd")),
    "polars": lambda X: pl.DataFrame(X, list("abcd"), orient="row"),
}
every_model = pytest.mark.parametrize("model", MODELS)


def two_useful_columns():
    """Return four columns of small counts, of which the second and the last depend on the class."""
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 400)
    X = random.integers(0, 3, (400, 4)).astype(float)
    X[:, [1, 3]] = random.binomial(2, 0.2 + 0.6 * y[:, None], (400, 2))
    return X, y


def mixed_frame():
    X, y = two_useful_columns()
    columns = {"noise": X[:, 0], "colour": np.array(["red", "green", "blue"])[X[:, 1].astype(int)]}
    return pd.DataFrame(columns | {"more_noise": X[:, 2], "size": X[:, 3]}), y


@every_model
@pytest.mark.parametrize("container", CONTAINERS)
def test_selectors_find_the_useful_columns(model, container):
    X, y = two_useful_columns()
    X = CONTAINERS[container](X)
    for selector in (RFE(model(), n_features_to_select=2), SelectFromModel(model())):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 3]
        assert selector.transform(X).shape == (400, 2)


@every_model
def test_importances_are_shares_of_the_bits_in_the_order_of_the_input(model):
    X, y = mixed_frame()
    X.insert(1, "y", y)
    fitted = model(columns={"noise": "ignore"}).fit(X, "y")
    bits = dict(fitted.importance().select("column", "bits").rows())
    expected = np.array([0, bits["colour"], bits.get("more_noise", 0), bits["size"]])
    assert fitted.feature_names_in_.tolist() == ["noise", "colour", "more_noise", "size"]
    assert fitted.feature_importances_ == pytest.approx(expected / expected.sum())


@every_model
def test_importances_are_zero_when_no_column_tells_the_classes_apart(model):
    fitted = model().fit([[1.0, 5.0], [2.0, 7.0], [4.0, 6.0]] * 2, list("aaabbb"))
    assert fitted.feature_importances_.tolist() == [0, 0]
    assert not hasattr(model(), "feature_importances_")


@every_model
def test_selecting_among_strings_and_numbers(model):
    X, y = mixed_frame()
    getter = "feature_importances_" if model is LinearDiscriminant else "auto"
    selector = SelectFromModel(model(), importance_getter=getter).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["colour", "size"]


@pytest.mark.filterwarnings("ignore::priorly.DataWarning")
def test_coefficients_line_up_with_an_array_that_has_an_unused_column():
    X, y = two_useful_columns()
    X[:, 0] = np.nan
    fitted = LinearDiscriminant().fit(X, y)
    assert fitted.coef_names_.tolist() == ["column_1", "column_2", "column_3", "column_4"]
    assert fitted.coef_[0] == pytest.approx([0, *LinearDiscriminant().fit(X[:, 1:], y).coef_[0]])
    selector = RFE(LinearDiscriminant(), n_features_to_select=2).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [1, 3]
