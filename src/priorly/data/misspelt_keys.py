"""Telling a misspelt key of a dict from a harmless extra one."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache

from priorly.data.cells import as_factor
from priorly.data.table import Table
from priorly.utils.errors import InputError
from priorly.values.spellings import normalise

_ALIKE = 0.8  # The share of their letters that two long names must have in common.


def refuse_misspelt(unknown_keys: Iterable[str], absent: Iterable[str]) -> None:
    """Raise if a key that training never had looks like a column that was left out."""
    absent = tuple(absent)
    for key in unknown_keys if absent else ():
        for name in _lookalikes(key, absent):
            raise _misspelt(key, name)


def refuse_misspelt_in_some_rows(
    unknown_keys: Iterable[str], names: list[str], table: Table
) -> None:
    """Raise if some rows have a column, and the others a key like its name in place of it."""
    for key in unknown_keys:
        for name in _lookalikes(key, tuple(names)):
            has_key, has_name = (as_factor(table.cells(n)).codes >= 0 for n in (key, name))
            if has_key.any() and has_name.any() and not (has_key & has_name).any():
                raise _misspelt(key, name)


@lru_cache(maxsize=256)  # A service sends the same keys again and again.
def _lookalikes(key: str, names: tuple[str, ...]) -> list[str]:
    """Return the names that a key may be a misspelling of, the likeliest first."""
    letters = _letters(key)
    scored = [(_likeness(letters, _letters(name)), name) for name in names]
    return [name for score, name in sorted(scored, reverse=True) if score >= _ALIKE]


def _letters(name: str) -> str:
    """Return a name without its letter case and separators."""
    return "".join(filter(str.isalnum, normalise(name))) or name


def _likeness(a: str, b: str) -> float:
    """Return the share of letters in common, but at least `_ALIKE` for a single typo."""
    matcher = SequenceMatcher(None, a, b)
    share = matcher.ratio() if matcher.quick_ratio() >= _ALIKE else 0.0
    if len(a) != len(b):
        return share
    odd = [i for i in range(len(a)) if a[i] != b[i]]
    is_swap = len(odd) == 2 and a[odd[0] : odd[1] + 1] == b[odd[0] : odd[1] + 1][::-1]
    # A change to the first letter, or in a two-letter name, is usually another word: date, rate.
    is_slip = len(odd) == 1 and odd[0] > 0 and len(a) > 2
    return max(share, _ALIKE) if is_swap or is_slip else share


def _misspelt(key: str, name: str) -> InputError:
    return InputError(
        f"The model has no column {key!r}. The nearest name is {name!r}: "
        "rename it, or give that one as None."
    )
