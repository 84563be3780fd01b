"""A monitoring result as tables of text, for the terminal and the page."""

import math

from priorly.diagnostics.monitoring import Monitoring
from priorly.diagnostics.performance import TITLES
from priorly.utils.text_layout import TextTable, percent


def drift_table(result: Monitoring) -> TextTable:
    """Tabulate the output and the columns. Only a shift beyond chance is put into words."""
    rows = []
    for drift, record in zip(result.drifts, result.records(), strict=True):
        shift, (what, before, now) = drift.shift, drift.shift.change
        is_told = what and (drift.status in ("drifted", "shifted") or drift.kind == "output")
        rows.append(
            (
                record["column"],
                drift.status,
                _number(shift.psi, ".2f"),
                _number(drift.effect, ".1%"),
                percent(shift.blank),
                percent(shift.unseen),
                f"{what}: {before}, now {now}" if is_told else "",
            )
        )
    return TextTable(("Column", "Status", "PSI", "Effect", "Blank", "Unseen", "Change"), rows)


def figure_table(result: Monitoring) -> TextTable:
    """Tabulate the figures on labelled rows, beside those expected."""
    rows = [
        (
            TITLES[figure.name],
            *(
                _number(value, "+.1%" if figure.name == "bias" else ".3f")
                for value in (figure.expected, figure.value)
            ),
            "worse" * figure.is_worse,
        )
        for figure in result.figures
    ]
    return TextTable(("Figure", "Expected", "Now", ""), rows)


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)
