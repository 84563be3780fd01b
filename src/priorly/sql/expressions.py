"""The values that a query computes for each row, and the steps in which it computes them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from priorly.sql.engine import Engine, Step
from priorly.utils.errors import InputError

HUGE = 1.7976931348623157e308
# These are judgements of what a database can still plan in reasonable time and memory.
MOST_CHARACTERS = 50_000_000
MOST_VALUES = 500_000
MOST_STEPS = 400
SMALLER = "Fit a model with fewer columns, levels or classes, or score with `priorly predict`."
# A subquery's columns are limited, so new ones are made in runs of about this many, and a run is
# used up before the next begins. PostgreSQL allows 1,663, which leaves room for the
# columns that are carried along.
_NEW_COLUMNS = 500


def slot(position: int) -> str:
    """Mark the place of an argument in SQL, which cannot otherwise hold a NUL."""
    return f"\0{position}\0"


@dataclass(eq=False, slots=True)
class Value:
    """SQL with slots for its arguments. It needs no brackets to be an operand."""

    sql: str
    arguments: tuple["Value", ...] = ()
    blank: bool = False
    """Whether it can be NULL."""
    low: float = -HUGE
    high: float = HUGE
    """Bounds on its finite values."""
    least: float = 0.0
    """A lower bound on its absolute value, wherever that is not zero."""
    depth: int = 6
    """How deeply the SQL nests, in the unit of `Engine.most_depth`. Zero is a constant."""
    named: bool = False
    """Whether its arguments must be computed beforehand, as it may use them many times."""
    stored: bool = False
    """Whether it gets a column even if it is used only once."""
    constant: float | None = None


class ValueGraph:
    """A query's values in the order in which they were made. Equal ones are made once."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._made: dict[tuple[str, tuple[Value, ...]], Value] = {}
        self._characters = 0

    def make(self, sql: str, *arguments: Value, **known: Any) -> Value:
        """Return a value. Unless told otherwise, it is blank where an argument is."""
        value = self._made.get((sql, arguments))
        if value is None:
            if "blank" not in known:
                known["blank"] = any(argument.blank for argument in arguments)
            value = self._made[sql, arguments] = Value(sql, arguments, **known)
            self._characters += len(sql)
            if len(self._made) > MOST_VALUES:
                raise too_large(f"{MOST_VALUES:,} operations")
            if self._characters > MOST_CHARACTERS:
                raise too_large(f"{MOST_CHARACTERS:,} characters")
        return value

    def standard(self, template: str, *arguments: Value, **known: Any) -> Value:
        """Make a value from standard SQL, in which the arguments are _0, _1 and so on."""
        sql = self.engine.write(template, *map(slot, range(len(arguments))))
        return self.make(sql, *arguments, **known)

    def string(self, text: str) -> Value:
        """Return a constant text."""
        return self.make(self.engine.string(text), depth=0)

    def steps(self, results: list[Value]) -> tuple[list[Step], list[str]]:
        """Arrange the work in subqueries. Return them, and the name of each result in the last."""
        order, uses = self._needed(results)
        step_of = self._scheduled(
            order, {value for value, n in uses.items() if n > 1 or value.stored}
        )
        n_steps = max(step_of.values()) + 1
        if n_steps > MOST_STEPS:
            raise too_large(f"{MOST_STEPS} subqueries")
        names = {value: f"{self.engine.prefix}{i}" for i, value in enumerate(step_of, 1)}
        last_use = dict.fromkeys(results, n_steps)

        def written(value: Value, step: int) -> str:
            parts = value.sql.split("\0")
            for i in range(1, len(parts), 2):
                argument = value.arguments[int(parts[i])]
                if argument in names:
                    last_use[argument] = max(last_use.get(argument, 0), step)
                    parts[i] = names[argument]
                else:
                    parts[i] = written(argument, step)
            return "".join(parts)

        new: list[dict[Value, str]] = [{} for _ in range(n_steps)]
        for value, step in step_of.items():
            new[step][value] = f"{written(value, step)} AS {names[value]}"
        steps: list[Step] = []
        live: list[Value] = []
        for step, columns in enumerate(new):
            dropped = [names[value] for value in live if last_use[value] == step]
            live = [value for value in live if last_use[value] > step]
            steps.append(([names[value] for value in live], dropped, list(columns.values())))
            live += columns
            if len(live) > (limit := self.engine.most_columns):
                raise too_large(f"the {limit:,} columns that {self.engine.title} allows")
        return steps, [names[value] for value in results]

    def _needed(self, results: list[Value]) -> tuple[list[Value], Counter[Value]]:
        """Return the values that the results depend on, in order, and how often each is used.

        A value that is used more than once gets a column, so that it is computed once. The results
        and the arguments of a `named` value are counted twice, as they always need one.
        """
        uses = Counter(results * 2)
        order = []
        for value in reversed(self._made.values()):
            if value in uses:
                order.append(value)
                again = value.named or value.sql.count("\0") > 2 * len(value.arguments)
                for i, argument in enumerate(value.arguments):
                    if argument.depth:
                        twice = again and (value.named or value.sql.count(slot(i)) > 1)
                        uses[argument] += 1 + twice
        return order[::-1], uses

    def _scheduled(self, order: list[Value], columns: set[Value]) -> dict[Value, int]:
        """Return the subquery in which each column is computed.

        The first loop cuts the values into runs, and adds a column wherever an expression would
        nest too deeply or reach into an earlier run. The second gives each column the first step
        that comes after those of its arguments and after all of the run before.
        """
        depth: dict[Value, int] = {}
        run: dict[Value, int] = {}
        count = 0
        for value in order:
            run[value] = count // _NEW_COLUMNS
            deepest = 0
            for argument in value.arguments:
                if argument.depth and argument not in columns:
                    too_deep = depth[argument] + value.depth > self.engine.most_depth
                    if too_deep or run[argument] < run[value]:
                        columns.add(argument)
                        count += too_deep
                    else:
                        deepest = max(deepest, depth[argument])
            depth[value] = deepest + value.depth
            count += value in columns
        ready: dict[Value, int] = {}  # The first step in which a value can be used.
        step_of: dict[Value, int] = {}
        current = first = end = 0
        for value in order:
            if run[value] > current:
                current, first = run[value], end
            step = max([first, *(ready.get(argument, 0) for argument in value.arguments)])
            if value in columns:
                step_of[value] = step
                step += 1
                end = max(end, step)
            ready[value] = step
        return step_of


def too_large(limit: str) -> InputError:
    """Return the refusal of a model that is past a limit."""
    return InputError(f"This model's query would need more than {limit}. {SMALLER}")
