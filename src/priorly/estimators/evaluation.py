"""`evaluate`: how good a model is on rows that it has not learned from."""

from functools import partial
from typing import Any

from priorly.base.errors import InputError
from priorly.columns.batches import Data
from priorly.estimators.base import Learner
from priorly.uses.decisions import Rule
from priorly.uses.evaluation import Evaluation, LabelledRows, cross_validate


def evaluate(
    model: Learner,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    folds: int = 10,
    group: Any = None,
    time: Any = None,
    test: Any = None,
    positive: Any = None,
    threshold: Any = None,
    costs: Any = None,
    min_confidence: float | None = None,
    top: Any = None,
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
    X, y, sample_weight
        As for `fit`. Files and LazyFrames are read in batches. The copies of a row, and
        the rows of a case that recurs, are held out together. In a table of counts, the cases that
        a weight stands for go to different folds.
    folds : int
        The number of folds. They are stratified unless `group` or `time` is given.
    group : column name or one value per row
        Keep each group's rows in one fold.
    time : column name or one value per row
        Predict each period from the earlier ones. Like `group`, the column is a feature only if
        the model's `columns` names it.
    test : table, path, or tuple
        Rows that hold the target; or (rows, labels), or (rows, labels, weights).
    positive : label
        The class that AUC, average precision and gains are about. Of two, it is the rarer.
    threshold, costs, min_confidence, top
        A rule to try, as for `decide`. Costs also give a recommendation, and what it saves.
    seed : int
        Decides which rows share a fold.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from priorly import NaiveBayes, evaluate
    >>> result = evaluate(NaiveBayes(), [[1], [2], [3], [11], [12], [13]], list("aaabbb"), folds=3)
    >>> result.accuracy, result.figures["accuracy"].baseline
    (1.0, 0.5)
    """
    if not isinstance(model, Learner):
        raise InputError(f"evaluate takes a priorly model, such as NaiveBayes(), not {model!r}.")
    rule = partial(
        Rule.of, threshold=threshold, costs=costs, min_confidence=min_confidence, top=top
    )
    data, recipe = Data(X, y, sample_weight), model._recipe()
    if test is None:
        if X is None:
            raise InputError("Give rows and labels to cross-validate on, or test rows as test=.")
        return cross_validate(
            recipe,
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
    fitted = model._model if X is None else recipe.learn(data)
    return LabelledRows(fitted, Data(*test)).scored(positive, rule, None if X is None else data)
