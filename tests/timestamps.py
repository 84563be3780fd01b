"""A table whose class depends on the local hour and the day of the month, in several forms."""

import numpy as np
import polars as pl

ZONE = "America/New_York"


def local_times(n_rows=3000, seed=0, zone=ZONE):
    """Whole and half hours over two years, so that the clocks change four times."""
    random = np.random.default_rng(seed)
    seconds = 1_672_531_200 + 1800 * random.integers(0, 2 * 365 * 48, n_rows)
    when = pl.from_epoch(pl.Series("when", seconds)).dt.replace_time_zone("UTC")
    when = when.dt.convert_time_zone(zone)
    is_busy = (when.dt.hour().is_between(18, 21) | (when.dt.day() > 27)).to_numpy()
    y = np.where(random.random(n_rows) < np.where(is_busy, 0.97, 0.03), "late", "early")
    return pl.DataFrame({"when": when, "noise": random.normal(size=n_rows), "y": y})


def as_text(table):
    """Write each time with its offset."""
    return table.with_columns(pl.col("when").dt.to_string("%Y-%m-%dT%H:%M:%S%:z"))


def as_clock(table):
    """Keep only what the local clock showed."""
    return table.with_columns(pl.col("when").dt.replace_time_zone(None))


def in_zone(table, zone):
    """Keep the instants."""
    return table.with_columns(pl.col("when").dt.convert_time_zone(zone))
