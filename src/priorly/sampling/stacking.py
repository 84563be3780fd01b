"""Copying rows into one compact table, so that a sample does not keep the user's data alive."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from priorly.data.cells import Cells
from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.data.table import Table, as_table
from priorly.sampling.row_keys import numeric_features, string_features
from priorly.utils.records import Array


def stacked(parts: list[Rows], chosen: Array | None = None) -> Rows:
    """Copy the features of some rows, or of those `chosen` from one part, into a new table."""
    schema = parts[0].schema
    numeric, strings = numeric_features(schema), string_features(schema)
    picked: Any = slice(None) if chosen is None else chosen
    blocks = []
    for rows in parts:
        block = rows.sparse(numeric)
        if block is None and rows.table.matrix is None and chosen is not None:
            block = np.array([rows.number(name)[chosen] for name in numeric], float)
            blocks.append(block.reshape(len(numeric), len(chosen)).T)
        else:
            blocks.append((rows.numbers(numeric) if block is None else block)[picked])
    if all(isinstance(block, np.ndarray) for block in blocks):
        matrix = np.concatenate(blocks, dtype=float)
    else:
        from scipy import sparse

        matrix = sparse.vstack([sparse.csr_array(block) for block in blocks], "csr", float)
    factors = tuple(_joined([rows.factor(name) for rows in parts], picked) for name in strings)
    table = Table(
        (*numeric, *strings),
        matrix.shape[0],
        partial(_column, matrix, factors),
        matrix,
        loose=schema.loose,
    )
    return Rows.of_values(table, schema)


def takeable(table: Table) -> Table:
    """Return a `stacked` table in a form that has `take`, which needs a whole matrix or none."""
    return replace(table, matrix=None) if table.matrix.shape[1] < len(table.names) else table


def _column(matrix: Any, factors: tuple[Factor, ...], position: int) -> Cells:
    d = matrix.shape[1]
    return as_table(matrix).column(position) if position < d else factors[position - d]


def _joined(factors: list[Factor], picked: Any) -> Factor:
    """Stack factors, with only the levels that occur."""
    index: dict[str, int] = {}
    runs = []
    for factor in factors:
        codes = factor.codes[picked]
        used = np.flatnonzero(replace(factor, codes=codes).sizes())
        renumbered = np.full(len(factor.values) + 1, -1, np.int32)
        renumbered[used] = [index.setdefault(factor.values[i], len(index)) for i in used.tolist()]
        runs.append(renumbered[codes])
    return Factor(np.concatenate(runs), list(index))
