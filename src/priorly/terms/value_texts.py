"""The values beside a line of evidence, as a person would write them.

Many rows have many such lines and few are read, so a text is written only when it is asked for.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.data.schema import Schema
from priorly.terms.evidence_names import joined
from priorly.terms.feature_values import as_text, is_numeric
from priorly.utils.records import Array
from priorly.values.level_matching import level_name
from priorly.values.spellings import is_currency, plain_number

_MINUTES = {"day": 1440, "hour": 60, "minute": 1, "second": 1 / 60}


class Blank(str):
    """Stands for a blank among several values, and differs by type from a level called "blank"."""


class LazyTexts(Sequence[str]):
    """A sequence whose i-th text is `write(i)`."""

    def __init__(self, length: int, write: Callable[[int], Any]) -> None:
        self._positions, self._write = range(length), write

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, i: Any) -> Any:
        return self._write(self._positions[i])

    def __iter__(self) -> Iterator[str]:
        return map(self._write, self._positions)


def texts_of(rows: Rows, feature: str) -> Factor:
    """Return a feature's values as text."""
    if not is_numeric(rows.schema, feature):
        return rows.factor(feature)
    x = rows.numbers((feature,))[:, 0].astype(float)
    values, codes = np.unique(x, return_inverse=True)
    write = cache(lambda i: as_text(rows.schema, feature, float(values[i])))
    n_values = int(np.count_nonzero(~np.isnan(values)))
    return Factor(np.where(np.isnan(x), -1, codes), LazyTexts(n_values, write))


def together(columns: Sequence[Factor]) -> Factor:
    """Write the values of several columns as one: "30 & red"."""

    def refined(codes: Array, column: Factor) -> Array:
        keys = codes * (len(column.values) + 1) + column.codes.astype(np.int64) + 1
        return np.unique(keys, return_inverse=True)[1]

    codes = reduce(refined, columns, np.zeros(1, np.int64))
    examples = np.zeros(codes.max(initial=-1) + 1, np.intp)
    examples[codes] = np.arange(len(codes))

    def write(i: int) -> str:
        cells = ((column.values, column.codes[examples[i]]) for column in columns)
        return joined(values[code] if code >= 0 else Blank("blank") for values, code in cells)

    return Factor(codes, LazyTexts(len(examples), write))


def unit_of(schema: Schema, feature: str) -> str:
    """Return the currency or unit that stood beside a feature's numbers in training, if any."""
    has_format = feature in schema.formats and is_numeric(schema, feature)
    return schema.formats[feature].unit if has_format else ""


def with_unit(text: str, unit: str) -> str:
    """Put a unit beside a written number: "$1,250.50", "12%" or "3 kg"."""
    if not unit or (number := plain_number(text)) is None:
        return text
    if not is_currency(unit):
        return f"{text}{' ' * (unit != '%')}{unit}"
    if round(number, 2) == number and abs(number) < 1e15:
        text = f"{number:,.2f}".removesuffix(".00")
    return f"{text} {unit}" if unit.isalpha() else f"{'-' * (number < 0)}{unit}{text.lstrip('-')}"


def rounded(number: float, digits: int) -> str:
    """Write a computed number to so many digits, but never round its whole part."""
    size = abs(number)
    is_long = 10 ** (digits - 1) <= size < 1e15
    return f"{number:.0f}" if is_long else f"{float(f'{number:.{digits}g}') + 0.0:.15g}"


def difference(number: float) -> str:
    """Write a difference without the noise of floating point, and with its cents if it is large."""
    return (
        rounded(number, 6) if not 1e3 <= abs(number) < 1e15 else str(level_name(round(number, 3)))
    )


def duration(days: float) -> str:
    """Write a time between two dates: "41 days" or "2.5 hours"."""
    minutes = round(days * 86_400) / 60
    unit = next((unit for unit, size in _MINUTES.items() if abs(minutes) >= size), "day")
    text = rounded(minutes / _MINUTES[unit], 3)
    return f"{text} {unit}{'s' * (text.lstrip('-') != '1')}"
