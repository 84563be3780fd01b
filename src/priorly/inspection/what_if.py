"""The single changes to a row that would most move its decision, or flip it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from priorly.data.cell_values import levels_of, number_of
from priorly.data.cells import Cells, cells_of
from priorly.data.factor import Factor
from priorly.data.kind_inference import find_column
from priorly.data.rows import Rows
from priorly.data.table import Table
from priorly.formula.traversal import KnownValues
from priorly.inspection.reasons import NEGLIGIBLE
from priorly.inspection.selection import sample_indices
from priorly.models.decision_rule import UNSURE, Rule, odds
from priorly.models.model import Model
from priorly.models.probabilities import most_probable
from priorly.terms.feature_values import as_text, cell_type, is_numeric, reading
from priorly.utils.errors import InputError
from priorly.utils.records import Array

MAX_COLUMNS = 300  # Each column's candidates are scored on all columns, so time grows as a square.
_STEPS = 500  # A number's range is tried in round steps: from a fifth of this many to twice it.
_DRAWS = 2_000  # About so many simulated rows give the range that holds 99% of a number's values.


class Change(NamedTuple):
    """One column's best change. `probability` is that of the class in question, after it."""

    column: str
    value: str | None
    new_value: str | None
    probability: float
    change: float
    prediction: Any
    flips: bool


def what_if(
    model: Model, row: Rows, rule: Rule, columns: Any = None, to: Any = None
) -> list[Change]:
    """Return at most one change per column: those that flip the decision, then by their effect.

    A change flips the decision if the rule then gives another class or, given `to`, that class.
    A number gets the nearest value that flips it. Otherwise a column gets the value that moves the
    probability furthest away from the decision, or toward `to`.
    """
    if row.n_rows != 1:
        raise InputError(f"what_if takes one row, but got {row.n_rows:,}. Pick one.")
    classes, rule, allowed = model.classes, rule.for_one_row(), _allowed(model, columns)
    before = model.probabilities(row)
    (decided,) = rule.apply(before, classes)
    favoured = most_probable(before)[0] if decided == UNSURE else decided
    k = favoured if to is None else classes.index(to)
    k, sign = int(k), -1 if to is None and decided != UNSURE else 1
    known, ranked = _Candidates.of(model), []
    for name, given in allowed.items():
        numeric = is_numeric(model.schema, name)
        now = row.number(name)[0] if numeric else row.texts(name)[0]
        values = (
            known.values(model, name, now) if given is None else _read(model, name, given, numeric)
        )
        if not len(values):
            continue
        p = _probabilities(model, row, name, values)
        chosen = rule.apply(p, classes)
        flips = (chosen != decided) & (chosen == k if to is not None else chosen != UNSURE)
        with np.errstate(all="ignore"):
            gain = np.nan_to_num(sign * (np.log(odds(p, k)) - np.log(odds(before, k))))
        merit = -np.abs(np.array(values) - now) if numeric and np.isfinite(now) else gain
        best = int(np.argmax(np.where(flips, merit, -np.inf) if flips.any() else gain))
        if flips[best] or gain[best] > NEGLIGIBLE:
            old, new = (as_text(model.schema, name, value) for value in (now, values[best]))
            after, (label,) = float(p[best, k]), rule.labels(chosen[[best]], classes).tolist()
            found = Change(
                name, old, new, after, after - float(before[0, k]), label, bool(flips[best])
            )
            ranked.append((not found.flips, -gain[best], found))
    return [found for *_, found in sorted(ranked, key=lambda entry: entry[:2])]


@dataclass(frozen=True)
class _Candidates:
    """What a model knows of its features' values: levels, and numbers that span their range."""

    levels: dict[str, tuple[str, ...]]
    numbers: dict[str, Array]
    positive: set[str]
    """The Gaussian features whose mean is above zero in every class."""
    coarse: set[str]
    """The features that whole numbers cover: counts, and those with at most one cut per unit."""
    codes: dict[str, Array]
    """The values of the features whose numbers are codes. No other number means anything there."""

    @classmethod
    def of(cls, model: Model) -> "_Candidates":
        known = cls({}, {}, set(), set(), {})
        present = np.flatnonzero(model.class_counts)
        classes = np.tile(present, _DRAWS // len(present) + 20)
        for term in model.terms:
            with suppress(InputError):  # A term that cannot draw gives cuts below, or is a bag.
                for name, x in term.draw(classes, np.random.default_rng(0)).items():
                    if not isinstance(x, Factor):
                        known.numbers[name] = np.quantile(x * 1.0, [0.005, 0.995], method="nearest")
                        if x.dtype.kind == "i":
                            known.coarse.add(name)
                        if (x.reshape(-1, len(present)).mean(axis=0) > 0).all():
                            known.positive.add(name)
            told_apart = KnownValues.of(term.formula())
            known.levels.update(told_apart.levels)
            known.codes.update(told_apart.codes)
            known.numbers.update(told_apart.cuts)
            known.coarse.update(n for n, c in told_apart.cuts.items() if np.diff(np.ceil(c)).all())
        return known

    def values(self, model: Model, name: str, now: Any) -> list[Any]:
        """Return the values to try: every level, or round numbers across the range."""
        if not is_numeric(model.schema, name):
            return list(self.levels.get(name, ()))
        if reading(model.schema, name) == "truth" or cell_type(model.schema, name) == "boolean":
            return [0.0, 1.0]
        if name in self.codes:
            return self.codes[name][sample_indices(len(self.codes[name]), 2 * _STEPS)].tolist()
        now = float(now) if np.isfinite(now) else 0.0
        known = self.numbers.get(name, np.array([0, max(10, 2 * math.ceil(min(now, 1e15)))]))
        low, high = float(known.min()), float(known.max())
        span = high - low or abs(high) or 1.0
        digits = -math.floor(math.log10(span / _STEPS * 5))
        like_a_count = span >= 20 or name in self.coarse or name not in self.numbers
        if like_a_count and now.is_integer():
            digits = min(digits, 0)
        step = 10.0**-digits
        values = np.arange(math.ceil(low / step) - 1, math.floor(high / step) + 2) * step
        if (low >= 0 or name in self.positive) and now >= 0:
            values = values[values >= 0]
        return [round(value, digits) for value in values.tolist()]


def _allowed(model: Model, columns: Any) -> dict[str, Any]:
    """Return the columns that may change, each with the values to try or None."""
    if columns is None:
        columns = [name for name in model.used_columns if name not in model.schema.vectors]
    if not isinstance(columns, Mapping):
        columns = dict.fromkeys([columns] if isinstance(columns, str) else columns)
    if len(columns) > MAX_COLUMNS:
        raise InputError(
            f"At most {MAX_COLUMNS} columns can be varied, not {len(columns):,}. "
            "Name those that may change."
        )
    named = {find_column(str(name), model.schema.names): given for name, given in columns.items()}
    for name in named.keys() & model.schema.vectors.keys():
        raise InputError(f"Column {name!r} holds vectors, which cannot be varied. Name others.")
    return {name: given for name, given in named.items() if name in model.used_columns}


def _read(model: Model, name: str, given: Any, numeric: bool) -> list[Any]:
    values = [given] if isinstance(given, str) or not hasattr(given, "__iter__") else list(given)
    if not numeric:
        return levels_of(values, model.schema.formats.get(name))[0]
    numbers = [number_of(value, model.schema.formats.get(name)) for value in values]
    for value, number in zip(values, numbers, strict=True):
        if number is None or not math.isfinite(number):
            raise InputError(f"{value!r} cannot be a value of column {name!r}. Correct it.")
    return numbers


def _probabilities(model: Model, row: Rows, name: str, values: list[Any]) -> Array:
    """Score copies of a row in which one column takes each of some values."""
    names, same = model.schema.names, np.zeros(len(values), np.intp)

    def column(position: int) -> Cells:
        if names[position] == name:
            return cells_of(values)
        if names[position] in model.schema.vectors:
            return row.vectors(names[position])[same]
        if is_numeric(model.schema, names[position]):
            return row.number(names[position])[same]
        own = row.factor(names[position])
        return Factor(own.codes[same], own.values)

    return model.probabilities(Rows.of_values(Table(names, len(values), column), model.schema))
