"""Labels and columns of awkward types keep their meaning."""

import os
import threading
from datetime import date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import close, every_model

from priorly import DataWarning, InputError, NaiveBayes

X = np.array([[1.0], [2.0], [3.0], [5.0], [6.0], [7.0]])
Y = list("aaabbb")
AT_THREE = 1 / (1 + np.exp(-6))
DAYS = [date(2020, 1, day) for day in (1, 2, 3, 5, 6, 7)]
NULLABLE = [pl.Series, lambda values: pd.Series(values, dtype="Int64")]


def test_writing_to_classes_leaves_the_model_alone():
    model = NaiveBayes().fit(X, Y)
    model.classes_[0] = "z"
    assert model.predict(X).tolist() == Y


def test_labels_of_several_types_become_one_type_and_lose_nothing():
    model = NaiveBayes().fit(X, [True, False] * 3).partial_fit(X, [0, 1, 2] * 2)
    assert repr(list(model.predict_one({}))) == "[0, 1, 2]"
    model = NaiveBayes().fit(X, np.zeros(6, np.uint64)).partial_fit(X, [2**60, 2**60 + 1] * 3)
    assert model.classes_.tolist() == [0, 2**60, 2**60 + 1]


@pytest.mark.parametrize("series", NULLABLE)
@pytest.mark.parametrize("first", [0, 2**60])
@pytest.mark.parametrize("named", [False, True])
def test_integer_labels_with_a_blank_stay_integers(series, first, named):
    y = series([first] * 3 + [first + 1] * 2 + [None])
    frame = (pl if isinstance(y, pl.Series) else pd).DataFrame({"x": X[:, 0], "y": y})
    with pytest.warns(DataWarning, match="1 row without a label"):
        model = NaiveBayes().fit(*((frame, "y") if named else (X, y)))
    assert model.classes_.dtype.kind == "i"
    assert model.classes_.tolist() == [first, first + 1]


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.ma.masked_equal([0, 0, 0, 1, 1, 9], 9), [0, 1]),
        ([["a"], ["a"], ["a"], ["b"], ["b"], [np.nan]], ["a", "b"]),
    ],
)
def test_a_hidden_blank_is_no_class(y, classes):
    with pytest.warns(DataWarning, match="1 row without a label"):
        assert repr(NaiveBayes().fit(X, y).classes_.tolist()) == repr(classes)


@pytest.mark.parametrize("series", [*NULLABLE, lambda values: pl.Series(values, dtype=pl.Int128)])
def test_long_codes_with_a_blank_stay_apart(series):
    model = NaiveBayes("categorical").fit({"x": series([2**60] * 3 + [2**60 + 1] * 2 + [None])}, Y)
    close(model.predict_one({"x": 2**60})["a"], (4 / 5) / (4 / 5 + 1 / 4))


@every_model("JointBayes")
def test_bernoulli_takes_any_two_levels(model, tmp_path):
    table = pl.DataFrame({"sex": ["male"] * 30 + ["female"] * 30, "y": ["a"] * 30 + ["b"] * 30})
    table.write_csv(tmp_path / "t.csv")
    expected = model("categorical").fit(table, "y").predict_proba(table)
    assert expected[0, 0] > 0.9
    for training in (table, tmp_path / "t.csv"):
        close(model("bernoulli").fit(training, "y").predict_proba(table), expected)


def test_a_column_named_like_a_part_of_a_date_is_read():
    model = NaiveBayes().fit({"day": DAYS, "day (month)": list("uuuvvv")}, Y)
    close(model.predict_one({"day (month)": "u"})["a"], 0.8)


@pytest.mark.parametrize("name", ["*", "^a.*$"])
def test_a_name_is_not_a_pattern(name):
    frame = pl.DataFrame({name: list("uuuvvv")})
    close(NaiveBayes().fit(frame, Y).predict_proba(frame)[0, 0], 0.8)


def test_a_column_of_a_multiindex_can_be_declared():
    frame = pd.DataFrame({("a", "x"): X[:, 0], ("a", "z"): list("uuuvvv")}, index=[0] * 6)
    close(NaiveBayes({("a", "z"): "ignore"}).fit(frame, Y).predict_proba(frame)[2, 0], AT_THREE)


def test_one_row_is_matched_to_unnamed_columns():
    frame = pd.DataFrame(np.hstack([X, 100 - X]))
    model = NaiveBayes().fit(frame, Y)
    expected = model.predict_proba(frame)[2, 0]
    for row in (frame.iloc[2], {1: 97, 0: 3}, {"p": 3, "q": 97}):
        close(model.predict_one(row)["a"], expected)
        close(model.predict_proba([dict(row)])[0, 0], expected)
    close(model.predict_one({1: 97})["a"], AT_THREE)
    with pytest.raises(InputError, match="matched by position"):
        model.predict_one({"p": 3})


@every_model()
@pytest.mark.parametrize("training", [X, {"x": X[:, 0], "z": list("uuuvvv")}])
def test_an_empty_list_has_no_predictions(model, training):
    assert model().fit(training, Y).predict_proba([]).shape == (0, 2)


def test_durations_and_times_of_day_are_numbers_in_any_form():
    model = NaiveBayes().fit({"x": [timedelta(days) for days in X[:, 0]]}, Y)
    close(model.predict_proba(pl.DataFrame({"x": [timedelta(3)]}))[0, 0], AT_THREE)
    hours = pl.DataFrame({"x": [time(int(hour)) for hour in X[:, 0]]})
    model = NaiveBayes("gaussian").fit(hours, Y)  # So few would be taken for levels.
    close(model.predict_one({"x": time(3)})["a"], AT_THREE)


def test_a_moment_is_one_level_in_any_time_zone():
    moments = [datetime(2020, 1, day, tzinfo=timezone(timedelta(hours=9))) for day in (1, 2)]
    model = NaiveBayes("categorical").fit(pd.DataFrame({"x": np.repeat(moments, 3)}), Y)
    close(model.predict_one({"x": moments[0]})["a"], 0.8)


def test_a_masked_date_is_no_evidence():
    masked = np.ma.array(np.array(DAYS[:1], "datetime64[D]"), mask=True)
    close(NaiveBayes().fit({"x": DAYS}, Y).predict_proba({"x": masked}), 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: NaiveBayes().fit(X[:2], [["a"], ["a", "b"]]), "y differ in length"),
        (lambda: NaiveBayes().fit({"x": X[:, 0], "z": 1}, Y), "'z' is a single value"),
        (lambda: NaiveBayes().fit(X, Y, np.ma.masked_equal(X[:, 0], 7)), "row 6 is blank"),
        (lambda: NaiveBayes().fit(X, Y, [1e200] * 6), "below 1e100"),
        (lambda: NaiveBayes().partial_fit(X, Y, classes=2), "list of labels"),
        (lambda: NaiveBayes().fit(X * 1e130, Y, [1e99] * 6), "row 1 is too large"),
        (lambda: NaiveBayes().fit(X, Y).predict(""), "name of the data is empty"),
        (lambda: NaiveBayes(m=np.ones(2)).fit(X, Y), "m must be a number"),
        (lambda: NaiveBayes("bernoulli").fit({"x": list("uuvvww")}, Y), "'x' has 3 levels"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_named_pipe_is_not_opened_twice(tmp_path):
    model = NaiveBayes().fit({"x": X[:, 0], "z": list("uuuvvv")}, Y)
    os.mkfifo(pipe := tmp_path / "rows.csv")
    threading.Thread(target=pipe.write_text, args=("1.5,u\n6.5,v\n",), daemon=True).start()
    with pytest.raises(InputError, match=r"named pipe.*standard input"):
        model.predict(pipe)


@pytest.mark.parametrize("weight", [1e-200, 1e99])
def test_batches_equal_one_fit_at_any_scale_of_weight(weight):
    model = NaiveBayes(variance_prior=0)
    for rows in ([0, 1, 3], [2, 4, 5]):
        model.partial_fit(X[rows], np.take(Y, rows), sample_weight=[weight] * 3)
    close(model.predict_proba([[3]])[0, 0], AT_THREE)


@every_model()
@pytest.mark.parametrize(("trained", "asked"), [(bool, int), (int, bool)])
def test_true_is_the_level_one(model, trained, asked):
    x = np.repeat([[1], [0]], 30, axis=0)
    fitted = model("categorical").fit(x.astype(trained), np.repeat(Y, 10))
    expected = fitted.predict_proba(x.astype(trained))
    assert expected[0, 0] > 0.9
    close(fitted.predict_proba(x.astype(asked)), expected)
    close(fitted.predict_one({"column_1": asked(1)})["a"], expected[0, 0])
