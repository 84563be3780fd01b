"""One warning from the data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from priorly.utils.aliases import JsonDict


@dataclass(frozen=True)
class Evidence:
    """A small table that shows what a finding says."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str | float, ...], ...]


@dataclass(frozen=True)
class Finding:
    """Something about the data that a user should know before trusting the model.

    Attributes
    ----------
    kind : str
        "leak", "copies", "repeated" or "simpson" in training; "drift" or "unlikely" in new rows.
    columns : tuple of str
        The columns that it is about.
    message : str
        The finding in plain words, as it prints.
    tables : tuple of Evidence
        Small tables that show it, each with a `title`, a `header` and `rows`.
    """

    kind: str
    columns: tuple[str, ...]
    message: str
    tables: tuple[Evidence, ...] = ()

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> JsonDict:
        """Return the finding as plain values.

        Returns
        -------
        dict
            The attributes, ready for JSON.
        """
        return asdict(self)


def named(columns: Sequence[str], most: int = 5) -> str:
    """Join a few names as a sentence would."""
    names = [repr(name) for name in columns[:most]]
    names += [f"{len(columns) - most:,} more"] if len(columns) > most else []
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
