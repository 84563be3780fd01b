"""One warning from the data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Evidence:
    """A small table that shows what a finding says."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str | float, ...], ...]


@dataclass(frozen=True)
class Finding:
    """Something about the data that a user should know before trusting the model."""

    kind: str
    """leak, copies, repeated or simpson in training; drift or unlikely in new rows."""
    columns: tuple[str, ...]
    message: str
    tables: tuple[Evidence, ...] = ()

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, Any]:
        """Return plain values."""
        return asdict(self)


def named(columns: Sequence[str], most: int = 5) -> str:
    """Join a few names as a sentence would."""
    names = [repr(name) for name in columns[:most]]
    names += [f"{len(columns) - most:,} more"] if len(columns) > most else []
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
