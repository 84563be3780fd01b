"""Evidence that a person would believe: with columns missing, over dates, and for codes."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss
from support import close

from priorly import BayesClassifier


@pytest.fixture
def random():
    return np.random.default_rng(0)


def fit(table, **settings):
    return BayesClassifier(**settings).fit(table, "y")


def blanked(table, name):
    return table.with_columns(pl.when(False).then(name))


def loss(model, rows):
    return log_loss(rows["y"], model.predict_proba(rows))


def evidence(model, rows, term):
    """Return a term's log odds for True in each row."""
    frame = model.explain(rows).to_frame().filter(term=term)
    return np.diff(frame["evidence"].to_numpy().reshape(-1, 2))[:, 0]


@pytest.mark.parametrize("lacking", ["start", "end", "estimate"])
def test_a_blank_column_costs_about_what_leaving_it_out_would(random, lacking):
    start, d, error = random.normal(size=(3, 8000))
    table = pl.DataFrame({"start": 20 * start, "end": 20 * start + d, "estimate": d + 0.6 * error})
    table = table.with_columns(y=random.logistic(size=8000) < 3 * d)
    train, new = table[:4000], table[4000:]
    model, without = fit(train), fit(train.drop(lacking))
    assert model.score(blanked(new, lacking)) > without.score(new) - 0.015
    assert loss(model, blanked(new, lacking)) < 1.08 * loss(without, new)


@pytest.mark.parametrize("as_levels", [False, True])
def test_an_unseen_level_in_a_minor_column_spares_an_interaction(random, as_levels):
    (a, b), minor = random.normal(size=(2, 6000)), random.integers(3, size=6000)
    y = random.logistic(size=6000) < np.where(a * b > 0, 2.7, -2.7) + 0.4 * (minor - 1)
    table = pl.DataFrame({"a": a, "b": b, "minor": np.array(list("uvw"))[minor], "y": y})
    if as_levels:
        table = table.with_columns(pl.col("a", "b").sign().cast(pl.String))
    model, new = fit(table[:3000]), table[3000:]
    assert model.score(new.with_columns(minor=pl.lit("new"))) > 0.92


def customers(random, n_rows=7000):
    """Tenure and charges overlap; eight columns say "no internet"; eleven totals are blank."""
    tenure, monthly = random.integers(0, 73, n_rows), random.uniform(20, 110, n_rows)
    online = random.random(n_rows) < 0.8
    extras = np.where(online, random.choice(["Yes", "No"], (7, n_rows)), "No internet")
    log_odds = -2.2 - 0.8 * np.log1p(tenure) + 0.02 * monthly + 2 * online
    total = np.where(np.arange(n_rows) < 11, np.nan, tenure * monthly)
    y = (random.logistic(size=n_rows) < log_odds) & ~np.isnan(total)
    table = pl.DataFrame({f"extra{j}": column for j, column in enumerate(extras)})
    return table.with_columns(tenure=tenure, monthly=monthly, total=total, online=online, y=y)


def test_a_few_blanks_do_not_speak_for_a_row_with_nothing_known(random):
    model = fit(customers(random))
    close(model.predict_one({})[True], model.class_prior_[1])


def test_one_of_many_columns_that_agree_moves_little(random):
    table = customers(random)
    model, offline = fit(table), table.filter(~pl.col("online"))
    before, after = (
        model.predict_proba(rows)[:, 1].mean()
        for rows in (offline, offline.with_columns(extra3=pl.lit("No")))
    )
    assert abs(after - before) < 0.02


@pytest.mark.parametrize("interactions", [False, True])
def test_overlapping_columns_do_not_reverse_each_other(random, interactions):
    table = customers(random)
    model = fit(table, interactions=interactions)
    assert (evidence(model, table.filter(pl.col("tenure") <= 3), "tenure") > 0).all()


def test_a_curve_is_smooth_and_a_column_of_noise_says_nearly_nothing(random):
    amount, other = random.lognormal(8, 0.7, 1000), random.normal(size=1000)
    y = random.logistic(size=1000) < 0.8 * np.log(amount / 3000) + other - 1
    noise = pl.Series(random.integers(40, size=1000)).cast(pl.String) + "x"
    table = pl.DataFrame({"amount": amount, "other": other, "noise": noise, "y": y})
    model = fit(table)
    swept = table[[0] * 400].with_columns(amount=np.linspace(amount.min(), amount.max(), 400))
    steps = np.diff(model.predict_proba(swept)[:, 1])
    assert np.count_nonzero(np.diff(np.sign(steps[steps != 0]))) <= 4
    assert np.abs(evidence(model, table, "noise")).mean() < 0.05


def bookings(random, first):
    booked = np.datetime64(first) + random.integers(730, size=4000)
    gap = random.integers(120, size=4000)
    y = random.logistic(size=4000) < (gap - 60) / 12
    return pl.DataFrame({"booked": booked, "arrival": booked + gap, "y": y})


def test_the_gap_between_dates_holds_years_later_and_is_named(random):
    model = fit(bookings(random, "2020-01-01"))
    now, later = (bookings(random, first) for first in ("2020-01-01", "2025-01-01"))
    assert model.score(later) > model.score(now) - 0.02 > 0.83
    assert loss(model, later) < 1.1 * loss(model, now)
    row = {"booked": datetime(2021, 3, 1), "arrival": datetime(2021, 3, 1) + timedelta(111)}
    assert model.reasons([row], 1).item().startswith("arrival less booked = 111 days")


def test_numeric_codes_with_no_order_do_as_well_as_levels(random):
    codes, which = random.permutation(90_000)[:2000] + 10_000, random.integers(2000, size=30_000)
    y = random.logistic(size=30_000) < random.normal(0, 2, 2000)[which]
    table = pl.DataFrame({"code": codes[which], "x": random.normal(size=30_000), "y": y})
    inferred, declared = (
        loss(fit(table[:20_000], columns=kinds), table[20_000:])
        for kinds in (None, {"code": "categorical"})
    )
    assert inferred < 1.01 * declared < 0.52


def test_the_order_of_the_columns_does_not_matter(random):
    table = customers(random, 2000).with_columns(y=pl.col("y") ^ (pl.col("tenure") % 24 < 4))
    model, reversed_ = fit(table), fit(table.select(table.columns[::-1]))
    close(reversed_.predict_proba(table), model.predict_proba(table), 1e-6)


def test_with_pairs_no_three_columns_interact(random):
    x = random.normal(size=(3, 4000))
    table = pl.DataFrame(x.T, list("abc")).with_columns(y=x[0] * x[1] + x[0] * x[1] * x[2] > 0)
    model = fit(table, interactions="pairs")
    corners = pl.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T * 3.0 - 1.5, list("abc"))
    log_odds = np.diff(model.predict_joint_log_proba(corners)).reshape(2, 2, 2)
    second = np.diff(np.diff(log_odds, axis=0), axis=1)
    assert np.abs(second).min() > 2
    assert np.abs(np.diff(second)).max() < 1e-9
    assert "a & b" in {line.term for line in model.explain(corners)[0].lines}


def test_a_text_is_a_stage_and_leaves_a_column_its_credit(random):
    is_woman, serial = random.random(900) < 0.4, random.integers(300, size=900)
    titles = np.where(random.random(900) < 0.9, is_woman, ~is_woman)
    names = [
        f"{'Mrs' if t else 'Mr'} John Henry w{s}x" for t, s in zip(titles, serial, strict=True)
    ]
    y = random.logistic(size=900) < 3 * is_woman - 1.5
    table = pl.DataFrame({"name": names, "woman": is_woman, "y": y})
    model, alone = (fit(t, columns={"name": "text"}) for t in (table, table.drop("woman")))
    shares = dict(model.importance().select("column", "share").rows())
    assert shares["woman"] > 0.9
    assert model.stages_["stage"][:2].to_list() == ["text", "main effects"]
    assert 0.1 < alone.stages_.filter(stage="text")["gain"].item() < 0.25
