"""Copying rows into one compact table, so that a sample does not keep the user's data alive."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from priorly.data.cells import Cells
from priorly.data.factor import Factor
from priorly.data.rows import Names, Rows
from priorly.data.table import Table, as_table
from priorly.sampling.row_keys import numeric_features, string_features
from priorly.utils.records import Array


def stacked(parts: list[Rows], chosen: Array | None = None, into: Array | None = None) -> Rows:
    """Copy the features of some rows, or of those `chosen` from one part, into a new table.

    Dense numbers go in the first rows of `into`, if it is given. The first part's may be there.
    """
    schema = parts[0].schema
    numeric, strings = numeric_features(schema), string_features(schema)
    matrix = _numbers(parts, numeric, chosen, into)
    factors = tuple(_joined([rows.factor(name) for rows in parts], chosen) for name in strings)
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


def _numbers(parts: list[Rows], names: Names, chosen: Array | None, into: Array | None) -> Any:
    """Return the matrix of a `stacked` table."""
    first = parts[0]
    if chosen is not None and (into is not None or first.table.matrix is None):
        shape = len(chosen), len(names)
        matrix = np.empty(shape, order="F") if into is None else into[: len(chosen)]
        # All are read first, or a date could be overwritten before its hour is worked out.
        for j, column in enumerate([first.number(name) for name in names]):
            matrix[:, j] = column.take(chosen)
        return matrix
    blocks = [
        rows.numbers(names) if (block := rows.sparse(names)) is None else block for rows in parts
    ]
    if chosen is not None:
        blocks = [blocks[0][chosen]]
    if not all(isinstance(block, np.ndarray) for block in blocks):
        from scipy import sparse

        return sparse.vstack([sparse.csr_array(block) for block in blocks], "csr", float)
    if chosen is not None:
        return blocks[0].astype(float, copy=False)
    if into is None:
        return np.concatenate(blocks, dtype=float)
    end = 0
    for block in blocks:
        into[end : (end := end + len(block))] = block
    return into[:end]


def _column(matrix: Any, factors: tuple[Factor, ...], position: int) -> Cells:
    d = matrix.shape[1]
    return as_table(matrix).column(position) if position < d else factors[position - d]


def _joined(factors: list[Factor], chosen: Array | None) -> Factor:
    """Stack factors, with only the levels that occur."""
    index: dict[str, int] = {}
    runs, hashes = [], []
    for factor in factors:
        codes = factor.codes if chosen is None else factor.codes.take(chosen)
        used = np.flatnonzero(replace(factor, codes=codes).sizes())
        values = [factor.values[i] for i in used.tolist()]
        renumbered = np.full(len(factor.values) + 1, -1, np.int32)
        if index:
            renumbered[used] = [index.setdefault(value, len(index)) for value in values]
        else:
            index = dict(zip(values, range(len(values)), strict=True))
            renumbered[used] = np.arange(len(used))
        runs.append(renumbered.take(codes))
        if "hashes" in vars(factor):
            hashes.append((renumbered[used], factor.hashes[used]))
    joined = Factor(np.concatenate(runs), list(index))
    if len(hashes) == len(factors):  # Filling the cache saves hashing every level again.
        vars(joined)["hashes"] = np.empty(len(index), np.uint64)
        for at, known in hashes:
            joined.hashes[at] = known
    return joined
