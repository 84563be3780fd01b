"""Thresholds, costs, confidence, the top rows, saved rules and new priors."""

import pickle

import numpy as np
import pytest
from support import CLASSICAL, EXAMPLES, close, mixed_table

import priorly
from priorly import InputError, NaiveBayes
from priorly.models.decision_rule import Rule


def decided(p, labels="abc", **rule):
    p = np.array(p, float)
    model = NaiveBayes().fit(np.zeros((p.shape[1], 1)), list(labels)[: p.shape[1]]).model_
    made = Rule.of(model, **rule)
    return made.labels(made.apply(p, model.classes), model.classes).tolist()


@pytest.fixture(scope="module")
def credit():
    return NaiveBayes(columns="categorical").fit(EXAMPLES / "credit.csv", "risk")


def test_the_banks_rule_flags_a_third_and_exactly_a_fifth(credit):
    clients = [{"income": 30, "balance": 40}, {"income": 10, "balance": 30}]
    close(credit.predict_proba(clients)[:, 0], [1 / 3, 1 / 5])
    assert credit.predict(clients).tolist() == ["low", "low"]
    assert credit.decide(clients, threshold={"high": 0.2}).tolist() == ["high", "high"]
    assert credit.decide(clients, threshold={"high": 0.200001}).tolist() == ["high", "low"]
    assert credit.decide(clients, costs={("high", "low"): 4}).tolist() == ["high", "high"]


def test_a_threshold_is_met_whichever_way_the_last_bit_rounds():
    p = [np.nextafter(0.2, 0), 0.2, np.nextafter(0.2, 1), 0.1999999]
    assert decided([[1 - x, x] for x in p], threshold={"b": 0.2}) == ["b", "b", "b", "a"]
    assert decided([[1, 1e-12], [1, 1e-13]], threshold={"b": 1e-12}) == ["b", "a"]


def test_a_high_threshold_withholds_the_likeliest_class():
    assert decided([[0.8, 0.05, 0.15], [0.9, 0.1, 0]], threshold={"a": 0.9}) == ["c", "a"]


def test_of_several_thresholds_the_one_exceeded_most_wins():
    p = [[0.6, 0.3, 0.1], [0.79, 0.21, 0], [0.3, 0.1, 0.6]]
    assert decided(p, threshold={"a": 0.5, "b": 0.2}) == ["b", "a", "c"]
    assert decided([[0.5, 0.5], [0.3, 0.7]], threshold={"a": 0.6, "b": 0.6}) == ["unsure", "b"]


def test_costs_give_the_least_expected_cost():
    random = np.random.default_rng(0)
    p, matrix = random.dirichlet(np.ones(3), 200), random.normal(size=(3, 3))
    best = [min(range(3), key=lambda j: sum(row[i] * matrix[i, j] for i in range(3))) for row in p]
    costs = {("abc"[i], "abc"[j]): cost for (i, j), cost in np.ndenumerate(matrix)}
    assert decided(p, costs=costs) == decided(p, costs=matrix) == ["abc"[j] for j in best]
    assert decided(p, costs=matrix * 1e-12) == decided(p, costs=matrix)


def test_confidence_is_asked_of_the_chosen_class():
    p = [[0.8, 0.2], [0.7, 0.3], [0.1, 0.9]]
    assert decided(p, [3, 7], min_confidence=0.8) == [3, "unsure", 7]
    assert decided(p, threshold={"b": 0.25}, min_confidence=0.6) == ["a", "unsure", "b"]
    assert decided(p, ["sure", "unsure"], min_confidence=0.8) == ["sure", "(unsure)", "unsure"]


def test_top_ranks_by_odds_and_then_by_position():
    assert decided([[1e-20, 1], [1e-30, 1], [0.4, 0.6]], top={"b": 1}) == ["a", "b", "a"]
    assert decided([[0.9, 0.1]] * 3, top={"b": 2}) == ["b", "b", "a"]
    assert decided([[0.9, 0.1]], top={"b": 5}) == ["b"]


def test_a_bare_number_is_for_the_rarer_class(credit):
    assert credit.with_rule(threshold=0.1).rule_.thresholds == {"low": 0.1}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"threshold": {"hihg": 0.2}}, "nearest name is 'high'"),
        ({"threshold": {"high": 20}}, "from 0 to 1"),
        ({"threshold": {"high": float("nan")}}, "from 0 to 1"),
        ({"threshold": {"high": 0.2, "HIGH": 0.3}}, "twice"),
        ({"threshold": 0.2, "top": 3}, "only one"),
        ({"costs": {"high": 3}}, "true class, predicted class"),
        ({"costs": [[0, 1], [1]]}, "true class, predicted class"),
        ({"costs": {("high", "low"): float("inf")}}, "finite"),
        ({"costs": {("high", "lo"): 1}}, "nearest name is 'low'"),
        ({"min_confidence": 80}, "from 0 to 1"),
        ({"top": 0}, "from 1"),
        ({"top": {}}, "one class"),
        ({"top": {"high": 0.5}}, "number of rows"),
    ],
)
def test_a_bad_rule_is_refused(credit, rule, message):
    with pytest.raises(InputError, match=message):
        credit.decide({"income": 10}, **rule)


@pytest.mark.parametrize(
    "rule",
    [
        {"threshold": {"a": 0.05}},
        {"costs": {("a", "b"): 9}, "min_confidence": 0.3},
        {"top": {"c": 7}},
    ],
)
def test_a_rule_is_kept_and_governs_only_decide(rule, tmp_path):
    table = mixed_table().drop("note")
    plain = NaiveBayes().fit(table, "y")
    expected, ruled = plain.decide(table, **rule).tolist(), plain.with_rule(**rule)
    assert expected != plain.decide(table).tolist() == plain.predict(table).tolist()
    ruled.save(tmp_path / "m.priorly")
    updated = plain.with_rule(**rule).partial_fit(table, "y").forget(table, "y")
    for model in (priorly.load(tmp_path / "m.priorly"), pickle.loads(pickle.dumps(ruled)), updated):
        assert model.decide(table).tolist() == expected
        assert model.predict(table).tolist() == plain.predict(table).tolist()
    assert ruled.with_rule().decide(table).tolist() == plain.predict(table).tolist()


@pytest.mark.parametrize("kind", [*CLASSICAL, priorly.BayesClassifier])
def test_new_priors_equal_a_fit_with_them(kind):
    table, priors = mixed_table().drop("note"), {"a": 0.7, "b": 0.2, "c": 0.1}
    model = kind().fit(table, "y")
    before, moved = model.predict_proba(table), model.with_priors(priors)
    reweighted = before * [0.7, 0.2, 0.1] / model.class_prior_
    close(moved.predict_proba(table), reweighted / reweighted.sum(axis=1, keepdims=True))
    close(moved.predict_proba(table), kind(priors=priors).fit(table, "y").predict_proba(table))
    close(model.predict_proba(table), before)
    close(moved.partial_fit(table, "y").class_prior_, [0.7, 0.2, 0.1])


def test_bad_priors_are_refused(credit):
    for priors, message in [
        ({"high": 1}, "no number for class 'low'"),
        ({"high": 0.5, "low": 0.4, "other": 0.1}, "no class 'other'"),
        ({"high": 0.5, "low": 0.4}, "sum to 1"),
    ]:
        with pytest.raises(InputError, match=message):
            credit.with_priors(priors)
