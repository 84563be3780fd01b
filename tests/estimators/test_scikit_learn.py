"""The estimators as scikit-learn citizens."""

import pickle

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import CLASSICAL, close, mixed_table

from priorly import LinearDiscriminant, NaiveBayes


@parametrize_with_checks([model() for model in CLASSICAL])
def test_checks(estimator, check):
    check(estimator)


def test_grid_search_on_a_mixed_frame():
    table = mixed_table().to_pandas()
    y = table.pop("y")
    search = GridSearchCV(NaiveBayes(), {"alpha": [1, 1e6]}, scoring="neg_log_loss", cv=3)
    assert search.fit(table, y).best_params_ == {"alpha": 1}


def test_calibration():
    X, y = load_iris(return_X_y=True)
    assert CalibratedClassifierCV(NaiveBayes(), cv=3).fit(X, y).score(X, y) > 0.9


def test_pipelines():
    X, y = load_iris(return_X_y=True)
    assert make_pipeline(LinearDiscriminant(), NaiveBayes()).fit(X, y).score(X, y) > 0.95
    words = make_pipeline(CountVectorizer(), NaiveBayes(columns="multinomial"))
    assert words.fit(["win cash", "see you"], ["spam", "ham"]).predict(["cash"]) == ["spam"]


@pytest.mark.parametrize("model", CLASSICAL)
def test_pickle(model):
    table = mixed_table()
    fitted = model().fit(table, "y")
    close(pickle.loads(pickle.dumps(fitted)).predict_proba(table), fitted.predict_proba(table))
    assert np.array_equal(fitted.feature_names_in_, table.columns[:-1])
