"""priorly evaluate"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from priorly.cli.options import Choice, Json, Target, Weight, flags, model_flags, reading_flags
from priorly.cli.rule_options import Deciding, deciding_flags
from priorly.cli.terminal import progress_bar, say, say_json
from priorly.cli.training_input import training_data
from priorly.utils.errors import InputError
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.evaluation import Evaluation
    from priorly.models.model import Model, ModelSpec

_TRAINING_ROWS = (
    "These are the rows that the model learned from, so its settings were cross-validated on them. "
    "To score the model itself, give new rows."
)


@flags(choice=model_flags, deciding=deciding_flags, reading=reading_flags)
def command(
    files: Annotated[
        list[str],
        Argument(metavar="[MODEL] DATA...", help="Rows to learn from, or a model and test rows."),
    ],
    target: Target = None,
    weight: Weight = None,
    folds: Annotated[int | None, Option(help="The number of folds; 10 by default.")] = None,
    group: Annotated[str | None, Option(metavar="COL", help="Keep groups in one fold.")] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Predict later from earlier.")] = None,
    seed: Annotated[int | None, Option(help="Decides which rows share a fold.")] = None,
    test: Annotated[
        list[str] | None, Option(metavar="FILE", help="Score these rows in place of folds.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="The test rows' labels, in the same order.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class of interest; of two, the rarer.")
    ] = None,
    json: Json = False,
    *,
    choice: Choice,
    deciding: Deciding,
    reading: ReadOptions,
) -> None:
    """Say how good a model is on rows that it has not seen. --model all compares the models."""
    from priorly.data.label_file import LabelFile
    from priorly.data.labelled_data import Data
    from priorly.data.streams import open_for
    from priorly.evaluation import HoldoutSet, cross_validate
    from priorly.evaluation.holdout import ASSUMED_NEW
    from priorly.persistence import model_file
    from priorly.values.spellings import normalise

    given = {"folds": folds, "group": group, "time": time, "seed": seed}
    folding: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    first = Path(files[0])
    saved = first.suffix == ".priorly" or (first.is_file() and model_file.is_model(first))
    declared_new = bool(test)
    test = [*files[1:], *(test or ())] if saved else test
    if saved and (not test or choice.model or choice.settings):
        raise InputError(
            "A saved model is scored as it is, on test rows: priorly evaluate MODEL DATA. "
            "To cross-validate or to change settings, give the training data without the model."
        )
    if declared_new and folding:
        raise InputError(f"--{min(folding)} is for cross-validation, not for test rows.")
    if labels and not test:
        raise InputError("--labels is for test rows. Give those with --test, or after a model.")

    def tested(model: "Model", training: Data | None = None) -> "Evaluation":
        source, name = open_for(test, model.schema, options=reading), target or model.schema.target
        if labels:
            y = LabelFile.open(labels, model.schema.target, model.classes, reading)
            data = Data(source, y, weight)
        elif name is None or (
            source.has_header and normalise(name) not in map(normalise, source.names)
        ):
            lacking = (
                "The model does not name its target"
                if name is None
                else f"No test column is {name!r}"
            )
            raise InputError(f"{lacking}. Give the labels with --target COL, or --labels FILE.")
        else:
            data = Data(source, name, weight)
        rows = HoldoutSet(model, data)
        if declared_new:
            return rows.scored(positive, deciding.rule, training)
        if not rows.are_training:
            if folding:
                raise InputError(f"--{min(folding)} is for cross-validation, not for test rows.")
            result = rows.scored(positive, deciding.rule)
            # A test set is seldom nearly as large as training's, but an edited copy of that is.
            large = rows.sample.n_rows > 0.75 * model.n_rows
            return replace(result, doubt=result.doubt or ASSUMED_NEW * large)
        rule = deciding.rule(model)
        result = rows.cross_validated(positive=positive, rule=lambda _: rule, **folding)
        return replace(result, doubt=_TRAINING_ROWS)

    opened: list[Data] = []

    def evaluated(spec: "ModelSpec") -> "Evaluation":
        if not opened:  # Once for all the models, which declare the same columns.
            opened.append(training_data(files, target, weight, spec, reading))
        (data,) = opened
        if test:
            return tested(spec.learn(data), data)
        return cross_validate(spec, data, positive=positive, rule=deciding.rule, **folding)

    with progress_bar("Evaluating"):
        if saved:
            result: Any = tested(model_file.load(first))
        elif choice.model == "all":
            result = _compared(choice, evaluated)
        else:
            result = evaluated(choice.spec())
    if json:
        say_json(result.to_dict())
        return
    for line in str(result).split("\n"):
        say(line)


def _compared(choice: Choice, evaluated: Callable[["ModelSpec"], "Evaluation"]) -> Any:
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
