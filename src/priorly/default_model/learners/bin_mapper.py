"""Each cell of a table as one byte: a narrow range of numbers, or a level."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from priorly.data.rows import Names, Rows
from priorly.default_model.learners.redaction import is_sealed
from priorly.formula.nodes import Apply, Bin, Filled, Formula, Level, Lookup, Number, or_zero
from priorly.statistics.base import check_shapes
from priorly.statistics.counts import LevelCounts
from priorly.utils.lanes import lanes, lanewise
from priorly.utils.records import Array, record

UNKNOWN = 0
"""An unseen level, or a blank where training had none. It is no evidence."""
BLANK = 1
FIRST = 2
CODES = 256
MAX_VALUES = CODES - FIRST
FEW_ROWS = 50_000

T = TypeVar("T")


@record("bin_mapper")
class BinMapper:
    """The codes of some features. Ranges are numbered upwards, and levels from the commonest."""

    numeric: Names
    cuts: Array
    """A row of `CODES` per numeric feature: its ascending cuts, then NaN."""
    categorical: Names
    levels: tuple[LevelCounts, ...]
    """Each level's code, as its count. A feature with too many levels has none here."""
    blanks: Array
    """The code that a blank has in each feature."""

    def __post_init__(self) -> None:
        check_shapes((len(self.numeric), CODES), self.cuts)
        check_shapes((len(self.numeric) + len(self.levels),), self.blanks)

    @cached_property
    def columns(self) -> Names:
        return self.numeric + self.categorical

    @cached_property
    def sizes(self) -> Array:
        """The number of codes of each feature."""
        ranges = 1 + np.count_nonzero(~np.isnan(self.cuts), axis=1)
        return FIRST + np.array([*ranges, *(len(c.keys) for c in self.levels)], np.intp)

    @cached_property
    def _heaps(self) -> Array:
        """The cuts as binary search trees, in which node i has the children 2i and 2i + 1."""
        depths = [np.arange(step - 1, CODES, 2 * step) for step in CODES >> np.arange(1, 9)]
        return self.cuts.take(np.concatenate([[0], *depths]), axis=1)

    def only(self, kept: Array) -> "BinMapper":
        """Return the features at some ascending positions."""
        n_numeric = len(self.numeric)
        numeric, other = kept[kept < n_numeric], kept[kept >= n_numeric] - n_numeric
        return BinMapper(
            tuple(self.numeric[j] for j in numeric),
            self.cuts[numeric],
            tuple(self.categorical[j] for j in other),
            tuple(self.levels[j] for j in other),
            self.blanks[kept],
        )

    def view(self, rows: Rows) -> "View":
        """Encode some rows."""
        codes = np.empty((rows.n_rows, len(self.columns)), np.uint8)
        if self.numeric:
            rows.each(self.numeric, lambda x, run: _bin(x, self._heaps, self.blanks, codes[run]))
        if self.categorical:
            found = rows.codes(self.categorical)
            for j, (counts, levels) in enumerate(zip(self.levels, found.levels, strict=True)):
                at = len(self.numeric) + j
                known = np.concatenate([[UNKNOWN, self.blanks[at]], counts.table[:, 0]])
                codes[:, at] = known[level_codes(counts, levels)].take(found.matrix[:, j])
        return View(rows, self, codes)

    def group_names(self, j: int, groups: Array) -> Array:
        """Describe each group of a feature's codes, given the group of each code."""
        names = np.full(int(groups.max()) + 1, "unknown", object)
        names[groups[BLANK]] = "blank" if self.blanks[j] else "unknown"
        values = groups[FIRST : self.sizes[j]]
        for group in set(values.tolist()):
            members = np.flatnonzero(values == group)
            if j >= len(self.numeric):
                levels = self.levels[j - len(self.numeric)]
                first = levels.keys[np.argmax(levels.table[:, 0] == FIRST + members[0])]
                names[group] = first if len(members) == 1 else "a rarer level"
                continue
            low, high = self.cuts[j, members[0] - 1], self.cuts[j, members[-1]]
            ends = [f"from {low:.4g}"] * int(low == low) + [f"below {high:.4g}"] * int(high == high)
            names[group] = " and ".join(ends) or "any"
        return names

    def formulas(self) -> list[Formula]:
        """Write each feature's code as an expression that is never blank."""
        formulas: list[Formula] = []
        for name, cuts, blank in zip(self.numeric, self.cuts, self.blanks, strict=False):
            code = Bin(Number(name), cuts[~np.isnan(cuts)]) + float(FIRST)
            formulas.append(Apply("coalesce", (code, float(blank))))
        blanks = self.blanks[len(self.numeric) :]
        for name, counts, blank in zip(self.categorical, self.levels, blanks, strict=True):
            legible = np.array([not is_sealed(key) for key in counts.keys], bool)
            keys, codes = tuple(compress(counts.keys, legible)), counts.table[legible, 0] * 1.0
            formulas.append(level_formula(name, keys, codes, float(blank)))
        return formulas


@dataclass(frozen=True)
class View:
    """Rows, with their codes."""

    rows: Rows
    grid: BinMapper
    codes: Array
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def only(self, kept: Array) -> "View":
        """Return the features at some ascending positions."""
        if len(kept) == len(self.grid.columns):
            return self
        return View(self.rows, self.grid.only(kept), self.codes.take(kept, axis=1))

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` derives from these rows. It is kept, unless they are many."""
        if len(self.codes) > FEW_ROWS:
            return make()
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]


def known_product(codes: Array, amounts: Array) -> Array:
    """Return, for each row, the sum of `amounts[feature]` over the features that it has."""
    return amounts.sum(axis=0) if codes.all() else (codes != UNKNOWN) @ amounts


def level_codes(counts: LevelCounts, levels: Sequence[str]) -> Array:
    """Return `FIRST` plus each level's position, or `UNKNOWN`; and last, for -1, `BLANK`."""
    found = counts.find(levels) if counts.keys else [-1] * len(levels)
    return np.array([*(FIRST + i if i >= 0 else UNKNOWN for i in found), BLANK])


def level_formula(name: str, keys: Names, table: Array, blank: Array | float) -> Formula:
    """Write `table[level]`, which is `blank` for a blank and zero for an unseen level."""
    if not np.any(blank):
        return or_zero(Lookup(Level(name, keys), table)) if keys else 0.0
    rest = Apply("if_positive", (Filled(name), 0.0, blank))
    return Apply("coalesce", (Lookup(Level(name, keys), table), rest)) if keys else rest


@lanewise(lambda x, *_: 4 * x.size)
def _bin(x: Array, heaps: Array, blanks: Array, codes: Array) -> None:
    for j in lanes(x.shape[1], 1):  # A column at a time, so that its cuts stay in the cache.
        for i in lanes(x.shape[0]):
            value, node = x[i, j], 1
            for _ in range(8):
                node = 2 * node + (value >= heaps[j, np.uintp(node)])
            codes[i, j] = (value == value) * (node - CODES + FIRST - blanks[j]) + blanks[j]
