"""Data read in batches gives the model of the whole, in bounded memory and linear time."""

from functools import reduce

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import close, every_model, mixed_table

import priorly
from priorly import DataWarning, InputError, JointBayes, NaiveBayes
from priorly.models import limits
from priorly.statistics.counts import LevelCounts
from priorly.terms import text
from priorly.utils.hashing import row_keys
from priorly.utils.reduction import tree_reduce


@pytest.fixture
def in_batches(monkeypatch, tmp_path):
    """Return a function that turns a frame into input of one of the kinds that are streamed."""
    monkeypatch.setattr("priorly.io.base.BATCH_CELLS", 266)

    def convert(table, way="lazy"):
        if way == "lazy":
            return table.lazy()
        for n, part in enumerate(table.iter_slices(100)):
            getattr(part, f"write_{way}")(tmp_path / f"{n:03}.{way}")
        return str(tmp_path / f"*.{way}")

    return convert


every_way = pytest.mark.parametrize("way", ["lazy", "csv", "parquet"])


@every_model()
@every_way
def test_rows_sorted_by_class_give_the_model_of_shuffled_ones(model, way, in_batches):
    table = mixed_table(600).drop("note", "joined")
    streamed = model().fit(in_batches(table.sort("y"), way), "y")
    whole = model().fit(table, "y")
    assert streamed.kinds_ == whole.kinds_
    close(streamed.predict_proba(in_batches(table, way)), whole.predict_proba(table), 1e-7)


@every_way
def test_a_kind_is_not_decided_by_the_first_rows(way, in_batches):
    table = pl.DataFrame(
        {
            "note": ["none"] * 300 + [f"the parcel {n} came late" for n in range(300)],
            "school": ["some college but no degree"] * 300 + ["ba", "ma", "phd"] * 100,
            "y": ["a", "b"] * 300,
        }
    )
    kinds = NaiveBayes().fit(in_batches(table, way), "y").kinds_
    assert kinds == {"note": "text", "school": "categorical"}


def test_ten_times_the_batches_copy_about_ten_times_the_cells():
    def copied(n_parts):
        sizes = []

        def add(a, b):
            sizes.append(len(a) + len(b))
            return np.concatenate([a, b])

        total = tree_reduce((np.array([n]) for n in range(n_parts)), add)
        assert total.tolist() == list(range(n_parts))
        return sum(sizes)

    assert copied(3000) < 15 * copied(300)  # Adding each to the total copies 100 times as many.


@given(st.lists(st.sets(st.sampled_from("abcdABCD")), min_size=1, max_size=5), st.booleans())
def test_counts_add_up_whichever_keys_are_new(parts, loose):
    name = str.lower if loose else str
    parts = [list({name(key): key for key in sorted(part)}.values()) for part in parts]
    counts = [LevelCounts.of(keys, np.ones((len(keys), 1)), loose) for keys in parts]
    total = reduce(lambda a, b: a.plus(b, 1, "x"), counts)
    seen = [name(key) for part in parts for key in part]
    assert list(total.keys) == sorted(set(total.keys))
    assert {name(k): n for k, (n,) in zip(total.keys, total.table, strict=True)} == {
        key: seen.count(key) for key in seen
    }


def customers(n_rows=900):
    table = mixed_table(n_rows).select("colour", "member", "y")
    return table.with_columns(customer=pl.Series([f"c{n // 3}" for n in range(n_rows)]))


@pytest.mark.parametrize("model", [NaiveBayes, JointBayes])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_column_of_too_many_levels_is_left_out(
    model, streamed, in_batches, monkeypatch, tmp_path
):
    monkeypatch.setattr(limits, "MAX_LEVELS", 120)
    table = customers()
    with pytest.warns(DataWarning, match="'customer' has more than 120 levels"):
        fitted = model().fit(in_batches(table) if streamed else table, "y")
        fitted.save(tmp_path / "m.priorly")
        fitted = priorly.load(tmp_path / "m.priorly").forget(table[:50], "y")
        fitted = model().fit(table[:50], "y").merge(fitted)
    assert fitted.kinds_["customer"] == "identifier"
    assert b'"c10"' not in (tmp_path / "m.priorly").read_bytes()
    without = table.drop("customer")
    close(fitted.predict_proba(without), model().fit(without, "y").predict_proba(without))


def test_a_declared_category_keeps_its_levels(in_batches, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 120)
    model = NaiveBayes({"customer": "categorical"}).fit(in_batches(customers()), "y")
    assert model.kinds_["customer"] == "categorical"


def test_a_joint_table_that_copies_the_stream_is_refused(in_batches, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COMBINATIONS", 200)
    with pytest.raises(InputError, match="passed 200 different rows"):
        JointBayes().fit(in_batches(customers()), "y")


def test_rows_that_collide_under_related_multipliers_have_different_keys():
    one = [1955, 2, 1, 3, 7, 2, 3, 3, 7, 3, 5, 1, 3, 9, 7, 8, 4, 1, 10, 5]
    other = [1944, 5, 8, 0, 1, 6, 3, 2, 9, 8, 2, 1, 5, 4, 8, 1, 2, 9, 4, 11]
    assert len(set(row_keys(np.array([one, other], np.int16)))) == 2


def reviews(n_rows, seed=0):
    """Common words that tell the classes apart, and an order number that never comes again."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, n_rows)
    words = (random.zipf(1.5, (n_rows, 5)) + y[:, None]) % 40
    notes = [" ".join([*(f"w{w}" for w in row), f"order{seed}x{n}"]) for n, row in enumerate(words)]
    return pl.DataFrame({"note": notes, "y": y})


@pytest.mark.filterwarnings("ignore:.*rarest were dropped")
class TestVocabulary:
    @pytest.fixture(autouse=True)
    def small(self, monkeypatch):
        monkeypatch.setattr(text, "MAX_WORDS", 200)

    def test_the_rarest_words_go_in_any_order_of_rows(self, in_batches, monkeypatch):
        table, new = reviews(1500), reviews(200, seed=1)
        with pytest.warns(DataWarning, match="more than 200 different words"):
            models = [NaiveBayes().fit(in_batches(t), "y") for t in (table, table.sort("y"))]
        monkeypatch.setattr(text, "MAX_WORDS", 10_000)
        unbounded = NaiveBayes().fit(table, "y")
        exact = words_of(unbounded)
        for model in models:
            counts = words_of(model)
            assert len(counts.keys) <= 200
            short = exact.table.copy()
            short[exact.find(counts.keys)] -= counts.table
            assert short.min() >= 0 and short.sum(axis=1).max() <= counts.max_error
            close(model.predict_proba(new), unbounded.predict_proba(new), 0.03)

    def test_forgetting_leaves_no_word_of_the_forgotten_rows(self):
        table = reviews(1000)
        secret = pl.DataFrame({"note": ["w1 zanzibar zanzibar zanzibar once"], "y": [1]})
        model = NaiveBayes().fit(pl.concat([table, secret]), "y")
        assert "zanzibar" in words_of(model).keys and "once" not in words_of(model).keys
        model.forget(secret, "y")
        fresh = NaiveBayes().fit(table, "y")
        assert words_of(model).keys == words_of(fresh).keys
        close(words_of(model).table, words_of(fresh).table)
        with pytest.raises(InputError, match="never learned"):
            model.forget(secret, "y")
        with pytest.raises(InputError, match="smaller parts"):
            model.forget(table[:500], "y")


def words_of(model):
    return model.model_.statistics["text"].counts[0]


@pytest.mark.parametrize("n_levels", [3, 125, 126, 127, 128, 300, 33_000])
def test_a_joint_table_adds_and_subtracts_as_its_levels_outgrow_a_byte(n_levels):
    few = pl.DataFrame({"a": ["1", "2", None], "b": ["u", "v", "u"], "y": [0, 1, 1]})
    many = pl.DataFrame({"a": map(str, range(n_levels)), "b": "u", "y": np.arange(n_levels) % 2})
    both, model = pl.concat([few, many]), JointBayes("categorical", alpha=1)
    asked = both.tail(300)
    fresh = model.fit(both, "y").predict_proba(asked)
    before = model.fit(few, "y").predict_proba(few)
    close(model.partial_fit(many, "y").predict_proba(asked), fresh)
    close(model.forget(many, "y").predict_proba(few), before)
