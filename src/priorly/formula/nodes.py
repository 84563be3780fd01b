"""A term's evidence as an expression, for whatever must compute it outside Python.

A formula has one value per row and class, which may be blank. A plain number is a constant, and
a 1-D array is a constant per class. An operation on a blank is blank, except for `coalesce`.
Where the same object occurs more than once, it need only be computed once.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from priorly.utils.records import Array


@dataclass(frozen=True, eq=False)
class Node:
    """A part of a formula. `+`, `-` and `*` build larger ones."""

    __array_ufunc__ = None  # So that `array * node` comes here instead of broadcasting.

    def __add__(self, other: "Formula") -> "Node":
        return Apply("add", (self, other))

    def __sub__(self, other: "Formula") -> "Node":
        return Apply("subtract", (self, other))

    def __mul__(self, other: "Formula") -> "Node":
        return Apply("multiply", (self, other))

    __radd__ = __add__
    __rmul__ = __mul__


Formula: TypeAlias = Node | float | Array


@dataclass(frozen=True, eq=False)
class Number(Node):
    """A feature as a number. A boolean is 0 or 1, and a date is days since 1970."""

    feature: str
    is_count: bool = False
    """Whether a negative value must be refused."""


@dataclass(frozen=True, eq=False)
class Level(Node):
    """The position of a feature's value among `levels`; blank if it is not one of them.

    A value that is not there as written matches the one level, if there is just one, that differs
    from it only in case, spacing, or how a number is written.
    """

    feature: str
    levels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Bin(Node):
    """How many of the ascending `cuts` are less than or equal to a value."""

    value: Formula
    cuts: Array


@dataclass(frozen=True, eq=False)
class Position(Node):
    """The position of a number among the ascending `keys`; blank if it equals none of them."""

    value: Formula
    keys: Array


@dataclass(frozen=True, eq=False)
class Lookup(Node):
    """`table[index]`, or `table[index, class]`. An entry may be minus infinity."""

    index: Formula
    table: Array


@dataclass(frozen=True, eq=False)
class Curve(Node):
    """Straight lines through `(knots[class], heights[class])`, flat past the ends."""

    value: Formula
    knots: tuple[Array, ...]
    heights: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class Apply(Node):
    """An operation. `add` takes any number of arguments.

    `if_positive(a, b, c)` is b where a > 0 and c where a <= 0; the other one is not computed.
    """

    operation: Literal[
        "add",
        "subtract",
        "multiply",
        "divide",
        "min",
        "max",
        "log",
        "exp",
        "sqrt",
        "if_positive",
        "coalesce",
    ]
    arguments: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class Words(Node):
    """The sum of `table[word, class]` over a text's words that are in `vocabulary`; never blank."""

    feature: str
    vocabulary: tuple[str, ...]
    table: Array


@dataclass(frozen=True, eq=False)
class Matches(Node):
    """The sum of `table[i, class]` over the `cells` that fit a row; never blank.

    A cell fits if, in each column where the row's level is not blank, it has that level or, with
    `any_level`, has any level at all rather than -1.
    """

    levels: tuple[Level, ...]
    cells: Array
    table: Array
    any_level: bool = False


@dataclass(frozen=True, eq=False)
class Normal(Node):
    """The log density of the values that are not blank, under one Gaussian per class.

    `covariances` holds one matrix per class, or one for all. `complete` gives the same evidence
    where no value is blank, and is blank otherwise.
    """

    values: tuple[Formula, ...]
    means: Array
    covariances: Array
    complete: Formula


@dataclass(frozen=True, eq=False)
class Filled(Node):
    """1 if a categorical feature has a value, seen in training or not, and 0 if it is blank."""

    feature: str


@dataclass(frozen=True, eq=False)
class DistinctWords(Words):
    """Like `Words`, but over the set of a text's words, their patterns, and neighbouring pairs.

    A word's pattern has # in place of each of the digits 0 to 9, and a pair is two words with a
    space between. So "50p or 20p" is the set {"50p", "or", "20p", "##p", "50p or", "or 20p"}, and
    each member that is in the vocabulary is added once.
    """


@dataclass(frozen=True, eq=False)
class HashedText(Node):
    """`x @ table @ lift`, where x is a text's TF-IDF vector over the hashes `keys`; never blank.

    `default_model/text/ngrams.py` defines the hashes, and `tfidf.py` beside it the vector.
    """

    feature: str
    shortest: int
    padding: float
    keys: Array
    scales: Array
    table: Array
    """Whole numbers."""
    lift: Array


@dataclass(frozen=True, eq=False)
class TableSum(Node):
    """The sum, over some small tables, of `values[cell, class]` at the row's cell; never blank.

    Each of `codes` is a whole number from 0 to 255. A table has `depths[t]` tests, each a row
    (position in `codes`, low, high) of `tests`, and 2 ** depth cells. The tests, and the cells, of
    one table follow those of the last. A table's i-th test adds 2 ** i to the number of the cell
    if low <= code <= high.

    The code 0 means that the value is not known. A table that tests such a code gives the mean of
    the cells that agree with the row on its other tests, weighted by their `counts`.
    """

    codes: tuple[Formula, ...]
    depths: Array
    tests: Array
    values: Array
    """Whole numbers. A class's column may be all zero."""
    counts: Array
    """Whole numbers from 1."""
    names: tuple[str, ...] = ()
    """The lines among which an explanation shares the sum, less its mean; or none."""
    owners: Array | None = None
    """For each test, the position in `names` of the line that takes its share."""


Evidence: TypeAlias = dict[str, Formula]
"""Named summands, never blank. Each may be off by an amount that is the same for every class."""


def add_all(parts: Iterable[Formula]) -> Node:
    """Return the sum of any number of formulas."""
    return Apply("add", tuple(parts) or (0.0,))


def or_zero(value: Formula) -> Node:
    """Return a value, or no evidence where it is blank."""
    return Apply("coalesce", (value, 0.0))


def clipped(value: Formula, low: float, high: float) -> Node:
    """Return a value, moved to the nearer bound if it lies outside them."""
    return Apply("min", (Apply("max", (value, float(low))), float(high)))
