"""The tables and patterns by which Python reads a cell, as data for `page/cells.js`."""

import re
from dataclasses import asdict
from typing import Any

from priorly.data.cell_values import missing_numbers
from priorly.data.schema import Schema
from priorly.data.tokens import INVISIBLES, UNSPACED_SCRIPTS
from priorly.values import spellings
from priorly.values.formats import Format
from priorly.values.zones import OWN_OFFSETS

# What each of strptime's directives matches, under the names that Python's date patterns use.
_DIRECTIVES = {
    "Y": r"(?<y>\d{4})",
    "y": r"(?<y>\d\d)",
    "m": r"(?<m>1[0-2]|0?[1-9])",
    "b": r"(?<m>[A-Z]{3})",
    "B": r"(?<m>[A-Z]{3,9})",
    "d": r"(?<d>3[01]|[12]\d|[0 ]?[1-9])",
    "j": r"(?<dayOfYear>\d{1,3})",
    "a": "[A-Z]{3}",
    "A": "[A-Z]{3,6}DAY",
    "H": r"(?<hour>2[0-3]|[01]?\d)",
    "I": r"(?<hour>1[0-2]|0?[1-9])",
    "M": r"(?<minute>[0-5]?\d)",
    "S": r"(?<second>[0-5]?\d)",
    "f": r"(?<fraction>\d{1,6})",
    "p": "(?<half>[AP]M)",
    "z": r"(?<zone>Z|[-+]\d\d:?\d\d)",
    "Z": "(?:UTC|GMT)",
    "%": "%",
}


def spelling_tables(skips_invisibles: bool = True) -> dict[str, Any]:
    """Return what holds for every column."""
    return {
        "padding": spellings.PADDING,
        "punctuation": {chr(c): chr(to) if to else "" for c, to in spellings.PUNCTUATION.items()},
        "blankValues": sorted(spellings.BLANK_VALUES),
        "truths": list(spellings.TRUTHS.items()),
        "plainNumber": spellings.PLAIN_NUMBER,
        "timeOfDay": spellings.TIME_OF_DAY,
        "exactDigits": spellings.EXACT_DIGITS,
        "signs": list(spellings.SIGNS),
        "affixes": spellings.NUMBER_PATTERN,
        "digits": [(mark, spellings.digits_pattern(mark)) for mark in ".,"],
        "days": [day.replace("(?P<", "(?<") for day in spellings.DAY_PATTERNS],
        "clock": spellings.CLOCK_PATTERN,
        "months": list(spellings.MONTH_NUMBERS.items()),
        "orders": spellings.ORDERS,
        "ownOffsets": OWN_OFFSETS,
        "unspaced": UNSPACED_SCRIPTS,
        "invisibles": INVISIBLES if skips_invisibles else "",
        "fallbacks": {kind: format_data(Format(kind)) for kind in ("number", "boolean", "label")},
    }


def format_data(format: Format) -> dict[str, Any]:
    """Return one column's format."""
    return asdict(format) | {
        "blanks": format.blanks,
        "synonyms": list(format.synonyms.items()),
        "missingNumbers": [x for x in missing_numbers(format) if abs(x) < float("inf")],
        "pattern": _date_pattern(format.date_format) if "%" in format.date_format else None,
    }


def cost_format(schema: Schema) -> dict[str, Any]:
    """Return the format of a typed cost, which has a decimal comma if the table's numbers do."""
    marks = {format.decimal for format in schema.formats.values()} - {""}
    return format_data(Format("number", decimal="," if marks == {","} else "."))


def _date_pattern(pattern: str) -> str | None:
    """Translate a `strptime` pattern, unless it has one of the rarer directives."""

    def translated(found: re.Match[str]) -> str:
        if found[1]:
            return _DIRECTIVES[found[1]]
        return r"\s+" if found[0].isspace() else re.escape(found[0].upper())

    try:
        return re.sub(r"%(.)|\s+|.", translated, pattern)
    except KeyError:
        return None
