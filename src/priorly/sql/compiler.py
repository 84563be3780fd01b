"""Compiling the nodes of formulas into SQL expressions, one class at a time."""

from functools import reduce, singledispatchmethod

import numpy as np

from priorly.data.cell_values import PART_LEVELS
from priorly.data.schema import Schema
from priorly.formula import nodes as f
from priorly.formula.nodes import Filled
from priorly.sql import level_columns, numeric_columns
from priorly.sql.arithmetic import Arithmetic, bounds
from priorly.sql.expressions import Value
from priorly.sql.joint_lookup import JointLookup
from priorly.sql.table_sum import table_sums
from priorly.utils.errors import InputError
from priorly.values.formats import Format


class Compiler:
    """Compiles each node once per class, or only once if it is the same for all of them.

    A node depends on the class if compiling it read any parameter of a class, which is what
    `_class_reads` counts.
    """

    def __init__(self, q: Arithmetic, schema: Schema) -> None:
        self.q, self.schema = q, schema
        self.needs_all_numbers = False
        """Whether a blank number makes the evidence blank."""
        self._done: dict[tuple[f.Node, int | None], Value] = {}
        self._class_reads = 0
        self._levels: dict[tuple[str, tuple[str, ...]], Value] = {}
        self._joint_lookups: dict[tuple[tuple[f.Level, ...], int, bool], JointLookup] = {}
        self._table_sums: dict[f.TableSum, list[Value]] = {}

    def value(self, formula: f.Formula, k: int) -> Value:
        """Return a formula's value for class k."""
        if not isinstance(formula, f.Node):
            return self.q.number(self._constant(formula, k))
        value = self._done.get((formula, None))
        if value is None:
            before = self._class_reads
            if (value := self._done.get((formula, k))) is not None:
                self._class_reads += 1
                return value
            # Most nodes are an Apply, and sparing them the dispatch saves a third of the time.
            value = (self._apply if type(formula) is f.Apply else self._node)(formula, k)  # type: ignore[arg-type]
            self._done[formula, k if self._class_reads > before else None] = value
        return value

    def _constant(self, constant: f.Formula, k: int) -> float:
        if isinstance(constant, np.ndarray) and constant.ndim:
            self._class_reads += 1
            return float(constant[k])
        return float(constant)  # type: ignore[arg-type]

    def _apply(self, node: f.Apply, k: int) -> Value:
        q, operation, given = self.q, node.operation, node.arguments
        if operation == "add":
            return q.add(self.value(argument, k) for argument in given)
        if operation == "multiply" and not isinstance(given[1], f.Node):
            return q.scale(self.value(given[0], k), self._constant(given[1], k))
        if operation == "if_positive":
            test = given[0]
            compared = isinstance(test, f.Apply) and test.operation == "subtract"
            sides = test.arguments if compared else (test, 0.0)  # type: ignore[union-attr]
            return q.if_greater(*(self.value(part, k) for part in (*sides, *given[1:])))
        values = [self.value(argument, k) for argument in given]
        if operation in ("min", "max"):
            return q.extreme(operation == "max", values)
        if operation == "coalesce":
            return q.coalesce(values)
        if operation in ("log", "exp", "sqrt"):
            return getattr(q, operation)(*values)
        return reduce(getattr(q, operation), values)

    @singledispatchmethod
    def _node(self, node: f.Node, k: int) -> Value:
        raise NotImplementedError(f"There is no SQL for a {type(node).__name__}.")

    @_node.register
    def _words(self, node: f.Words | f.HashedText, k: int) -> Value:
        name = node.feature
        raise InputError(
            f"Column {name!r} is modelled as free text, and SQL cannot split it into words as "
            "priorly does. Fit again with --ignore or --columns COL=categorical for it (in "
            f"Python, columns={{{name!r}: 'ignore'}}), or score with `priorly predict`."
        )

    @_node.register
    def _number(self, node: f.Number, k: int) -> Value:
        q, name = self.q, node.feature
        if name in self.schema.parts:
            column, part = self.schema.parts[name]
            return numeric_columns.date_part(q, self.value(f.Number(column), k), part)
        value = numeric_columns.number(q, name, self._format(name))
        if self.schema.loose:  # Training read a file, in which infinity is a blank.
            ends = map(q.number, (np.inf, -np.inf))
            value = q.standard("NULLIF(NULLIF(_0, _1), _2)", value, *ends, depth=10)
        return numeric_columns.count(q, name, value) if node.is_count else value

    @_node.register
    def _level(self, node: f.Level, k: int) -> Value:
        q, key = self.q, (node.feature, node.levels)
        if node.feature in self.schema.parts:
            column, part = self.schema.parts[node.feature]
            names, positions = PART_LEVELS[part], {name: i for i, name in enumerate(node.levels)}
            table = np.array([positions.get(name, -1) for name in names])
            code = numeric_columns.date_part(q, self.value(f.Number(column), k), part)
            return q.standard("NULLIF(_0, -1)", q.lookup(code, table), **bounds(table))
        if key not in self._levels:
            self._levels[key] = level_columns.level(q, *key, self._format(node.feature))
        return self._levels[key]

    @_node.register
    def _filled(self, node: Filled, k: int) -> Value:
        column = self.schema.source(node.feature)
        if column != node.feature:
            return self.value(f.or_zero(f.Number(column) * 0.0 + 1.0), k)
        return level_columns.filled(self.q, column, self._format(column))

    @_node.register
    def _bin(self, node: f.Bin, k: int) -> Value:
        return self.q.bin(self.value(node.value, k), node.cuts)

    @_node.register
    def _position(self, node: f.Position, k: int) -> Value:
        return self.q.among(self.value(node.value, k), node.keys)

    @_node.register
    def _table_sum(self, node: f.TableSum, k: int) -> Value:
        if node not in self._table_sums:
            codes = [self.value(code, k) for code in node.codes]
            self._table_sums[node] = table_sums(self.q, node, codes)
        self._class_reads += 1
        return self._table_sums[node][k]

    @_node.register
    def _lookup(self, node: f.Lookup, k: int) -> Value:
        by_class = node.table.ndim == 2
        self._class_reads += by_class
        return self.q.lookup(
            self.value(node.index, k), node.table[:, k] if by_class else node.table
        )

    @_node.register
    def _curve(self, node: f.Curve, k: int) -> Value:
        q, knots, heights = self.q, node.knots[k], node.heights[k]
        self._class_reads += 1
        x = q.clip(self.value(node.value, k), float(knots[0]), float(knots[-1]))
        at = q.bin(x, knots[1:])
        slopes = np.append(np.diff(heights) / np.diff(knots), 0.0)
        rise = q.multiply(q.subtract(x, q.lookup(at, knots)), q.lookup(at, slopes))
        return q.add((rise, q.lookup(at, heights)))

    @_node.register
    def _matches(self, node: f.Matches, k: int) -> Value:
        key = node.levels, id(node.cells), node.any_level
        if key not in self._joint_lookups:
            codes, cells = [self.value(level, k) for level in node.levels], node.cells
            if node.any_level:
                codes, cells = [self.q.scale(code, 0.0) for code in codes], np.minimum(cells, 0)
            self._joint_lookups[key] = JointLookup(self.q, codes, cells)
        self._class_reads += 1
        return self._joint_lookups[key].total(node.table[:, k])

    @_node.register
    def _normal(self, node: f.Normal, k: int) -> Value:
        self.needs_all_numbers = True
        return self.value(node.complete, k)

    def _format(self, column: str) -> Format:
        return self.schema.formats.get(column, Format())
