"""priorly monitor"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from priorly.cli.labelled_data import scoring_data
from priorly.cli.model_files import load_model
from priorly.cli.options import Files, Json, ModelFile, Target, Weight, flags, reading_flags
from priorly.cli.outputs import check_output
from priorly.cli.progress import progress_bar
from priorly.cli.terminal import say, say_json, say_table
from priorly.values.read_options import ReadOptions

if TYPE_CHECKING:
    from priorly.diagnostics.monitoring import Monitoring
    from priorly.io.source import Source
    from priorly.models.model import Model

ALARM = 3
"""The exit status for drift. A mistake in the command or the data gives 2, and a crash 1."""
_SHOWN_ROWS = 21


@flags(reading=reading_flags)
def command(
    model_file: ModelFile,
    files: Files,
    target: Target = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="The rows' labels, in the same order.")
    ] = None,
    weight: Weight = None,
    max_psi: Annotated[
        float, Option(help="The stability index from which a column has drifted.")
    ] = 0.2,
    report: Annotated[
        Path | None,
        Option("--report", "--output", "-o", metavar="FILE.html", help="Write a page too."),
    ] = None,
    json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Say whether new rows have drifted from training. The exit status is 3 if they have."""
    from priorly.data.streams import open_for
    from priorly.diagnostics.monitoring import monitor
    from priorly.report import check_name

    model = load_model(model_file)
    source = open_for(files, model.schema, options=reading)
    if report:
        check_name(report)
        check_output(report, [*source.paths, model_file, *([Path(labels)] if labels else [])])
    y = target or _own_target(model, source)
    data = scoring_data(model, source, y, weight or _own_weight(model, source), labels, reading)
    with progress_bar("Monitoring"):
        result = monitor(model, data, max_psi, labels_optional=not (target or labels))
    if report:
        from priorly.report.monitoring_page import write_monitoring

        write_monitoring(result, report)
    if json:
        say_json(result.to_dict() | {"report": report})
    else:
        _say_result(result)
        if report:
            say(f"Report in {report}")
    raise Exit(ALARM if result.alarm else 0)


def _names(model: "Model", source: "Source") -> tuple[str, ...]:
    return model.schema.names_for(tuple(source.names), source.has_header)


def _own_target(model: "Model", source: "Source") -> str | None:
    """Return training's column of labels, if the rows have it."""
    return model.schema.target if model.schema.target in _names(model, source) else None


def _own_weight(model: "Model", source: "Source") -> str | None:
    """Return training's column of weights, if the rows have it."""
    schema = model.schema
    weights = {*schema.layout} - {*schema.names, schema.target}
    return min(weights.intersection(_names(model, source)), default=None)


def _say_result(result: "Monitoring") -> None:
    from priorly.diagnostics.monitoring_tables import drift_table, figure_table

    header, rows, _ = drift_table(result)
    say(f"{result.n_rows:,} new rows, against {result.model.n_rows:,} in training")
    say_table(header, rows[:_SHOWN_ROWS], right=(2, 3, 4, 5), widest=72)
    if len(rows) > _SHOWN_ROWS:
        say(f"  and {len(rows) - _SHOWN_ROWS:,} more columns, which --json lists")
    if result.figures:
        say()
        say_table(*figure_table(result)[:2], right=(1, 2))
    say()
    for line in (*(f"Note: {note}" for note in result.notes), result.verdict):
        say(line)
