"""Rows drawn from a model, and a linear problem whose best possible accuracy is known."""

from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from priorly.data.cell_values import PART_LEVELS, date_part, number_of
from priorly.data.factor import Factor
from priorly.data.schema import DATE, Schema
from priorly.inspection.feature_values import as_datetimes, cell_type, strings
from priorly.models.model import Model
from priorly.models.settings import amount
from priorly.utils.errors import InputError
from priorly.utils.records import Array
from priorly.utils.threads import spans

if TYPE_CHECKING:
    import polars as pl

MAX_ROWS = 1_000_000_000
NOISE = 3.0
_PILOT_ROWS = 256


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
    runs = _runs(n_rows, len(schema.names))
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
        order = dict.fromkeys([*schema.layout, target])
        yield pl.DataFrame({name: columns[name] for name in order if name in columns})


def monte_carlo(n_rows: int, noise: float = NOISE, seed: int | None = None) -> "pl.DataFrame":
    """Return columns x1, x2 and y of a two-class problem with a straight boundary.

    x1 is normal with mean 0 and deviation 2, and x2 with mean 10 and deviation 4. With
    z = 10 - 5 x1 + x2, y is 1 where z plus normal noise of deviation `noise` is above 20, else 0.
    No rule can be right more often than 1 - atan(noise / sqrt(116)) / pi: 0.91353 by default.

    Parameters
    ----------
    n_rows : int
        The number of rows.
    noise : float, default=3.0
        The standard deviation of the noise. With 0 the classes are separable.
    seed : int, optional
        Decides the draws. By default they differ each time.

    Returns
    -------
    polars.DataFrame
        The columns x1, x2 and y.

    Examples
    --------
    >>> monte_carlo(100, seed=0).shape
    (100, 3)
    """
    import polars as pl

    return pl.concat(monte_carlo_batches(n_rows, noise, seed))


def monte_carlo_batches(n_rows: int, noise: float, seed: int | None) -> Iterator["pl.DataFrame"]:
    """Yield `monte_carlo` batch by batch. One seed gives the same points at any noise."""
    import polars as pl

    deviations, random = (2, 4, amount("noise", noise)), random_generator(seed)
    for run in _runs(n_rows, 3):
        x1, x2, error = random.normal((0, 10, 0), deviations, (run.stop - run.start, 3)).T
        yield pl.DataFrame({"x1": x1, "x2": x2, "y": (10 - 5 * x1 + x2 + error > 20).astype(int)})


def _runs(n_rows: Any, width: int) -> list[slice]:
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
