"""Scoring rows that a model has not learned from: fold by fold, or from a test set."""

from collections.abc import Callable, Collection
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from priorly.base.errors import InputError
from priorly.base.records import Array
from priorly.columns.batches import Batch, Data
from priorly.columns.rows import Rows
from priorly.models.model import Model, Recipe, report_unlabelled
from priorly.reading.formats import fold
from priorly.uses.decisions import Rule
from priorly.uses.evaluation.dealing import Dealt, Passes, keeping
from priorly.uses.evaluation.figures import worth_of_weight
from priorly.uses.evaluation.fitting import fold_models
from priorly.uses.evaluation.folds import Folds, Grouped, Stratified, Timed, are_counts, key_of
from priorly.uses.evaluation.result import Evaluation
from priorly.uses.evaluation.tally import Tally

MAX_FOLDS = 1_000
COUNT = "<count>"
_NOTHING_TO_SCORE = "No test row has a label and a weight, so there is nothing to score."

Ruling = Callable[[Model], Rule]
"""Makes the decision rule, once the classes are known."""


def cross_validate(
    recipe: Recipe,
    data: Data,
    *,
    folds: int = 10,
    group: Any = None,
    time: Any = None,
    positive: Any = None,
    seed: int = 0,
    rule: Ruling | None = None,
) -> Evaluation:
    """Score each row by a model of the other folds. See `priorly.evaluate` for the parameters."""
    if not isinstance(folds, Integral) or not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"folds must be a whole number from 2 to {MAX_FOLDS:,}, not {folds!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number that is zero or more, not {seed!r}.")
    if group is not None and time is not None:
        raise InputError("Folds are either grouped or time-ordered. Give group or time, not both.")
    passes, key = Passes(recipe, data), time if group is None else group
    by = f" by {key}" if isinstance(key, str) else ""
    dealer: Folds
    if group is not None:
        dealer = Grouped.of(folds, key_of(group, "group"), passes, seed)
        method = f"{COUNT}-fold cross-validation, grouped{by}"
    elif time is not None:
        dealer = Timed.of(folds, key_of(time, "time"), passes)
        method = f"{COUNT} periods{by}, each predicted from the earlier ones"
    else:
        dealer, method = Stratified(folds, seed), f"stratified {COUNT}-fold cross-validation"
    if not isinstance(key, str | None) and passes.n_rows not in (None, len(key)):
        what = "time" if group is None else "group"
        raise InputError(f"{what} has {len(key):,} values, but there are {passes.n_rows:,} rows.")
    hidden = _unless_declared(key, recipe, passes) if isinstance(key, str) else ()
    result = by_folds(recipe, passes, dealer, hidden, method, positive, rule)
    report_unlabelled(passes.unlabelled)
    return result


def by_folds(
    recipe: Recipe,
    passes: Passes,
    folds: Folds,
    hidden: Collection[str],
    method: str,
    positive: Any = None,
    rule: Ruling | None = None,
    whole: Model | None = None,
) -> Evaluation:
    """Evaluate without the `hidden` columns. In `method`, COUNT stands for the number of folds."""
    dealt = Dealt(passes, folds, hidden)
    whole, groups = fold_models(recipe, dealt, whole)
    if positive is not None:
        whole.classes.index(positive)  # A misspelt class is refused before the long part.
    tally = Tally(whole.classes, folds.count, rule(whole) if rule else None)
    unlearned: set[str] = set()
    for models in groups:
        for pieces in dealt:
            for f in models:
                tally.score(models[f], pieces[f], f, dealt.counts)
                unlearned |= {*pieces[f].labels.classes.names} - {*models[f].classes.names}
    method = method.replace(COUNT, str(np.count_nonzero(tally.folds[:, 0])), 1)
    worth, target = worth_of_weight(tally, folds.related), whole.schema.target
    return Evaluation.of(tally, recipe.title, target, method, worth, positive, sorted(unlearned))


def on_test(
    model: Model, data: Data, *, positive: Any = None, rule: Ruling | None = None
) -> Evaluation:
    """Score a fitted model on labelled rows. Without `data.y`, the labels are in its target."""
    schema = keeping(model.schema, model.used_columns)  # The others need not be there.
    tally, unlabelled = Tally(model.classes, 1, rule(model) if rule else model.rule), 0
    for batch in with_labels(model, data).batches(schema):
        rows = Rows(batch.rows.table, model.schema)
        tally.score(model, Batch(rows, batch.labels), counts=are_counts(batch.labels.weights))
        unlabelled += batch.unlabelled
    return tested(model, tally, "held-out test rows", positive, unlabelled)


def accuracy(model: Model, data: Data) -> float:
    """Return the share of labelled rows whose most probable class is right, wherever they are."""

    def measure(batch: Batch) -> Array:
        labels = batch.labels
        chosen = model.probabilities(Rows(batch.rows.table, model.schema)).argmax(axis=1)
        truth = model.classes.find(labels.classes.labels, loosely=True)[labels.codes]
        return np.array([labels.weights[chosen == truth].sum(), labels.weights.sum()])

    schema = keeping(model.schema, model.used_columns)
    right, total = with_labels(model, data).summed(measure, lambda a, b: a + b, schema)
    if not total:
        raise InputError(_NOTHING_TO_SCORE)
    return float(right / total)


def with_labels(model: Model, data: Data) -> Data:
    """Return test data whose labels, unless they were given, are in the model's target column."""
    if data.y is None and model.schema.target is None:
        raise InputError("The model does not know its target's name. Give the labels.")
    return replace(data, y=model.schema.target if data.y is None else data.y, is_test=True)


def tested(
    model: Model, tally: Tally, method: str, positive: Any = None, unlabelled: int = 0
) -> Evaluation:
    """Return the evaluation of one model's tally."""
    unseen = [str(label) for label in tally.labels[len(model.classes) :]]
    if not tally.confusion.any():
        raise InputError(_NOTHING_TO_SCORE)
    if not tally.confusion[: len(model.classes)].any():
        raise InputError(
            f"No test label is one of the model's classes: the rows have {unseen[0]!r}, and the "
            f"model has {model.classes.names[0]!r}. Check the target, and spell the labels alike."
        )
    report_unlabelled(unlabelled)
    title, target, worth = model.recipe.title, model.schema.target, worth_of_weight(tally, False)
    return Evaluation.of(tally, title, target, method, worth, positive, unseen)


def _unless_declared(name: str, recipe: Recipe, passes: Passes) -> list[str]:
    """The column that makes the folds is a feature only if it was given a kind by name."""
    declared = recipe.columns if isinstance(recipe.columns, dict) else {}
    if fold(name) in map(fold, declared):
        return []
    return [n for n in next(iter(passes)).rows.schema.names if fold(n) == fold(name)]
