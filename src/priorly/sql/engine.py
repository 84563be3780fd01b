"""What a database must be able to write, and the part of that which is standard SQL.

SQLGlot quotes every name and string, and translates each template once. Filling the templates in
is plain string work, as a large model has hundreds of thousands of operations.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import ClassVar

import sqlglot
from sqlglot import exp

from priorly.utils.errors import InputError
from priorly.utils.records import Array

ISO_DATE = "^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?)?"
ISO_ZONE = "(Z|[-+][0-9]{2}(:[0-9]{2})?)"
ITEM = "item"
"""Names the element at hand in an expression that is applied to each element of a list."""
ENTRY = "§"
"""Starts each entry of a packed table. No other character is normalised to it."""
FEW = 8
"""Up to so many alternatives are tried one by one, and more are searched for."""
_PER_LINE = 32  # The numbers on one line of an array.

Step = tuple[Sequence[str], Sequence[str], Sequence[str]]
"""A subquery: the names that it passes on, those that it drops, and `expression AS name`s."""


class Engine(ABC):
    """Methods take and return SQL. Every number is a double, and a blank is NULL."""

    dialect: ClassVar[str]
    title: ClassVar[str]
    most_columns: ClassVar[int]
    """The most columns in one SELECT."""
    most_depth: ClassVar[int] = 200
    """The deepest that an expression may nest, counted in symbols on a parser's stack."""
    most_cuts: ClassVar[int]
    """The most cuts in one call of `bin`."""
    bytes: ClassVar[str]
    """Counts the bytes of the text `{}`."""
    double: ClassVar[str] = "DOUBLE"
    """The type of every number."""
    prefix: ClassVar[str] = "v"
    """Starts the name of each intermediate value."""
    fence: ClassVar[str] = "OFFSET 0"
    """Ends a subquery, and keeps the planner from merging it into the next."""

    def write(self, template: str, *parts: str) -> str:
        """Translate standard SQL, and put the parts in place of _0, _1 and so on."""
        return _translated(template, self.dialect).format(*parts)

    def string(self, text: str) -> str:
        """Quote text."""
        return self._quoted(exp.Literal.string(text), text)

    def name(self, name: str) -> str:
        """Quote a name."""
        return self._quoted(exp.to_identifier(name, quoted=True), name)

    def stored_name(self, name: str) -> str:
        """Return what two names share if the database takes them for one."""
        return name.encode().lower().decode()

    def number(self, value: float) -> str:
        """Write a constant. Without an exponent it would be a decimal or an integer."""
        text = repr(value).replace("inf", "9e999")
        return text if "e" in text else text + "e0"

    def extreme(self, greatest: bool, values: Sequence[str]) -> str:
        """Return the greatest or the least of values that are not NULL."""
        return f"{'GREATEST' if greatest else 'LEAST'}({', '.join(values)})"

    def bin(self, value: str, cuts: Array, first: int = 0) -> str:
        """Count the cuts that a value reaches. If it is NULL, any count will do."""
        if not len(cuts):
            return self.number(float(first))
        half = len(cuts) // 2
        below = self.bin(value, cuts[:half], first)
        above = self.bin(value, cuts[half + 1 :], first + half + 1)
        cut = self.number(float(cuts[half]))
        return self.write("CASE WHEN _0 < _1 THEN _2 ELSE _3 END", value, cut, below, above)

    def switch(self, text: str, positions: Mapping[str, int]) -> str:
        """Return the position that a text stands for, trying each in turn."""
        cases = (
            f"WHEN {self.string(k)} THEN {self.number(float(i))}" for k, i in positions.items()
        )
        return f"CASE {text} {' '.join(cases)} END"

    def indicator(self, condition: str, weight: int) -> str:
        """Return a whole number where a condition holds, and 0 elsewhere."""
        return f"({condition})::INT" + (f"*{weight}" if weight > 1 else "")

    def element(self, array: str, index: str, width: int) -> str:
        """Read an array of whole numbers, counting from 1. `width` is its `field_width`."""
        return f"{array}[{index}]"

    def integers_of(self, codes: Sequence[str]) -> tuple[str, int]:
        """Return an array of whole numbers from 0 to 999, and its `field_width`."""
        return f"ARRAY[{', '.join(codes)}]", 4

    def replacement(self, table: Mapping[str, str]) -> str:
        """Return what a table has for the character `ITEM`, or else that character."""
        rest = f"SPLIT_PART({self._packed(table)}, '{ENTRY}' || {ITEM}, 2)"
        return f"COALESCE(NULLIF(SPLIT_PART({rest}, '{ENTRY}', 1), ''), {ITEM})"

    def step(self, step: Step, source: str | None, table: str) -> str:
        """Write a subquery that is not merged into the next. The row at hand is called `t`."""
        kept, _, new = step
        columns = ",\n    ".join([", ".join(kept), *new] if kept else new)
        return f"SELECT {columns}\n  {f'FROM {source} ' if source else ''}{self.fence}"

    @abstractmethod
    def find(self, text: str, keys: Sequence[str]) -> str:
        """Return the position of a text among many sorted keys, in logarithmic time at worst."""

    @abstractmethod
    def lookup(self, index: str, table: Array) -> str:
        """Return `table[index]`, in constant time."""

    @abstractmethod
    def integers(self, numbers: Array) -> str:
        """Write an array of whole numbers, for `element` to read."""

    @abstractmethod
    def series_list(self, last: int, value: str) -> str:
        """List a whole number for each `ITEM` from 1 to `last`."""

    @abstractmethod
    def series_total(self, name: str, first: str, last: str, step: str, value: str) -> str:
        """Sum a whole number for each `name` from `first` to `last`; 0 if there is none."""

    @abstractmethod
    def filtered_range(self, start: str, stop: str, condition: str) -> str:
        """List each whole number `ITEM` from `start` to before `stop` that meets a condition."""

    @abstractmethod
    def total(self, items: str, value: str) -> str:
        """Sum a value over each `ITEM` of a list that `filtered_range` or `series_list` made."""

    @abstractmethod
    def fail(self, message: str) -> str:
        """Stop the query with a message, which is not a constant."""

    @abstractmethod
    def text(self, column: str) -> str:
        """Return a column of any type as text, which compares byte by byte."""

    @abstractmethod
    def level(self, column: str, truths: tuple[str | None, str | None]) -> str:
        """Return `text`, but 20 for 20.0, NULL for NaN, and `truths` for false and true.

        Every float is written as a double, infinity as inf, and bytes as X'00FF'.
        """

    @abstractmethod
    def holds_any(self, text: str, characters: str) -> str:
        """Say whether a text holds any character of a class such as `a-z`, or `^a-z`."""

    @abstractmethod
    def map_characters(self, text: str, replacement: str) -> str:
        """Replace each character `ITEM` of a text with the value of an expression."""

    @abstractmethod
    def is_fractional(self, column: str) -> str:
        """Say whether a column holds floats or decimals."""

    @abstractmethod
    def typed_seconds(self, column: str) -> tuple[str, str]:
        """Return whether a column holds a time of day or a duration, and its seconds if so."""

    @abstractmethod
    def typed_number(self, column: str) -> tuple[str, str]:
        """Return whether a column is numeric or boolean, and its value if so; NULL for NaN."""

    @abstractmethod
    def is_number(self, text: str) -> str:
        """Say whether a text is a finite number, written as a program would."""

    @abstractmethod
    def typed_moment(self, column: str) -> list[tuple[str, str]]:
        """As `iso_moment`, for a column with a type for dates; empty if there is no such type."""

    @abstractmethod
    def iso_moment(self, text: str) -> tuple[str, str]:
        """Return whether a text is an ISO date, and its microseconds since 1970 if so."""

    @abstractmethod
    def is_instant(self, column: str) -> str:
        """Say whether a column's type is a timestamp with a time zone."""

    @abstractmethod
    def calendar(self, day: str, part: str) -> str:
        """Return the "month", or the "day" of it, from 1, of a whole number of days since 1970."""

    @abstractmethod
    def join(self, table: str, steps: str, last: str, names: Sequence[str]) -> tuple[str, ...]:
        """Return what follows FROM, the table's own columns, and how to read each of the names."""

    def _packed(self, table: Mapping[str, str]) -> str:
        return self.string("".join(ENTRY + old + new for old, new in table.items()) + ENTRY)

    def _clock(self, text: str) -> str:
        """Return the seconds of a text such as 09:30:00.25, rounded once as in Python."""
        template = (
            "(CAST(SUBSTR(_0, 1, 2) AS DOUBLE) * 36e11 + CAST(SUBSTR(_0, 4, 2) AS DOUBLE) * 6e10 "
            "+ ROUND(CAST(SUBSTR(_0, 7) AS DOUBLE) * 1e9)) / 1e9"
        )
        return self.write(template, text)

    def _quoted(self, node: exp.Expression, text: str) -> str:
        if re.search("[\0\ud800-\udfff]", text):
            raise InputError(
                f"SQL cannot hold {text!r}, which has a NUL or a broken character. "
                "Correct that name or value, and fit again."
            )
        return _dialect(self.dialect).generator().generate(node, copy=False)


def field_width(numbers: Array) -> int:
    """Return the characters that the longest of some whole numbers takes, with a separator."""
    return max(len(str(numbers.min())), len(str(numbers.max()))) + 1


def in_lines(fields: Sequence[str], separator: str = ",") -> list[str]:
    """Join the fields of an array, a few to a line."""
    return [separator.join(fields[i : i + _PER_LINE]) for i in range(0, len(fields), _PER_LINE)]


def listed(numbers: Array) -> str:
    """Write numbers exactly, with commas between them and a few to a line."""
    return ",\n".join(in_lines([repr(x).removesuffix(".0") for x in numbers.tolist()]))


_dialect = cache(sqlglot.Dialect.get_or_raise)


@cache
def _translated(template: str, dialect: str) -> str:
    (text,) = sqlglot.transpile(template, read="duckdb", write=dialect)
    return re.sub(r"\b_(\d+)\b", r"{\1}", text)
