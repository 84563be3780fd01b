"""Monitoring names each planted shift, from a saved model, and is otherwise quiet."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score
from support import ROOT, every_model, mixed_table

from priorly import BayesClassifier, InputError, NaiveBayes, load
from priorly.diagnostics.stability import compare

V1 = ROOT / "tests" / "persistence" / "saved" / "v1"


def loans(n_rows, seed):
    """Borrowers with heavy tails, special codes, a large offset and a trend over two years."""
    random = np.random.default_rng(seed)
    late = np.where(random.random(n_rows) < 0.002, 98, random.poisson(0.25, n_rows))
    used = random.beta(0.5, 1, n_rows) * np.where(random.random(n_rows) < 0.003, 5000, 1)
    income, day = random.lognormal(8.5, 0.7, n_rows).round(), random.integers(0, 730, n_rows)
    odds = late.clip(max=3) + 2 * used.clip(max=1) - 0.3 * np.log(income) + day / 500 - 1.5
    columns = {
        "late": late,
        "utilisation": used,
        "income": pl.Series(np.where(random.random(n_rows) < 0.2, np.nan, income)).fill_nan(None),
        "gauge": 1e12 + random.normal(size=n_rows),
        "opened": np.datetime64("2020-01-01") + day,
        "region": random.choice(["north", "south", "east"], n_rows),
        "y": np.where(random.logistic(size=n_rows) < odds, "bad", "good"),
    }
    return pl.DataFrame(columns)


TRAINING, NEW = loans(6000, 0), loans(1500, 1)


def reloaded(model, folder):
    model.save(folder / "m.priorly")
    return load(folder / "m.priorly")


@pytest.fixture(scope="module", params=[NaiveBayes, BayesClassifier])
def model(request, tmp_path_factory):
    return reloaded(request.param().fit(TRAINING, "y"), tmp_path_factory.mktemp("monitor"))


def drifted(frame):
    return frame.filter(pl.col("column") != "score", status="drifted")["column"].to_list()


def row(frame, column):
    return frame.row(by_predicate=pl.col("column") == column, named=True)


def test_the_index_is_the_textbook_one():
    psi, p_value = compare(np.array([0.5, 0.5]), np.array([0.2, 0.8]), 100, 100)
    assert psi == pytest.approx(0.3 * np.log(0.5 / 0.2) + 0.3 * np.log(0.8 / 0.5))
    exact = chi2_contingency([[50, 50], [20, 80]], False, "log-likelihood").pvalue
    assert exact < p_value < 4 * exact  # The approximation errs toward quiet.


def test_the_index_of_a_normal_shift_is_near_that_of_exact_deciles():
    random = np.random.default_rng(0)
    old, new = random.normal(size=(2000, 1)), random.normal(0.6, size=(5000, 1))
    edges = [-np.inf, *np.quantile(old, np.arange(1, 10) / 10), np.inf]
    a, b = (np.histogram(x, edges)[0] / len(x) for x in (old, new))
    frame = NaiveBayes().fit(old, np.arange(2000) % 2).monitor(new)
    assert row(frame, "column_1")["psi"] == pytest.approx((b - a) @ np.log(b / a), rel=0.1)


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("late", pl.col("late") + 1),
        ("utilisation", pl.col("utilisation") * 0),
        ("income", pl.col("income") / 2),
        ("income", pl.lit(None, float)),
        ("gauge", pl.col("gauge") + 1),
        ("opened", pl.col("opened").dt.offset_by("5y")),
        ("opened", pl.col("opened").dt.offset_by("-5y")),
        ("region", pl.col("region").replace("east", "west")),
    ],
)
def test_a_shift_is_named_by_monitor_and_by_the_warning(model, column, change):
    new = NEW.with_columns(change.alias(column))
    assert drifted(model.monitor(new)) == [column]
    assert model.check(new)[0].columns == (column,)


@pytest.mark.parametrize("size", [20, 60, 400])
def test_unshifted_batches_are_quiet(model, size):
    for seed in range(2, 22):
        assert not [f for f in model.check(loans(size, seed)) if f.kind == "drift"]


def test_next_months_dates_are_shown_but_raise_no_alarm(model):
    later = NEW.with_columns(opened=np.datetime64("2022-01-01") + np.arange(len(NEW)) % 30)
    found = row(model.monitor(later), "opened")
    assert (found["status"], found["unseen"] > 0.8) == ("shifted", True)


def test_blank_and_unseen_shares(model):
    frame = model.monitor(NEW.with_columns(pl.col("region").replace("east", "west")))
    assert row(frame, "region")["unseen"] == pytest.approx((NEW["region"] == "east").mean())
    assert row(frame, "income")["blank"] == pytest.approx(NEW["income"].is_null().mean())
    in_training = TRAINING["income"].is_null().mean()
    assert row(frame, "income")["blank_in_training"] == pytest.approx(in_training)


def test_the_shift_that_moves_the_predictions_comes_first(tmp_path):
    model = reloaded(BayesClassifier().fit(TRAINING, "y"), tmp_path)
    new = NEW.with_columns(pl.col("late") + 1, pl.col("gauge") + 50)
    frame = model.monitor(new)
    assert frame["column"][:3].to_list() == ["score", "late", "gauge"]
    assert row(frame, "score")["status"] == "drifted"
    true_change = (model.predict_proba(new) - model.predict_proba(NEW))[:, 0].mean()
    late = row(frame, "late")
    assert (late["toward"], late["mean_change"]) == ("bad", pytest.approx(true_change, abs=0.02))
    assert row(frame, "gauge")["effect"] < late["effect"] / 5


def test_other_priors_are_not_drift(model):
    assert "drifted" not in model.with_priors({"bad": 0.9, "good": 0.1}).monitor(NEW)["status"]


def test_labels_add_figures_to_the_score(model):
    p = model.predict_proba(NEW)[:, 0]
    score = row(model.monitor(NEW, "y"), "score")
    assert score["auc"] == pytest.approx(roc_auc_score(NEW["y"] == "bad", p))
    assert score["bias"] == pytest.approx(p.mean() - (NEW["y"] == "bad").mean())


def test_weights_count_on_both_sides():
    table = pl.DataFrame({"x": [1.0, 2.0] * 200, "y": list("aabb") * 100, "n": [9, 1] * 200})
    model = NaiveBayes().fit(table, "y", "n")
    assert drifted(model.monitor(table)) == ["x"]
    assert row(model.monitor(table, sample_weight="n"), "x")["psi"] == pytest.approx(0)


@every_model()
def test_every_model_monitors_every_column_it_uses(model, tmp_path):
    fitted = reloaded(model().fit(mixed_table(600), "y"), tmp_path)
    new = mixed_table(400, seed=1)
    frame = fitted.monitor(new, "y")
    assert set(frame["column"]) == {"score", *fitted.model_.used_columns}
    assert frame["psi"].null_count() == 0
    assert not drifted(frame)
    assert drifted(fitted.monitor(new.with_columns(colour=pl.lit("red")))) == ["colour"]


@pytest.mark.parametrize("kind", ["poisson", "multinomial", "bernoulli", "kde", "gaussian"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_numeric_kind(kind, form):
    old, new = np.random.default_rng(0).poisson(0.4, (2, 600, 3)).astype(float)
    model = NaiveBayes(kind).fit(form(old), old[:, 1] > old[:, 0])
    assert not drifted(model.monitor(form(new)))
    new[:, 1] += 1
    frame = model.monitor(form(new))
    assert drifted(frame) == ["column_2"]
    assert row(frame, "column_2")["mean_change"] > 0.1


@pytest.mark.parametrize("estimator", [NaiveBayes, BayesClassifier])
@pytest.mark.parametrize(
    ("change", "what"),
    [
        (pl.col("note") + " " + pl.col("note"), "median length in words"),
        (pl.col("note").str.replace_all("red|fox|sun", "rain"), "share of words like 'rain'"),
        (pl.col("note").str.reverse(), "share of new words"),
    ],
)
def test_text(estimator, change, what, tmp_path):
    model = estimator({"note": "text"}).fit(mixed_table(600)["note", "y"], "y")
    found = row(reloaded(model, tmp_path).monitor(mixed_table(400, 1).select(change)), "note")
    assert (found["status"], found["what"]) == ("drifted", what)


@pytest.mark.parametrize("estimator", [NaiveBayes, BayesClassifier])
def test_a_vector_is_one_column(estimator):
    old, new = np.random.default_rng(0).normal(size=(2, 500, 6))
    model = estimator().fit(pl.DataFrame({"v": old}), old[:, 4] > 0)
    assert not drifted(model.monitor(pl.DataFrame({"v": new})))
    new[:, 4] += 1
    found = row(model.monitor(pl.DataFrame({"v": new})), "v")
    assert (found["status"], found["what"]) == ("drifted", "median at [4]")
    assert found["effect"] > 0.2


def test_a_sorted_stream_is_sampled_as_a_whole(model, monkeypatch):
    monkeypatch.setattr("priorly.io.base.BATCH_CELLS", 1000)
    monkeypatch.setattr("priorly.sampling.reservoir.LARGE", (500, 500))
    assert not drifted(model.monitor(NEW.sort("income").lazy()))


def test_a_column_named_score_is_told_from_the_output():
    table = TRAINING.select("y", score="income")
    frame = NaiveBayes().fit(table, "y").monitor(table)
    assert frame["column"].to_list() == ["score", "score (column)"]


def test_too_few_rows_and_bad_settings(model):
    assert set(model.monitor(NEW[:3])["status"]) == {"unknown"}
    with pytest.raises(InputError, match="no rows to monitor"):
        model.monitor(NEW[:0])
    with pytest.raises(InputError, match="max_psi must be"):
        model.monitor(NEW, max_psi=float("nan"))


@pytest.mark.parametrize("path", sorted(V1.glob("*.priorly")), ids=lambda path: path.stem)
def test_every_format_1_model_can_be_monitored(path):
    model, own = load(path), path.with_suffix(".csv")
    frame = model.monitor(own if own.exists() else mixed_table(200, seed=1))
    assert len(frame) == 1 + len(model.model_.used_columns)
    assert not drifted(frame)


@pytest.mark.parametrize("name", ["naive", "lda", "auto"])
@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("mass", pl.col("mass") + 15),
        ("colour", pl.lit("teal")),
        ("joined", pl.col("joined").dt.offset_by("5y")),
    ],
)
def test_a_format_1_model_goes_by_its_statistics(name, column, change):
    new = mixed_table(200, seed=1).with_columns(change.alias(column))
    assert drifted(load(V1 / f"{name}.priorly").monitor(new)) == [column]
