"""How often the printed 95% interval of the accuracy covers the accuracy on new rows.

    python benchmarks/intervals.py [--runs 200] [--rows 600] [--models auto,naive,lda]

Each run draws a table, repeats its rows in some way, and fits a model. The intervals of `fit`'s
estimate and of `evaluate` are then compared with that model's accuracy on 20,000 new rows.
"""

import argparse
import warnings

import numpy as np
import polars as pl
from timing import header, row

import priorly
from priorly.data.labelled_data import Data
from priorly.evaluation import quick_estimate
from priorly.persistence.registry import SPECS


def labelled(table, log_odds, random):
    return table.with_columns(y=random.logistic(size=len(table)) < log_odds)


def numbers(n_rows, random):
    (a, b, c, d), g = random.normal(size=(4, n_rows)), random.integers(8, size=n_rows)
    table = pl.DataFrame({"a": a, "b": b, "c": c, "d": d, "g": np.array(list("ABCDEFGH"))[g]})
    return labelled(table, 1.5 * a - b + 0.8 * c * d + 0.3 * (g - 3.5), random)


def categories(n_rows, random):
    codes = random.integers(4, size=(n_rows, 6))
    effects = np.random.default_rng(5).normal(0, 0.8, (6, 4))
    table = pl.DataFrame(np.array(list("pqrs"))[codes])
    return labelled(table, effects[np.arange(6), codes].sum(axis=1), random)


def with_visit(table, random):
    return table.with_columns(visit=random.normal(size=len(table)))


REPEATS = {
    "Once": lambda table, random: (table, None),
    "Five times": lambda table, random: (pl.concat([table] * 5), None),
    "With weights of 50 to 500": lambda table, random: (
        table,
        random.integers(50, 500, len(table)),
    ),
    "Resampled to three times as many": lambda table, random: (
        table[random.integers(len(table), size=3 * len(table))],
        None,
    ),
    "Three times, beside a column that differs": lambda table, random: (
        with_visit(pl.concat([table] * 3), random),
        None,
    ),
}


def covered(model, draw, repeat, n_rows, new, random):
    """Say whether each of the two intervals holds the truth, in one run."""
    table, weights = repeat(draw(n_rows, random), random)
    fitted = model().fit(table, "y", weights)
    truth = fitted.score(new)
    results = (
        quick_estimate(fitted.model_, Data(table, "y", weights)).evaluation,
        priorly.evaluate(model(), table, "y", weights),
    )
    return [(f := result.figures["accuracy"]).low <= truth <= f.high for result in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200, help="for each model and kind of repeat")
    parser.add_argument("--rows", type=int, default=600)
    parser.add_argument("--models", default="auto,naive,lda")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", priorly.DataWarning)
    names, random = arguments.models.split(","), np.random.default_rng(0)
    new = {draw: with_visit(draw(20_000, random), random) for draw in (numbers, categories)}
    header("Each row", *(f"`{name}`" for name in names))
    for title, repeat in REPEATS.items():
        cells = []
        for name in names:
            model = getattr(priorly, SPECS[name].title)
            draws = list(new) * (arguments.runs // 2)
            hits = [covered(model, d, repeat, arguments.rows, new[d], random) for d in draws]
            cells.append(" / ".join(f"{share:.0%}" for share in np.mean(hits, axis=0)))
        row(title, *cells)


if __name__ == "__main__":
    main()
