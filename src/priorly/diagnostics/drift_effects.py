"""How far a column's drift moves the predictions: score the rows again with it undone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from priorly.data.cells import Cells
from priorly.data.rows import Rows
from priorly.data.table import as_table
from priorly.diagnostics.level_marginals import TextShares
from priorly.diagnostics.marginals import Marginal
from priorly.models.model import Model
from priorly.utils.records import Array


def without_drift(model: Model, rows: Rows, marginals: Sequence[Marginal]) -> Array | None:
    """Return a sample's probabilities once some features are distributed as in training.

    The other columns stay as they are. A text cannot be restored, and gives None.
    """
    random, table = np.random.default_rng(0), rows.table
    cells: dict[int, Cells] = {
        table.positions[marginal.feature]: marginal.restored(rows, random)
        for marginal in marginals
        if not isinstance(marginal, TextShares)
    }
    if not cells:
        return None

    def column(position: int) -> Cells:
        return cells[position] if position in cells else table.cells(table.names[position])

    restored = replace(table, column=column, matrix=None, _cells={})
    if table.is_sparse and table.matrix.shape[1] == len(table.names):
        from scipy import sparse  # Reading a wide sparse matrix a column at a time is too slow.

        ((at, values),) = cells.items()
        blocks = table.matrix[:, :at], np.asarray(values)[:, None], table.matrix[:, at + 1 :]
        matrix = sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
        restored = replace(restored, column=as_table(matrix).column, matrix=matrix)
    return model.probabilities(Rows(restored, model.schema))
