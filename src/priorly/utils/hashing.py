"""64-bit keys for rows, the same in every process."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from priorly.utils.records import Array


def hashes(texts: Iterable[str]) -> Array:
    """Return a 64-bit BLAKE2b hash of each text. Python's `hash` differs between processes."""
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def mix_bits(keys: Array) -> Array:
    """Mix the bits of 64-bit keys, so that similar ones end far apart.

    Each round is an xorshift and a multiplication by 2**64 over the golden ratio. Both can be
    undone, so different keys stay different.
    """
    for _ in range(2):
        keys = (keys ^ keys >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def multipliers(count: int) -> Array:
    """Return an odd number for each of some columns, to combine their values into one hash."""
    return mix_bits(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)


def row_keys(cells: Array) -> Array:
    """Hash each row of small integers, as its dot product with fixed odd numbers modulo 2**64."""
    return np.einsum("ij,j->i", cells, _random_multipliers(cells.shape[1]))


@lru_cache(maxsize=64)
def _random_multipliers(count: int) -> Array:
    """Return odd numbers with no pattern among them.

    Those of `multipliers` will not do for small integers: sums of small multiples of them collide
    far more often than random numbers would.
    """
    return hashes(map(str, range(count))).view(np.int64) | 1
