"""How people write numbers, dates, truth values and blanks. Plain Python, one cell at a time."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

from priorly.values.zones import naive

# Blank in any column. "NA" and "None" are not here: they are also a region and an answer.
BLANK_LABELS = ("?", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "<NA>")
# Blank among numbers, dates or truth values, in any letter case.
BLANK_VALUES = frozenset(
    {spelling.lower() for spelling in BLANK_LABELS}
    | {"", "na", "n.a.", "n.a", "n/d", "none", "nil", "nat", "-nan", "missing", "unknown"}
    | {"-", "--", "---", "–", "—", ".", "..", "...", "??", "(null)", "(blank)", "undefined"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "0000-00-00"}
)
TRUTHS = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0", "0.0"), False
)
# In a column of levels, a single letter such as F or N may well mean something else.
TRUTH_WORDS = {word: truth for word, truth in TRUTHS.items() if word not in ("y", "n", "t", "f")}
PLAIN_NUMBER = "^[-+]?([0-9]{1,99}([.][0-9]{0,99})?|[.][0-9]{1,99})([eE][-+]?[0-9]{1,2})?$"
TIME_OF_DAY = "([01]?[0-9]|2[0-3])(:[0-5][0-9])(:[0-5][0-9])?"
EXACT_DIGITS = 15  # A float would round a longer whole number, which is a code anyway.
ORDERS = ("day-first", "month-first")
SIGNS = "$€£¥₹₩₽₺%"  # Units that any column of numbers accepts, unless it has one of its own.
PADDING = " \t\r\n\0\x1a\x0b\x0c\u00a0\u2007\u2009\u202f\u200b\u3000\ufeff"

_is_plain = re.compile(PLAIN_NUMBER).fullmatch
PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---", "\0\u200b\ufeff")
_MONEY = r"(?:US|[RACS])?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|MXN"
_UNITS = r" ?(?:%|kr|zł|[kmµμ]g|[kcm]m|ms|min|ml|[kM]?Hz|hz|kWh|kwh|[kKMGT]B|[mg]b|lbs?|°[CF]?)"
NUMBER_PATTERN = (
    rf"([-+]?)(?:({_MONEY}) ?)?([-+]?)([0-9.,](?:[0-9.,' ]*[0-9.])?(?:[eE][-+]?[0-9]+)?)"
    rf"( ?(?:{_MONEY})|{_UNITS}| [gmshlLvVwW])?(-?)"
)
CLOCK_PATTERN = (
    r"(?:(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([AP]M)?"
    r" ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
DAY_PATTERNS = (
    r"(?P<y>\d{4})[-/.年] ?(?P<m>\d\d?|[A-Z]{3})[-/.月] ?(?P<d>\d\d?)日?",
    r"(?P<a>\d\d?)(?:/|-)(?P<b>\d\d?)[-/](?P<y>\d{4}|\d\d)",
    r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",  # No country puts the month first with dots.
    r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
    r"(?:[A-Z]{3,9},? )?(?P<d>\d\d?)(?:ST|ND|RD|TH)?[-/ ]?(?P<m>[A-Z]{3,9})\.?,?[-/ ]?"
    r"(?P<y>\d{4}|\d\d)",
    r"(?:[A-Z]{3,9},? )?(?P<m>[A-Z]{3,9})\.?[- ](?P<d>\d\d?)(?:ST|ND|RD|TH)?,?[- ](?P<y>\d{4})",
)
_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
MONTH_NUMBERS = {
    name[:size]: month for month, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)
}


def normalise(text: str) -> str:
    """Return the key under which spellings of a name, level or label are the same.

    Letter case, Unicode form, stray spaces, an underscore for a space and a closing full stop
    make no difference.

    Examples
    --------
    >>> normalise(" Café  NOIR ") == normalise("cafe\\u0301 noir"), normalise("7.0")
    (True, '7')
    """
    return (
        text.lower()
        if text.isascii() and text.isalnum()
        else normalise_keeping_case(text).casefold()
    )


def normalise_keeping_case(text: str) -> str:
    """Return `normalise` of the text with its letter case kept."""
    text = normalise_unicode(text)
    if "_" in text:
        text = re.sub(r"(?<=[^\W_])_(?=[^\W_])", " ", text)
    text = " ".join(text.split())
    if text.endswith(".") and text[-3:-1].isalpha():
        return text[:-1]
    # pandas writes the code 7 as 7.0 once its column has a blank.
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text


def normalise_unicode(text: str) -> str:
    """Replace full-width, typographic and decomposed characters with the ordinary ones."""
    if text.isascii():
        return text.replace("\0", "")
    return unicodedata.normalize("NFKC", text).translate(PUNCTUATION)


def plain_number(text: str) -> float | None:
    """Return the value of a number as programs write it, unless a float might round it."""
    is_plain = len(text) <= EXACT_DIGITS and text[-1:] in "0123456789." and _is_plain(text)
    return float(text) if is_plain else None


def digits_pattern(decimal: str) -> str:
    """Return the pattern of an unsigned number with this decimal mark, for Python and Polars."""
    point, group = (",", r"\.") if decimal == "," else (r"\.", ",")
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+"
    indian = "" if decimal == "," else r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    whole = rf"(?:{grouped}{indian}|[0-9]+)"
    fraction = ",[0-9]+" if decimal == "," else r"\.[0-9]*"
    return rf"(?:{whole}(?:{fraction})?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"


@cache
def _number_patterns() -> tuple[re.Pattern[str], dict[str, re.Pattern[str]]]:
    return re.compile(NUMBER_PATTERN), {mark: re.compile(digits_pattern(mark)) for mark in ".,"}


def is_currency(unit: str) -> bool:
    """Say whether a column's unit is one of money."""
    return re.fullmatch(_MONEY, unit) is not None


def as_number(cell: str) -> tuple[dict[str, float], str]:
    """Return a cell's value under each decimal mark that can read it, and its unit.

    Examples
    --------
    >>> as_number("($1,200)")
    ({'.': -1200.0, ',': -1.2}, '$')
    """
    affixes, patterns = _number_patterns()
    text = normalise_unicode(cell)
    bracketed = text.startswith("(") and text.endswith(")")
    match = affixes.fullmatch(text[1:-1] if bracketed else text)
    if not match:
        return {}, ""
    before, money, after, digits, unit, behind = match.groups("")
    signs = before + after + behind + "-" * bracketed
    if len(signs) > 1 or (money and unit):
        return {}, ""
    values = {
        mark: float(signs + re.sub(f"[{other}' ]", "", digits).replace(",", "."))
        for mark, other in (".,", ",.")
        if patterns[mark].fullmatch(digits)
    }
    return values, money or unit.strip()


@cache
def _date_patterns() -> list[re.Pattern[str]]:
    return [re.compile(day + CLOCK_PATTERN, re.ASCII) for day in DAY_PATTERNS]


def as_date(cell: str, zone: str = "") -> dict[str, datetime]:
    """Return a cell's time in a zone, under each order of day and month that can read it."""
    text = normalise_unicode(cell).upper()
    if text[4:8:3] == "--":
        with suppress(ValueError, OverflowError):
            return dict.fromkeys(ORDERS, naive(datetime.fromisoformat(text), zone))
    if sum(map(str.isdigit, text)) < 3:
        return {}
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _date_patterns())), None)
    if not match:
        return {}
    part = match.groupdict()
    hour, minute, second, fraction, half, suffix = match.groups("")[3:]
    year = int(part["y"])
    if len(part["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # As POSIX's strptime reads a two-digit year.
    if half:
        hour = str(int(hour) % 12 + 12 * (half == "PM"))
    leap = timedelta(seconds=second == "60")
    offset = suffix if suffix.startswith(("+", "-")) else "Z" * bool(suffix)
    clock = f"{hour:0>2}:{minute:0>2}:{59 if leap else second:0>2}.{fraction:0<6.6}{offset}"
    moments = {}
    for order, (d, m) in zip(ORDERS, (("a", "b"), ("b", "a")), strict=True):
        day, month = part.get("d") or part[d], part.get("m") or part[m]
        try:
            stamp = f"{year:04}-{MONTH_NUMBERS.get(month, month):0>2}-{day:0>2}T{clock}"
            moments[order] = naive(datetime.fromisoformat(stamp), zone) + leap
        except (ValueError, OverflowError):
            continue
    return moments


def is_value(cell: str) -> bool:
    """Say whether a cell is a number, a date or a truth value, as a column's name rarely is."""
    if cell.isdigit() or cell.replace(".", "", 1).lstrip("-").isdigit():
        return True
    if not may_be_value(cell):
        return cell.lower() in ("true", "false")
    return not cell[0].islower() and bool(as_number(cell)[0] or as_date(cell))


def may_be_value(cell: str) -> bool:
    """Rule out most words and sentences as numbers or dates, without compiling a pattern."""
    return len(cell) < 48 and any(map(str.isdigit, cell))
