"""priorly report"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from priorly.cli.options import Files, ModelFile, Target, Weight, flags, reading_flags
from priorly.cli.outputs import check_output
from priorly.cli.terminal import progress_bar, say
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.data.labelled_data import Data
    from priorly.models.model import Model


@dataclass(frozen=True)
class Scoring:
    """Where the labels and weights are, and the options of a `Study`."""

    target: str | None
    weight: str | None
    labels: str | None
    options: dict[str, Any]

    def data(self, model: "Model", files: list[str], reading: ReadOptions, output: Path) -> "Data":
        """Open labelled rows, which `output` must not replace."""
        from priorly.data.label_file import LabelFile
        from priorly.data.labelled_data import Data
        from priorly.data.streams import open_for

        source = open_for(files, model.schema, options=reading)
        check_output(output, [*source.paths, *([Path(self.labels)] if self.labels else [])])
        if self.labels:
            labels = LabelFile.open(self.labels, model.schema.target, model.classes, reading)
            return Data(source, labels, self.weight)
        return Data(source, self.target, self.weight)


def scoring_flags(
    target: Target = None,
    weight: Weight = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="The rows' labels, in the same order.")
    ] = None,
    test: Annotated[
        bool | None,
        Option(
            "--test/--training",
            help="DATA is new to the model; or it is the training table, to be cross-validated. "
            "By default its statistics decide.",
        ),
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class of interest; of two, the rarer.")
    ] = None,
    folds: Annotated[int | None, Option(help="The number of folds.")] = None,
    group: Annotated[str | None, Option(metavar="COL", help="Keep groups in one fold.")] = None,
    time: Annotated[str | None, Option(metavar="COL", help="Predict later from earlier.")] = None,
) -> Scoring:
    """Return how to score labelled rows."""
    options = {"test": test, "positive": positive, "folds": folds, "group": group, "time": time}
    return Scoring(target, weight, labels, options)


@flags(scoring=scoring_flags, reading=reading_flags)
def command(
    model_file: ModelFile,
    files: Files,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The page; by default, MODEL's name.html.")
    ] = None,
    title: Annotated[str | None, Option(help="The page's heading.")] = None,
    form: Annotated[
        bool | None, Option(help="Whether the page holds the model, for trying a case.")
    ] = None,
    *,
    scoring: Scoring,
    reading: ReadOptions,
) -> None:
    """Write one HTML file on a model: how good it is, what it goes by, and a form to try it."""
    from priorly.persistence import model_file as storage
    from priorly.report import write_report

    model = storage.load(model_file)
    output = output or Path(f"{model_file.stem}.html")
    data = scoring.data(model, files, reading, output)
    with progress_bar("Reporting"):
        result = write_report(model, data, output, title=title, form=form, **scoring.options)
    say(result.verdict)
    say(f"Wrote {output}, scored by {result.method}")
