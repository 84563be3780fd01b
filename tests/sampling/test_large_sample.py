"""The default model's sample: its size, and that it is the same however the rows arrive."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from priorly import BayesClassifier
from priorly.data.batches import SchemaHints
from priorly.data.labelled_data import Data
from priorly.default_model import spec
from priorly.sampling import priority_sample
from priorly.sampling.equal_keys import count_distinct, groups, in_order
from priorly.sampling.large_sample import large_sample
from priorly.sampling.priority_sample import Admission, PrioritySample
from priorly.sampling.row_keys import row_keys
from priorly.utils.reduction import tree_reduce


def table(n_rows, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "a": random.normal(size=n_rows),
            "b": random.normal(size=n_rows),
            "colour": random.choice(["red", "green", "blue"], n_rows),
            "y": random.choice(["p", "q", "rare"], n_rows, p=[0.7, 0.29, 0.01]),
        }
    )


def batches(X, y="y", weight=None):
    return Data(X, y, weight).batches(SchemaHints())


def drawn(X, weight=None, columns=None):
    return large_sample(Data(X, "y", weight), SchemaHints(declared=columns))


def contents(sample):
    rows, labels = sample.rows, sample.labels
    np.testing.assert_array_equal(sample.keys, row_keys(rows))
    per_row = rows.numbers(("a", "b")), labels.codes, labels.weights, sample.counts, sample.listings
    return [x.tolist() for x in per_row], rows.texts("colour"), sample.n_rows, sample.complete


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("priorly.io.base.BATCH_ROWS", 200)


@pytest.mark.parametrize("room", [500, 501, 502, 4000, 10_000])
@pytest.mark.parametrize("weight", [None, "w"])
def test_order_and_batching_do_not_change_the_sample(monkeypatch, small_batches, room, weight):
    monkeypatch.setattr(priority_sample, "MAX_ROWS", room)
    frame = table(6000)
    if weight:
        frame = frame.with_columns(w=np.random.default_rng(1).integers(1, 9, 6000) / 2)
    whole = drawn(frame, weight)
    assert min(room, 6000) - 2 < whole.rows.n_rows <= room
    for ordered in (frame, frame.sort("y"), frame.sort("y", descending=True)):
        assert contents(drawn(ordered.lazy(), weight)) == contents(whole)
        parts = (PrioritySample.of(b, large=True) for b in batches(ordered.lazy(), weight=weight))
        assert contents(tree_reduce(parts, PrioritySample.plus)) == contents(whole)


def test_dask_draws_the_same_sample(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    from priorly.distributed.dask_frames import FrameExecutor

    monkeypatch.setattr(priority_sample, "MAX_ROWS", 700)
    frame = table(3000)
    data = Data(dd.from_pandas(frame.to_pandas(), npartitions=9), "y", executor=FrameExecutor())
    assert contents(large_sample(data, SchemaHints())) == contents(drawn(frame))


def test_a_full_sample_admits_few_rows_but_every_copy_of_its_own(monkeypatch):
    monkeypatch.setattr(priority_sample, "MAX_ROWS", 300)
    common = table(1, seed=5).with_columns(y=pl.lit("p"))
    held = drawn(pl.concat([table(20_000), *[common] * 1000]))
    (batch,) = batches(pl.concat([table(250, seed=1), common]))
    admitted = PrioritySample.of(batch, large=True, admission=Admission.of(held))
    assert admitted.rows.n_rows < 15
    assert held.plus(admitted).counts.max() == 1001
    assert contents(held.plus(admitted)) == contents(held.plus(PrioritySample.of(batch)))


def test_a_column_that_starts_blank_joins_a_sample_in_its_buffer(monkeypatch, small_batches):
    monkeypatch.setattr(priority_sample, "MAX_ROWS", 2000)
    frame = table(2000).with_columns(a=pl.when(pl.int_range(2000) >= 1200).then("a"))
    sample = drawn(frame.lazy())
    np.testing.assert_array_equal(sample.keys, drawn(frame).keys)
    np.testing.assert_array_equal(sample.keys, row_keys(sample.rows))


def test_capacity_follows_the_size_of_a_row():
    def capacity(X, large=True):
        (batch,) = batches(X, np.arange(10) % 2)
        return PrioritySample.of(batch, large=large).capacity

    assert capacity(np.ones((10, 3))) == 1_000_000
    assert capacity(np.ones((10, 3)), large=False) == 50_000
    assert capacity(np.ones((10, 100))) == 20_000_000 // 203
    assert capacity(np.ones((10, 5000))) == 4000
    assert capacity({f"c{j}": ["a", "b"] * 5 for j in range(100)}) == 20_000_000 // 103
    assert capacity({"text": ["a sentence of some words"] * 10}) == 50_000
    assert capacity(sparse.eye_array(10, 5000)) == 50_000


def test_many_levels_make_the_sample_smaller_in_any_order(monkeypatch, small_batches):
    monkeypatch.setattr(priority_sample, "USUAL_ROWS", 100)
    monkeypatch.setattr(priority_sample, "MAX_LEVELS", 400)
    frame = table(3000).with_columns(colour=pl.format("shade{}", pl.int_range(3000) // 3))
    whole = drawn(frame)
    assert 398 < whole.rows.n_rows <= 400
    assert contents(drawn(frame.lazy())) == contents(whole)


def test_a_complete_sample_too_large_to_keep_needs_one_pass_and_gives_importance(monkeypatch):
    frame = table(600).with_columns(y=pl.col("a") + pl.col("b") / 3 > 0)
    kept = BayesClassifier().fit(frame, "y")
    monkeypatch.setattr(spec, "USUAL_ROWS", 599)
    monkeypatch.delattr("priorly.models.model.ModelSpec.of_data")
    dropped = BayesClassifier().fit(frame, "y")
    assert kept.model_.training_rows is not None
    assert dropped.model_.training_rows is None
    np.testing.assert_array_equal(dropped.predict_proba(frame), kept.predict_proba(frame))
    bits = dropped.model_.measured().importance.bits
    assert bits["a"] > 0.3
    assert bits == pytest.approx(kept.model_.measured().importance.bits)


@pytest.mark.parametrize("n_keys", [0, 1, 2, 1000])
def test_hashes_are_sorted_and_grouped_as_numpy_does(n_keys):
    random = np.random.default_rng(0)
    keys = random.choice(random.integers(0, 2**63, 50, np.uint64) * np.uint64(2), n_keys)
    keys += random.integers(0, 3, n_keys, np.uint64)
    order, ascending = in_order(keys)
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
    np.testing.assert_array_equal(ascending, np.sort(keys))
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    assert [x.tolist() for x in groups(keys)] == [first.tolist(), group.tolist()]
    assert count_distinct(keys) == len(first)
