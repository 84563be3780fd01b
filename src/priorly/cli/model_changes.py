"""What the commands that start from a saved model's statistics share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from priorly.cli.cluster_options import Cluster
from priorly.cli.labelled_data import update_data
from priorly.cli.model_files import load_model
from priorly.cli.options import Files, Json, ModelChoice, ModelFile, Target, Weight
from priorly.cli.outputs import check_output
from priorly.cli.progress import progress_bar
from priorly.cli.summary import say_summary
from priorly.cli.terminal import say, say_json
from priorly.utils.errors import InputError
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.data.labelled_data import Data
    from priorly.models.model import Model

Plan = Annotated[
    Path | None,
    Option(metavar="MODEL", help="Take this model's settings and plan, so that the two merge."),
]


@dataclass(frozen=True)
class ModelChange:
    """A model file, the rows to change it by, and where the result goes."""

    model_file: Path
    files: list[str]
    target: str | None
    label: str | None
    weight: str | None
    output: Path
    json: bool

    def apply(
        self,
        doing: str,
        change: Callable[["Model", "Data"], "Model"],
        reading: ReadOptions,
        cluster: Cluster,
    ) -> tuple["Model", "Model"]:
        """Change the model and save it, with no other change between. Return the old and new."""
        from priorly.persistence import model_file
        from priorly.persistence.locking import locked

        self.model_file.stat()  # No lock is left beside a model that is not there.
        check_output(self.output, [], model=True)
        with locked(self.output):
            before = model_file.load(self.model_file)
            data = update_data(before, self.files, self.target, self.weight, reading, self.label)
            check_output(self.output, data.X.paths, model=True)
            with cluster.holding(data) as data, progress_bar(doing):
                after = change(before, data)
            model_file.save(after, self.output)
        return before, after


def change_flags(
    model_file: ModelFile,
    files: Files,
    target: Target = None,
    label: Annotated[
        str | None, Option(metavar="CLASS", help="The class of all the rows, such as of one mail.")
    ] = None,
    weight: Weight = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The model file to write; by default, MODEL.")
    ] = None,
    json: Json = False,
) -> ModelChange:
    """Return the change that the arguments ask for."""
    if target is not None and label is not None:
        raise InputError("--target names a column of labels, and --label one class. Give only one.")
    return ModelChange(model_file, files, target, label, weight, output or model_file, json)


def planned_fit(
    plan: Path,
    choice: ModelChoice,
    files: list[str],
    target: str | None,
    weight: str | None,
    reading: ReadOptions,
) -> tuple["Data", Callable[["Data"], "Model"]]:
    """Return the data of `fit --plan`, and the function that fits it."""
    if choice.model or choice.settings:
        raise InputError("--plan gives the model and all its settings. Leave the others out.")
    model = load_model(plan)
    data = update_data(model, files, target, weight, reading)
    return data, lambda data: model.spec.counted_like(model, data)


def say_result(model: "Model", done: str, facts: dict[str, Any], output: Path, json: bool) -> None:
    """Print what was done, the model that it left, and what it did not change."""
    from priorly.inspection.model_summary import summary

    has_rows, caveat = model.class_counts.any(), model.spec.update_caveat(model)
    described = summary(model) if has_rows else {"model": model.spec.name, "rows": 0}
    if json:
        say_json(described | facts | {"unchanged": caveat or None, "saved": str(output)})
        return
    say(done)
    if has_rows:
        say_summary(described)
    else:
        say("The model has no rows left, and cannot predict until an update gives it some.")
    if caveat:
        say(caveat)
    say(f"Saved to {output}")


def rows_phrase(count: int) -> str:
    """Return "1 row", "2 rows" and so on."""
    return f"{count:,} row{'s' * (count != 1)}"
