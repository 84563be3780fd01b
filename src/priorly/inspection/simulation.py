"""Rows drawn at random from a fitted model."""

from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from priorly.data.cell_values import PART_LEVELS, date_part, number_of
from priorly.data.factor import Factor
from priorly.data.schema import DATE, Schema
from priorly.models.model import Model
from priorly.terms.feature_values import as_datetimes, cell_type, strings
from priorly.utils.errors import InputError
from priorly.utils.records import Array
from priorly.utils.threads import spans

if TYPE_CHECKING:
    import polars as pl

MAX_ROWS = 1_000_000_000
_PILOT_ROWS = 256  # A first draw of so many measures how widely each date column is spread.


def random_generator(seed: Any) -> np.random.Generator:
    """Check a seed. None gives different numbers each time."""
    if seed is not None and (not isinstance(seed, Integral) or int(seed) < 0):
        raise InputError(f"seed must be a whole number from 0, or None, not {seed!r}.")
    return np.random.default_rng(None if seed is None else int(seed))


def sample_batches(model: Model, n_rows: int, seed: int | None = None) -> Iterator["pl.DataFrame"]:
    """Yield rows drawn from a classical model, in training's order of columns and types.

    Each row's class is drawn from the prior, and then its values given the class. Columns that the
    model leaves out are absent, and the target is called "target" if it had no name.
    """
    import polars as pl

    schema, random = model.schema, random_generator(seed)
    runs = row_batches(n_rows, schema.width)
    _, pilot = _draw(model, _PILOT_ROWS, random_generator(0))
    dates = [name for name in pilot if schema.kind_of.get(name) == DATE]
    spreads = {name: float(np.std(np.asarray(pilot[name]))) for name in dates}
    target = schema.target or "target"
    while target in schema.kind_of:
        target += "_"
    for run in runs:
        classes, features = _draw(model, run.stop - run.start, random)
        columns = {target: pl.Series(model.classes.labels).gather(classes)}
        for name in (name for name in schema.names if name in features):
            columns[name] = (
                _dates(schema, name, features, spreads[name])
                if name in spreads
                else _typed(schema, name, features[name])
            )
        for name, own in schema.vectors.items():
            if any(feature in features for feature in own):
                drawn = [features.get(feature, np.full(len(classes), np.nan)) for feature in own]
                columns[name] = pl.Series(np.column_stack(list(map(np.asarray, drawn))))
        order = dict.fromkeys([*schema.layout, target])
        yield pl.DataFrame({name: columns[name] for name in order if name in columns})


def row_batches(n_rows: Any, width: int) -> list[slice]:
    """Check a number of rows to draw, and cut it into batches of about two million values."""
    if not isinstance(n_rows, Integral) or not 0 <= int(n_rows) <= MAX_ROWS:
        raise InputError(f"The number of rows must be from 0 to {MAX_ROWS:,}, not {n_rows!r}.")
    return spans(int(n_rows), width + 1, 1 << 21)


def _draw(
    model: Model, n_rows: int, random: np.random.Generator
) -> tuple[Array, dict[str, Factor | Array]]:
    classes = random.choice(len(model.classes), n_rows, p=model.class_prior)
    return classes, {n: x for term in model.terms for n, x in term.draw(classes, random).items()}


def _typed(schema: Schema, name: str, drawn: Factor | Array) -> "pl.Series":
    """Turn the names of levels back into the values that they name."""
    import polars as pl

    written = cell_type(schema, name)
    if not isinstance(drawn, Factor):
        ones = drawn.dtype == bool and written == "number" and name in schema.formats
        return pl.Series(drawn.astype(int) if ones else drawn)
    levels = pl.Series(drawn.values, dtype=pl.String)
    if set(drawn.values) <= {"true", "false"}:
        return strings(drawn) == "true"
    if written == "date":
        days = drawn.spread([number_of(v, schema.formats[name]) for v in drawn.values], None, float)
        if all(len(level) == len("1970-01-01") for level in drawn.values):
            return pl.Series(as_datetimes(days).astype("datetime64[D]"))
        return pl.Series(as_datetimes(days).astype("datetime64[us]"))
    for dtype in (pl.Int64, pl.Float64) if written == "number" else ():
        if not levels.cast(dtype, strict=False).has_nulls():
            return strings(drawn).cast(dtype)
    return strings(drawn)


def _dates(
    schema: Schema, name: str, features: dict[str, Factor | Array], spread: float
) -> "pl.Series":
    """Move each drawn time to the nearest one with the month and the weekday that were drawn.

    A move is made only where it is small beside the `spread`, in days, of the times.
    """
    import polars as pl

    days = np.asarray(features[name])
    if 0 < spread < 1 or "%H" in schema.formats[name].date_format:
        unit = "us"
    else:
        days, unit = np.rint(days), "D"
    parts = {source: features.get(feature) for feature, source in schema.parts.items()}
    for part, step in (("month", 365.25 / 12), ("weekday", 1)):
        levels, drawn = PART_LEVELS[part], parts.get((name, part))
        if isinstance(drawn, Factor) and spread > step * len(levels):
            now = date_part(days, part).codes
            wanted = drawn.spread(map(levels.index, drawn.values), -1)
            half = len(levels) // 2
            steps = np.where(wanted < 0, 0, (wanted - now + half) % len(levels) - half)
            days = days + np.rint(steps * step)
    return pl.Series(as_datetimes(days).astype(f"datetime64[{unit}]"))
