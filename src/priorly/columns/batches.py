"""Training data as a stream of labelled rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from priorly.base.errors import InputError
from priorly.base.records import Array
from priorly.columns.cells import Cells, as_factor, cells_of, holds_integers, library
from priorly.columns.factor import Factor
from priorly.columns.folding import folded
from priorly.columns.inference import Declared, find_column, first_schema, resolved
from priorly.columns.labels import Labels, check_discrete, label_factor, labels_of
from priorly.columns.rows import Rows
from priorly.columns.schema import BLANK, UNUSED, Schema
from priorly.columns.screening import screened
from priorly.columns.streams import tables, widened
from priorly.columns.table import Table
from priorly.columns.values import number_of

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    """Training rows. Those without a label or with no weight are already left out."""

    rows: Rows
    labels: Labels
    unlabelled: int = 0

    def take(self, rows: Array) -> "Batch":
        """Return the rows at some positions."""
        return Batch(self.rows.take(rows), self.labels.take(rows))


@dataclass(frozen=True)
class Data:
    """Training data. `y` and `sample_weight` are each a column's name or a value per row."""

    X: Any
    y: Any
    sample_weight: Any = None
    is_test: bool = field(default=False, kw_only=True)
    """Test rows may have a class each, where that would show a training target to be continuous."""

    def batches(
        self, schema: Schema | None, declared: Declared = None, default: str = BLANK
    ) -> Iterator[Batch]:
        """Read the data once. Each batch's schema extends the one before, starting from this."""
        if self.y is None:
            raise InputError("Fitting requires y to be passed, but the target y is None.")
        y, weight = _per_row(self.y, "y"), _per_row(self.sample_weight, "sample_weight")
        n_rows = 0
        named = [given if isinstance(given, str) else None for given in (y, weight)]
        for table in tables(self.X, schema, declared, *named):
            if schema is None:
                target = _name(y, table) or _own_column(y, table)
                schema = first_schema(table, target, _name(weight, table), declared, default)
                if isinstance(name := getattr(y, "name", None), str) and name not in table.names:
                    schema = replace(schema, target=name or None)  # That of a series.
                if not table.names:
                    raise InputError(
                        f"Found 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is "
                        "required. To fit only the prior, name the target in a table."
                    )
            elif table.names != schema.names:
                needed = [name for name, kind in schema.kind_of.items() if kind not in UNUSED]
                table = schema.matched(table, needed)
            span = slice(n_rows, n_rows + table.n_rows)
            n_rows = span.stop
            parts = _part(y, table, span), _part(weight, table, span)
            written = (table.formats or {}).get(_name(y, table) or "")
            check = None if self.is_test else partial(check_discrete, written=written)
            batch = _labelled(table, schema, *parts, _wants_integers(y, table), check)
            schema = batch.rows.schema
            yield batch
        for name, given in (("labels", y), ("weights", weight)):
            if given is not None and not isinstance(given, str) and len(given) != n_rows:
                raise InputError(f"There are {n_rows:,} rows but {len(given):,} {name}.")

    def summed(
        self,
        measure: Callable[[Batch], T],
        add: Callable[[T, T], T],
        schema: Schema | None,
        declared: Declared = None,
        default: str = BLANK,
    ) -> T:
        """Measure each batch, and add the results in order. A cluster does this in its own way."""
        return folded(map(measure, self.batches(schema, declared, default)), add)


def _per_row(given: Any, what: str) -> Any:
    """Leave a name or a series as it is, and make an array of anything else."""
    if given is None or isinstance(given, str):
        return given
    if library(given) in ("polars", "pandas") and given.shape[1:] in ((), (1,)):
        return getattr(given, "iloc", given)[:, 0] if given.shape[1:] else given
    try:
        values = given if isinstance(given, np.ma.MaskedArray) else np.asarray(given)
    except ValueError:
        raise InputError(f"The entries of {what} differ in length. Give one per row.") from None
    made_text = values.dtype.kind == "U" and isinstance(given, list | tuple)
    if made_text and not set(map(type, given)) <= {str, np.str_}:
        values = np.array(given, object)  # Keeps numbers and blanks as they are.
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        raise InputError(
            f"{what} should be a 1d array with one value per row, or a column's name; "
            f"got shape {values.shape}."
        )
    return values


def _name(given: Any, table: Table) -> str | None:
    return find_column(given, table.names) if isinstance(given, str) else None


def _own_column(y: Any, table: Table) -> str | None:
    """Return the column that a series of labels was taken from, which is then no feature."""
    name = getattr(y, "name", None)
    if isinstance(name, int | np.integer):  # As pandas numbers its columns.
        name = str(name) if table.named else f"column_{name + 1}"
    if not (isinstance(name, str) and name in table.positions and 0 < table.n_rows <= len(y)):
        return None
    own, given = map(as_factor, (table.cells(name), cells_of(_part(y, table, slice(table.n_rows)))))
    same = own.spread(own.values, None, object) == given.spread(given.values, None, object)
    return name if same.all() else None


def _part(given: Any, table: Table, span: slice) -> Any:
    """Return the labels or weights of one table: its own column, or its share of an array."""
    if given is None:
        return None
    if isinstance(given, str):
        return table.cells(find_column(given, table.names))
    if len(given) < span.stop:
        raise InputError(
            f"There are {span.stop:,} rows or more but {len(given):,} labels or weights."
        )
    return getattr(given, "iloc", given)[span]


def _wants_integers(y: Any, table: Table) -> bool:
    """Say whether labels that arrive as whole floats are so only through a file or a blank."""
    if table.formats is not None:
        return True
    if isinstance(y, str):
        return table.whole(table.names.index(find_column(y, table.names)))
    return holds_integers(y)


def _labelled(
    table: Table,
    schema: Schema,
    y: Any,
    weight: Any,
    whole: bool,
    check: Callable[[Factor], None] | None,
) -> Batch:
    cells = y if isinstance(y, Factor) else cells_of(y)
    factor = label_factor(cells, loosely=schema.loose)
    weights = np.ones(table.n_rows) if weight is None else _weights(weight, table)
    unlabelled = 0
    if table.n_rows and (factor.codes.min() < 0 or (weight is not None and weights.min() == 0)):
        unlabelled = int(np.count_nonzero(factor.codes < 0))
        kept = np.flatnonzero((factor.codes >= 0) & (weights > 0))
        table, weights = table.take(kept), weights[kept]
        factor = replace(factor, codes=factor.codes[kept])
    dtype = y.dtype if isinstance(y, np.ndarray) else None
    if whole and all(isinstance(v, float) and v.is_integer() for v in factor.values):
        factor, dtype = Factor(factor.codes, [int(v) for v in factor.values]), None
    if check:
        check(factor)
    labels = labels_of(factor, weights, dtype)
    schema = resolved(schema, widened(table, schema))
    return Batch(screened(Rows(table, schema), labels), labels, unlabelled)


def _weights(given: Any, table: Table) -> Array:
    cells: Cells = given if isinstance(given, Factor) else cells_of(given)
    if isinstance(cells, Factor):
        numbers = [number_of(value, None) for value in cells.values]
        cells = cells.spread(numbers, np.nan, float)
    weights = np.array(cells, float)
    bad = np.flatnonzero(~((weights >= 0) & (weights < 1e100)))
    if len(bad):
        found = "blank or not a number" if np.isnan(weights[bad[0]]) else f"{weights[bad[0]]:g}"
        raise InputError(
            f"The weight of row {table.row_number(bad[0]):,} is {found}. "
            "Each weight must be a number that is zero or more, and below 1e100."
        )
    return weights
