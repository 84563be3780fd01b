"""Fit the linear model of one column of text, and score its rows as if they were new."""

from dataclasses import dataclass, replace

import numpy as np

from priorly.default_model.held_out import Weighted
from priorly.default_model.learners.bin_mapper import View
from priorly.default_model.learners.token_counts import TokenCounts, token_counts
from priorly.default_model.text.gradients import Gradients
from priorly.default_model.text.linear import SKETCH_SIZE, STEP, LinearText, whole
from priorly.default_model.text.ngrams import LONGEST, ngrams
from priorly.default_model.text.svm import N_PASSES, fit_machines
from priorly.default_model.text.tfidf import Found, Matrix, common_features
from priorly.utils.records import Array
from priorly.utils.threads import in_parallel

MAX_FEATURES = 250_000
MAX_COEFFICIENTS = 1_500_000
"""Features times classes. With `MAX_FEATURES`, it bounds the model's file and the report."""
_MAX_ENTRIES = 40_000_000  # Of the training matrix, 16 bytes each. Further rows are an update.
_MAX_MULTIPLIERS = 4_000_000  # Rows times classes.
_LONG_TEXT = 80  # In tokens. A longer text has nearly every short n-gram, so those only cost time.
_LEAST_NOVELTY = 0.01
_PADDING = 0.5  # As a share of the typical text's squared length.
_MEASURED = 500  # So many rows say what length is typical.
_COST = 1.6
_LEAST_SPREAD = 0.1
_FOLDS = 7
_ENOUGH_HELD = 1_500
_LANES = 8  # So many machines take hardly longer than one.


@dataclass(frozen=True)
class LinearFit:
    """A linear model, and its evidence for rows that it did not learn from."""

    part: LinearText
    held_out: Array
    """(classes, rows)."""
    scored: Array
    """Which rows have held-out evidence."""
    statistic: Gradients


def fit_texts(view: View, rows: Weighted) -> dict[str, LinearFit]:
    """Fit every column of text, and name the parts."""
    columns = view.source.schema.features.get("text", ())
    if np.count_nonzero(rows.labels.totals) < 2:
        return {}
    fits = {
        f"word and n-gram weights of {name}": fit_linear(view, name, rows, len(columns))
        for name in columns
    }
    return {name: fit for name, fit in fits.items() if fit}


def fit_linear(
    view: View, column: str, rows: Weighted, n_columns: int = 1, reads_digits: bool = True
) -> LinearFit | None:
    """Fit one of `n_columns` models, unless no feature recurs. The rows are in a random order."""
    labels, n_classes = rows.labels, len(rows.labels.classes)
    n_scores = 1 if n_classes == 2 else n_classes
    counts = token_counts(view, column)
    shortest = _shortest_ngram(counts, rows.n_cases)
    grams = ngrams(view, column, shortest, reads_digits)
    most = min(MAX_FEATURES, MAX_COEFFICIENTS // n_scores) // n_columns
    keys, scales = common_features(grams, rows.n_cases, most)
    if not len(keys):
        return None
    found = Found.of(grams, keys)
    lengths = found.matrix(scales, 1.0, slice(0, min(counts.n_rows, _MEASURED))).norms
    padding = round(_PADDING * float(np.median(lengths)) ** 2) + 1.0
    n_rows = int(np.searchsorted(found.bounds[:-1], _MAX_ENTRIES))
    first = slice(0, min(n_rows, _MAX_MULTIPLIERS // n_scores))
    x, taught = found.matrix(scales, padding, first), rows.take(np.arange(first.stop))
    blank = np.zeros((len(keys), n_scores), np.int16)
    part = LinearText(
        *(np.array([0.5]), column, shortest, reads_digits, labels.classes, keys, scales, blank),
        biases=(2 * labels.totals / labels.totals.sum() - 1)[-n_scores:],
        padding=padding,
        cost=_COST,
        precisions=blank[:, 0],
        gradient=blank.T,
        curvature=blank[:, 0],
        sketch=np.zeros(SKETCH_SIZE),
        n_rows=float(taught.labels.weights.sum() / rows.unit),
    )
    # Beside other columns, every row needs held-out evidence, for the stages to start from.
    folds, n_folds = _folds(taught, n_scores, bool(view.grid.columns) or n_columns > 1)
    part, margins = _cross_fitted(part, x, taught, folds, n_folds)
    statistic = part.gradients([(first, x)], taught.labels)
    part = replace(
        part,
        gradient=_rounded(statistic.dense(np.arange(n_scores)) / rows.unit, np.float16),
        curvature=_rounded(statistic.curvature / rows.unit, np.float32),
        sketch=statistic.sketch / rows.unit,
    )
    held_out, scored = margins @ part.lift, folds < n_folds
    if first.stop < counts.n_rows:
        rest = replace(part, weights=np.ones(1)).planned_evidence(view)[first.stop :]
        held_out, scored = np.vstack([held_out, rest]), np.append(scored, np.ones(len(rest), bool))
        statistic = part.gradients(found.runs(scales, padding), labels)
    return LinearFit(part, held_out.T.astype(np.float32), scored, statistic)


def _shortest_ngram(counts: TokenCounts, weights: Array) -> int:
    """Choose the n-grams. There are none if new texts will hardly ever have a new word.

    By Good and Turing's rule, that will happen as often as a text has a word of its own now.
    """
    sizes = np.bincount(counts.items, weights.take(counts.rows))
    if sizes[sizes < 1.5].sum() < _LEAST_NOVELTY * weights.sum():
        return LONGEST + 1
    return LONGEST if len(counts.tokens.ids) > _LONG_TEXT * counts.n_rows else 1


def _folds(rows: Weighted, n_scores: int, scores_all: bool) -> tuple[Array, int]:
    """Deal each class's cases round some folds. Also return how many of those to score."""
    _, first, case = np.unique(rows.case, return_index=True, return_inverse=True)
    n_folds = _FOLDS if n_scores == 1 else 4 if scores_all or len(first) < _ENOUGH_HELD else 6
    folds = np.empty(len(first), np.intp)
    folds[np.lexsort((first, rows.labels.codes[first]))] = np.arange(len(first)) % n_folds
    enough = _ENOUGH_HELD * (3 if n_scores == 1 else 1)  # Two classes' machines cost little.
    wanted = n_folds if scores_all else n_folds * enough / len(first)
    return folds[case], int(np.clip(round(wanted), 1, n_folds))


def _cross_fitted(
    part: LinearText, x: Matrix, rows: Weighted, folds: Array, n_folds: int
) -> tuple[LinearText, Array]:
    """Fit all the rows, and all but each fold. Return the first fit, and the others' margins."""
    labels, n_scores = rows.labels, len(part.biases)
    signs, random = part.signs(labels.codes), np.random.default_rng(0)
    order = np.concatenate([random.permutation(len(folds)) for _ in range(N_PASSES)])
    weights = (folds[:, None] != np.append(np.arange(n_folds), -1)) * labels.weights[:, None]
    weights /= rows.unit
    margins = np.zeros(signs.shape)

    def fit(members: Array) -> tuple[Array, Array]:
        own = weights[:, members]
        variances = _variances(x, labels.codes, len(labels.classes), own)
        tiled = np.tile(signs, len(members)), np.tile(part.biases, len(members))
        costs = part.cost * own.repeat(n_scores, axis=1)
        fitted = fit_machines(x, *tiled, costs, variances, order)
        if len(held := np.flatnonzero(np.isin(folds, members[members < n_folds]))):
            scores = x.times(fitted, rows=held).reshape(len(held), len(members), n_scores)
            margins[held] = scores[np.arange(len(held)), folds[held] - members[0]]
        return fitted[:, -n_scores:], variances[:, -1]

    groups = np.array_split(
        np.arange(n_folds + 1), min(n_folds + 1, 1 + (n_folds * n_scores) // _LANES)
    )
    fitted, variances = in_parallel(fit, groups, len(x.features) * n_scores)[-1]
    # Only a row within some margin holds the coefficients; a share of those, for any one class.
    active = (signs * (part.biases + x.times(np.ascontiguousarray(fitted))) < 1).mean(axis=1)
    precisions = (1 / variances).astype(np.float32)[:, None]
    x.add_to(precisions, (part.cost * weights[:, -1] * active)[:, None], power=2)
    coefficients = whole(fitted / STEP).astype(np.int16)
    return replace(part, coefficients=coefficients, precisions=precisions[:, 0]), margins


def _variances(x: Matrix, classes: Array, n_classes: int, weights: Array) -> Array:
    """Return each feature's prior variance under each column of weights.

    It is the spread of the feature's log ratios over the classes, as in NBSVM, so a feature that
    naive Bayes finds telling is shrunk less. The average row's margin has a variance of one.
    """
    counts = x.counts(classes, n_classes, weights)
    totals = counts.sum(axis=1, dtype=float, keepdims=True) + 1
    counts *= (totals.mean(axis=0) / totals).astype(np.float32)
    spreads = np.log1p(counts, out=counts).std(axis=0) + np.float32(_LEAST_SPREAD)
    return spreads / np.float32(x.times(spreads, power=2).mean(axis=0, dtype=float) + 1e-9)


def _rounded(values: Array, dtype: type[np.floating]) -> Array:
    largest = np.finfo(dtype).max
    return np.clip(values, -largest, largest).astype(dtype)
