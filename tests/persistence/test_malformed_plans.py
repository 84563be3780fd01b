"""A file with a good checksum must not send a kernel beyond the end of a table."""

import numpy as np
import pytest

from priorly import BayesClassifier, InputError, load

FAULTS = {
    "a level's code is too large": (lambda plan: plan.grid.levels[0].table, 0, 200),
    "a level's code is negative": (lambda plan: plan.grid.levels[0].table, 0, -1),
    "a blank's code is too large": (lambda plan: plan.grid.blanks, 0, 2),
    "a cut follows the last one": (lambda plan: plan.grid.cuts, (0, 127), 0.5),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_codes_that_do_not_fit_their_tables_are_refused(fault, tmp_path):
    rows = np.arange(120)
    table = {"size": rows % 7 / 2, "colour": np.array(["red", "tan", "blue"])[rows % 3]}
    model = BayesClassifier().fit(table, rows % 7 + rows % 3 > 4)
    path = tmp_path / "m.priorly"
    model.save(path)  # The first save measures importance, which needs a sound model.
    array_of, position, value = FAULTS[fault]
    array_of(model.plan_)[position] = value
    model.save(path)
    with pytest.raises(InputError, match="damaged"):
        load(path)
