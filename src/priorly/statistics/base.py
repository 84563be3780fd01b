"""What every statistic can do, and the array work that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Self, TypeVar

import numpy as np

from priorly.utils.errors import InputError
from priorly.utils.records import Array
from priorly.utils.threads import in_parallel, spans

Names = tuple[str, ...]
R = TypeVar("R")
S = TypeVar("S", bound="Statistic")

PRECISION = 1e-9
"""Subtraction is this exact, relatively, or it is refused."""
ROUNDING = 1e-10
"""The share of a sum by which it may differ from itself, added up in another order."""
_LEAST_SHARE = 1e-6  # A smaller remainder has fewer digits than PRECISION needs.


class Statistic(ABC):
    """A summary of some features in each class. It holds no smoothing, and never changes."""

    columns: Names

    @abstractmethod
    def plus(self, other: Self, sign: int = 1) -> Self:
        """Add another's rows or, with `sign` -1, take them away. The classes are the same."""

    @abstractmethod
    def for_classes(self, index: Array) -> Self:
        """Return the classes at these positions; -1 gives a class with no rows."""

    def spelt_as(self, other: Self, keep_apart: bool = False) -> Self:
        """Name each level as the one that a prediction from `other` would take it for.

        With `keep_apart`, two spellings that both occur here stay two levels.
        """
        return self


def never_learned_error(what: str) -> InputError:
    """Return the error for subtracting rows that are not there."""
    return InputError(
        f"Cannot forget these rows: {what} shows that the model never learned some of them, "
        "or has already forgotten them. The model is unchanged."
    )


def precision_error(what: str) -> InputError:
    """Return the error for subtracting rows beside which the others were lost to rounding."""
    return InputError(
        f"Cannot forget these rows: in {what} they dwarf the others, which were lost to rounding. "
        "The model is unchanged; fit it again without them."
    )


def add_totals(mine: Array, theirs: Array, sign: int, what: str, prior: float = 0.0) -> Array:
    """Add or subtract totals that cannot be negative. Refuse a difference with too few digits.

    Digits that are lost matter only beside the `prior`, which is about what smoothing adds later.
    """
    if sign > 0:
        return mine + theirs
    left = remainder(mine, theirs)
    if (left < 0).any():
        raise never_learned_error(what)
    small = (left > 0) & (left + prior < _LEAST_SHARE * mine)
    if not are_exact(mine[small], theirs[small]).all():
        raise precision_error(what)
    return left


def remainder(whole: Array, part: Array) -> Array:
    """Subtract totals. What only rounding left becomes zero."""
    left = whole - part
    left[~are_exact(whole, part) & (np.abs(left) <= ROUNDING * whole)] = 0
    return left


def are_exact(whole: Array, part: Array) -> Array:
    """Say which totals are whole numbers that a float holds exactly."""
    return (whole == np.rint(whole)) & (part == np.rint(part)) & (whole < 2**53)


def take_or_zero(array: Array, index: Array, axis: int = 0) -> Array:
    """Take along an axis, with zeros where the index is -1."""
    if len(index) == array.shape[axis] and (index == np.arange(len(index))).all():
        return array
    padding = [(0, int(i == axis)) for i in range(array.ndim)]
    return np.pad(array, padding).take(index, axis)


def union(mine: Names, theirs: Names) -> Names:
    """Return my columns, then those that only the other has."""
    return mine if mine == theirs else tuple(dict.fromkeys(mine + theirs))


def positions(wanted: Sequence[object], held: Sequence[object]) -> Array:
    """Return where each wanted key is among those held, or -1."""
    if wanted == held:
        return np.arange(len(held))
    index = {key: i for i, key in enumerate(held)}
    return np.array([index.get(key, -1) for key in wanted], np.intp)


def in_lanes(job: Callable[[list[slice]], R], n_rows: int, width: int, state: int) -> list[R]:
    """Share cache-sized runs of rows among a few jobs that each keep `state` running totals."""
    runs = spans(n_rows, width, 1 << 18)
    count = min(8, len(runs), 1 + n_rows * width // (8 * state + 1))
    lanes = [runs[len(runs) * i // count : len(runs) * (i + 1) // count] for i in range(count)]
    return in_parallel(job, lanes)


def sum_statistics(parts: Sequence[S]) -> S:
    """Add statistics, in order."""
    return reduce(lambda mine, theirs: mine.plus(theirs), parts)


def check_shapes(shape: tuple[int, ...], *arrays: Array) -> None:
    """Refuse arrays of another shape, which a kernel would read out of bounds."""
    if any(array.shape != shape for array in arrays):
        raise InputError("The statistics do not fit their columns and classes.")
