"""How a model reads each feature, and the feature's values as training wrote them."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from priorly.data.factor import Factor
from priorly.data.schema import Schema
from priorly.terms.base import Reading
from priorly.terms.kinds import reading_of
from priorly.utils.records import Array
from priorly.values.level_matching import level_name

if TYPE_CHECKING:
    import polars as pl

View = Literal["number", "date", "level", "text", "vector"]

_DAY = 86_400  # In seconds.
_DAYS = (-719_162, 2_932_896)  # The years 1 to 9999.


def reading(schema: Schema, feature: str) -> Reading:
    """Say what a feature's term takes its values for. Several features together are a level."""
    kind = schema.kind_of_feature(feature)
    return reading_of(kind) if kind else "level"


def is_numeric(schema: Schema, feature: str) -> bool:
    """Say whether a feature's term asks for numbers, and not for levels or words."""
    return reading(schema, feature) in ("number", "truth")


def view_of(schema: Schema, feature: str) -> View:
    """Say how a feature is best shown."""
    read, held = reading(schema, feature), cell_type(schema, feature)
    if read in ("level", "text"):
        return read
    if held == "vector":
        return "vector"
    return "level" if held == "boolean" else "date" if held == "date" else "number"


def text_columns(schema: Schema) -> list[str]:
    """Return the columns that are split into words."""
    groups = schema.features.items()
    return [name for kind, names in groups if reading_of(kind) == "text" for name in names]


def cell_type(schema: Schema, feature: str) -> str:
    """Return what a feature's cells held in training, as the type of a `Format`."""
    return schema.formats[feature].type if feature in schema.formats else "number"


def as_datetimes(days: Array) -> Array:
    """Return days since 1970 as times to the second; NaT where there is no such time."""
    seconds = np.rint(np.asarray(days, float) * _DAY)
    real = (seconds >= _DAYS[0] * _DAY) & (seconds < (_DAYS[1] + 1) * _DAY)
    return np.where(real, seconds, np.nan).astype("datetime64[s]")


def as_text(schema: Schema, feature: str, value: object) -> str | None:
    """Write one value, with dates and truth values as they were in training; None if blank."""
    if isinstance(value, str) or level_name(value) is None:
        return level_name(value)
    written = cell_type(schema, feature)
    if written == "date" and isinstance(value, float | np.floating):
        return level_name(as_datetimes(np.asarray(value)).item() or value)
    return level_name(bool(value) if written == "boolean" and value in (0, 1) else value)


def strings(factor: Factor, at: Array | slice = slice(None)) -> "pl.Series":
    """Return some of a factor's values as text."""
    import polars as pl

    values = pl.Series([*map(level_name, factor.values), None], dtype=pl.String)
    return values.gather(factor.codes[at].astype(np.int64) % len(values))
