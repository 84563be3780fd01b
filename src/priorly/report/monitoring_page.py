"""One HTML file, with no script, that shows what has drifted."""

import os

import priorly
from priorly.diagnostics.monitoring import Monitoring
from priorly.diagnostics.monitoring_tables import drift_table, figure_table
from priorly.report import check_name
from priorly.utils.atomic_write import replacing

_MOST_ROWS = 200
_MOST_CHARTS = 12


def write_monitoring(result: Monitoring, path: str | os.PathLike[str]) -> None:
    """Write the page on a monitoring result."""
    from priorly.report.templates import render, source

    check_name(path)
    table = drift_table(result)
    rows = list(zip(table.rows, result.drifts, result.to_dict()["columns"], strict=True))
    evaluation = result.evaluation
    is_binary = evaluation is not None and evaluation.positive is not None
    page = render(
        "monitoring.html",
        result=result,
        rows=table.rows[:_MOST_ROWS],
        charts=[row for row in rows if row[2]["bins"]][:_MOST_CHARTS],
        figures=figure_table(result),
        bands=evaluation.ranking().calibration() if evaluation and is_binary else None,
        style=source("report.css", "monitoring.css"),
        version=priorly.__version__,
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))
