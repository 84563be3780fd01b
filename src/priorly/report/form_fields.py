"""The form's control for each column: what it offers, and which values it takes for unusual."""

import math
from dataclasses import dataclass, field

import numpy as np

from priorly.data.batches import Batch
from priorly.data.cell_values import date_number
from priorly.data.schema import DATE, Schema
from priorly.formula.nodes import HashedText, Level, Node, Number, Words
from priorly.inspection.value_groups import (
    FEWEST_ROWS,
    distinctive_words,
    finite,
    levels_of,
    may_be_named,
    quantiles,
    rounded,
)
from priorly.terms.feature_values import as_datetimes, cell_type
from priorly.terms.kinds import KINDS
from priorly.terms.linear_counts import LinearCountTerm
from priorly.utils.records import Array
from priorly.values.formats import Format

_MOST_OFFERED = 200


@dataclass(frozen=True)
class Field:
    """One column's control: number, date, choice, level (typed, with suggestions) or text."""

    name: str
    control: str
    options: list[str] = field(default_factory=list)
    slider: tuple[float, float, float] | None = None
    """The least, the most and the step."""
    usual: tuple[float, float] | None = None
    """A value outside these bounds is far from nearly every row. A date is in days since 1970."""
    counts: bool = False
    """Whether the model refuses a negative value."""
    timed: bool = False
    """Whether the model reads the hour of a date."""

    @classmethod
    def of(cls, sample: Batch, name: str, readers: list[Node]) -> "Field":
        """Choose the control for the way in which some nodes of the formulas read a column."""
        schema = sample.rows.schema
        held = cell_type(schema, name)
        if any(isinstance(node, Words | HashedText) for node in readers):
            return cls(name, "text")
        if held == "boolean":
            return cls(name, "choice", ["true", "false"])
        if any(isinstance(node, Number) for node in readers) or schema.kind_of[name] == DATE:
            x = finite(sample.rows, name)
            if held == "date":
                parts = {schema.parts.get(getattr(node, "feature", "")) for node in readers}
                return cls(name, "date", usual=_usual(x), timed=(name, "hour") in parts)
            slider = _slider(x, sample.labels.weights)
            return cls(name, "number", [], slider, _usual(x), _holds_counts(schema, name))
        levels = max((n.levels for n in readers if isinstance(n, Level)), key=len, default=())
        factor = sample.rows.factor(name)
        seen = dict(zip(factor.values, factor.sizes().tolist(), strict=True))
        sizes = np.array([seen.get(level, 0) for level in levels], int)
        order = np.argsort(-sizes, kind="stable")
        offered = [levels[i] for i in sorted(order[may_be_named(sizes)[order]][:_MOST_OFFERED])]
        if held == "number":
            offered.sort(key=lambda level: (len(level.partition(".")[0]), level))
        control = "choice" if offered and len(offered) == len(levels) else "level"
        return cls(name, control, [_spelt(schema, name, level) for level in offered])

    def typical(self, sample: Batch, k: int) -> str:
        """Return a class's rounded median, commonest level or telling words; or else a blank."""
        rows, own = sample.rows, sample.labels.codes == k
        weights = sample.labels.weights[own]
        if self.control == "text":
            return " ".join(distinctive_words(sample, self.name, np.array([k]), 4)[0])
        if self.control in ("number", "date"):
            x = finite(rows, self.name)[own]
            if np.isfinite(x).sum() < FEWEST_ROWS:
                return ""
            middle = quantiles(x, weights, [0.5])
            if self.control == "date":
                day = str(as_datetimes(middle)[0].astype("M8[D]"))
                if self.timed:
                    day += f" {quantiles(date_number(x, 'hour'), weights, [0.5])[0]:02.0f}:00"
                return _spelt(rows.schema, self.name, day)
            span = self.slider[1] - self.slider[0] if self.slider else abs(middle[0])
            return _spelt(rows.schema, self.name, f"{rounded(middle, span)[0]:.15g}")
        factor = levels_of(rows, self.name)
        sizes = np.bincount(factor.codes[own] + 1, weights)
        commonest = _spelt(rows.schema, self.name, ["", *factor.values][sizes.argmax()])
        return commonest if commonest in self.options and sizes.max() > sizes.sum() / 10 else ""


def _spelt(schema: Schema, name: str, text: str) -> str:
    """Write a number or an ISO date so that its column's format reads it back."""
    format = schema.formats.get(name, Format())
    if format.type == "date" and "%" in format.date_format and text:
        return str(np.datetime64(text, "us").item().strftime(format.date_format))
    return text.replace(".", ",") if format.type == "number" and format.decimal == "," else text


def _holds_counts(schema: Schema, name: str) -> bool:
    term = KINDS.get(schema.kind_of[name])
    return term is not None and issubclass(term, LinearCountTerm) and not term.binary


def _slider(x: Array, weights: Array) -> tuple[float, float, float] | None:
    """Return round bounds for the middle 98% of the rows, and a step that is a power of ten."""
    low, high = quantiles(x, weights, [0.01, 0.99])
    span = high - low
    if not 1e-12 * abs(high) < span < 1e100 or np.isfinite(x).sum() < FEWEST_ROWS:
        return None
    step = max(_power_of_ten(span / 30), float(not (x % 1 > 0).any()))
    return *_rounded_outward(low, high, max(_power_of_ten(span / 3), step)), step


def _usual(x: Array) -> tuple[float, float] | None:
    """Widen the rows' range by half on each side, but not past zero if no value is negative.

    The few most extreme rows are left out and the bounds are rounded, so neither is a row's value.
    """
    x = np.sort(x[np.isfinite(x)])
    if len(x) < FEWEST_ROWS:
        return None
    skipped = min(FEWEST_ROWS - 1, len(x) // 10)
    low, high = float(x[skipped]), float(x[-1 - skipped])
    span = high - low or abs(high) or 1.0
    if not 1e-12 * abs(high) < span < 1e100:
        return None
    low, high = _rounded_outward(low - span / 2, high + span / 2, _power_of_ten(span / 2))
    return max(low, 0.0) if x[0] >= 0 else low, high


def _power_of_ten(most: float) -> float:
    return float(10.0 ** math.floor(math.log10(max(most, 1e-300))))


def _rounded_outward(low: float, high: float, unit: float) -> tuple[float, float]:
    low, high = math.floor(low / unit) * unit, math.ceil(high / unit) * unit
    return float(f"{low:.15g}"), float(f"{high:.15g}")
