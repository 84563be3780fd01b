"""How far the reasons can be believed, beside LightGBM's SHAP values, on two-class CSV files.

    python benchmarks/reasons.py FILE ... [--target target]

A row's reasons are the three columns that push it furthest from the middle, the way that it went.
docs/default-model.md says what each figure is. Lower is better in all of them.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import read
from peers import lightgbm, strings
from timing import header, row

from priorly import BayesClassifier


class Ours:
    def __init__(self, X, y):
        self.model = BayesClassifier().fit(X, y)

    def log_odds(self, rows):
        return self.model.predict_log_proba(rows) @ [-1, 1]

    def shares(self, rows):
        lines = self.model.explain(rows).to_frame().to_pandas()
        lines["evidence"] *= 2 * lines["class"].astype(int) - 1
        table = lines.pivot_table("evidence", "row", "term", "sum")
        return table.reindex(columns=rows.columns).fillna(0).to_numpy()


class Shap:
    def __init__(self, X, y):
        settings = {"n_estimators": 150, "learning_rate": 0.04, "colsample_bytree": 0.6}
        self.model = lightgbm(X, y, num_leaves=12, **settings)

    def log_odds(self, rows):
        return self.model.predict(rows, raw_score=True)

    def shares(self, rows):
        return self.model.predict(rows, pred_contrib=True)[:, :-1]


def continuous(X):
    return [name for name in X if name not in strings(X) and X[name].nunique() > 12]


def leanings(X, y, rows):
    """Return 1 or -1 for each cell whose value, or tenth, clearly has more or less of class 1."""
    found, rate = {}, y.mean()
    for name in X:
        old, new = X[name], rows[name]
        if name in continuous(X):
            edges = np.unique(old.quantile(np.linspace(0.1, 0.9, 9)))
            # A value that is itself an edge is common, and gets a group of its own.
            old, new = (
                (np.digitize(x, edges) + np.digitize(x, edges, right=True)) + 0 * x
                for x in (old, new)
            )
        groups = (
            pd.Series(y - rate, X.index).groupby(old.astype(str).fillna("")).agg(["sum", "size"])
        )
        variance = groups["size"] * rate * (1 - rate)
        is_clear = groups["sum"].abs() > np.maximum(3 * np.sqrt(variance), 0.1 * variance)
        found[name] = new.astype(str).fillna("").map(np.sign(groups["sum"]) * is_clear)
    return pd.DataFrame(found).fillna(0).to_numpy()


def jaggedness(model, X, rows):
    distance = extent = 0.0
    for name in continuous(X):
        values = X[name].quantile(np.arange(1, 100) / 100, interpolation="nearest").to_numpy()
        swept = rows.iloc[np.repeat(np.arange(20), 99)].assign(**{name: np.tile(values, 20)})
        curves = model.log_odds(swept).reshape(20, 99)
        distance += np.abs(np.diff(curves)).sum()
        extent += np.ptp(curves, axis=1).sum()
    return distance / extent if extent else 1.0


def figures(make, table, y):
    n_new = min(1500, len(table) // 4)
    n = min(12_000, (len(table) - n_new) * 5 // 6)
    first, second = (slice(n_new + shift, n_new + shift + n) for shift in (0, n // 5))
    new, truth, X = table[:n_new], y[:n_new], table[first]
    model, other = make(X, y[first]), make(table[second], y[second])
    side = np.sign(model.log_odds(new) - np.median(model.log_odds(new)) - 1e-12)[:, None]
    top, again = (np.argsort(-side * m.shares(new), kind="stable")[:, :3] for m in (model, other))
    backwards = np.take_along_axis(side * leanings(X, y[first], new), top, axis=1) < 0
    kept = np.mean([len({*a} & {*b}) for a, b in zip(top, again, strict=True)]) / 3

    def loss(rows):
        return np.logaddexp(0, np.where(truth, -1, 1) * model.log_odds(rows)).mean()

    hit = np.random.RandomState(0).randint(X.shape[1], size=(n_new, 1)) == np.arange(X.shape[1])
    losses = map(loss, (new, new.mask(hit, new[::-1].set_axis(new.index)), new.mask(hit)))
    return backwards.mean(), 1 - kept, jaggedness(model, X, new), *losses


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--target", default="target")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    found = {"priorly": [], "LightGBM with SHAP": []}
    for path in options.files:
        table = read(path, options.target).sample(frac=1, random_state=0, ignore_index=True)
        labels = table.pop(options.target)
        y = (labels == labels.value_counts().idxmin()).to_numpy(int)
        for results, make in zip(found.values(), (Ours, Shap), strict=True):
            results.append(figures(make, table, y))
    header("Model", "Backwards", "Unstable", "Jagged", "Log loss", "A cell wrong", "A cell blank")
    for name, results in found.items():
        backwards, unstable, jagged, *losses = np.mean(results, axis=0)
        shown = f"{backwards:.2%}", f"{unstable:.1%}", f"{jagged:.2f}"
        row(name, *shown, *(f"{loss:.3f}" for loss in losses))


if __name__ == "__main__":
    main()
