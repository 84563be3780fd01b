"""What a column holds and how it is written: decided once, stored, and applied to new rows."""

import math
import re
import struct
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from priorly.utils.errors import InputError
from priorly.utils.records import record
from priorly.values.spellings import (
    BLANK_LABELS,
    BLANK_VALUES,
    ORDERS,
    PADDING,
    SIGNS,
    TRUTH_WORDS,
    TRUTHS,
    as_date,
    as_number,
    may_be_value,
    plain_number,
)
from priorly.values.zones import OWN_OFFSETS, naive


@record("cell_format")
class Format:
    """How the cells of one column are read.

    Parameters
    ----------
    type
        "label" is any column of strings; "blank" is one in which no value has been seen.
    decimal
        The decimal mark. It settles cells such as 1,234; 3.5 and 3,5 are read under either.
        Empty when no cell has shown it, and then taken to be a point.
    unit
        The currency or unit beside the numbers. A cell with another one is unreadable.
    date_format
        "day-first", "month-first" or a `strptime` pattern. ISO dates are read under any.
    digits
        The width of a code with leading zeros, which are put back where they were lost.
    missing
        The spellings of a blank, or None for the usual ones.
    separator
        The separator of the file in which `decimal` was decided. A file with another separator
        may come from another locale, and so have another decimal mark.
    fractions
        Training's numbers were like 0.12. A cell such as 12% is then unreadable, and not 12.
    below_one
        In a column of percentages, the share of training's values other than zero that were
        smaller than 1%. It says whether a bare 0.12 can be believed to mean 0.12%.
    truths
        The levels that mean false and true, such as "No" and "Yes", if the column has such a pair.
        The cells false, no and 0 are read as the first, and true, yes and 1 as the second.
    zone
        The clock on which dates are read, as `priorly.values.zones` names it. Empty for UTC.
    length
        How many numbers each vector has.

    Examples
    --------
    >>> Format("number", decimal=",").read("1.234,5 €")
    1234.5
    """

    type: Literal["number", "boolean", "date", "vector", "label", "blank"] = "label"
    decimal: str = ""
    unit: str = ""
    date_format: str = ""
    digits: int = 0
    missing: tuple[str, ...] | None = None
    separator: str = ""
    fractions: bool = False
    truths: tuple[str, ...] = ()
    below_one: float = 1.0
    zone: str = ""
    length: int = 0

    @cached_property
    def blanks(self) -> tuple[str, ...]:
        """The exact spellings that are read as a blank."""
        return ("", *(BLANK_LABELS if self.missing is None else self.missing))

    @cached_property
    def missing_codes(self) -> frozenset[Any]:
        """The values that stand for a blank however they are written, such as -999 or a date."""
        spellings = self.missing or ()
        if self.type == "date":
            return frozenset(filter(None, map(self._date, spellings)))
        readings = (as_number(cell)[0] for cell in spellings if may_be_value(cell))
        codes = [r.get(self.decimal, next(iter(r.values()))) for r in readings if r]
        # A column of float32 holds a code such as -99.9 only roughly.
        rough = [struct.unpack("f", struct.pack("f", code))[0] for code in codes if code % 1 > 0]
        return frozenset(() if self.type == "boolean" else codes + rough)

    @cached_property
    def keeps_text(self) -> bool:
        """Whether `read` does no more than trim a cell and look for it among the `blanks`."""
        return self.type == "label" and not (self.digits or self.truths or self.missing_codes)

    def read(self, cell: str) -> float | bool | datetime | str | list[float] | None:
        """Return a cell's value, or None for a blank. Raise ValueError if it is unreadable."""
        if self.type in ("label", "blank"):
            return self._label(cell)
        text = cell.strip(PADDING)
        if text in self.blanks or text.lower() in BLANK_VALUES:
            return None
        if self.type == "vector":  # CSV output puts an apostrophe before a leading minus.
            return [float(item) for item in text.strip("'[]{}()").replace(",", " ").split()]
        if self.type == "number":
            value: float | bool | datetime | None = self._number(text)
        else:
            value = self._date(text) if self.type == "date" else TRUTHS.get(text.lower())
        if value is None:
            raise ValueError(f"{cell!r} cannot be read as {self.describe()}")
        return None if value in self.missing_codes else value

    def _label(self, cell: str) -> str | None:
        text = cell.strip(PADDING)
        if text in self.blanks:
            return None
        if self.missing_codes and plain_number(text) in self.missing_codes:
            return None
        if self.digits and (code := text.removesuffix(".0")).isascii() and code.isdigit():
            return code.zfill(self.digits)
        return self.synonyms.get(text.lower(), text)

    @cached_property
    def synonyms(self) -> dict[str, str]:
        """The other words for the levels in `truths`, in lower case, each with its level."""
        pairs = ((word, self.truths[truth]) for word, truth in TRUTH_WORDS.items() if self.truths)
        return {word: level for word, level in pairs if word != level.lower()}

    def with_blank_na(self, levels: Iterable[str]) -> "Format":
        """Return the format with NA as a blank, unless other levels are codes too, such as EU."""
        others = (level for level in levels if level != "NA" and level.lower() not in TRUTHS)
        has_codes = any(level.isupper() and level.isalpha() and len(level) > 1 for level in others)
        if has_codes or self.type != "label" or self.missing is not None:
            return self
        return replace(self, missing=(*BLANK_LABELS, "NA"))

    def describe(self) -> str:
        """Return the format in a few words."""
        details = {
            "decimal comma": self.decimal == ",",
            f"in {self.unit}": self.unit,
            self.date_format: self.date_format,
            "local times" if self.zone == OWN_OFFSETS else f"in {self.zone}": self.zone,
            f"codes of {self.digits} digits": self.digits,
            "NA is blank": self.type == "label" and "NA" in self.blanks,
        }
        said = ", ".join(detail for detail, holds in details.items() if holds)
        names = {"number": "numbers", "date": "dates", "boolean": "true or false", "label": "text"}
        names["vector"] = f"vectors of {self.length:,} numbers" if self.length else "vectors"
        return names.get(self.type, "blank") + (f" ({said})" if said else "")

    def _number(self, text: str) -> float | None:
        if self.decimal != "," and text.isascii() and text.replace(".", "", 1).isdigit():
            value = float(text)
        else:
            values, unit = as_number(text)
            if not values or (unit not in ("", self.unit) and (self.unit or unit not in SIGNS)):
                return None
            value = values.get(self.decimal, next(iter(values.values())))
            if self.fractions and unit == "%" and abs(value) > 1:
                return None
        return value if math.isfinite(value) else None

    def _date(self, text: str) -> datetime | None:
        if "%" in self.date_format:
            try:
                return naive(datetime.strptime(text, self.date_format), self.zone)
            except (ValueError, re.error):
                pass
        moments = as_date(text, self.zone)
        if self.date_format in ORDERS:
            return moments.get(self.date_format)
        return next(iter(moments.values())) if len(set(moments.values())) == 1 else None


class AmbiguityError(InputError):
    """Cells that can be read in two ways.

    `format` is the column's, as far as it is clear. `is_open` says that the cells do not
    contradict each other, so that something else about the file may settle them.
    """

    def __init__(self, message: str, format: Format | None = None, is_open: bool = False) -> None:
        super().__init__(message)
        self.format, self.is_open = format or Format(), is_open


class MisfitError(AmbiguityError):
    """Most of a column's cells are not of its type."""

    @classmethod
    def of(
        cls, name: str, format: Format, example: str, n_unreadable: int, n_read: int
    ) -> "MisfitError | None":
        """Return the error, unless the unreadable cells are just one, or no more than the rest."""
        if n_unreadable <= max(n_read, 1):
            return None
        return cls(
            f"Column {name!r} should hold {format.describe()}, but most of its cells are "
            f"like {example}. Write them as they were in training."
        )
