"""Explanations, reasons, what-if changes and importance."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from support import CLASSICAL, EXAMPLES, close, mixed_table, summed_evidence

from priorly import BayesClassifier, InputError, JointBayes, LinearDiscriminant, NaiveBayes

MODELS = [*CLASSICAL, BayesClassifier]
DAY = {"tie": "yellow", "breakfast": "bread", "drink": "juice"}


@pytest.fixture(scope="module")
def mood():
    return NaiveBayes(m=3).fit(EXAMPLES / "mood.csv", "mood")


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    return request.param().fit(mixed_table(300), "y")


def test_the_mood_example_shows_its_working(mood):
    text = re.sub(" +", " ", str(mood.explain(DAY)))
    for line in [
        "Prediction: bad, with probability 0.568206.",
        "prior 1.25 to 1 for bad 1.25 to 1",
        "drink = juice 1.6 to 1 for good 1.5 to 1",
        "prior 5/9 from 5 of 9 rows 4/9 from 4 of 9 rows",
        "tie = yellow 1/4 from (1 + 1) / (5 + 3) 2/7 from (1 + 1) / (4 + 3)",
        "breakfast = bread 11/16 from (4 + 1.5) / (5 + 3) 5/14 from (1 + 1.5) / (4 + 3)",
        "product 275/9216 = 0.029839 10/441 = 0.022676",
    ]:
        assert line in text


def test_evidence_adds_up_with_one_prior_per_row_and_class(fitted):
    table = mixed_table(40, seed=1, blanks=0.3)
    frame = fitted.explain(table).to_frame()
    assert frame.columns == ["row", "term", "value", "class", "evidence"]
    assert frame.filter(term="prior").select("row", "class").rows() == [
        (row, label) for row in range(40) for label in "abc"
    ]
    close(summed_evidence(fitted, table), fitted.predict_joint_log_proba(table))


def test_the_printed_odds_end_at_the_prediction(fitted):
    table = mixed_table(12, seed=2)
    explanation, logs = fitted.explain(table), fitted.predict_log_proba(table)
    for row, working in enumerate(explanation):
        odds = logs[row, working.favoured] - logs[row, working.rival]
        close(sum(line.log_odds for line in working.lines), odds)
        assert f"Prediction: {fitted.predict(table)[row]}," in str(working)
    assert "12 rows in all" in str(explanation)


def test_no_rows_explain_to_nothing(fitted):
    empty = mixed_table(5).clear()
    assert fitted.explain(empty).to_frame().shape == (0, 5)
    assert fitted.reasons(empty, 2).shape == (0, 2)
    assert fitted.decide(empty, min_confidence=0.5).shape == (0,)


@pytest.mark.parametrize("kind", MODELS)
def test_a_column_named_prior_is_not_the_prior(kind):
    table = pl.DataFrame({"prior": list("xxxz") * 20, "y": list("aaab") * 20})
    model = kind().fit(table, "y")
    frame = model.explain({"prior": "z"}).to_frame()
    close(frame.filter(term="(prior)")["evidence"], np.log([0.75, 0.25]))
    assert frame.filter(term="prior")["value"].to_list() == ["z", "z"]
    assert model.reasons({"prior": "z"}, 1).item().startswith("prior = z (")


def test_blanks_and_unseen_values_are_named(mood):
    text = str(mood.explain({"tie": "tartan", "drink": "juice"}))
    assert "Blank, so no evidence: breakfast." in text
    assert "Never seen in training, so no evidence: tie = tartan." in text


def test_dates_and_truth_values_are_shown_as_such():
    model = NaiveBayes().fit(mixed_table(), "y")
    explanation = model.explain({"joined": date(2024, 3, 5), "member": True, "visits": 1})
    values = dict(explanation.to_frame().select("term", "value").rows())
    assert [values[n] for n in ("joined", "member", "visits")] == ["2024-03-05", "true", "1"]
    assert re.search(r"joined = 2024-03-05 .* mean 2024-\d\d-\d\d, sd \S+ days", str(explanation))


def test_an_impossible_class_is_ruled_out_and_an_impossible_row_gets_the_prior():
    model = NaiveBayes(alpha=0).fit([["x", "p"], ["x", "p"], ["y", "q"]], ["a", "a", "b"])
    assert "rules out b" in str(model.explain([["x", "p"]]))
    assert model.reasons([["x", "p"]], 1).item() == "column_1 = x (decisive)"
    assert "the prior stands" in str(model.explain([["x", "q"]]))
    assert model.reasons([["x", "q"]], 2).row(0) == ("prior (x2)", None)


def test_a_long_explanation_is_cut_and_its_product_does_not_underflow():
    X = np.random.default_rng(0).normal(size=(20, 900))
    working = NaiveBayes().fit(X, [0, 1] * 10).explain(X[:1])[0]
    assert "888 weaker pieces together" in working.text()
    assert re.search(r"product +\d\.\d+e-\d{3} ", working.text())
    assert "column_900 " in working.text(None)


def test_users_text_stays_text():
    model = NaiveBayes().fit({"<i>": ["<b>\x1b[2J", "z"]}, ["<u>", "&"])
    explanation = model.explain({"<i>": "<b>\x1b[2J"})
    page = explanation._repr_html_()
    assert "&lt;i&gt; = &lt;b&gt;" in page
    assert not re.search("<[iu]>", page)
    assert "\\x1b[2J" in str(explanation)


def test_reasons_are_the_strongest_evidence_against_the_rival(fitted):
    table = mixed_table(60, seed=3)
    explanation, reasons = fitted.explain(table), fitted.reasons(table, 3)
    assert reasons.equals(explanation.reasons(3))
    for working, row in zip(explanation, reasons.rows(), strict=True):
        prior, *lines = working.lines
        wanted = [line for line in (*lines, prior) if line.log_odds > 1e-9][:3]
        said = [reason.rpartition(" (") for reason in row if reason]
        assert [phrase for phrase, _, _ in said] == [line.phrase for line in wanted]
        for (_, _, size), line in zip(said, wanted, strict=True):
            if size.startswith("x"):
                assert float(size[1:-1]) == pytest.approx(np.exp(line.log_odds), rel=0.006)


def test_reasons_follow_the_rule_and_name_words(mood):
    assert mood.reasons(DAY).row(0) == ("breakfast = bread (x1.92)", "prior (x1.25)", None)
    ruled = mood.with_rule(threshold={"good": 0.4})
    assert ruled.reasons(DAY).row(0) == ("drink = juice (x1.6)", "tie = yellow (x1.14)", None)
    spam = NaiveBayes(columns="text").fit({"sms": ["win win now", "see you now"]}, ["spam", "ham"])
    assert spam.reasons({"sms": "Win now!"}, 1).item() == "sms has win (x3)"


def test_sparse_rows_have_the_reasons_of_dense_ones():
    X = np.random.default_rng(0).poisson(0.5, (40, 6))
    model = NaiveBayes(columns="multinomial").fit(X, np.arange(40) % 2)
    assert model.reasons(sparse.csr_array(X)).equals(model.reasons(X))


def test_what_if_gives_the_level_that_flips(mood):
    (change,) = mood.what_if(DAY).to_dicts()
    after = mood.predict_one(DAY | {"breakfast": "fruit"})["bad"]
    assert change == {
        "column": "breakfast",
        "value": "bread",
        "new_value": "fruit",
        "probability": pytest.approx(after),
        "change": pytest.approx(after - 0.568206, abs=1e-6),
        "prediction": "good",
        "flips": True,
    }
    assert mood.what_if(DAY, ["tie", "drink"]).is_empty()


def test_what_if_gives_the_nearest_number_that_flips_under_the_rule():
    model = LinearDiscriminant(shrinkage=0).fit({"x": [1, 2, 3, 5, 6, 7]}, list("aaabbb"))
    assert 4 < float(model.what_if({"x": 2.5})["new_value"].item()) <= 4.1
    edge = 4 + np.log(99) / 6
    strict = model.with_rule(threshold={"b": 0.99})
    assert edge <= float(strict.what_if({"x": 2.5})["new_value"].item()) <= edge + 0.1
    assert model.what_if({"x": 2.5}, {"x": [3, 9, 6]})["new_value"].item() == "6"


def test_every_what_if_comes_true(fitted):
    table, n_changes = mixed_table(3, seed=4, blanks=0).drop("y"), 0
    for row in table.with_columns(note=None).to_dicts():
        for change in fitted.what_if(row, to="b").to_dicts():
            after = fitted.predict_one(row | {change["column"]: change["new_value"]})
            close(after["b"], change["probability"])
            assert change["prediction"] == max(after, key=after.get)
            assert change["change"] > 0
            n_changes += 1
    assert n_changes


def test_what_if_refuses_mistakes(mood):
    with pytest.raises(InputError, match="nearest name is 'tie'"):
        mood.what_if(DAY, ["tye"])
    with pytest.raises(InputError, match="one row"):
        mood.what_if([DAY, DAY])


@pytest.mark.parametrize("kind", MODELS)
def test_importance_ranks_strong_then_weak_then_noise(kind):
    random = np.random.default_rng(0)
    y = random.integers(2, size=1500)
    table = pl.DataFrame(
        {
            "noise": random.integers(3, size=1500),
            "weak": np.where(random.random(1500) < 0.7, y, 1 - y).astype(str),
            "strong": 3 * y + random.binomial(4, 0.5, 1500),
        }
    )
    model = kind().fit(table, y)
    for ranked in (model.importance(), model.importance(table)):
        assert ranked["column"].to_list() == ["strong", "weak", "noise"]
        if kind is not BayesClassifier:  # Only unweighted evidence gives the mutual information.
            assert ranked["bits"][1] == pytest.approx(0.119, abs=0.05)  # 1 - H(0.7)
        assert ranked["bits"][2] < 0.01


def test_importance_covers_text_bags_and_no_columns():
    table = mixed_table().select("note", "mass", "y")
    assert NaiveBayes().fit(table, "y").importance()["column"].to_list() == ["note", "mass"]
    bag = NaiveBayes(columns="multinomial").fit([[3, 3, 0], [3, 3, 1], [3, 3, 9]], [0, 0, 1])
    assert bag.importance()["column"][0] == "column_3"
    assert JointBayes().fit(table.select("y"), "y").importance().is_empty()
