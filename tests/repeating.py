"""Tables with a known best accuracy, and the ways in which their rows come to repeat."""

import numpy as np
import polars as pl


def labelled(table, log_odds, random):
    yes = random.logistic(size=len(table)) < log_odds
    return table.with_columns(y=np.where(yes, "yes", "no"))


def numbers(n_rows, seed=0):
    """Four numbers and a level. A good fit is right on about 77% of new rows."""
    random = np.random.default_rng(seed)
    (a, b, c, d), g = random.normal(size=(4, n_rows)), random.integers(8, size=n_rows)
    table = pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "g": np.array(list("ABCDEFGH"))[g]})
    return labelled(table, 1.5 * a - b + 0.8 * c * d + 0.3 * (g - 3.5), random)


def categories(n_rows, seed=0, n_columns=6, intercept=0.0):
    """Columns of four levels, whose effects add up."""
    random = np.random.default_rng(seed)
    codes = random.integers(4, size=(n_rows, n_columns))
    effects = np.random.default_rng(5).normal(0, 0.8, (n_columns, 4))
    log_odds = intercept + effects[np.arange(n_columns), codes].sum(axis=1)
    return labelled(pl.DataFrame(np.array(list("pqrs"))[codes]), log_odds, random)


def with_visit(table, seed=0):
    return table.with_columns(visit=np.random.default_rng(seed).normal(size=len(table)))


def with_zeros(table, share, rate, seed=0):
    """Replace a share of the rows by a placeholder, whose label is "yes" at some rate."""
    random = np.random.default_rng(seed)
    n_rows = round(share * len(table))
    zeros = table.head(n_rows).with_columns(
        *(pl.lit(0.0).alias(name) for name in "abcd"),
        g=pl.lit("A"),
        y=np.where(np.arange(n_rows) < rate * n_rows, "yes", "no"),
    )
    return pl.concat([zeros, table[n_rows:]])[random.permutation(len(table))]


def _draws(*arguments):
    return np.random.default_rng(1).integers(*arguments)


REPEATS = {
    "five times": lambda t: (pl.concat([t] * 5), None),
    "weighted": lambda t: (t, _draws(50, 500, len(t))),
    "one class weighted": lambda t: (t, np.where(t["y"] == "yes", 10, 1)),
    "resampled": lambda t: (t[_draws(0, len(t), 3 * len(t))], None),
    "three visits": lambda t: (with_visit(pl.concat([t] * 3)), None),
    "some visits": lambda t: (with_visit(t[np.arange(len(t)).repeat(_draws(1, 6, len(t)))]), None),
}
"""Each returns the rows and their weights."""
