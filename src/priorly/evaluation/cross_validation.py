"""Cross-validation: scoring each fold of the rows by a model of the others."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from priorly.data.batches import PreparedBatches
from priorly.data.labelled_data import Data
from priorly.data.pairing import check_paired
from priorly.evaluation.accumulator import Accumulator
from priorly.evaluation.case_structure import CaseStructure
from priorly.evaluation.fold_assignment import FoldedData, Passes
from priorly.evaluation.fold_models import first_pass, fold_models
from priorly.evaluation.metrics import ess_ratio_of_folds, ess_ratio_of_rows
from priorly.evaluation.result import Evaluation
from priorly.evaluation.splitters import GroupFolds, Splitter, StratifiedFolds, TimeFolds, key_of
from priorly.models.decision_rule import Rule
from priorly.models.model import Model, ModelSpec, report_unlabelled
from priorly.utils.errors import InputError
from priorly.values.spellings import normalise

MAX_FOLDS = 1_000
COUNT = "<count>"
"""Stands in a method's description for the number of folds that turn out to have rows."""
COUNTED_ONCE = "The intervals count each case once."

RuleFactory = Callable[[Model], Rule]
"""Makes the decision rule, once the classes are known."""


def cross_validate(
    spec: ModelSpec,
    data: Data,
    *,
    folds: int = 10,
    group: Any = None,
    time: Any = None,
    positive: Any = None,
    seed: int = 0,
    rule: RuleFactory | None = None,
) -> Evaluation:
    """Score each row by a model of the other folds. See `priorly.evaluate` for the parameters."""
    if not isinstance(folds, Integral) or not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"folds must be a whole number from 2 to {MAX_FOLDS:,}, not {folds!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number that is zero or more, not {seed!r}.")
    if group is not None and time is not None:
        raise InputError("Folds are either grouped or time-ordered. Give group or time, not both.")
    check_paired(data.X, y=data.y, group=group, time=time)
    passes, key = Passes(spec, data), time if group is None else group
    by = f" by {key}" if isinstance(key, str) else ""
    splitter: Splitter | None = None
    method = f"stratified {COUNT}-fold cross-validation"
    if group is not None:
        splitter = GroupFolds.of(folds, key_of(group, "group"), passes, seed)
        method = f"{COUNT}-fold cross-validation, grouped{by}"
    elif time is not None:
        splitter = TimeFolds.of(folds, key_of(time, "time"), passes)
        method = f"{COUNT} periods{by}, each predicted from the earlier ones"
    if not isinstance(key, str | None) and passes.n_rows not in (None, len(key)):
        what = "time" if group is None else "group"
        raise InputError(f"{what} has {len(key):,} values, but there are {passes.n_rows:,} rows.")
    named = _unless_declared(key, spec, passes) if isinstance(key, str) else ()
    whole, structure, hidden = first_pass(spec, passes, named)
    if positive is not None:
        whole.classes.index(positive)  # A misspelt class is refused before the long part.
    unlabelled = passes.unlabelled
    if splitter is None:
        passes, structure = by_case(spec, passes, structure)
        splitter = StratifiedFolds(folds, structure, seed)
    folded = FoldedData(passes, splitter, hidden)
    result = by_folds(spec, folded, whole, structure, method, positive, rule)
    report_unlabelled(unlabelled)
    return result


def by_case(
    spec: ModelSpec, passes: Passes, structure: CaseStructure
) -> tuple[Passes, CaseStructure]:
    """Return the rows in a form that `StratifiedFolds` can split without dividing a case."""
    if not structure.is_multiplied:
        return passes, structure
    batch, counts = structure.as_counts()
    return Passes(spec, PreparedBatches(lambda: [batch])), counts


def by_folds(
    spec: ModelSpec,
    folded: FoldedData,
    whole: Model,
    structure: CaseStructure,
    method: str,
    positive: Any = None,
    rule: RuleFactory | None = None,
) -> Evaluation:
    """Score each fold by a model of the others. In `method`, COUNT stands for their number."""
    folds = folded.folds
    accumulator = Accumulator(whole.classes, folds.count, rule(whole) if rule else None)
    unlearned: set[str] = set()
    for models in fold_models(spec, folded, whole):
        for subsets in folded:
            for f in models:
                accumulator.score(models[f], subsets[f], structure, f)
                unlearned |= {*subsets[f].labels.classes.names} - {*models[f].classes.names}
    method = method.replace(COUNT, str(np.count_nonzero(accumulator.folds[:, 0])), 1)
    at_random = len(folds.tested) > 1 and not folds.related
    ess_ratio = (
        ess_ratio_of_folds(accumulator)
        if at_random
        else ess_ratio_of_rows(accumulator, folds.related)
    )
    target = whole.schema.target
    result = Evaluation.of(
        accumulator, spec.title, target, method, ess_ratio, positive, sorted(unlearned)
    )
    if not structure.repetition:
        return result
    done = COUNTED_ONCE if folds.related else "The rows of each case were held out together."
    return replace(result, repetition=f"{structure.repetition} {done}")


def _unless_declared(name: str, spec: ModelSpec, passes: Passes) -> list[str]:
    """The column that makes the folds is a feature only if it was given a kind by name."""
    declared = spec.columns if isinstance(spec.columns, dict) else {}
    if normalise(name) in map(normalise, declared):
        return []
    return [n for n in next(iter(passes)).rows.schema.names if normalise(n) == normalise(name)]
