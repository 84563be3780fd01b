"""Every labelled row is learned, and the labels are never a feature."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import CLASSICAL, close, every_model, mixed_table

import priorly
from priorly import InputError, NaiveBayes
from priorly.cli import main


@pytest.mark.parametrize("labels", [("1", "2"), ("true", "false"), ("0.5", "10")])
@pytest.mark.parametrize("n_new", [1, 30])
@every_model()
def test_an_update_learns_a_word_among_other_labels(model, labels, n_new, tmp_path):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    old.write_text("x,y\n" + "".join(f"{n % 7},{labels[n % 2]}\n" for n in range(20)))
    new.write_text(f"x,y\n4,{labels[0]}\n5,n/a\n" + "9, other\n" * n_new)
    model().fit(old, "y").save(tmp_path / "m")
    with pytest.warns(priorly.DataWarning, match="1 row without a label"):
        updated = priorly.load(tmp_path / "m").partial_fit(new, "y")
    counts = dict(zip(updated.classes_, updated.class_count_, strict=True))
    assert counts == {labels[0]: 11, labels[1]: 10, "other": n_new}
    updated.forget(old, "y")
    assert updated.class_count_.sum() == 1 + n_new


@pytest.mark.parametrize("format", ["csv", "parquet", "ndjson"])
@every_model()
def test_a_rare_word_late_in_a_file_of_numbers_is_a_class(model, format, monkeypatch, tmp_path):
    monkeypatch.setattr("priorly.io.base.BATCH_ROWS", 700)
    y = [str(n % 3 * 5) for n in range(3000)]
    y[2501] = "other"
    table, path = pl.DataFrame({"c": ["u", "v", "w"] * 1000, "y": y}), tmp_path / f"t.{format}"
    getattr(table, f"write_{format}")(path)
    streamed, whole = model().fit(path, "y"), model().fit(table, "y")
    assert streamed.classes_.tolist() == ["0", "10", "5", "other"]
    close(streamed.predict_proba(table[:3]), whole.predict_proba(table[:3]), 1e-7)
    assert main(["evaluate", str(path), "-t", "y", "--model", model.spec.name]) == 0


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
@every_model()
def test_labels_taken_from_the_table_are_not_a_feature(model, frame):
    table = frame(mixed_table().select("colour", "member", "y").to_dict(as_series=False))
    fitted = model().fit(table, table["y"])
    assert list(fitted.kinds_) == ["colour", "member"]
    close(fitted.predict_proba(table), model().fit(table, "y").predict_proba(table))


def test_a_column_stays_if_the_labels_only_have_its_name():
    table = mixed_table(blanks=0).select("size", "colour")
    assert "size" in NaiveBayes().fit(table, table["size"] > 1).kinds_


@pytest.mark.parametrize("model", CLASSICAL)
def test_score_takes_labels_as_fit_does(model, tmp_path):
    table = mixed_table().drop("note").with_columns(w=pl.int_range(120) % 3)
    fitted = model().fit(table.drop("w"), "y")
    right = fitted.predict(table) == table["y"].to_numpy()
    table.write_parquet(tmp_path / "t.parquet")
    close(fitted.score(table.drop("y"), table["y"].to_list()), right.mean())
    close(fitted.score(tmp_path / "t.parquet"), right.mean())
    close(fitted.score(table.lazy(), "y", "w"), right @ table["w"].to_numpy() / 120)
    assert fitted.score(table, ["unseen"] * 120) == 0
    with pytest.raises(InputError, match="nothing to score"):
        fitted.score(table[:0])


@every_model()
def test_a_test_file_may_hold_the_identifiers_that_training_left_out(model, tmp_path):
    table = mixed_table().with_row_index("id").with_columns(key=pl.format("k{}", "id"))
    table.write_csv(tmp_path / "t.csv")
    fitted = model().fit(table, "y")
    from_file = priorly.evaluate(fitted, test=tmp_path / "t.csv")
    close(from_file.log_loss, priorly.evaluate(fitted, test=table).log_loss)


@pytest.mark.parametrize("n_rows", [150, 3000])
def test_a_word_does_not_make_classes_of_prices(n_rows, tmp_path):
    rows = "".join(f"{n % 7},{n * 1.37:.2f}\n" for n in range(n_rows))
    (tmp_path / "t.csv").write_text(f"x,y\n{rows}3,POA\n")
    with pytest.raises(InputError, match="continuous"):
        NaiveBayes().fit(tmp_path / "t.csv", "y")


def test_test_rows_may_have_a_class_each():
    y = np.arange(1500) % 300
    X = np.random.default_rng(0).normal(size=(1500, 3)) + y[:, None]
    model = NaiveBayes().fit(X[300:], y[300:])
    right = np.mean(model.predict(X[:300]) == y[:300])
    close(model.score(X[:300], y[:300]), right)


def test_the_class_that_was_never_learned_is_named(tmp_path):
    (tmp_path / "old.csv").write_text("x,y\n1,1\n2,2\n3,10\n")
    (tmp_path / "new.csv").write_text("x,y\n1,1\n2,2\n3,maybe\n")
    with pytest.raises(InputError, match="the class 'maybe'"):
        NaiveBayes().fit(tmp_path / "old.csv", "y").forget(tmp_path / "new.csv", "y")


@pytest.mark.filterwarnings("ignore:A column-vector")
def test_labels_from_a_numbered_column_or_a_frame_of_one_are_not_a_feature():
    numbered = pd.DataFrame({0: [1.0, 2, 3, 5], 1: [0.5, 0.1, 0.2, 0.7], 2: [0, 0, 1, 1]})
    model = NaiveBayes().fit(numbered, numbered[2])
    assert list(model.kinds_) == ["column_1", "column_2"]
    close(model.predict_proba(numbered), model.predict_proba(numbered[[0, 1]]))
    named = numbered.set_axis(["a", "b", "y"], axis=1)
    for table in (named, pl.from_pandas(named)):
        assert list(NaiveBayes().fit(table, table[["y"]]).kinds_) == ["a", "b"]
