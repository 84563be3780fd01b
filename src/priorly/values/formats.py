"""What a column holds and how it is written: decided once, stored, and applied to new rows."""

import math
import re
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from priorly.utils.errors import InputError
from priorly.utils.records import record
from priorly.values.read_options import ReadOptions
from priorly.values.spellings import (
    BLANK_LABELS,
    BLANK_VALUES,
    EXACT_DIGITS,
    ORDERS,
    PADDING,
    SIGNS,
    TRUTH_WORDS,
    TRUTHS,
    as_date,
    as_number,
    may_be_value,
    naive,
    plain_number,
)

GUESS = ReadOptions()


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
        That of the file in which `decimal` was decided: another kind of file may differ.
    fractions
        Training's numbers were like 0.12. A cell such as 12% is then unreadable, and not 12.
    below_one
        In a column of percentages, the share of training's values other than zero that were
        smaller than 1%. It says whether a bare 0.12 can be believed to mean 0.12%.
    truths
        The levels that mean false and true, such as "No" and "Yes", if the column has such a pair.
        The cells false, no and 0 are read as the first, and true, yes and 1 as the second.

    Examples
    --------
    >>> Format("number", decimal=",").read("1.234,5 €")
    1234.5
    """

    type: Literal["number", "boolean", "date", "label", "blank"] = "label"
    decimal: str = ""
    unit: str = ""
    date_format: str = ""
    digits: int = 0
    missing: tuple[str, ...] | None = None
    separator: str = ""
    fractions: bool = False
    truths: tuple[str, ...] = ()
    below_one: float = 1.0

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

    def read(self, cell: str) -> float | bool | datetime | str | None:
        """Return a cell's value, or None for a blank. Raise ValueError if it is unreadable."""
        if self.type in ("label", "blank"):
            return self._label(cell)
        text = cell.strip(PADDING)
        if text in self.blanks or text.lower() in BLANK_VALUES:
            return None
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
        """Return the format with NA as a blank, unless it may be a code like these others: EU."""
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
            f"codes of {self.digits} digits": self.digits,
            "NA is blank": self.type == "label" and "NA" in self.blanks,
        }
        said = ", ".join(detail for detail, holds in details.items() if holds)
        names = {"number": "numbers", "date": "dates", "boolean": "true or false", "label": "text"}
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
                return naive(datetime.strptime(text, self.date_format))
            except (ValueError, re.error):
                pass
        moments = as_date(text)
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
        """Return the error, unless the unreadable cells are few enough to be strays."""
        if n_unreadable <= max(n_read, 1):
            return None
        return cls(
            f"Column {name!r} should hold {format.describe()}, but most of its cells are "
            f"like {example}. Write them as they were in training."
        )


def guess_format(name: str, cells: Sequence[str], options: ReadOptions = GUESS) -> Format:
    """Decide what a column holds from a sample of its cells.

    Raises
    ------
    InputError
        If the cells can be read in two ways, and nothing in them or in `options` says which.

    Examples
    --------
    >>> guess_format("price", ["18,000", "950", "n/a", "1,250,000"]).read("18,000")
    18000.0
    >>> guess_format("region", ["NA", "EU", "APAC"]).read("NA")
    'NA'
    """
    label = Format("label", missing=None if options.missing is None else tuple(options.missing))
    # Three different words rule out everything else, unless they are strays in a long column.
    start = [cell for cell in cells[:12] if cell and cell.strip().lower() not in BLANK_VALUES]
    if len(start) > 2 and not any(map(_could_be_typed, start)) and not _is_pattern(options):
        spread = cells[:: len(cells) // 8 + 1]
        if not any(cell and _could_be_typed(cell) for cell in spread):
            return label
    texts = {cell: cell.strip(PADDING) for cell in dict.fromkeys(cells) if cell}
    blanks = label.blanks
    values = [t for t in texts.values() if t.lower() not in BLANK_VALUES and t not in blanks]
    if not values:
        blank = set(texts.values()) <= {*blanks, *(["NA"] if options.missing is None else [])}
        return replace(label, type="blank") if blank else label
    if not _is_pattern(options) and (simple := _simple_format(values, label, options)):
        return simple
    # From here on it matters how often each value occurs.
    kept = {value for value in values if value.lower().lstrip("+-") not in ("inf", "infinity")}
    values = [texts[cell] for cell in cells if texts.get(cell) in kept]
    if _is_pattern(options):
        dates = replace(label, type="date", date_format=str(options.date_format))
        if _mostly([value for value in values if dates._date(value)], values):
            return dates
        if simple := _simple_format(values, label, options):
            return simple
    candidates = [value for value in values if may_be_value(value)]
    if not candidates or not _mostly(candidates, values):
        return label
    numbers = [value for value in candidates if as_number(value)[0]]
    if _mostly(numbers, values):
        unit, n_with = Counter(as_number(value)[1] for value in numbers).most_common(1)[0]
        units = {as_number(value)[1] for value in numbers} - {""}
        if len(units) < 2 or n_with >= 0.9 * len(numbers):
            unit = unit or next((sign for sign in units if sign in SIGNS and len(units) == 1), "")
            return _settle(name, numbers, replace(label, type="number", unit=unit), options)
    moments = [value for value in candidates if as_date(value)]
    if _mostly(moments, values):
        return _settle(name, moments, replace(label, type="date"), options)
    return label


def adapt_format(name: str, cells: Sequence[str], known: Format, options: ReadOptions) -> Format:
    """Return the known type, with the decimal mark or date order that these cells show.

    What they do not show is left open, and is an `AmbiguityError` if it changes a value.
    """
    if options.missing is not None:
        known = replace(known, missing=tuple(options.missing))
    if known.type == "blank":
        return guess_format(name, cells, replace(options, missing=known.missing))
    if known.type in ("label", "boolean"):
        return known
    blanks = known.blanks
    values = [text for cell in cells if (text := cell.strip(PADDING)) not in blanks]
    if known.type == "date":
        pattern = options.date_format if _is_pattern(options) else known.date_format
        if "%" in str(pattern) and options.date_format not in ORDERS:
            return replace(known, date_format=str(pattern))
        return _settle(name, values, replace(known, date_format=""), options)
    if "." in "".join(values) and _are_plain(values) and _shows_point(values):
        return replace(known, decimal=options.decimal or ".")
    values = [value for value in values if not value.isdigit()]
    units = Counter(as_number(value)[1] for value in values)
    unit = max(units, key=units.__getitem__, default="")
    if unit and known.unit and unit != known.unit and units[unit] * 2 > len(cells):
        raise AmbiguityError(
            f"Column {name!r} is in {unit} here, but was in {known.unit} before. Convert it.", known
        )
    if known.fractions and unit == "%" and None in map(known._number, values):
        raise AmbiguityError(
            f"Column {name!r} held fractions such as 0.12, but here it holds percentages such as "
            "12%. Write them as they were in training.",
            known,
        )
    unit = known.unit or (unit if units[unit] * 2 > len(cells) else "")
    return _settle(name, values, replace(known, decimal="", unit=unit), options)


def _simple_format(values: list[str], label: Format, options: ReadOptions) -> Format | None:
    """Return the format of truth values, codes or numbers that a program wrote."""
    if all(value.lower() in ("true", "false") for value in values):
        return replace(label, type="boolean")
    joined = "".join(values)
    if joined.isascii() and joined.isdigit():
        widths = set(map(len, values))
        if max(widths) > 3 and any(value[0] == "0" and len(value) > 3 for value in values):
            return replace(label, digits=max(widths) if len(widths) == 1 else 0)
        if max(widths) > EXACT_DIGITS:
            return label
    if "." not in joined and _are_plain(values):
        return replace(label, type="number", decimal=options.decimal or "")
    if _are_plain(values) and _shows_point(values):
        return replace(label, type="number", decimal=options.decimal or ".")
    return None


def _settle(name: str, values: Sequence[str], format: Format, options: ReadOptions) -> Format:
    """Fill in the decimal mark or the date order from the cells that only one of them can read."""
    is_number = format.type == "number"
    way = options.decimal if is_number else options.date_format
    if not way or "%" in way:
        shown: Counter[str] = Counter()
        doubtful = ""
        for value in dict.fromkeys(values):
            readings = as_number(value)[0] if is_number else as_date(value)
            if len(readings) == 1:
                shown.update(list(readings))
            elif len(set(readings.values())) > 1:
                doubtful = doubtful or value
        if not shown and format.unit in ("$", "£") and "," in doubtful:
            shown["."] = 1  # Nobody writes $1,200 for a dollar and twenty cents.
        way = max(shown, key=shown.__getitem__, default="")
        agreed = way and shown[way] >= 0.9 * shown.total()
        if not agreed and (doubtful or (way and not is_number)):
            if is_number:
                both = "the decimal mark may be a point or a comma. Pass --decimal . or --decimal ,"
            else:
                both = (
                    "the day or the month may come first. "
                    "Pass --date-format day-first or --date-format month-first"
                )
            mixed = ", and its other cells disagree" if way else ""
            raise AmbiguityError(
                f"Column {name!r} holds {doubtful or values[0]!r}{mixed}: {both} "
                f"(in Python, read_table's {'decimal' if is_number else 'date_format'}).",
                format,
                is_open=not way,
            )
    return replace(format, decimal=way) if is_number else replace(format, date_format=way)


def _mostly(readable: list[str], values: list[str]) -> bool:
    """Say whether the other values are strays, and not levels such as "3+" beside 0, 1 and 2."""
    n_strays = len(values) - len(readable)
    if not n_strays or n_strays > max(len(values) // 10, len(values) >= 5):
        return not n_strays
    distinct = set(readable)
    return len(distinct) > 12 or len(set(values) - distinct) == n_strays


def _could_be_typed(cell: str) -> bool:
    return may_be_value(cell) or cell.strip().lower() in ("true", "false")


def _is_pattern(options: ReadOptions) -> bool:
    return "%" in (options.date_format or "")


def _are_plain(values: list[str]) -> bool:
    try:
        return all(map(math.isfinite, map(float, values))) and "_" not in "".join(values)
    except ValueError:
        return False


def _shows_point(values: list[str]) -> bool:
    """Say whether one of these plain numbers has a point that cannot be between thousands."""
    parts = (value.lstrip("+-").partition(".") for value in values)
    return any(dot and (len(b) != 3 or not 0 < len(a.lstrip("0")) < 4) for a, dot, b in parts)
