"""priorly evaluate"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from priorly.cli.labelled_data import scoring_data, training_data
from priorly.cli.options import (
    Group,
    Json,
    ModelChoice,
    Positive,
    Target,
    Time,
    Weight,
    flags,
    model_flags,
    reading_flags,
)
from priorly.cli.progress import progress_bar
from priorly.cli.rule_options import RuleOptions, rule_flags
from priorly.cli.terminal import say_json, say_lines
from priorly.utils.errors import InputError
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.evaluation import Evaluation
    from priorly.models.model import Model, ModelSpec

_TRAINING_ROWS = (
    "These are the rows that the model learned from, so its settings were cross-validated on them. "
    "To score the model itself, give new rows."
)


@flags(choice=model_flags, rule_options=rule_flags, reading=reading_flags)
def command(
    files: Annotated[
        list[str],
        Argument(metavar="[MODEL] DATA...", help="Rows to learn from, or a model and test rows."),
    ],
    target: Target = None,
    weight: Weight = None,
    folds: Annotated[int | None, Option(help="The number of folds; 10 by default.")] = None,
    group: Group = None,
    time: Time = None,
    seed: Annotated[int | None, Option(help="Decides which rows share a fold.")] = None,
    test: Annotated[
        list[str] | None, Option(metavar="FILE", help="Score these rows in place of folds.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="The test rows' labels, in the same order.")
    ] = None,
    positive: Positive = None,
    json: Json = False,
    *,
    choice: ModelChoice,
    rule_options: RuleOptions,
    reading: ReadOptions,
) -> None:
    """Say how good a model is on rows that it has not seen. --model all compares the models."""
    from priorly.data.labelled_data import Data
    from priorly.data.streams import open_for
    from priorly.evaluation import HoldoutSet, cross_validate
    from priorly.evaluation.holdout import ASSUMED_NEW
    from priorly.persistence import model_file
    from priorly.values.spellings import normalise

    given = {"folds": folds, "group": group, "time": time, "seed": seed}
    fold_options: dict[str, Any] = {
        name: value for name, value in given.items() if value is not None
    }
    first = Path(files[0])
    saved = first.suffix == ".priorly" or model_file.is_model(first)
    declared_new = bool(test)
    test = [*files[1:], *(test or ())] if saved else test
    if saved and (not test or choice.model or choice.settings):
        raise InputError(
            "A saved model is scored as it is, on test rows: priorly evaluate MODEL DATA. "
            "To cross-validate or to change settings, give the training data without the model."
        )
    if declared_new and fold_options:
        raise InputError(f"--{min(fold_options)} is for cross-validation, not for test rows.")
    if labels and not test:
        raise InputError("--labels is for test rows. Give those with --test, or after a model.")

    def on_test_rows(model: "Model", training: Data | None = None) -> "Evaluation":
        source, name = open_for(test, model.schema, options=reading), target or model.schema.target
        if not labels and (
            name is None
            or (source.has_header and normalise(name) not in map(normalise, source.names))
        ):
            lacking = (
                "The model does not name its target"
                if name is None
                else f"No test column is {name!r}"
            )
            raise InputError(f"{lacking}. Give the labels with --target COL, or --labels FILE.")
        rows = HoldoutSet(model, scoring_data(model, source, name, weight, labels, reading))
        if declared_new:
            return rows.scored(positive, rule_options.rule, training)
        if not rows.are_training:
            if fold_options:
                raise InputError(
                    f"--{min(fold_options)} is for cross-validation, not for test rows."
                )
            result = rows.scored(positive, rule_options.rule)
            # A test set is seldom three quarters the size of the training set, while an edited
            # copy of the training set usually is. So only rows as many as that get the caveat.
            large = rows.sample.n_rows > 0.75 * model.n_rows
            return replace(result, doubt=result.doubt or ASSUMED_NEW * large)
        rule = rule_options.rule(model)
        result = rows.cross_validated(positive=positive, rule=lambda _: rule, **fold_options)
        return replace(result, doubt=_TRAINING_ROWS)

    opened: list[Data] = []

    def evaluated(spec: "ModelSpec") -> "Evaluation":
        if not opened:  # Once for all the models, which declare the same columns.
            opened.append(training_data(files, target, weight, spec, reading))
        (data,) = opened
        if test:
            return on_test_rows(spec.learn(data), data)
        return cross_validate(spec, data, positive=positive, rule=rule_options.rule, **fold_options)

    with progress_bar("Evaluating"):
        if saved:
            result: Any = on_test_rows(model_file.load(first))
        elif choice.model == "all":
            result = _compared(choice, evaluated)
        else:
            result = evaluated(choice.spec())
    if json:
        say_json(result.to_dict())
        return
    say_lines(str(result))


def _compared(choice: ModelChoice, evaluated: Callable[["ModelSpec"], "Evaluation"]) -> Any:
    """Evaluate every model, each with those of the settings that it takes."""
    from priorly.evaluation.comparison import Comparison
    from priorly.persistence.registry import SPECS

    results, refusals = {}, {}
    for name, spec in SPECS.items():
        takes = spec.of().parameters()
        try:
            settings = {key: value for key, value in choice.settings.items() if key in takes}
            results[name] = evaluated(spec.of(**settings))
        except InputError as error:
            refusals[name] = error
    if not results:
        raise next(iter(refusals.values()))
    return Comparison(results, {name: str(error) for name, error in refusals.items()})
