"""64-bit keys for rows, the same in every process."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from priorly.utils.records import Array


def hashes(texts: Iterable[str]) -> Array:
    """Return 64 bits for each text."""
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def mix_bits(keys: Array) -> Array:
    """Mix the bits of 64-bit keys, so that similar ones end far apart."""
    for _ in range(2):
        keys = (keys ^ keys >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def multipliers(count: int) -> Array:
    """Return an odd number for each of some columns, to combine their values into one hash."""
    return mix_bits(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)


def row_keys(cells: Array) -> Array:
    """Hash each row of small integers."""
    return np.einsum("ij,j->i", cells, _unrelated(cells.shape[1]))


@lru_cache(maxsize=64)
def _unrelated(count: int) -> Array:
    """Small multiples of `multipliers` cancel far more often than chance would have it."""
    return hashes(map(str, range(count))).view(np.int64) | 1
