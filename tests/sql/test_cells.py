"""A query reads each cell of `cell_cases` as Python does, or it stops."""

import numpy as np
import polars as pl
import pytest
from cell_cases import CASES, UNREADABLE
from support import close

from priorly import BayesClassifier, NaiveBayes


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return {c.name: [c.fit(folder, e) for e in (NaiveBayes, BayesClassifier)] for c in CASES}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_cell(database, models, case):
    by_type, stops = {}, []
    for cell, meaning in [*case.cells.items(), *case.objects]:
        if meaning == UNREADABLE or cell in case.sql_stops:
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
