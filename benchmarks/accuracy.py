"""Cross-validated log loss and time of BayesClassifier beside its peers, on some CSV files.

    python benchmarks/accuracy.py FILE_OR_FOLDER ... [--target target] [--peers lightgbm_tuned]

Each file (.csv or .csv.gz) has a header and a column of labels; only an empty cell is missing.
A pair named X_train and X_test is one set with that split. Any other file is cut into stratified
fifths. All five are scored below 5,000 rows, two below 15,000, and otherwise one. A file whose
only column is text is scored only by the peers that read text. See peers.py for their settings.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from peers import PEERS, is_text, lightgbm
from timing import header, row, shown

from priorly import BayesClassifier

# Added to both sides of the scores' ratios, so that a nearly perfect set cannot decide the mean.
FLOOR = np.array([0.02, 0.02, 0.02, 0])


def read(path, target):
    options = {"keep_default_na": False, "na_values": [""], "low_memory": False}
    return pd.read_csv(path, dtype={target: str}, **options)


def splits(path, target):
    table = read(path, target)
    test = path.with_name(path.name.replace("_train.", "_test."))
    if test != path and test.exists():
        pairs = [(table, read(test, target))]
    else:
        table = table.iloc[np.random.RandomState(0).permutation(len(table))]
        folds = np.argsort(np.argsort(table[target].to_numpy(str), kind="stable")) % 5
        count = 5 if len(table) < 5_000 else 2 if len(table) < 15_000 else 1
        pairs = [(table[folds != k], table[folds == k]) for k in range(count)]
    return [
        [each for t in pair for each in (t.drop(columns=target), t[target].to_numpy(str))]
        for pair in pairs
    ]


def scores(fit, folds):
    """Return the log loss, the error, the calibration error, and the median seconds of a fold."""
    losses, right, sure, seconds = [], [], [], []
    for X, y, new, truth in folds:
        start = time.perf_counter()
        model = fit(X, y)
        p = model.predict_proba(new)
        seconds.append(time.perf_counter() - start)
        true = truth[:, None] == np.asarray(model.classes_, str)
        losses += list(-np.log((p * true).sum(axis=1).clip(1e-6)))
        right += list(true[np.arange(len(p)), p.argmax(axis=1)])
        sure += list(p.max(axis=1))
    gaps = np.bincount((np.array(sure) * 15).astype(int).clip(max=14), np.subtract(sure, right))
    calibration = np.abs(gaps).sum() / len(sure)
    return np.array([np.mean(losses), 1 - np.mean(right), calibration, np.median(seconds)])


def predicting(fit, X, y, new):
    """Return our time to predict over that of 500 trees of 96 leaves, which get prepared rows."""
    n_scores = len(set(y)) if len(set(y)) > 2 else 1
    prepare, trees = lightgbm(X, y, n_estimators=500 // n_scores, num_leaves=96)

    def best(model, rows):
        times = []
        for _ in range(3):
            start = time.perf_counter()
            model.predict_proba(rows)
            times.append(time.perf_counter() - start)
        return min(times)

    return best(fit(X, y), new) / best(trees, prepare.transform(new))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--target", default="target")
    parser.add_argument("--peers", default="lightgbm_tuned", help=f"any of {', '.join(PEERS)}")
    parser.add_argument("--pairs", action="store_true", help='use interactions="pairs"')
    parser.add_argument("--predicting", action="store_true", help="also time predicting alone")
    options = parser.parse_args()
    peers = [name for name in options.peers.split(",") if name]
    if unknown := set(peers) - set(PEERS):
        parser.error(f"there is no peer {min(unknown)!r}")
    warnings.simplefilter("ignore")

    def priorly(X, y):
        return BayesClassifier(interactions="pairs" if options.pairs else True).fit(X, y)

    files = [f for p in options.paths for f in (sorted(p.glob("*.csv*")) if p.is_dir() else [p])]
    ratios, alone = {}, []
    header("Set", "Training rows", "Log loss", "Calibration error", "Time", *peers)
    for path in (path for path in files if "_test." not in path.name):
        folds = splits(path, options.target)
        kind = "text" if is_text(folds[0][0]) else "tables"
        if not ratios:
            scores(priorly, folds[:1])  # Loads the compiled loops.
        ours, cells = scores(priorly, folds), []
        for name in peers:
            fit, kinds = PEERS[name]
            if kind not in kinds:
                cells.append("")
                continue
            theirs = scores(fit, folds)
            ratios.setdefault((kind, name), []).append((ours + FLOOR) / (theirs + FLOOR))
            cells.append(f"{theirs[0]:.3f} in {shown(theirs[3])}")
        if options.predicting and kind == "tables":
            alone.append(predicting(priorly, *folds[0][:3]))
        name, size = path.name.split(".")[0].removesuffix("_train"), f"{len(folds[0][0]):,}"
        row(name, size, f"{ours[0]:.3f}", f"{ours[2]:.3f}", shown(ours[3]), *cells)
    print()
    header("Against", "Sets", "Log loss ratio", "Worst", "Error ratio", "Time ratio")
    for (kind, name), each in sorted(ratios.items()):
        loss, error, _, taken = np.exp(np.log(each).mean(axis=0))
        figures = loss, np.max(each, axis=0)[0], error, taken
        row(f"{name}, {kind}", str(len(each)), *(f"{figure:.3f}" for figure in figures))
    if alone:
        print(
            f"\nTime to predict: {np.exp(np.log(alone).mean()):.3f}, and at most {max(alone):.3f}"
        )


if __name__ == "__main__":
    main()
