"""Every way into Python reads the cells of `cell_cases` alike."""

import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cell_cases import BLANK, CASES, CODES, UNREADABLE, UNSEEN, near_ties, write
from scipy import sparse
from support import close, every_model

import priorly
from priorly import BayesClassifier, DataWarning, JointBayes, NaiveBayes
from priorly.cli.row_arguments import typed_row
from priorly.data.streams import open_for
from priorly.values.read_options import ReadOptions

every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    models = {}

    def fit(case, estimator):
        if (case.name, estimator) not in models:
            models[case.name, estimator] = case.fit(tmp_path_factory.mktemp("case"), estimator)
        return models[case.name, estimator]

    return fit


def ways_in(model, case, cell, folder):
    """Return, by name, functions that score one cell."""

    def scored(X):
        return lambda: model.predict_proba(X)[0]

    ways = {
        "predict_one": lambda: list(model.predict_one({"x": cell}).values()),
        "explain": lambda: model.explain({"x": cell}).probabilities[0],
        "dicts": scored([{"x": cell}]),
        "pandas": scored(pd.DataFrame({"x": [cell]})),
        "pandas categories": scored(pd.DataFrame({"x": [cell]}, dtype="category")),
        "polars": scored(pl.DataFrame({"x": np.array([cell]) if is_number(cell) else [cell]})),
        "arrow": scored(pa.table({"x": [cell]})),
        "objects": scored(np.array([[cell]], object)),
    }
    if isinstance(cell, str):
        separator = (case.file or {}).get("separator", ",")
        ways["file"] = scored(write(folder / "new.csv", {"x": [cell], "k": ["k"]}, separator))
        ways["COL=VALUE"] = lambda: model.model_.probabilities(
            typed_row(model.model_, [f"x={cell}"])
        )[0]
    else:
        pq.write_table(pa.table({"x": [cell]}), folder / "new.parquet")
        ways["parquet"] = scored(folder / "new.parquet")
    if is_number(cell):
        ways["array"] = scored(np.array([[cell]]))
        ways["sparse"] = scored(sparse.csr_array(np.array([[cell]])))
    return ways


def is_number(cell):
    return isinstance(cell, int | float | np.number)


@every_case
@pytest.mark.parametrize("estimator", [NaiveBayes, BayesClassifier])
def test_every_way_in(case, estimator, fitted, tmp_path):
    model, wrong = fitted(case, estimator), []
    for cell, meaning in [*case.cells.items(), *case.objects, *case.whole_columns.items()]:
        expected = case.expected(model, meaning)
        for way, score in ways_in(model, case, cell, tmp_path).items():
            with warnings.catch_warnings(record=True) as said:
                warnings.simplefilter("always", DataWarning)
                try:
                    right = np.allclose(score(), expected, rtol=0, atol=1e-9)
                    right &= bool(said) == (meaning == UNREADABLE)
                except priorly.InputError:
                    right = meaning == UNREADABLE
            wrong += [] if right else [(cell, way)]
    assert wrong == []


@every_case
def test_the_meanings_in_a_case_give_different_answers(case, fitted):
    """Otherwise the other tests could not tell a wrong reading from the right one."""
    model = fitted(case, BayesClassifier)
    meanings = {*case.cells.values(), *(meaning for _, meaning in case.objects), BLANK}
    answers = {round(case.expected(model, m)[0], 9) for m in meanings - {BLANK, UNSEEN, UNREADABLE}}
    assert answers and round(case.expected(model, BLANK)[0], 9) not in answers
    if UNSEEN in meanings:
        assert case.expected(model, UNSEEN) != pytest.approx(case.expected(model, BLANK))


@every_case
@pytest.mark.parametrize("estimator", [NaiveBayes, BayesClassifier, JointBayes])
def test_a_cell_means_the_same_beside_any_other(case, estimator, fitted):
    model = fitted(case, estimator)
    cells = [c for c, meaning in [*case.cells.items(), *case.objects] if meaning != UNREADABLE]
    alone = [list(model.predict_one({"x": cell}).values()) for cell in cells]
    for common in cells:
        together = model.predict_proba({"x": [common] * 2 + cells})
        close(together[2:], alone)


@every_case
@pytest.mark.parametrize("estimator", [NaiveBayes, JointBayes])
def test_updates_read_cells_as_predictions_do(case, estimator, fitted):
    model = fitted(case, estimator)
    is_frame_of_text = case.file is None and model.model_.schema.formats["x"].type == "label"
    for cell, meaning in [*case.cells.items(), *case.objects]:
        # A frame's "?" is a level in whichever batch it comes, as is "12%" in a joint table.
        is_level = is_frame_of_text and (meaning not in case.training)
        if meaning in (UNSEEN, UNREADABLE) or is_level:
            continue
        frame, clean = pd.DataFrame({"x": [cell]}), {"x": [None if meaning == BLANK else meaning]}
        updated, twin = (deepcopy(model).partial_fit(X, ["a"]) for X in (frame, clean))
        for value in (meaning, BLANK):
            close(case.expected(updated, value), case.expected(twin, value))
        close(case.expected(twin.forget(frame, ["a"]), meaning), case.expected(model, meaning))
        assert model.score(frame, ["a"]) == model.score(clean, ["a"])


def test_probabilities_equal_but_for_rounding_give_the_first_class():
    for model, row in near_ties():
        assert model.predict([row]).tolist() == model.decide([row]).tolist() == ["a"]
        assert model.decide([row], threshold={"a": 0.3, "b": 0.3}).tolist() == ["a"]
        assert model.explain(row).chosen.tolist() == [0]


@every_model()
def test_missing_codes_hold_for_every_way_in_and_for_updates(model, tmp_path):
    random = np.random.default_rng(0)
    y = np.arange(600) % 2
    x = np.round(random.normal(3, 1, (600, 3)) + y[:, None]).astype(int)
    frame = pd.DataFrame(
        np.where(random.random(x.shape) < 0.2, -9 + y[:, None], x), columns=[*"uvw"]
    )
    first, second = (tmp_path / "first.csv", tmp_path / "second.csv")
    frame.assign(y=y)[:300].to_csv(first, index=False)
    frame.assign(y=y)[300:].to_csv(second, index=False)
    source = open_for(first, None, options=ReadOptions(missing=["-9", "-8"]))
    fitted, new = model().fit(source, "y"), frame[300:]
    expected = fitted.predict_proba(second)
    close(fitted.predict_proba(new.where(new > -8)), expected)
    partitions = pytest.importorskip("dask.dataframe").from_pandas(new, npartitions=2)
    close(fitted.predict_proba(partitions).compute(scheduler="sync"), expected)
    array, lazy = new.to_numpy(), pl.from_pandas(new).lazy()
    for X in (new, new.astype(str), lazy, array, array * 1.0, sparse.csr_array(array)):
        close(fitted.predict_proba(X), expected)
        updated = deepcopy(fitted).partial_fit(X, y[300:])
        close(
            updated.predict_proba(second),
            deepcopy(fitted).partial_fit(second, "y").predict_proba(second),
        )


def test_what_if_reads_the_row_and_the_values_to_try(fitted):
    model = fitted(next(c for c in CASES if c.name == "missing codes among numbers"), NaiveBayes)
    assert model.what_if({"x": -9}).equals(model.what_if({"x": None}))
    model = fitted(next(c for c in CASES if c.name == "the levels yes and no"), NaiveBayes)
    assert model.what_if({"x": "No phone"}, {"x": [True]})["new_value"].to_list() == ["Yes"]


def test_a_column_of_serial_dates_is_refused(fitted):
    model = fitted(next(c for c in CASES if c.name == "dates from a frame"), NaiveBayes)
    serials = np.array([[45322], [45323]])
    for X in (serials, pd.DataFrame({"x": serials[:, 0]}), [{"x": "45322"}, {"x": "45323"}]):
        with pytest.raises(priorly.InputError, match=r"'x' should hold dates.*45322"):
            model.predict(X)


@pytest.mark.parametrize("cells", [["red", "blue", "red", "?"], [1, 2, 1, "3+"]])
def test_a_frame_keeps_its_levels_in_whichever_batch_they_come(cells):
    y, new = [0, 1, 1, 0], {"x": cells}
    whole = JointBayes().fit(new, y)
    first, rest = JointBayes().fit({"x": cells[:3]}, y[:3]), ({"x": cells[3:]}, y[3:])
    for model in (first.merge(JointBayes().fit(*rest)), first.partial_fit(*rest)):
        close(model.predict_proba(new), whole.predict_proba(new))
        assert model.predict_one({"x": cells[3]}) == {0: 1, 1: 0}


@pytest.mark.parametrize("estimator", [NaiveBayes, JointBayes, BayesClassifier])
@pytest.mark.parametrize("case", [c for c in CASES if c.file == CODES], ids=lambda case: case.name)
def test_a_column_that_was_blank_in_training_keeps_its_missing_codes(case, estimator, tmp_path):
    x, y = case.rows()
    first = write(tmp_path / "first.csv", {"x": ["-9", ""] * 4, "y": [*"aabb"] * 2})
    source = open_for(first, None, case.columns, ReadOptions(**case.file))
    frame = pd.DataFrame({"x": x})
    numbers, file = frame.astype(float), write(tmp_path / "new.csv", {"x": x, "y": y})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        blank = estimator(columns=case.columns).fit(source, "y")
        close(blank.predict_proba(numbers), 0.5)
        blank.partial_fit({"x": [-9, -8]}, ["a", "b"])
        expected = deepcopy(blank).partial_fit(numbers.where(numbers > 0), y).predict_proba(numbers)
        for X, labels in ((file, "y"), (numbers, y), (numbers.to_numpy(), y), (frame, y)):
            updated = deepcopy(blank).partial_fit(X, labels)
            close(updated.predict_proba(numbers), expected)
            assert updated.predict_one({"x": -8}) == updated.predict_one({"x": None})


@pytest.mark.parametrize("estimator", [NaiveBayes, JointBayes])
def test_an_update_that_has_both_spellings_keeps_them_apart(estimator):
    x, y = ["ab", "cd", "ab", "AB", "AB"], [0, 1, 0, 1, 1]
    updated = estimator().fit({"x": x[:2]}, y[:2]).partial_fit({"x": x[2:]}, y[2:])
    close(updated.predict_proba({"x": x}), estimator().fit({"x": x}, y).predict_proba({"x": x}))


@every_model()
def test_a_column_of_fractions_is_refused_where_training_had_percentages(model, tmp_path):
    x = np.arange(1, 401) / 4
    file = write(tmp_path / "rates.csv", {"x": [f"{v}%" for v in x], "y": x > 30})
    fitted = model().fit(file, "y")
    for X in (pd.DataFrame({"x": x / 100}), x[:, None] / 100, [{"x": v / 100} for v in x[:9]]):
        with pytest.raises(priorly.InputError, match="'x' held percentages"):
            fitted.predict(X)
    close(fitted.predict_proba(priorly.read_table(file)), fitted.predict_proba(file))
    assert fitted.predict_one({"x": 0.5}) == fitted.predict_one({"x": "0.5%"})


def test_a_stray_unit_is_unreadable_in_a_frame_as_in_a_file(fitted, tmp_path):
    model = fitted(next(c for c in CASES if c.name == "numbers from a frame"), NaiveBayes)
    new = {"x": ["4 kg", "40 kg", "9 lb"]}
    for X in (new, write(tmp_path / "new.csv", new)):
        with pytest.warns(DataWarning, match="9 lb"):
            close(model.predict_proba(X), model.predict_proba({"x": [4, 40, None]}))


@pytest.mark.parametrize("saved", [False, True])
def test_the_default_model_counts_a_new_spelling_as_its_level(saved, tmp_path):
    levels = {"x": ["2.50", "New York", "other"]}
    training = {"x": levels["x"] * 100}, [1, 0, 0, 1, 0, 1] * 50
    model, twin = (BayesClassifier().fit(*training) for _ in range(2))
    if saved:
        model.save(tmp_path / "model")
        model, twin = (priorly.load(tmp_path / "model") for _ in range(2))
    before, respelt = model.predict_proba(levels), {"x": [2.5, "new york"]}
    twin.partial_fit({"x": levels["x"][:2]}, [0, 1])
    model.partial_fit(respelt, [0, 1])
    close(model.predict_proba(respelt), twin.predict_proba(levels)[:2])
    close(model.forget(respelt, [0, 1]).predict_proba(levels), before)
