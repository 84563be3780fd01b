"""The joint tables' kernels against the same arithmetic, written plainly."""

from itertools import product

import numpy as np
import pytest
from support import close

from priorly.default_model.learners.bin_mapper import UNKNOWN
from priorly.default_model.learners.joint_tables import JointTables
from priorly.utils import kernels

N_FEATURES = 5


@pytest.fixture(params=product(["interpreted", "compiled"], [1, 3, 8]), ids=str)
def made(request, monkeypatch):
    """Random tables and their training codes, and new codes of which a fifth are unknown."""
    mode, depth = request.param
    monkeypatch.setattr(kernels, "mode", mode)
    random = np.random.default_rng(depth)
    ends = np.sort(random.integers(1, 9, (6, depth, 2)), axis=2)
    tests = np.dstack([random.integers(N_FEATURES, size=(6, depth)), ends])
    steps = random.normal(size=(6, 3, 1 << depth))
    training, weights = (
        random.integers(1, 9, (N_FEATURES, 500), np.uint8),
        random.integers(1, 4, 500),
    )
    tables = JointTables.of(tests, steps, training, weights)
    close(tables.values * tables.unit, steps, tables.unit)
    codes = training[:, :30] * (random.random((N_FEATURES, 30)) > 0.2)
    codes[:, 0], codes[:, 1] = UNKNOWN, training[:, 1]
    return tables, training, weights, codes


def answers(tests, row):
    return {i: int(low <= row[j] <= high) for i, (j, low, high) in enumerate(tests) if row[j]}


def expected_value(tables, t, known):
    """Average the cells that agree with some tests' answers."""
    cells = np.arange(tables.counts.shape[1])
    for i, answer in known.items():
        cells = cells[cells >> i & 1 == answer]
    return (
        np.average(tables.values[t][:, cells], axis=1, weights=tables.counts[t, cells])
        * tables.unit
    )


def test_the_counts_are_those_of_the_training_rows(made):
    tables, training, weights, _ = made
    for tests, counts in zip(tables.tests, tables.counts, strict=True):
        cells = [sum(bit << i for i, bit in answers(tests, row).items()) for row in training.T]
        close(counts, 1 + 4 * np.bincount(cells, weights, len(counts)))


def test_a_score_is_the_mean_of_the_cells_that_a_row_could_be_in(made):
    tables, *_, codes = made
    expected = [
        sum(
            expected_value(tables, t, answers(tests, row)) - expected_value(tables, t, {})
            for t, tests in enumerate(tables.tests)
        )
        for row in codes.T
    ]
    close(tables.scores(codes).T, expected)


def test_credit_is_the_change_from_each_answer_forward_and_backward(made):
    tables, training, *_ = made
    codes, expected = training[:, :10], np.zeros((10, N_FEATURES, 3))
    for (r, row), (t, tests) in product(enumerate(codes.T), enumerate(tables.tests)):
        found = list(answers(tests, row).items())
        for order in (found, found[::-1]):
            values = [expected_value(tables, t, dict(order[:n])) for n in range(len(order) + 1)]
            for (i, _), change in zip(order, np.diff(values, axis=0), strict=True):
                expected[r, tests[i, 0]] += change / 2
    close(tables.credit(codes, tables.tests[..., 0], N_FEATURES), expected)


def test_credit_sums_to_the_score_and_an_unknown_feature_gets_none(made):
    tables, *_, codes = made
    credit = tables.credit(codes, tables.tests[..., 0], N_FEATURES)
    close(credit.sum(axis=1), tables.scores(codes).T)
    assert not credit[codes.T == UNKNOWN].any()
