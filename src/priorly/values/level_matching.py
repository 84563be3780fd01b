"""Which level a name stands for. This is the only place where that is decided.

A cell gets its meaning in two steps, whichever way it comes in:

1. The column's `Format`, which training decided, reads the cell as a blank, a value or a name.
   `Format.read` does that for text, and `data.cell_values` for any Python object.
2. In a column of levels, `level_name` turns the value into a name, and `LevelMatcher.find` looks
   for it among training's levels. It takes the first of these that gives exactly one level:

   a. the same name;
   b. the same name after `normalise`, which ignores letter case, spacing and Unicode form;
   c. the same `level_number`, so that 2139 is "02139", "2.50" is 2.5, and 1 is "true"; or the
      same `level_time`, so that 09:00:00 is "9:00".

   Otherwise the level is unseen.

Neither step looks at another row. The SQL export and the report's form cannot call Python, so they
are given the tables of `LevelMatcher` and repeat the steps. `tests/cell_cases.py` holds them all
to the same answers.
"""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from priorly.utils.errors import InputError
from priorly.values.spellings import TIME_OF_DAY, TRUTHS, normalise, plain_number
from priorly.values.zones import naive

K = TypeVar("K", bound=Hashable)


class LevelMatcher:
    """Finds names among a column's levels.

    Examples
    --------
    >>> levels = LevelMatcher(["New York", "02139", "a", "A"])
    >>> levels.find(["new_york", "2139", "A", "a ", "Boston"])
    [0, 1, 3, -1, -1]
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    @cached_property
    def by_name(self) -> dict[str, int]:
        """The position of each level."""
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def by_spelling(self) -> dict[str, int]:
        """The position of the only level that has each normalised name."""
        return unique_positions((normalise(name), i) for i, name in enumerate(self.names))

    @cached_property
    def by_time(self) -> dict[str, int]:
        """The position of the only level that has each `level_time`."""
        times = (level_time(normalise(name)) for name in self.names)
        return unique_positions((time, i) for i, time in enumerate(times) if time)

    @cached_property
    def by_number(self) -> dict[float, int]:
        """The position of the only level that has each `level_number`."""
        numbers = (level_number(normalise(name)) for name in self.names)
        return unique_positions((x, i) for i, x in enumerate(numbers) if x is not None)

    def find(self, names: Iterable[str]) -> list[int]:
        """Return the position of each name's level, or -1 if it is unseen."""
        exact = self.by_name
        return [exact[name] if name in exact else self._respelt(name) for name in names]

    def spell(self, names: Sequence[str], keep_apart: bool = False) -> list[str]:
        """Replace each name with that of its level, if it has one.

        With `keep_apart`, a name stays if its level's own spelling is also among the names.
        """
        taken = set(names if keep_apart else ())
        found = zip(names, self.find(names), strict=True)
        return [name if i < 0 or self.names[i] in taken else self.names[i] for name, i in found]

    def _respelt(self, name: str) -> int:
        normalised = normalise(name)
        if normalised in self.by_spelling:
            return self.by_spelling[normalised]
        if time := level_time(normalised):
            return self.by_time.get(time, -1)
        number = level_number(normalised)
        return -1 if number is None else self.by_number.get(number, -1)


def level_name(value: Any) -> str | None:
    """Return the text that names a level, so that 20, 20.0 and "20" are one; None for a blank."""
    if type(value) is str:
        return value if value and not value.isspace() else None
    if value.__hash__ is None:
        raise not_one_value(value)
    if is_blank(value):
        return None
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        number = float(value)
        if number.is_integer():
            return str(int(number))
        # What a float32 made of 0.1 is still 0.1.
        rounded = len(str(number)) > 15 and float(np.float32(number)) == number
        return str(float(str(np.float32(number))) if rounded else number)
    if isinstance(value, datetime):
        return str(naive(value)).removesuffix(" 00:00:00")
    return str(value)


def level_number(normalised: str) -> float | None:
    """Return the number that a normalised name stands for, if any. True is 1 and false is 0."""
    return (
        float(normalised == "true") if normalised in ("true", "false") else plain_number(normalised)
    )


def level_time(normalised: str) -> str | None:
    """Return the time of day that a normalised name stands for, if any, written as 09:00:00."""
    match = ":" in normalised and re.fullmatch(TIME_OF_DAY, normalised)
    return f"{match[1]:0>2}{match[2]}{match[3] or ':00'}" if match else None


def level_key(name: str) -> str:
    """Return a text that a name shares with the levels that `LevelMatcher.find` could take it for.

    Saved models hold hashes of these keys, so they must not change.
    """
    normalised = normalise(name)
    return normalised if (number := plain_number(normalised)) is None else str(level_name(number))


def commonest_spellings(
    names: Sequence[str],
    sizes: Callable[[], Sequence[float]],
    key: Callable[[str], str] = normalise,
) -> dict[str, str]:
    """Map each name to the commonest one with the same key, where that is another name.

    Training on a file makes one level of such names. `sizes` counts each name's rows, and is called
    only if some names share a key.
    """
    keys = list(map(key, names))
    if len(set(keys)) == len(keys):
        return {}
    best = {k: name for _, name, k in sorted(zip(sizes(), names, keys, strict=True))}
    return {name: best[k] for name, k in zip(names, keys, strict=True) if best[k] != name}


def truth_pair(names: Collection[str]) -> tuple[str, ...]:
    """Return the levels that mean false and true, if there is one of each and no other number."""
    no, yes = ([n for n in names if TRUTHS.get(n.lower()) is truth] for truth in (False, True))
    if any(len({name.lower() for name in side}) != 1 for side in (no, yes)):
        return ()
    has_numbers = any(plain_number(name) is not None for name in names if name not in no + yes)
    return () if has_numbers else (min(no), min(yes))


def unique_positions(pairs: Iterable[tuple[K, int]]) -> dict[K, int]:
    """Index positions by their keys, leaving out a key that several have."""
    positions: dict[K, int] = {}
    for key, position in pairs:
        positions[key] = -1 if key in positions else position
    return {key: position for key, position in positions.items() if position >= 0}


def is_blank(value: Any) -> bool:
    """Say whether a cell is empty: None, NaN, NaT, pandas' NA, or only spaces."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def not_one_value(cell: Any) -> InputError:
    """Return the refusal of a cell that is a list or the like."""
    return InputError(
        f"A cell holds a {type(cell).__name__}. Each must be one number, date or piece of text."
    )
