"""`evaluate`: how good a model is on rows that it has not learned from."""

from __future__ import annotations

from functools import partial

from priorly.data.labelled_data import Data
from priorly.estimators.base import BaseClassifier
from priorly.estimators.docstrings import with_shared_docs
from priorly.evaluation import Evaluation, HoldoutSet, cross_validate
from priorly.models.decision_rule import Rule
from priorly.utils.aliases import (
    ColumnLike,
    Costs,
    HeldOut,
    Label,
    LabelsLike,
    TableLike,
    Threshold,
    Top,
    WeightsLike,
)
from priorly.utils.errors import InputError


@with_shared_docs
def evaluate(
    model: BaseClassifier,
    X: TableLike | None = None,
    y: LabelsLike | None = None,
    sample_weight: WeightsLike | None = None,
    *,
    folds: int = 10,
    group: ColumnLike | None = None,
    time: ColumnLike | None = None,
    test: HeldOut | None = None,
    positive: Label | None = None,
    threshold: Threshold | None = None,
    costs: Costs | None = None,
    min_confidence: float | None = None,
    top: Top | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score a model on held-out rows, beside the baseline of guessing the commonest class.

    Without `test`, the model's settings are cross-validated on `X`; whatever it has learned is
    not used. With `test`, a model of `X` is scored on those rows or, without `X`, the fitted model
    is. The model is never changed.

    Parameters
    ----------
    model : estimator
        Any of the five models.
    X : table, array, sparse matrix, list or path, optional
        The rows, as for `fit`. The copies of a row, and the rows of a case that recurs, are held
        out together. In a table of counts, the cases that a weight stands for go to different
        folds.
    $y
    $sample_weight
    folds : int, default=10
        The number of folds. They are stratified unless `group` or `time` is given.
    $group_and_time
    test : table, path or tuple, optional
        Rows that hold the target; or (rows, labels), or (rows, labels, weights).
    positive : label, optional
        The class that AUC, average precision and gains are about. Of two, it is the rarer.
    $threshold_and_costs
    $confidence_and_top
    seed : int, default=0
        Decides which rows share a fold.

    Returns
    -------
    Evaluation
        The figures with their intervals and baselines, and what the rule would do. Costs also give
        a recommendation, and what it saves.

    Examples
    --------
    >>> from priorly import NaiveBayes, evaluate
    >>> result = evaluate(NaiveBayes(), [[1], [2], [3], [11], [12], [13]], list("aaabbb"), folds=3)
    >>> result.accuracy, result.figures["accuracy"].baseline
    (1.0, 0.5)
    """
    if not isinstance(model, BaseClassifier):
        raise InputError(f"evaluate takes a priorly model, such as NaiveBayes(), not {model!r}.")
    rule = partial(
        Rule.of, threshold=threshold, costs=costs, min_confidence=min_confidence, top=top
    )
    data, spec = Data(X, y, sample_weight), model._spec()
    if test is None:
        if X is None:
            raise InputError("Give rows and labels to cross-validate on, or test rows as test=.")
        return cross_validate(
            spec,
            data,
            folds=folds,
            group=group,
            time=time,
            positive=positive,
            seed=seed,
            rule=rule,
        )
    if group is not None or time is not None:
        raise InputError("group and time say how to make folds, and a test set needs none.")
    if not isinstance(test, tuple):
        named = (given if isinstance(given, str) else None for given in (y, sample_weight))
        test = (test, *named)
    if len(test) not in (2, 3):
        raise InputError("test takes a table, (rows, labels), or (rows, labels, weights).")
    fitted = model._model if X is None else spec.learn(data)
    return HoldoutSet(fitted, Data(*test)).scored(positive, rule, None if X is None else data)
