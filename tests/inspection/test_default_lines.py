"""The default model's explanations read as a person would say them, and agree with the data."""

import re
from datetime import date

import numpy as np
import polars as pl
from default_cases import case
from saved_models import SAVED
from scipy.stats import spearmanr
from sklearn.inspection import permutation_importance
from support import close

from priorly import BayesClassifier, NaiveBayes, load
from priorly.inspection.derivation import ADJUSTED
from priorly.terms.value_texts import difference, duration, rounded, with_unit

BOOKING = {
    "booked": date(2023, 1, 5),
    "arrival": date(2023, 2, 15),
    "price": "$1,250.50",
    "paid": "$1,200.10",
    "member": True,
}


def phrases(model, row):
    return {line.phrase for line in model.explain([row])[0].lines}


def test_dates_truths_and_money_are_written_alike_in_every_line():
    model = case("dates")[0]
    said = phrases(model, BOOKING)
    singles = {"booked = 2023-01-05", "price = $1,250.50", "member = true"}
    assert singles <= said
    assert said & {"arrival less booked = 41 days", "booked less arrival = -41 days"}
    assert said & {"price less paid = $50.40", "paid less price = -$50.40"}
    in_pairs = {part for phrase in said if " & " in phrase for part in phrase.split(" & ")}
    assert {"member = true"} < in_pairs <= said
    assert any(re.fullmatch(r"\w+ = 2023-\d\d-\d\d", part) for part in in_pairs)
    for reason in filter(None, model.reasons([BOOKING], 20).row(0)):
        assert reason.rpartition(" (x")[0] in said
    assert "$1,250.50" in model.explain([BOOKING])[0].html(most=None)


def test_a_blank_in_a_pair_and_a_ratio_without_a_divisor_are_named():
    said = phrases(case("dates")[0], BOOKING | {"member": None, "price": 0, "paid": 0})
    assert any("member is blank" in phrase.split(" & ") and " & " in phrase for phrase in said)
    assert {phrase.partition(" = ")[2] for phrase in said if " over " in phrase} == {"0 / 0"}


def test_the_pairs_of_a_format_1_model_show_the_rows_values():
    found = 0
    for path in SAVED.glob("v1/*.priorly"):
        if isinstance(model := load(path), BayesClassifier):
            rows = (
                path.with_suffix(".csv")
                if path.with_suffix(".csv").exists()
                else SAVED / "rows.csv"
            )
            said = {line.phrase for line in model.explain(rows)[0].lines}
            for pair in (phrase for phrase in said if " & " in phrase):
                assert set(pair.split(" & ")) <= said
                found += 1
    assert found


def test_computed_values_are_short():
    assert [duration(days) for days in (1, -41, 2.5 / 24, 1 / 1440, 0, 1234.4)] == [
        *("1 day", "-41 days", "2.5 hours", "1 minute", "0 days", "1234 days")
    ]
    assert [difference(x) for x in (0.3 - 0.1, 1234567.89, -0.0)] == ["0.2", "1234567.89", "0"]
    assert [rounded(x, 4) for x in (1 / 3, 123456.7, 1e300)] == ["0.3333", "123457", "1e+300"]
    units = [("12", "%"), ("3", "kg"), ("-5.5", "€"), ("1000", "USD"), ("0.125", "$")]
    assert [with_unit(*pair) for pair in units] == ["12%", "3 kg", "-€5.50", "1,000 USD", "$0.125"]


def test_counts_are_shown_only_where_they_support_the_line():
    """A drug helps, but is given to the very ill. So by itself it goes with dying."""
    cells = [("ill", "yes", 480, 320), ("ill", "no", 180, 20), ("well", "yes", 10, 190)]
    rows = [
        (state, drug, outcome)
        for state, drug, *sizes in [*cells, ("well", "no", 200, 600)]
        for outcome, size in zip(("died", "lived"), sizes, strict=True)
        for _ in range(size)
    ]
    table = pl.DataFrame(rows, ["state", "drug", "y"], orient="row")
    explained = BayesClassifier().fit(table, "y").explain({"state": "ill", "drug": "yes"})[0]
    _, state, drug = explained.lines
    assert state.log_odds > 0 > drug.log_odds
    assert (state.in_training, drug.in_training) == ("66% of 1,000 such rows", ADJUSTED)
    assert [line["working"]["died"] for line in explained.to_dict()["evidence"][1:]] == [
        *("66% of 1,000 such rows, against 44% of all", ADJUSTED)
    ]
    for shown in (explained.text(), explained.html()):
        for part in ("share of died in training", "44% of 2,000 rows in all", "66% of", ADJUSTED):
            assert part in shown
        assert "49% of" not in shown


def test_with_many_classes_the_counts_are_of_the_two_that_are_compared():
    model, table, _ = case("gaussians")
    n_shown = 0
    for row, colour in zip(model.explain(table[:30]), table["colour"], strict=False):
        (line,) = (line for line in row.lines if line.term == "colour")
        alike = table.filter(pl.col("y").is_in([row.favoured, row.rival]), colour=colour)
        share = (alike["y"] == row.favoured).mean()
        agrees = (share - 0.5) * line.log_odds > 0
        assert line.in_training == (
            f"{share:.0%} of {len(alike)} such rows" if agrees else ADJUSTED
        )
        n_shown += agrees
    assert n_shown


def test_what_if_offers_only_codes_that_exist():
    model, table, _ = case("codes")
    for row in table.head(5).iter_rows(named=True):
        assert float(model.what_if(row, ["manager"])["new_value"].item()) in table["manager"]


def test_the_shares_sum_to_one_and_rank_as_permutation_importance_does():
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 7))
    score = X[:, :4] @ [2, 1, 0.5, 0.25] + 2 * (X[:, 4] > 0) * np.sign(X[:, 5])
    y = score + random.logistic(size=len(X)) > 0
    model = BayesClassifier().fit(X[:4000], y[:4000])
    found = permutation_importance(
        model, X[4000:], y[4000:], scoring="neg_log_loss", random_state=0
    )
    assert spearmanr(model.feature_importances_, found.importances_mean)[0] > 0.85
    frame = model.importance()
    close(frame["share"], frame["bits"] / frame["bits"].sum())
    flat = NaiveBayes().fit({"x": ["u", "v"] * 10}, [0] * 10 + [1] * 10)
    assert flat.importance()["share"].to_list() == [0]
