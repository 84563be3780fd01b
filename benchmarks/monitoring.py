"""How often `monitor` raises a false alarm, how soon it sees a shift, and what it costs a fit.

    python benchmarks/monitoring.py alarms TABLE.csv ... [--models naive,auto] [--runs 20]
    PRIORLY_KERNELS=compiled python benchmarks/monitoring.py cost

For `alarms`, each table's last column is its target. A model is fitted on a random half, of at most
`--rows` rows, and saved. Batches are drawn from the other half. Each is judged as it is, and again
with a shift planted in one column: numbers raised by their interquartile range, or the commonest
level renamed.
"""

import argparse
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from timing import header, row, shown

import priorly
from priorly.data.labelled_data import Data
from priorly.diagnostics.drift import measure_drift
from priorly.diagnostics.performance import performance, with_estimate
from priorly.evaluation import HoldoutSet, quick_estimate
from priorly.models.reference import Reference
from priorly.persistence import model_file
from priorly.persistence.registry import SPECS
from priorly.sampling.stacking import stacked, takeable

SIZES = (20, 50, 200, 1_000, 5_000)


def drifted(model, batch):
    (rows,) = model.rows(batch)
    rows = stacked([rows])
    rows.table = takeable(rows.table)
    found = measure_drift(model, rows, np.ones(len(batch)))
    return [drift.column for drift in found if drift.status == "drifted"]


def shifts(model, table):
    for name in model.used_columns:
        column = table[name].drop_nulls()
        if model.kinds[name] == "gaussian" and column.dtype.is_numeric():
            if step := column.quantile(0.75) - column.quantile(0.25):
                yield name, pl.col(name) + step
        elif model.kinds[name] == "categorical" and column.dtype == pl.String:
            commonest = column.mode().min()
            if (column == commonest).mean() > 0.2:
                yield name, pl.col(name).replace(commonest, "a new level")


def alarms(paths, models, runs, most_rows):
    random, counts = np.random.default_rng(0), Counter()
    for path in paths:
        table = priorly.read_table(path).sample(fraction=1, shuffle=True, seed=0)
        target, half = table.columns[-1], min(len(table) // 2, most_rows)
        training, rest = Data(table[:half], target), table[half:]
        for name in models:
            model = SPECS[name].of().learn(training)
            model = with_estimate(model, quick_estimate(model, training).evaluation)
            with tempfile.TemporaryDirectory() as folder:
                model_file.save(model, Path(folder, "m"))
                model = model_file.load(Path(folder, "m"))
            planted = list(shifts(model, rest))
            for size in (size for size in SIZES if size <= len(rest)):
                for _ in range(min(runs, len(rest) // size)):
                    batch = rest[random.choice(len(rest), size, replace=False)]
                    false = drifted(model, batch)
                    figures = performance(model, HoldoutSet(model, Data(batch, target)).scored())
                    worse = [figure.name for figure in figures if figure.is_worse]
                    counts.update({(size, "batches"): 1, (size, "false"): bool(false)})
                    counts[size, "worse"] += bool(worse)
                    if false or worse:
                        print(f"False alarm: {Path(path).name}, {name}, {size}: {false + worse}")
                    if planted:
                        column, change = planted[random.integers(len(planted))]
                        counts[size, "shifts"] += 1
                        counts[size, "named"] += column in drifted(
                            model, batch.with_columns(change)
                        )
    header("Rows", "Batches", "False drift", "False loss", "Planted shifts named")
    for size in (size for size in SIZES if counts[size, "batches"]):
        found = (f"{counts[size, key]:,}" for key in ("batches", "false", "worse"))
        row(f"{size:,}", *found, f"{counts[size, 'named'] / max(counts[size, 'shifts'], 1):.0%}")


def cost():
    """Give the share of each fit's time that goes to the histograms for monitoring."""
    random, spent = np.random.default_rng(0), []

    def data(n_rows, width):
        return random.normal(size=(n_rows, width)), random.integers(2, size=n_rows)

    def timed(method):
        def run(*arguments, **keywords):
            mark, start = len(spent), time.thread_time()
            result = method(*arguments, **keywords)
            spent[mark:] = [time.thread_time() - start]  # This includes any calls within it.
            return result

        return run

    def fit(X, y):
        return lambda: priorly.NaiveBayes().fit(X, y)

    def stream(X, y, size):
        def job():
            model = priorly.NaiveBayes()
            for start in range(0, len(y), size):
                model.partial_fit(X[start : start + size], y[start : start + size])

        return job

    with tempfile.TemporaryDirectory() as folder:
        X, y = data(1_000_000, 10)
        frame = pl.DataFrame(X).with_columns(y=y, level=pl.Series(y).cast(str) + "a")
        frame.write_parquet(parquet := Path(folder, "t.parquet"))
        frame.write_csv(csv := Path(folder, "t.csv"))
        jobs = {
            "Array, 1,000 x 10": fit(*data(1_000, 10)),
            "Array, 2,000,000 x 2": fit(*data(2_000_000, 2)),
            "Array, 5,000 x 2,000": fit(*data(5_000, 2_000)),
            "Frame, 1,000,000 x 11": fit(frame, "y"),
            "Parquet, the same": fit(parquet, "y"),
            "CSV, the same": fit(csv, "y"),
            "200 updates of 100 x 10": stream(X[:20_000], y[:20_000], 100),
            "100 updates of 5,000 x 10": stream(X[:500_000], y[:500_000], 5_000),
        }
        header("Fit", "CPU time", "For the reference")
        for name, job in jobs.items():
            job()
            spent.clear()
            with (
                patch.object(Reference, "__init__", timed(Reference.__init__)),
                patch.object(Reference, "plus", timed(Reference.plus)),
                patch.object(Reference, "combined", timed(Reference.combined)),
                patch.object(Reference, "for_classes", timed(Reference.for_classes)),
            ):
                start, total, runs = time.process_time(), 0.0, 0
                while total < 1:
                    job()
                    total, runs = time.process_time() - start, runs + 1
            row(name, shown(total / runs), f"{sum(spent) / total:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["alarms", "cost"])
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--models", default="naive,auto")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--rows", type=int, default=10_000)
    given = parser.parse_args()
    warnings.simplefilter("ignore", priorly.DataWarning)
    if given.what == "cost":
        cost()
    else:
        alarms(given.tables, given.models.split(","), given.runs, given.rows)
