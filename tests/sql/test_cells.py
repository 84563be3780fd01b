"""A query reads each cell of `cell_cases` as Python does, or it stops."""

import numpy as np
import polars as pl
import pytest
from cell_cases import CASES, UNREADABLE, near_ties
from support import close

from priorly import BayesClassifier, NaiveBayes


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return {c.name: [c.fit(folder, e) for e in (NaiveBayes, BayesClassifier)] for c in CASES}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_cell(database, models, case):
    by_type, stops = {}, [*case.whole_columns]
    for cell, meaning in [*case.cells.items(), *case.objects]:
        if (meaning == UNREADABLE and cell != np.inf) or cell in case.sql_stops:
            stops.append(cell)
        else:
            by_type.setdefault(type(cell), []).append((cell, meaning))
    for model in models[case.name]:
        for pairs in by_type.values():
            cells, meanings = zip(*pairs, strict=True)
            _, p = database.score(model, column(cells))
            close(p, [case.expected(model, meaning) for meaning in meanings], 1e-6)
    for cell in stops:
        with pytest.raises(database.error, match=r"x'+ must be"):
            database.score(models[case.name][0], column([cell]))


def column(cells):
    return pl.DataFrame({"x": np.array(cells) if isinstance(cells[0], np.generic) else cells})


@pytest.mark.parametrize("kind", ["poisson", "multinomial"])
def test_a_negative_count_stops_the_query(database, kind):
    model = NaiveBayes(columns=kind).fit({"x": [1, 5], "z": [4, 2]}, ["a", "b"])
    database.check(model, pl.DataFrame({"x": [0, 3, None], "z": [2, 0, 1]}))
    with pytest.raises(database.error, match=r"x'+ must be a count"):
        database.score(model, pl.DataFrame({"x": [3, -1], "z": [2, 2]}))


def test_probabilities_equal_but_for_rounding_give_the_first_class(database):
    """Each class multiplies the same factors in another order."""
    for model, row in near_ties():
        assert database.score(model, pl.DataFrame([row]))[0] == ["a"]
