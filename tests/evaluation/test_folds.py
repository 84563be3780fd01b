"""Cross-validation holds rows out honestly, whatever their order, weights or source."""

import tracemalloc
import weakref

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss
from support import CLASSICAL, EXAMPLES, close, mixed_table

import priorly
from priorly import BayesClassifier, InputError, JointBayes, NaiveBayes, evaluate
from priorly.data import streams
from priorly.data.labelled_data import Data
from priorly.default_model.spec import DefaultSpec
from priorly.evaluation import (
    fold_models,
    quick_estimate,
    sample_of,
    sampling,
    splitters,
)
from priorly.persistence.registry import SPECS
from priorly.sampling import reservoir

MODELS = [*CLASSICAL, BayesClassifier]


def refitted(model, table, splits):
    """The log loss of fitting afresh for each (training, test) mask."""
    p = [model.fit(table.filter(a), "y").predict_proba(table.filter(b)) for a, b in splits]
    return log_loss(pl.concat(table.filter(b) for _, b in splits)["y"], np.vstack(p))


def noise(n_rows, seed=0):
    random = np.random.default_rng(seed)
    columns = {"x": random.normal(size=n_rows), "z": random.normal(size=n_rows)}
    return pl.DataFrame(columns | {"y": np.sort(random.integers(0, 2, n_rows))})


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("priorly.io.base.BATCH_CELLS", 500)


@pytest.mark.parametrize("model", MODELS)
def test_grouped_folds_equal_refitting(model):
    table, group = mixed_table(150), np.arange(150) // 30
    expected = refitted(model(), table, [(group != g, group == g) for g in range(5)])
    close(evaluate(model(), table, "y", group=group, folds=5).log_loss, expected)
    close(evaluate(model(), table.with_columns(g=group), "y", group="G").log_loss, expected)


@pytest.mark.parametrize("model", MODELS)
def test_time_ordered_folds_learn_only_from_the_past(model):
    period = np.arange(160) // 3 % 4
    table, dates = (
        mixed_table(160),
        np.array(["30/01/2024", "02/02/2024", "13/02/2024", "01/03/2024"]),
    )
    expected = refitted(model(), table, [(period < t, period == t) for t in (1, 2, 3)])
    result = evaluate(model(), table.with_columns(when=dates[period]), "y", time="when")
    close(result.log_loss, expected)
    assert result.rows == np.sum(period > 0)
    assert result.method.startswith("3 periods by when")


@pytest.mark.parametrize("model", [NaiveBayes, priorly.QuadraticDiscriminant, BayesClassifier])
@pytest.mark.parametrize("by", ["group", "time"])
def test_batches_give_what_memory_gives(model, by, small_batches, monkeypatch):
    table = mixed_table(240).with_columns(key=np.arange(240) // 7).sort("y")
    expected = evaluate(model(), table, "y", folds=3, **{by: "key"})
    for room in (10**9, 1):  # With no room for statistics, each fold is fitted and scored alone.
        monkeypatch.setattr(fold_models, "_MAX_BYTES", room)
        streamed = evaluate(model(), table.lazy(), "y", folds=3, **{by: "key"})
        close(list(streamed.values()), list(expected.values()))


def test_a_stream_sorted_by_class_is_stratified(small_batches):
    table = mixed_table(900).sort("y")
    result = evaluate(NaiveBayes(), table.lazy(), "y")
    assert result.rows == 900
    assert np.ptp(result.by_fold()["rows"]) <= 12
    close(result.accuracy, evaluate(NaiveBayes(), table, "y").accuracy, 0.01)


def test_rows_that_move_between_passes_are_refused(small_batches):
    random = np.random.default_rng(0)
    shuffled = pl.col("y").map_batches(lambda y: y.gather(random.permutation(len(y))), pl.Int64)
    with pytest.raises(InputError, match="changed their order"):
        evaluate(NaiveBayes(), noise(600).lazy().with_columns(shuffled), "y")


@pytest.mark.parametrize("model", [NaiveBayes, priorly.LinearDiscriminant, BayesClassifier])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_row_number_stays_masked_in_folds(model, lazy, small_batches):
    table = noise(300).with_row_index("n")
    result = evaluate(model(), table.lazy() if lazy else table, "y", folds=3)
    assert result.figures["accuracy"].versus != "better"
    assert result.auc < 0.6


def test_the_column_of_groups_is_a_feature_only_if_declared():
    table = noise(200).with_columns(g=pl.col("y") * 100 + np.arange(200) % 10)
    assert evaluate(NaiveBayes(), table, "y", group="g").figures["accuracy"].versus == "same"
    assert evaluate(NaiveBayes(columns={"g": "gaussian"}), table, "y", group="g").accuracy == 1


def test_groups_stop_a_model_from_recognising_rows_and_widen_intervals():
    table = noise(60).with_row_index("person")[np.arange(60).repeat(20)]
    table = table.with_columns(pl.col("x").round(1), pl.col("z").round(1))
    assert evaluate(JointBayes(), table, "y", group="person").accuracy < 0.6
    grouped = evaluate(NaiveBayes(), table, "y", group="person").figures["accuracy"]
    assert grouped.high - grouped.low > 3 * 2 * 1.96 * np.sqrt(0.25 / 1200)


@pytest.mark.parametrize("most_copies", [1 << 21, 0])
def test_a_table_of_counts_scores_as_its_rows_would(most_copies, monkeypatch):
    monkeypatch.setattr(splitters, "_MAX_COPIES", most_copies)
    table = priorly.read_table(EXAMPLES / "kidney_stones.csv")
    rows = table[np.arange(8).repeat(table["count"].cast(int))].drop("count")
    counted, plain = (
        np.mean([evaluate(JointBayes(), *data, seed=seed).log_loss for seed in range(10)])
        for data in ((table, "outcome", "count"), (rows, "outcome"))
    )
    close(counted, plain, 1e-3 if most_copies else 2e-3)  # Drawn copies are not stratified.
    # Splitting each count evenly would make every fold a copy of the training rows.
    assert counted > evaluate(JointBayes(), rows, "outcome", test=rows).log_loss + 0.003


def test_a_row_with_a_fractional_weight_is_never_on_both_sides():
    table = noise(40).with_columns(w=7.5)
    assert evaluate(JointBayes(), table, "y", "w").auc < 0.6


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("priors", [None, "uniform", [0.5, 0.3, 0.2]])
def test_classes_with_fewer_rows_than_folds(model, priors):
    X, y = [[1], [1], [1], [5], [5], [5], [9]], list("aaabbbc")
    result = evaluate(model(priors=priors), X, y)
    assert (result.rows, result.confusion[2, 2], result.unlearned) == (7, 0, ("c",))


def test_an_outlier_that_subtraction_would_refuse_is_held_out():
    table = noise(60).with_columns(pl.Series("x", [1e15, *np.arange(59) / 2], pl.Float64))
    group = np.arange(60) % 3
    expected = refitted(NaiveBayes(), table, [(group != g, group == g) for g in range(3)])
    close(evaluate(NaiveBayes(), table, "y", group=group).log_loss, expected)


def test_a_plan_that_saw_the_rows_is_not_used():
    table = mixed_table(90)
    planned = BayesClassifier(plan=BayesClassifier().fit(table, "y").plan_)
    results = [evaluate(m, table, "y", folds=3).log_loss for m in (planned, BayesClassifier())]
    assert results[0] == results[1]


@pytest.mark.parametrize("model", [NaiveBayes, BayesClassifier])
def test_past_tosses_are_no_better_than_the_baseline(model):
    tosses = np.random.default_rng(0).choice(["heads", "tails"], 2003)
    table = pl.DataFrame({f"before {i}": tosses[3 - i : 2003 - i] for i in (1, 2, 3)})
    verdict = evaluate(model(), table, tosses[3:]).verdict
    assert "no better than the baseline" in verdict
    assert "Nor does it rank" in verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be"),
        ({"folds": 2.5}, "folds must be"),
        ({"seed": -1}, "seed must be"),
        ({"group": "x", "time": "z"}, "not both"),
        ({"group": "zz"}, "nearest name is 'z'"),
        ({"group": [1] * 20}, "one group"),
        ({"group": [1, 2]}, "has 2 values"),
        ({"group": range(30)}, "has 30 values"),
        ({"time": [1] * 20}, "two different times"),
        ({"time": [*range(19), None]}, "row 20"),
        ({"positive": 7}, "no class 7"),
        ({"test": noise(5), "group": "x"}, "needs none"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(NaiveBayes(), noise(20), "y", **options)


@pytest.mark.parametrize("name", SPECS)
def test_the_quick_estimate_is_held_out(name):
    wide = np.random.default_rng(0).normal(size=(120, 40)).round(1)
    table = pl.DataFrame(wide).with_columns(y=np.arange(120) // 60).with_row_index("n")
    data = sampling(Data(table, "y"))
    estimate = quick_estimate(SPECS[name].of().learn(data), data)
    assert estimate.evaluation.figures["accuracy"].versus != "better"
    assert estimate.lines()[0].startswith("Held-out estimate (")


@pytest.mark.parametrize("name", SPECS)
def test_a_large_fit_is_estimated_from_a_sample_with_no_other_pass(
    name, small_batches, monkeypatch
):
    monkeypatch.setattr(reservoir, "LARGE", (150, 150))
    table, spec = mixed_table(900).sort("y"), SPECS[name].of()
    data = sampling(Data(table.lazy(), "y"))
    model = spec.learn(data)
    monkeypatch.setattr(streams, "_lazy_tables", None)
    estimate = quick_estimate(model, data)
    assert "150 sampled rows" in estimate.evaluation.method
    close(estimate.sample.labels.totals / 150, 1 / 3, 0.08)
    assert name == "joint" or estimate.evaluation.accuracy > 0.75


def test_a_sample_predicts_as_its_rows_do(small_batches):
    table = mixed_table(300).sort("y")
    model = NaiveBayes().fit(table, "y")
    rows = sample_of(model.model_, Data(table.lazy(), "y")).rows
    close(model.model_.probabilities(rows), model.predict_proba(table))


def test_a_fit_of_one_row_says_why_it_has_no_estimate():
    data = Data([[1.0]], ["a"])
    estimate = quick_estimate(SPECS["naive"].of().learn(data), data)
    assert estimate.to_dict() is None
    assert estimate.lines() == ["No held-out estimate. There is only one class."]


def test_too_many_classes_are_refused_before_their_groups_are_tabulated():
    X, y = {"x": np.arange(6000.0)}, [f"class {i // 2}" for i in range(6000)]
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="the limit for an evaluation is 2,000"):
            evaluate(NaiveBayes(), X, y, group=np.arange(6000) % 7)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_large_fold_model_is_freed_before_the_next_is_fitted(monkeypatch):
    monkeypatch.setattr("priorly.evaluation.fold_models._MAX_BYTES", 0)
    learn, earlier, alive = DefaultSpec.learn, [], []

    def watched(spec, data):
        alive.append(sum(statistic() is not None for statistic in earlier))
        model = learn(spec, data)
        earlier.extend(map(weakref.ref, model.statistics.values()))
        return model

    monkeypatch.setattr(DefaultSpec, "learn", watched)
    priorly.evaluate(priorly.BayesClassifier(), mixed_table(), "y", folds=3)
    assert earlier and alive == [0, 0, 0]
