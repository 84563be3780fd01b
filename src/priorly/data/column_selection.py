"""Schemas that leave out some of a model's columns."""

from collections.abc import Collection
from dataclasses import replace

from priorly.data.schema import IGNORE, Schema


def hiding(schema: Schema, names: Collection[str]) -> Schema:
    """Return a schema that ignores some more columns."""
    if not names:
        return schema
    kinds = (IGNORE if name in names else kind for name, kind in schema.kind_of.items())
    return replace(schema, kinds=tuple(kinds))


def keeping(schema: Schema, names: Collection[str]) -> Schema:
    """Return a schema that ignores all but some columns."""
    return hiding(schema, {*schema.names} - {*names})
