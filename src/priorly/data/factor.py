"""Columns as codes into a list of their distinct values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count, islice, repeat
from typing import Any

import numpy as np

from priorly.utils.hashing import hashes
from priorly.utils.kernels import kernel
from priorly.utils.records import Array
from priorly.values.level_matching import commonest_spellings, is_blank, not_one_value

LOW_63_BITS = (1 << 63) - 1  # Masking gives the same hash interpreted and compiled.
SMALL_CODES = 1 << 10  # Whole numbers below this serve as their own codes.


@dataclass(frozen=True)
class Factor:
    """`values[codes[row]]` is a row's value; the code -1 is a blank. A value may have no row."""

    codes: Array
    values: Sequence[Any]
    categorical: bool = False
    """Whether the user's own type for the column says that it holds categories."""

    def spread(self, per_value: Any, blank: Any, dtype: Any = None) -> Array:
        """Return, for each row, the entry of `per_value` for its value."""
        return np.array([*per_value, blank], dtype)[self.codes]

    def sizes(self) -> Array:
        """Return the number of rows with each value."""
        return self._sizes

    @cached_property
    def _sizes(self) -> Array:
        sizes = np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]
        sizes.flags.writeable = False  # Every caller gets this one array.
        return sizes

    @cached_property
    def hashes(self) -> Array:
        """A 64-bit hash of each value. The values must be strings."""
        return hashes(self.values)

    def renamed(self, names: Sequence[Any]) -> "Factor":
        """Give each value a new name. Equal names become one value, and None a blank."""
        distinct = dict.fromkeys(names)
        distinct.pop(None, None)
        if len(distinct) == len(names):
            return Factor(self.codes, names)
        index = dict(zip(distinct, count()))
        codes = np.fromiter(map(index.get, [*names, None], repeat(-1)), np.int32, len(names) + 1)
        return Factor(codes[self.codes], list(index))

    def unified(self) -> "Factor":
        """Make one value of strings that differ only in case or spacing: the commonest."""
        texts = [i for i, value in enumerate(self.values) if isinstance(value, str)]
        names = [self.values[i] for i in texts]
        spelling = commonest_spellings(names, lambda: self.sizes()[texts].tolist())
        return self.renamed([spelling.get(v, v) for v in self.values]) if spelling else self


def factor_of_objects(cells: Iterable[Any]) -> Factor:
    """Number the distinct values of any Python objects."""
    cells = list(cells)
    try:
        index: dict[Any, int] = {}
        firsts = np.fromiter(map(index.setdefault, cells, count()), np.intp, len(cells))
    except TypeError:
        odd = next(cell for cell in cells if cell.__hash__ is None or isinstance(cell, tuple))
        raise not_one_value(odd) from None
    if any(map(_is_zoned, islice(index, 3))):
        # Python takes 09:00Z and 10:00+01:00 for one value, though their hours differ.
        clocks = {(cell, _is_zoned(cell) and cell.utcoffset()) for cell in cells}
        if len(clocks) > len(index):
            return factor_of_objects(str(cell) if _is_zoned(cell) else cell for cell in cells)
    values = list(index)
    codes = (np.cumsum(firsts == np.arange(len(cells)), dtype=np.int32) - 1)[firsts]
    if set(map(type, values)) == {str} and "" not in index and not any(map(str.isspace, values)):
        return Factor(codes, values)  # Free text has many values, and this spares a call for each.
    return Factor(codes, values).renamed([None if is_blank(v) else v for v in values])


def _is_zoned(cell: Any) -> bool:
    return isinstance(cell, datetime) and cell.tzinfo is not None


def factor_of_array(cells: Array) -> Factor:
    """Number the distinct values of an array of numbers, booleans or dates."""
    if cells.dtype.kind == "b":
        return Factor(cells.view(np.int8), [False, True])
    if cells.dtype.kind in "iu" and (size := code_range(cells)):
        return Factor(cells, range(size))
    known = cells == cells
    exact = cells + 0.0 if cells.dtype.kind == "f" else cells  # Adding zero makes -0.0 into 0.0.
    codes, first = number_distinct(exact.view(f"i{exact.itemsize}").astype(np.int64, copy=False))
    values = exact[first]
    if values.dtype.kind == "M":
        values = values.astype("datetime64[us]")
    names = values.tolist()
    present = known[first].tolist()
    return Factor(codes, names).renamed(
        [name if there else None for name, there in zip(names, present, strict=True)]
    )


def code_range(cells: Array) -> int:
    """Return one more than the largest of some integers if they can serve as codes, else 0."""
    largest = int(cells.view(f"u{cells.itemsize}").max(initial=0))  # A negative one looks huge.
    return largest + 1 if largest < min(SMALL_CODES, np.iinfo(cells.dtype).max) else 0


def number_distinct(keys: Array) -> tuple[Array, Array]:
    """Return a code for each int64 key, and the position where each code first occurs."""
    codes = np.empty(len(keys), np.int32)
    enough = max(2 * len(keys), 2).bit_length()
    bits = min(enough, 18)
    while True:
        first = np.empty(1 << (bits - 1), np.int64)
        found = _number_distinct(keys, bits, codes, first)
        if found >= 0:
            return codes, first[:found]
        bits = min(enough, bits + 3)


@kernel(lambda keys, *_: 3 * len(keys))
def _number_distinct(keys: Array, bits: int, codes: Array, first: Array) -> int:
    """Hash with open addressing. Return the number of codes, or -1 if `first` is too short."""
    slots = np.zeros(1 << bits, np.int32)
    seen = np.empty(len(first), np.int64)
    found = 0
    for i in range(len(keys)):
        key = int(keys[i])
        slot = (((key ^ (key >> 32)) * 0x1E3779B97F4A7C15) & LOW_63_BITS) >> (63 - bits)
        while slots[slot] and seen[slots[slot] - 1] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            if found == len(first):
                return -1
            first[found], seen[found] = i, key
            found += 1
            slots[slot] = found
        codes[i] = slots[slot] - 1
    return found
