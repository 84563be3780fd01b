"""priorly plot"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from priorly.cli.commands.report import Scoring, scoring_flags
from priorly.cli.options import ModelFile, flags, reading_flags
from priorly.cli.outputs import check_output
from priorly.cli.row_arguments import file_row, typed_row
from priorly.cli.rule_options import Deciding, deciding_flags
from priorly.cli.terminal import progress_bar, say
from priorly.utils.errors import InputError, nearest
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.data.rows import Rows
    from priorly.models.model import Model

_KINDS = ("distributions", "boundary", "evidence", "calibration", "gains", "roc", "confusion")


@flags(scoring=scoring_flags, deciding=deciding_flags, reading=reading_flags)
def command(
    kind: Annotated[str, Argument(metavar="KIND", help=f"One of {', '.join(_KINDS)}.")],
    model_file: ModelFile,
    given: Annotated[
        list[str],
        Argument(metavar="DATA...", help="Labelled rows or, for evidence, COL=VALUE pairs."),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A .png, .svg or .pdf file; by default, KIND.png."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="COL", help="For distributions and boundary: a column. Repeatable."),
    ] = None,
    row: Annotated[
        int | None, Option(metavar="N", help="For evidence: the row of DATA, from 1.")
    ] = None,
    *,
    scoring: Scoring,
    deciding: Deciding,
    reading: ReadOptions,
) -> None:
    """Save a picture of a model's columns, decisions, evidence or quality."""
    if kind not in _KINDS:
        raise InputError(f"The plots are {', '.join(_KINDS)}. {nearest(kind, _KINDS)}")
    for flag, used, takers in (
        ("--column", column, _KINDS[:2]),
        ("A decision rule", deciding.given, _KINDS[1:3]),
        ("--row", row is not None, _KINDS[2:3]),
    ):
        if used and kind not in takers:
            raise InputError(f"{flag} is for {' and '.join(takers)}, not for {kind}.")

    from priorly.inspection.explanation import explain
    from priorly.persistence import model_file as storage
    from priorly.plots import boundary, distributions, evidence, quality, style
    from priorly.plots.study import Study

    output = output or Path(f"{kind}.png")
    style.check_format(output)
    model = storage.load(model_file)
    rule = deciding.rule(model)
    if kind == "evidence":
        check_output(output, [])
        rows = _one_row(model, given, row, reading)
        figure = evidence.evidence(explain(model, [rows], rule.for_one_row())[0])
    else:
        study = Study(model, scoring.data(model, given, reading, output), **scoring.options)
        with progress_bar("Plotting"):
            if kind == "distributions":
                figure = distributions.distributions(study, column)
            elif kind == "boundary":
                figure = boundary.boundary(study, column, rule)
            else:
                figure = quality.PLOTS[kind](study.evaluation)
    style.save(figure, output)
    say(
        f"Wrote {output}"
        + (f", scored by {study.evaluation.method}" if kind in quality.PLOTS else "")
    )


def _one_row(model: "Model", given: list[str], row: int | None, reading: ReadOptions) -> "Rows":
    if row is not None:
        return file_row(model, given, row, reading)
    if "=" not in given[0]:
        raise InputError(f"Say which row of {given[0]!r} to draw, such as --row 1.")
    return typed_row(model, given)
