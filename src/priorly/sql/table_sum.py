"""The sum of many small tables, as `formula.nodes.TableSum` defines it.

Each table is one line of the query, which finds the row's cell and reads its value. There an
unknown code fails every test. For the few rows that have one, a loop over the tables then corrects
the sum. The numbers are written once, in arrays that both ways read.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorly.formula.nodes import TableSum
from priorly.sql.arithmetic import Arithmetic
from priorly.sql.engine import ITEM, field_width
from priorly.sql.expressions import MOST_CHARACTERS, Value, slot, too_large
from priorly.utils.records import Array

# The tables times the classes that have values. A database takes a minute or so to plan this many.
MOST_LOOKUPS = 50_000
_LINES = 100  # The tables in one subquery. Few enough for any engine's limit on depth.
_HIGHEST_CODE = 255
_CELL_BITS = 32  # A cell's number takes the low bits of an integer, and a mask the bits above.


@dataclass(frozen=True)
class _Integers:
    """An array of whole numbers in the query."""

    value: Value
    width: int


class _Slots:
    """Collects the arguments of one expression, and gives the slot of each."""

    def __init__(self, q: Arithmetic) -> None:
        self._q = q
        self._slots: dict[Value, str] = {}

    def __call__(self, value: Value) -> str:
        return self._slots.setdefault(value, slot(len(self._slots)))

    def element(self, array: _Integers, index: str) -> str:
        """Read an array at an index that counts from 1."""
        return self._q.engine.element(self(array.value), index, array.width)

    def make(self, sql: str, **known: float) -> Value:
        return self._q.make(sql, *self._slots, blank=False, **known)


def table_sums(q: Arithmetic, node: TableSum, codes: Sequence[Value]) -> list[Value]:
    """Return the sum for each class, given the values of the node's codes."""
    sums = [q.number(0.0)] * node.values.shape[1]
    classes = np.flatnonzero(node.values.any(axis=0)).tolist()
    if not classes:
        return sums
    if len(node.depths) * len(classes) > MOST_LOOKUPS:
        raise too_large(f"{MOST_LOOKUPS:,} look-ups, one for each small table and class")
    if sum(_characters(node.values[:, k]) for k in classes) > MOST_CHARACTERS:
        raise too_large(f"{MOST_CHARACTERS:,} characters")
    tables = _Tables(q, node, codes)
    values = [tables.array(node.values[:, k], f"each cell's value for class {k}") for k in classes]
    totals = tables.at_cells(values)
    if tables.uncertain:
        corrections = tables.corrections(values)
        totals = [q.add(pair) for pair in zip(totals, corrections, strict=True)]
    for k, total in zip(classes, totals, strict=True):
        sums[k] = total
    return sums


def _characters(numbers: Array) -> int:
    """Count the digits, signs and separators of whole numbers below 10,000, unwritten."""
    longer = [numbers < 0, *(np.abs(numbers) >= power for power in (10, 100, 1000))]
    return 2 * len(numbers) + int(np.count_nonzero(longer))


class _Tables:
    """Writes the parts of one `TableSum`. Cells and tests are numbered from 1, as in SQL."""

    def __init__(self, q: Arithmetic, node: TableSum, codes: Sequence[Value]) -> None:
        self.q, self.node = q, node
        used, positions = np.unique(node.tests[:, 0], return_inverse=True)
        self.tests = np.column_stack([positions, node.tests[:, 1:]]).astype(int)
        self.codes = [q.make(f"CAST({slot(0)} AS SMALLINT)", codes[j]) for j in used]
        self.uncertain = [
            code for code, j in zip(self.codes, used, strict=True) if codes[j].low < 1
        ]
        """The codes that can be 0."""
        depths = node.depths.astype(int)
        self.first_tests = np.cumsum([1, *depths])
        self.first_cells = np.cumsum([1, *2**depths])
        self.largest = float(max(-int(node.values.min()), int(node.values.max())))

    def array(self, numbers: Array, meaning: str) -> _Integers:
        numbers = numbers.astype(int)
        sql = f"/* {meaning} */ {self.q.engine.integers(numbers)}"
        return _Integers(self.q.make(sql, blank=False, stored=True), field_width(numbers))

    def at_cells(self, values: Sequence[_Integers]) -> list[Value]:
        """Sum each array at the row's cells.

        Each subquery adds some tables to the running total of every class. So few cells are held
        at once, and no subquery is so large that DuckDB is slow to plan it.
        """
        q, n_tables = self.q, len(self.node.depths)
        totals: dict[_Integers, Value] = {}
        for start in range(0, n_tables, _LINES):
            cells = [self._cell(t) for t in range(start, min(start + _LINES, n_tables))]
            for array in values:
                use = _Slots(q)
                lines = [use(totals[array])] if start else []
                lines += [use.element(array, use(cell)) for cell in cells]
                totals[array] = use.make("\n      + ".join(lines), depth=18, stored=True)
        size, sql = self.largest * n_tables, f"CAST({slot(0)} AS {q.engine.double})"
        return [q.make(sql, totals[array], low=-size, high=size, least=1.0) for array in values]

    def corrections(self, values: Sequence[_Integers]) -> list[Value]:
        """Return what to add to each of `at_cells` for the tables that test an unknown code."""
        q, engine = self.q, self.q.engine
        counts, states = self.array(self.node.counts, "each cell's weight"), self._states()
        cell, mask = f"({ITEM} & {2**_CELL_BITS - 1})", f"({ITEM} >> {_CELL_BITS})"
        # The cells that agree with the row lie at the offsets whose bits are all in the mask.
        offsets = "shift", "0", mask, f"({mask} & -{mask})"
        agrees, size = f"(shift & {mask}) = shift", 2 * self.largest * len(self.node.depths)
        corrections = []
        for array in values:
            use = _Slots(q)
            weight, value = (use.element(a, f"{cell} + shift") for a in (counts, array))
            above, below = (
                engine.series_total(*offsets, f"CASE WHEN {agrees} THEN {term} ELSE 0 END")
                for term in (f"{weight} * {value}", weight)
            )
            change = (
                f"CASE WHEN {mask} = 0 THEN 0 ELSE\n        CAST({above} AS {engine.double})"
                f"\n        / {below}\n        - {use.element(array, cell)} END"
            )
            sql = (
                "/* the mean over the cells that an unknown code leaves open */\n      "
                f"CASE WHEN {use(states)} IS NULL THEN 0 "
                f"ELSE {engine.total(use(states), change)} END"
            )
            # Sums of quotients of small whole numbers are zero, or far larger than `least`.
            known = {"low": -size, "high": size, "least": 1e-50}
            corrections.append(use.make(sql, depth=engine.most_depth, named=True, **known))
        return corrections

    def _cell(self, table: int) -> Value:
        use, terms = _Slots(self.q), [str(self.first_cells[table])]
        first, stop = self.first_tests[table : table + 2] - 1
        for i, (position, low, high) in enumerate(self.tests[first:stop].tolist()):
            code = use(self.codes[position])
            if low == high:
                test = f"{code}={low}"
            elif high >= _HIGHEST_CODE:
                test = f"{code}>{low - 1}"
            else:
                test = f"{code} BETWEEN {low} AND {high}"
            terms.append(self.q.engine.indicator(test, 2**i))
        # A cell is only ever an index, so it needs no brackets.
        return use.make(" + ".join(terms), depth=10)

    def _states(self) -> Value:
        """List each table's cell with a mask of its unknown tests; NULL if all codes are known."""
        q, engine = self.q, self.q.engine
        use = _Slots(q)
        sql, width = engine.integers_of([use(code) for code in self.codes])
        gaps = " ".join(f"WHEN {use(code)} THEN 1" for code in self.uncertain)
        sql = f"CASE WHEN CASE 0 {gaps} END = 1\n      THEN {sql} END"
        codes = _Integers(use.make(sql, depth=engine.most_depth, named=True), width)
        tests = self.array(self.tests.ravel(), "each test's code, low and high")
        first_tests = self.array(self.first_tests, "each table's first test")
        first_cells = self.array(self.first_cells, "each table's first cell")

        use = _Slots(q)
        first, stop = use.element(first_tests, ITEM), use.element(first_tests, f"{ITEM} + 1")
        position, low, high = (use.element(tests, f"3 * test - {i}") for i in (2, 1, 0))
        code = use.element(codes, f"{position} + 1")
        bit = (
            f"CASE WHEN {code} = 0 THEN {2**_CELL_BITS}\n        "
            f"WHEN {code} BETWEEN {low} AND {high} THEN 1 ELSE 0 END"
            f" << CAST(test - {first} AS INTEGER)"
        )
        bits = engine.series_total("test", first, f"{stop} - 1", "1", bit)
        state = f"{use.element(first_cells, ITEM)} +\n        {bits}"
        sql = (
            "/* each table's cell and unknown tests, if a code is unknown */\n      "
            f"CASE WHEN {use(codes.value)} IS NOT NULL "
            f"THEN {engine.series_list(len(self.node.depths), state)} END"
        )
        return use.make(sql, depth=engine.most_depth, named=True)
