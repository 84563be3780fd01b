"""Sorting 64-bit hashes, and grouping those that are equal."""

import numpy as np

from priorly.utils.records import Array


def in_order(keys: Array) -> tuple[Array, Array]:
    """Return the positions that sort some hashes stably, and the sorted hashes.

    NumPy sorts numbers several times faster than it finds their order. So each key's position
    takes the place of its lowest bits, and the few keys that differ only there are put right after.
    """
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~low
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= low
    order = packed.view(np.int64)
    keys = keys[order]
    if (keys[1:] < keys[:-1]).any():
        order = order[np.argsort(keys, kind="stable")]
        keys.sort(kind="stable")
    return order, keys


def run_starts(keys: Array) -> Array:
    """Mark the first of each run of equal keys."""
    starts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def count_distinct(keys: Array) -> int:
    """Return the number of different keys."""
    return int(np.count_nonzero(run_starts(np.sort(keys))))


def groups(keys: Array) -> tuple[Array, Array]:
    """Group equal hashes, from the lowest up. Return each group's first, and each key's group."""
    order, keys = in_order(keys)
    starts, group = run_starts(keys), np.empty(len(keys), np.intp)
    group[order] = np.cumsum(starts) - 1
    return order[starts], group
