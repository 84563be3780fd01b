"""A misspelt key of a dict is an error, and any other extra key is harmless."""

import pytest
from support import close, every_model

from priorly import InputError, NaiveBayes

ROWS = {
    "age": [20, 30, 60, 70, 25, 65],
    "bp": [1.0, 2.5, 3.0, 4.5, 2.0, 5.0],
    "rate": [0.5, 0.25, 2.0, 3.0, 0.75, 2.5],
    "MonthlyCharges": [10.0, 12.5, 80.0, 75.0, 14.0, 70.5],
    "home_type": ["rent", "rent", "own", "own", "own", "rent"],
    "ages": [*"aabbab"],
}
ROW = {name: cells[0] for name, cells in ROWS.items() if name != "ages"}
MODEL = NaiveBayes().fit(ROWS, "ages")
WAYS = {
    "predict_one": MODEL.predict_one,
    "dicts": lambda row: MODEL.predict([row, row]),
    "some dicts": lambda row: MODEL.predict([ROW, row]),
    "explain": MODEL.explain,
    "what_if": MODEL.what_if,
    "score": lambda row: MODEL.score([row], ["a"]),
    "update": lambda row: MODEL.fit_alike([row], ["a"]),
}


def without(name):
    return {key: value for key, value in ROW.items() if key != name}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("aeg", "age"),
        ("gae", "age"),
        ("agw", "age"),
        ("ag", "age"),
        ("AGEE", "age"),
        ("pb", "bp"),
        ("b.p.", "bp"),
        ("monthly_charges", "MonthlyCharges"),
        ("MONTHLY-CHARGE", "MonthlyCharges"),
        ("homeType", "home_type"),
        ("hoem_type", "home_type"),
    ],
)
def test_a_misspelt_key_is_an_error_that_names_both(way, key, name):
    with pytest.raises(InputError, match=f"no column '{key}'.*'{name}'"):
        WAYS[way](without(name) | {key: ROW[name]})


@pytest.mark.parametrize(
    ("key", "absent"),
    [("id", "bp"), ("ip", "bp"), ("date", "rate"), ("name", "age"), ("ages", "age"), ("aeg", "bp")],
)
def test_another_extra_key_is_harmless(key, absent):
    row = without(absent)
    expected = list(MODEL.predict_one(row).values())
    close(list(MODEL.predict_one(row | {key: "a"}).values()), expected)
    close(MODEL.predict_proba([row | {key: "a"}, ROW])[0], expected)


def test_a_column_given_as_none_is_not_absent():
    row = ROW | {"age": None, "wage": 3}
    expected = list(MODEL.predict_one(without("age")).values())
    close(list(MODEL.predict_one(row).values()), expected)
    close(MODEL.predict_proba([row])[0], expected)
    close(MODEL.predict_proba([row, ROW | {"wage": 4}])[0], expected)


@every_model()
def test_a_key_in_another_case_is_the_column(model):
    fitted = model().fit(ROWS, "ages")
    respelt = {name.upper().replace("_", " "): value for name, value in ROW.items()}
    assert fitted.predict_one(respelt) == fitted.predict_one(ROW)
