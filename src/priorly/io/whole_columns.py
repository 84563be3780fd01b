"""Steps that need a whole column at once: downcasting its type and merging its spellings."""

import polars as pl

from priorly.io.base import Request, shown
from priorly.values.level_matching import commonest_spellings
from priorly.values.spellings import normalise, normalise_keeping_case

_MAX_LEVELS = 10_000  # A column with more is text or names, whose spellings are left alone.


def downcast(values: pl.Series) -> pl.Series:
    """Return whole numbers as integers, and moments that are all at midnight as days."""
    if values.dtype == pl.Float64:
        is_whole = all((some == some.floor()).all() for some in (values.head(20), values))
        if is_whole and (values.abs() < 2**53).all():
            return values.cast(pl.Int64)
    if values.dtype == pl.Datetime:
        is_day = (values.dt.truncate("1d") == values).all()
        return values.cast(pl.Date if is_day else pl.Datetime("us"))
    return values


def merge_spellings(values: pl.Series, request: Request) -> pl.Series:
    """Return a column of strings with each level in its commonest spelling."""
    if values.head(2 * _MAX_LEVELS).n_unique() > _MAX_LEVELS:
        return values
    levels = values.unique(maintain_order=True).drop_nulls().to_list()
    is_text = len(levels) > 20 and sum(map(len, levels)) > 50 * len(levels)
    if is_text or len(levels) > _MAX_LEVELS:
        return values

    def sizes() -> list[int]:
        counts = dict(values.alias("level").value_counts().iter_rows())
        return [counts[level] for level in levels]

    commonest = commonest_spellings(
        levels, sizes, normalise_keeping_case if request.options.keep_case else normalise
    )
    if not commonest:
        return values
    level, best = next(iter(commonest.items()))
    more = f", and {len(commonest) - 1:,} more like it" if len(commonest) > 1 else ""
    request.note(f"In column {values.name!r}, read {shown([level])} as {shown([best])}{more}.")
    return values.replace(commonest)
