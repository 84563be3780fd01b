"""A seal stands in a plan for a name that no row has: it cannot be read, but knows its name again.

So the plan keeps its shape when rows are forgotten, and counts them as before if they return.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from priorly.statistics.base import Names
from priorly.utils.hashing import hashes
from priorly.values.level_matching import level_key

Known = Mapping[Any, str]
"""Names by their seals."""

_MARK = "\ue000sealed "
_SHORT = len(_MARK) + 16


def is_sealed(name: str) -> bool:
    """Say whether this is a seal, and not a name."""
    return name.startswith(_MARK)


def legible(names: Sequence[str]) -> Known:
    """Return those of a plan's names that are not sealed."""
    return {seal: name for seal, name in zip(_seals(names), names, strict=True) if seal != name}


def renamed(names: Sequence[str], known: Known) -> Names:
    """Return a plan's names, of which all but the `known` are sealed."""
    return tuple(known.get(seal, seal) for seal in _seals(names))


def recognised(names: Sequence[str], candidates: Iterable[str]) -> Known:
    """Return the candidates that some seals among a plan's names stand for."""
    sealed = set(filter(is_sealed, names))
    pairs = ((_seal(name), name) for name in (candidates if sealed else ()))
    return {seal: name for full, name in pairs for seal in sealed & {full, full[:_SHORT]}}


def _seals(names: Sequence[str]) -> list[str]:
    """A seal fits any spelling of its name, unless the plan tells those spellings apart."""
    seals = [name if is_sealed(name) else _seal(name) for name in names]
    alike = Counter(seal[:_SHORT] for seal in seals)
    return [seal if alike[seal[:_SHORT]] > 1 else seal[:_SHORT] for seal in seals]


def _seal(name: str) -> str:
    return _MARK + hashes([level_key(name), name]).tobytes().hex()
