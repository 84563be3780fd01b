"""Records: the frozen dataclasses that a model is made of, and all that a model file may hold."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from types import UnionType
from typing import (
    Any,
    Literal,
    TypeAlias,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
T = TypeVar("T", bound=type)


@dataclass(frozen=True)
class Layout:
    """How one class of record is written in a model file."""

    cls: type
    tag: str
    fields: dict[str, Field[Any]]
    """The fields that are saved, by their names in the file."""


LAYOUT_OF_TAG: dict[str, Layout] = {}
LAYOUT_OF_CLASS: dict[type, Layout] = {}


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record(tag: str | None = None, /, **stored_as: str) -> Callable[[T], T]:
    """Return a decorator that makes a class a frozen dataclass that can be saved.

    A file knows the class only by its `tag`, so the class may be renamed or moved. A base class
    that is never saved itself needs no tag. A field is stored under its own name unless a keyword
    gives another, so `@record("point", height="y")` lets the field `y` be renamed to `height`.
    Subclasses inherit those keywords.

    A field holds None, a bool, a number, a string, a numeric array, another record, or a tuple or
    dict of these. One with `metadata={"saved": False}` is left out of files.
    """
    if not isinstance(tag, str | None):
        raise TypeError('A record needs a tag for model files, as in @record("moments").')

    def decorate(cls: T) -> T:
        made: Any = dataclass(frozen=True, eq=False)(cls)
        saved = {f.name: f for f in fields(made) if f.metadata.get("saved", True)}
        if unknown := stored_as.keys() - saved.keys():
            raise TypeError(f"{cls.__name__} has no saved field {min(unknown)!r}.")
        names = made._stored_as = getattr(cls, "_stored_as", {}) | stored_as
        if tag is not None:
            layout = Layout(cls, tag, {names.get(name, name): f for name, f in saved.items()})
            if len(layout.fields) < len(saved):
                raise TypeError(f"Two fields of {cls.__name__} are stored under one name.")
            # A module that is reloaded defines its records again.
            if repr(LAYOUT_OF_TAG.get(tag, layout).cls) != repr(cls):
                raise TypeError(f"A file could not tell two records tagged {tag!r} apart.")
            LAYOUT_OF_TAG[tag] = LAYOUT_OF_CLASS[cls] = layout
        return cls

    return decorate


def checked_record(tag: str, values: dict[str, Any]) -> Any:
    """Build a record from untrusted values: exactly its saved fields, each of the right type.

    No default fills a gap, since today's default need not mean what an older file meant.
    """
    layout = LAYOUT_OF_TAG[tag]
    if odd := values.keys() ^ layout.fields.keys():
        raise TypeError(f"The record {tag!r} lacks, or should not have, the fields {sorted(odd)}.")
    for name, each in layout.fields.items():
        if not _conforms(values[name], each.type):
            raise TypeError(f"{tag}.{name} has the wrong type.")
    return layout.cls(**{each.name: values[name] for name, each in layout.fields.items()})


def _conforms(value: Any, annotation: Any) -> bool:
    """Say whether a value is of an annotated type, looking inside unions, dicts and tuples."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(_conforms(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    expected: Any = origin or annotation
    if expected is Any or not isinstance(expected, type):
        return True
    accepted: Any = int | float if expected is float else expected
    if not isinstance(value, accepted):
        return False
    if origin is dict:
        return all(_conforms(item, parts[1]) for item in value.values())
    if origin is tuple and parts[-1] is ... and set(map(type, value)) != {parts[0]}:
        return all(_conforms(item, parts[0]) for item in value)
    return True
