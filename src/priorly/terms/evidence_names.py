"""The names of evidence. A name is only ever shown: the features behind it are carried as data."""

from collections.abc import Iterable
from typing import Self

from priorly.data.schema import Schema


class CompoundName(str):
    """The name of several features, or of their values, which keeps them apart as `parts`."""

    parts: tuple[str, ...]

    def __new__(cls, text: str, parts: Iterable[str] = ()) -> Self:
        name = super().__new__(cls, text)
        name.parts = tuple(parts)
        return name


def joined(parts: Iterable[str]) -> CompoundName:
    """Name several features or values together: "age & hours"."""
    parts = tuple(parts)
    return CompoundName(" & ".join(parts), parts)


def parts_of(name: str) -> tuple[str, ...]:
    """Return the features or values that a name stands for. Any plain string is one."""
    return name.parts if isinstance(name, CompoundName) else (name,)


def columns_behind(schema: Schema, name: str) -> list[str]:
    """Return the columns that a contribution comes from."""
    sources = dict.fromkeys(map(schema.source, parts_of(name)))
    return [source for source in sources if source in schema.kind_of]
