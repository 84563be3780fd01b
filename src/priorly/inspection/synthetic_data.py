"""A synthetic two-class problem whose best possible accuracy is known."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from priorly.inspection.simulation import random_generator, row_batches
from priorly.models.settings import amount

if TYPE_CHECKING:
    import polars as pl

NOISE = 3.0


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
    for run in row_batches(n_rows, 3):
        x1, x2, error = random.normal((0, 10, 0), deviations, (run.stop - run.start, 3)).T
        yield pl.DataFrame({"x1": x1, "x2": x2, "y": (10 - 5 * x1 + x2 + error > 20).astype(int)})
