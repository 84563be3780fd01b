"""What many tests share."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import priorly
from priorly.persistence.registry import SPECS

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
CLASSICAL = [
    priorly.NaiveBayes,
    priorly.JointBayes,
    priorly.LinearDiscriminant,
    priorly.QuadraticDiscriminant,
]
GAUSSIAN = [model for model in CLASSICAL if model is not priorly.JointBayes]


def outside(name):
    """Return the path of a data set that the project may not ship, or skip the test."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not shipped with the project, and ../shared/data does not have it")
    return path


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def mixed_table(n_rows=120, seed=0, blanks=0.1):
    """Three classes under `y`, told apart by a column of every type."""
    random = np.random.default_rng(seed)
    k = np.arange(n_rows) % 3
    words = np.array(["red", "fox", "runs", "café", "late", "sun", "rain", "oak"])
    size = random.normal(k, 1 + k / 2)
    table = pl.DataFrame(
        {
            "size": size,
            "mass": 100 + 5 * size + random.normal(-3 * k, 4),
            "visits": random.poisson(1 + 2 * k),
            "colour": np.array(["red", "green", "blue", "it's"])[
                (k + random.poisson(0.6, n_rows)) % 4
            ],
            "member": random.random(n_rows) < 0.2 + 0.3 * k,
            "joined": np.datetime64("2024-01-01") + random.integers(0, 200, n_rows) + 40 * k,
            "note": [" ".join(words[(2 * c + random.poisson(1.2, 5)) % 8]) for c in k],
        }
    )
    kept = [pl.when(pl.Series(random.random(n_rows) >= blanks)).then(c) for c in table.columns]
    return table.select(kept).with_columns(y=pl.Series(np.array(["a", "b", "c"])[k]))


def summed_evidence(model, X):
    """Add up an explanation into a (rows, classes) array."""
    sums = model.explain(X).to_frame().group_by("row", "class").agg(pl.sum("evidence"))
    return sums.sort("row", "class")["evidence"].to_numpy().reshape(-1, len(model.classes_))


def every_model(*but):
    """Run a test with `model` as each estimator class, except those named."""
    names = [spec.title for spec in SPECS.values() if spec.title not in but]
    return pytest.mark.parametrize("model", [getattr(priorly, name) for name in names])
