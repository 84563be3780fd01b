"""The features of texts, as 32-bit hashes: tokens, pairs of them, and the n-grams within words.

A word's n-grams are the same wherever it occurs, so they are hashed once for each distinct word.
`hashedText` in `report/page/formula.js` is the twin of this file.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from priorly.data.tokens import code_points
from priorly.default_model.learners.bin_mapper import View
from priorly.default_model.learners.token_counts import (
    LOW_32_BITS,
    TokenCounts,
    run_starts,
    token_counts,
)
from priorly.utils.records import Array

LONGEST = 4
"""The most characters in an n-gram. The spaces before and after a word count."""
_SHORTEST_IN_NUMBER = 3
_DIGIT = ord("#")


@dataclass(frozen=True)
class Hashed:
    """Some hashes, each with an owner. They are sorted, so that they are quick to look up."""

    distinct: Array
    sizes: Array
    """The number of owners of each hash."""
    owners: Array

    @classmethod
    def of(cls, hashes: Array, owners: Array, groups: Array | None = None) -> "Hashed":
        """Sort hashes. Of the owners that have one hash, and are in one group, keep the first."""
        keys = hashes.astype(np.uint64) << np.uint64(32)
        keys |= owners.view(np.uint64)
        keys.sort()
        hashes, owners = (keys >> np.uint64(32)).astype(np.uint32), keys.view(int) & LOW_32_BITS
        if groups is not None:
            keys = keys.view(int) - owners + groups.take(owners)
        kept = run_starts(keys)
        starts = run_starts(hashes := hashes[kept])
        return cls(hashes[starts], np.diff(starts, append=len(kept)), owners[kept])

    def totals(self, by_owner: Array) -> Array:
        """Return, for each distinct hash, the sum of an amount over its owners."""
        return np.add.reduceat(by_owner.take(self.owners), np.cumsum(self.sizes) - self.sizes)

    def among(self, keys: Array) -> tuple[Array, Array]:
        """Return the owners whose hash is one of some ascending keys, ascending, and which key."""
        at = np.minimum(np.searchsorted(keys, self.distinct), len(keys) - 1)
        at = np.where(keys[at] == self.distinct, at, -1).repeat(self.sizes)
        found = (self.owners << 32 | at)[at >= 0]
        found.sort()
        return found >> 32, (found & LOW_32_BITS).astype(np.uint32)


@dataclass(frozen=True)
class Ngrams:
    """The hashed features of some rows."""

    counts: TokenCounts
    wholes: Array
    """The hash of each of `counts.names`."""
    within: Hashed
    """The `wholes` and the n-grams, owned by positions in `counts.names`."""
    pairs: Hashed
    """Neighbouring tokens, once for each row, owned by the place of the first in `sequence`."""
    sequence: Array
    """All the tokens in order, with -1 before and after each text."""
    places: Array
    """The row of each place in `sequence`."""

    @cached_property
    def frequencies(self) -> Array:
        """For each entry of `counts`, how much its token counts: sublinear term frequency."""
        times = self.counts.times
        return np.append(0, 1 + np.log(np.arange(1, times.max(initial=1) + 1))).take(times)


def ngrams(view: View, column: str, shortest: int) -> Ngrams:
    """Hash one column, with n-grams of `shortest` to `LONGEST` characters."""
    return view.once(
        (Ngrams, column, shortest),
        lambda: _hashed(token_counts(view, column), shortest),
    )


def mixed(keys: Array) -> Array:
    """Scramble 32-bit keys by two rounds of multiplying and shifting, which can be undone."""
    for _ in range(2):
        keys = keys * np.uint32(0x9E3779B1)
        keys ^= keys >> np.uint32(15)
    return keys


def _hashed(counts: TokenCounts, shortest: int) -> Ngrams:
    wholes, within = _within_words(counts.names, shortest)
    tokens = counts.tokens
    sequence = np.append(np.insert(tokens.ids, tokens.indptr[:-1], -1), -1)
    places = np.arange(counts.n_rows, dtype=np.int32).repeat(np.diff(tokens.indptr) + 1)
    ends = np.append(wholes, np.uint32(0))
    hashes = mixed(ends + np.uint32(1)).take(sequence[:-1]) + ends.take(sequence[1:])
    owners = np.flatnonzero((sequence[:-1] >= 0) | (sequence[1:] >= 0))  # A blank has no pair.
    pairs = Hashed.of(hashes[owners], owners, places)
    return Ngrams(counts, wholes, within, pairs, sequence, places)


def _within_words(names: list[str], shortest: int) -> tuple[Array, Hashed]:
    """Hash each name, and the n-grams of those that are neither patterns nor single characters."""
    lengths = np.fromiter(map(len, names), np.intp, len(names))
    points = code_points(" ".join(["", *names, ""]))
    # The space before each name is counted with it.
    owners, starts = np.arange(len(names)).repeat(lengths + 1), np.cumsum(lengths + 1) - lengths - 1
    offsets = np.arange(len(owners)) - starts[owners]
    hashes = mixed(points[:-1])
    wholes = np.add.reduceat(mixed(hashes + offsets.astype(np.uint32)), starts, dtype=np.uint32)
    is_split = (lengths > 1) & ~np.logical_or.reduceat(points[:-1] == _DIGIT, starts)
    room = ((lengths + 2) * is_split)[owners] - offsets
    has_digit = np.logical_or.reduceat(
        (points[:-1] >= ord("0")) & (points[:-1] <= ord("9")), starts
    )
    # A digit or two say less of a number than its pattern does.
    least = np.maximum(shortest, _SHORTEST_IN_NUMBER * has_digit)[owners]
    found = [(wholes, np.arange(len(names)))]
    points = np.append(points, np.zeros(LONGEST, np.uint32))
    for size in range(1, LONGEST + 1):
        if size >= shortest:
            kept = np.flatnonzero((room >= size) & (least <= size) & ((size > 1) | (offsets > 0)))
            found.append((hashes[kept], owners[kept]))
        hashes = mixed(hashes + points[size : size + len(hashes)])
    return wholes, Hashed.of(*map(np.concatenate, zip(*found, strict=True)))
