"""Columns that only number the rows are left out, and measurements that resemble them are kept."""

import warnings

import numpy as np
import polars as pl
import pytest
from support import CLASSICAL, close, every_model

import priorly
from priorly import DataWarning, NaiveBayes
from priorly.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::priorly.DataWarning")
N = 600
RANDOM = np.random.default_rng(0)
Y = np.arange(N) // (N // 2)
TABLE = pl.DataFrame({"x": RANDOM.poisson(3 + 2 * Y), "z": RANDOM.integers(0, 9, N), "y": Y})
ONE_REPEATED = np.where(np.arange(N) == 7, 6, np.arange(N))
SHUFFLED = RANDOM.permutation(N)
IDS = {
    "one repeated": ("thing", ONE_REPEATED),
    "gaps": ("thing", np.cumsum(RANDOM.integers(1, 9, N))),
    "a jump": ("thing", np.arange(N) + 10**6 * Y),
    "falling": ("thing", 9000 - 3 * np.arange(N)),
    "blanks": ("thing", np.where(np.arange(N) % 9, np.arange(N), np.nan)),
    "named": ("customer_id", ONE_REPEATED[SHUFFLED]),
    "codes": ("thing", [f"C{i}" for i in ONE_REPEATED]),
}
WAYS = {
    "plain": lambda t: (t, None),
    "whole weights": lambda t: (t, SHUFFLED % 400 + 50),
    "fractional weights": lambda t: (t, (SHUFFLED + 1) / 1000),
    "twice": lambda t: (pl.concat([t, t]), None),
    "each row five times": lambda t: (t[np.arange(N).repeat(5)], None),
}


def with_ids(case):
    name, values = IDS[case]
    return name, TABLE.with_columns(pl.Series(name, values))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", IDS)
def test_ids_are_left_out(case, way):
    name, table = with_ids(case)
    table, weights = WAYS[way](table)
    for model in (NaiveBayes, priorly.JointBayes):
        fitted, without = (model().fit(t, "y", weights) for t in (table, table.drop(name)))
        assert fitted.kinds_[name] == "identifier"
        close(fitted.predict_proba(table), without.predict_proba(table))


@every_model()
def test_ids_in_a_weighted_file_that_is_named_twice_stay_out_of_a_saved_model(model, tmp_path):
    table = with_ids("one repeated")[1].with_columns(w=SHUFFLED / 7 + 1)
    table.write_csv(path := tmp_path / "t.csv")
    flags = ["--target", "y", "--weight", "w", "--model", model.spec.name]
    assert main(["fit", str(path), str(path), *flags, "-o", str(tmp_path / "m")]) == 0
    loaded = priorly.load(tmp_path / "m")
    assert loaded.kinds_["thing"] == "identifier"
    close(loaded.predict_proba(TABLE), loaded.predict_proba(table))


@every_model()
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("rank", RANDOM.permutation(500) + 1),
        ("thing", RANDOM.permutation(500) + 1),
        ("rank", np.arange(1, 501)),
        ("season", np.arange(1900, 2021)),
    ],
)
def test_a_rank_or_a_year_is_kept(model, name, values):
    y = values > np.median(values)
    table = {name: values, "noise": np.arange(len(y)) % 2}
    fitted = model().fit(table, y)
    assert fitted.kinds_[name] != "identifier"
    assert fitted.score(table, y) > 0.95


@pytest.mark.parametrize("spread", [30, 300, 3_000, 30_000])
def test_a_measurement_that_the_rows_are_sorted_by_is_kept(spread):
    random = np.random.default_rng(spread)
    for _ in range(10):
        income = np.sort(random.normal(10 * spread, spread, N).round())
        assert (
            NaiveBayes().fit(TABLE.with_columns(income=income), "y").kinds_["income"] == "gaussian"
        )


def test_a_date_for_each_row_is_kept():
    table = TABLE.with_columns(when=np.datetime64("2020-01-01") + np.arange(N))
    assert NaiveBayes().fit(table, "y").kinds_["when"] == "date"


@every_model()
def test_popular_codes_that_decide_the_class_are_kept(model):
    codes = np.random.default_rng(0).geometric(0.02, N)
    table = {"product": [f"P{code}" for code in codes], "aisle": codes // 50}
    assert model().fit(table, codes % 2).kinds_["product"] == "categorical"


@pytest.mark.parametrize("model", CLASSICAL)
@pytest.mark.parametrize("stores", [np.arange(100), [f"S{i}" for i in range(100)]])
def test_a_column_comes_back_when_other_rows_repeat_its_values(model, stores):
    months = [
        part.with_columns(store=pl.Series(stores)) for part in TABLE[SHUFFLED].iter_slices(100)
    ]
    first, second = (model().fit(month, "y") for month in months[:2])
    assert first.kinds_["store"] == "identifier"
    whole = model().fit(pl.concat(months[:2]), "y")
    assert whole.kinds_["store"] != "identifier"
    close(first.merge(second).predict_proba(months[2]), whole.predict_proba(months[2]))
    close(
        first.partial_fit(months[1], "y").predict_proba(months[2]), whole.predict_proba(months[2])
    )
    assert first.forget(months[1], "y").kinds_["store"] == "identifier"


def test_numbers_come_back_in_a_saved_model_too(tmp_path):
    first, second = (t.with_row_index("store") for t in TABLE[SHUFFLED].iter_slices(N // 2))
    NaiveBayes().fit(first, "y").save(tmp_path / "m")
    assert priorly.load(tmp_path / "m").partial_fit(second, "y").kinds_["store"] == "gaussian"


@pytest.mark.parametrize("model", CLASSICAL)
@pytest.mark.parametrize("case", ["one repeated", "named", "codes"])
def test_batches_merges_and_forgetting_match_a_fresh_fit(model, case):
    table = with_ids(case)[1].with_columns(w=SHUFFLED / 7 + 1)
    expected = model().fit(table, "y", "w").predict_proba(table)
    batched = model()
    for part in table.iter_slices(40):
        batched.partial_fit(part, "y", sample_weight="w")
    close(batched.predict_proba(table), expected)
    merged = model().fit(table[:200], "y", "w").merge(model().fit(table[200:], "y", "w"))
    close(merged.predict_proba(table), expected)
    rest = model().fit(table[np.sort(SHUFFLED[100:])], "y", "w")
    close(
        merged.forget(table[SHUFFLED[:100]], "y", "w").predict_proba(table),
        rest.predict_proba(table),
    )


def test_a_file_holds_no_account_number(tmp_path):
    accounts = RANDOM.choice(10**9, N, replace=False)
    NaiveBayes().fit(TABLE.with_columns(account_id=accounts), "y").save(tmp_path / "m")
    (serial,) = priorly.load(tmp_path / "m").model_.schema.sketches.values()
    assert serial.confirmed
    assert not len(serial.all_marks)


@every_model("JointBayes")  # To which a blank column is a constant one.
def test_a_column_that_is_left_out_is_warned_of_once(model):
    table = with_ids("one repeated")[1].with_columns(empty=None)[
        np.arange(N).reshape(-1, 2).T.ravel()
    ]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model().fit(table[:400], "y").partial_fit(table[400:], "y").forget(table[400:], "y")
    assert all(issubclass(warning.category, DataWarning) for warning in caught)
    numbering, blank = (str(warning.message) for warning in caught)
    assert "'thing'" in numbering
    assert "'empty'" in blank


@every_model()
def test_folds_do_not_repeat_the_warning(model):
    with pytest.warns(DataWarning, match="'thing'") as caught:
        priorly.evaluate(model(), with_ids("one repeated")[1], "y", folds=2)
    assert len(caught) == 1


def test_the_command_says_it_once(tmp_path, capsys):
    with_ids("gaps")[1].write_csv(tmp_path / "t.csv")
    assert main(["fit", str(tmp_path / "t.csv"), "--target", "y", "-o", str(tmp_path / "m")]) == 0
    assert "".join(capsys.readouterr()).count("thing") == 1


@pytest.mark.parametrize("model", [NaiveBayes, priorly.BayesClassifier])
def test_the_name_tells_shuffled_row_numbers_from_a_sorted_measure(model):
    ids = ["level_0", "Unnamed: 0.1", "CUSTID", "invoice_no", "patient_nbr"]
    measures = {"SalesRank": np.arange(N), "timestamp": 1_700_000_000 + 60 * np.arange(N)}
    measures["education_num"] = SHUFFLED % 16
    kinds = model().fit(TABLE.with_columns(**dict.fromkeys(ids, SHUFFLED), **measures), "y").kinds_
    assert [name for name, kind in kinds.items() if kind == "identifier"] == ids
