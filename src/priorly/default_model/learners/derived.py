"""Columns that are worked out from the grid's, for the joint tables to test."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.data.schema import DATE
from priorly.default_model.learners.bin_mapper import (
    BLANK,
    CODES,
    FIRST,
    UNKNOWN,
    BinMapper,
    View,
    binned,
    heaps_of,
)
from priorly.formula.nodes import Apply, Bin, Formula, Lookup, Number, clipped
from priorly.statistics.base import check_shapes
from priorly.terms.evidence_names import CompoundName
from priorly.terms.value_texts import LazyTexts, difference, duration, rounded, unit_of, with_unit
from priorly.utils.records import Array, record

_HUGE = 1e150  # Within this, neither a difference nor a ratio overflows.


def combined(a: Array, b: Array, is_ratio: Array | bool) -> Array:
    """Return a - b or a / b. A ratio is blank unless b is positive."""
    a, b = (np.clip(x.astype(float), -_HUGE, _HUGE) for x in (a, b))
    return np.where(is_ratio, a / np.where(b > 1 / _HUGE, b, np.nan), a - b)


@record("arithmetic_columns")
class ArithmeticColumns:
    """Differences and ratios of two numbers, cut into ranges."""

    features: Array
    """(columns, 2): positions in the grid."""
    is_ratio: Array
    cuts: Array

    def __post_init__(self) -> None:
        check_shapes((len(self.is_ratio), 2), self.features)
        check_shapes((len(self.is_ratio), CODES), self.cuts)

    def __len__(self) -> int:
        return len(self.features)

    def only(self, kept: Array) -> "ArithmeticColumns":
        """Return some of the columns."""
        return ArithmeticColumns(self.features[kept], self.is_ratio[kept], self.cuts[kept])

    @cached_property
    def _heaps(self) -> Array:
        return heaps_of(self.cuts)

    def fill(self, view: View, codes: Array) -> None:
        """Write the codes into an array of (columns, rows). A blank in either number is a blank."""
        if not len(self):
            return
        blanks = np.full(len(self), BLANK, np.uint8)

        def fill(x: Array, run: slice) -> None:
            values = combined(x[:, ::2], x[:, 1::2], self.is_ratio > 0)
            codes[:, run] = binned(values, self._heaps, blanks).T

        view.each(tuple(view.grid.numeric[j] for j in self.features.ravel().tolist()), fill)

    def name(self, grid: BinMapper, c: int) -> CompoundName:
        """Name a column: "arrival less booked", or "debt over income"."""
        a, b = (grid.numeric[j] for j in self.features[c])
        return CompoundName(f"{a} {'over' if self.is_ratio[c] else 'less'} {b}", (a, b))

    def texts(self, rows: Rows, grid: BinMapper, c: int) -> Factor:
        """Write a column's values as a person would: "41 days", or "0.352"."""
        names, schema, is_ratio = self.name(grid, c).parts, rows.schema, bool(self.is_ratio[c])
        a, b = rows.numbers(names).T
        x = combined(a, b, is_ratio)
        is_known = ~(np.isnan(a) | np.isnan(b))
        # The tables take a ratio whose divisor is not positive for a blank, though no cell is one.
        _, examples, codes = np.unique(x, return_index=True, return_inverse=True)
        odd = np.flatnonzero(np.isnan(x) & is_known)
        codes[odd], examples = len(examples) + np.arange(len(odd)), np.append(examples, odd)
        units = [unit_of(schema, name) for name in names]

        def write(code: int) -> str | None:
            i = examples[code]
            if np.isnan(x[i]):
                return f"{difference(float(a[i]))} / {difference(float(b[i]))}"
            if is_ratio:
                return rounded(float(x[i]), 4)
            if schema.kind_of.get(names[0]) == DATE:
                return duration(float(x[i]))
            return with_unit(difference(float(x[i])), units[0] if units[0] == units[1] else "")

        return Factor(np.where(is_known, codes, -1), LazyTexts(len(examples), write))

    def formulas(self, grid: BinMapper, codes: list[Formula]) -> list[Formula]:
        """Write each column's code, given the grid's."""
        formulas: list[Formula] = []
        for (i, j), is_ratio, cuts in zip(self.features, self.is_ratio, self.cuts, strict=True):
            a, b = (clipped(Number(grid.numeric[at]), -_HUGE, _HUGE) for at in (i, j))
            value = Apply("divide" if is_ratio else "subtract", (a, b))
            code: Formula = Bin(value, cuts[~np.isnan(cuts)]) + float(FIRST)
            if is_ratio:
                code = Apply("if_positive", (b - 1 / _HUGE, code, float(BLANK)))
            known = Apply("min", (codes[i], codes[j]))
            code = Apply("coalesce", (code, float(BLANK)))
            formulas.append(Apply("if_positive", (known, code, float(UNKNOWN))))
        return formulas


@record("recoded_column")
class Recoded:
    """A feature's levels in another order: by how common they are, or by their classes."""

    feature: int
    codes: Array
    """The code of each of the feature's keys."""
    is_ordered: bool = True


@record("derived_columns")
class DerivedColumns:
    """Tables number their features as: the grid's, then `arithmetic`, then `recoded`."""

    arithmetic: ArithmeticColumns
    recoded: tuple[Recoded, ...]
    rarely_blank: tuple[int, ...]
    """The features of the grid whose blanks count here as unknown. What a rare blank means along
    with other columns is mostly an accident of how the table was made, so only its main effect has
    it."""

    def __len__(self) -> int:
        return len(self.arithmetic) + len(self.recoded)

    def only(self, kept: Array) -> "DerivedColumns":
        """Return the columns at some ascending positions."""
        n = len(self.arithmetic)
        recoded = tuple(self.recoded[c - n] for c in kept[kept >= n])
        return replace(self, arithmetic=self.arithmetic.only(kept[kept < n]), recoded=recoded)

    def sources(self, n_features: int) -> Array:
        """Return the two features of the grid behind each feature. One alone is there twice."""
        own = np.array([*range(n_features), *(column.feature for column in self.recoded)], np.intp)
        own = np.column_stack([own, own])
        return np.vstack([own[:n_features], self.arithmetic.features, own[n_features:]])

    def shares_of(self, tested: Array, n_features: int) -> Array:
        """Return the share of some tests, given as their features, that each of the grid's has."""
        sources = self.sources(n_features)[tested]
        return np.bincount(sources.ravel(), minlength=n_features) / sources.size

    def codes(self, view: View) -> Array:
        """Return the grid's codes and then these, as (features, rows)."""
        d, n = len(view.grid.columns), len(self.arithmetic)
        codes = np.empty((d + len(self), len(view.codes)), np.uint8)
        codes[:d] = view.by_feature
        for j in self.rarely_blank:
            codes[j] *= codes[j] != BLANK
        self.arithmetic.fill(view, codes[d : d + n])
        codes[d : d + n] *= codes[self.arithmetic.features].all(axis=1)
        for row, column in zip(codes[d + n :], self.recoded, strict=True):
            row[:] = column.codes.take(view.keys(column.feature))
        return codes

    def formulas(self, grid: BinMapper, codes: list[Formula], keys: list[Formula]) -> list[Formula]:
        """Write `codes`, given the grid's codes and keys."""
        codes = list(codes)
        for j in self.rarely_blank:
            codes[j] = Apply("if_positive", (Apply("subtract", (codes[j], 1.0)), codes[j], 0.0))
        recoded = (Lookup(keys[column.feature], column.codes * 1.0) for column in self.recoded)
        return [*codes, *self.arithmetic.formulas(grid, codes), *recoded]
