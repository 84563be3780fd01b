"""Monitoring: whether new rows, and a model's answers to them, are still as in training."""

import math
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

from priorly.data.batches import SchemaHints
from priorly.data.column_selection import keeping
from priorly.data.labelled_data import Data, SameLabel
from priorly.data.rows import Rows
from priorly.diagnostics.drift import FEWEST_ROWS, MAX_PSI, SCORE, Drift, measure_drift
from priorly.diagnostics.finding import named
from priorly.diagnostics.new_rows import NewRows
from priorly.diagnostics.performance import TITLES, Figure, performance
from priorly.evaluation import Evaluation, HoldoutSet
from priorly.models.model import Model
from priorly.utils.aliases import JsonDict
from priorly.utils.errors import InputError
from priorly.utils.text_layout import jsonable

if TYPE_CHECKING:
    import polars as pl

_MOST_EFFECTS = 20  # Each effect costs a prediction of 2,000 rows.


@dataclass(frozen=True)
class Monitoring:
    """What new rows say of a model. `drifts` starts with the output."""

    model: Model
    n_rows: int
    n_compared: int
    """The size of the sample whose distributions were compared."""
    max_psi: float
    drifts: list[Drift]
    evaluation: Evaluation | None
    figures: list[Figure]

    @property
    def alarm(self) -> bool:
        """Whether anything has drifted, or any figure is clearly worse."""
        return any(d.status == "drifted" for d in self.drifts) or any(
            f.is_worse for f in self.figures
        )

    @property
    def verdict(self) -> str:
        """The result in plain words."""
        if self.n_rows < FEWEST_ROWS:
            return f"There are too few rows to judge. Give at least {FEWEST_ROWS}."
        output, *columns = self.drifts
        parts = []
        if names := [drift.column for drift in columns if drift.status == "drifted"]:
            parts.append(f"{named(names)} {'have' if len(names) > 1 else 'has'} drifted.")
        if output.status == "drifted":
            what, before, now = output.shift.change
            parts.append(f"The output has drifted: the {what} was {before} and is now {now}.")
        if worse := [TITLES[figure.name] for figure in self.figures if figure.is_worse]:
            parts.append(f"Worse than expected: {', '.join(worse)}.")
        if parts:
            return " ".join([*parts, "Check how the rows were made, then update or refit."])
        if all(drift.status == "unknown" for drift in self.drifts):
            return "The model holds nothing to compare these rows with. Fit it again."
        return "Nothing has drifted from training."

    @property
    def notes(self) -> list[str]:
        """Say what could not be compared."""
        notes = []
        if unknown := [drift.column for drift in self.drifts if math.isnan(drift.shift.psi)]:
            notes.append(f"The model holds no distribution from training for {named(unknown)}.")
        if more := len(self.model.used_columns) - len(self.drifts) + 1:
            notes.append(f"The last {more:,} columns were not compared.")
        if self.figures and not self.model.reference.estimate:
            notes.append("The model holds no held-out estimate. `priorly fit` saves one.")
        return notes

    def records(self) -> list[dict[str, Any]]:
        """Return a record for the output and for each column. What is not known is None."""
        records = []
        for drift in self.drifts:
            shift = drift.shift
            clashes = drift.column == SCORE and drift.kind != "output"
            record = {
                "column": f"{SCORE} (column)" if clashes else drift.column,
                "psi": shift.psi,
                "status": drift.status,
                **{key: text or None for key, text in shift.change._asdict().items()},
                "blank": shift.blank,
                "blank_in_training": shift.blank_in_training,
                "unseen": shift.unseen,
                "effect": drift.effect,
                "mean_change": drift.mean_change,
                "toward": drift.toward,
                "p_value": math.nan if math.isnan(shift.psi) else shift.p_value,
            }
            records.append(jsonable(record))
        return records

    def to_frame(self) -> "pl.DataFrame":
        """Return the records as a frame, with any figures in the output's row."""
        import polars as pl

        records = self.records()
        for figure in self.figures:
            own = {figure.name: figure.value, f"{figure.name}_expected": figure.expected}
            records[0] |= jsonable(own)
        if any(figure.is_worse for figure in self.figures):
            records[0]["status"] = "drifted"
        texts = ("column", "status", "what", "training", "now", "toward")
        return pl.DataFrame(records, {key: str if key in texts else float for key in records[0]})

    def to_dict(self) -> JsonDict:
        """Return everything as plain values."""
        bins = (
            [
                {"bin": name, "training": old, "now": new}
                for name, old, new in zip(s.bins, s.training, s.now, strict=True)
                if old or new
            ]
            for s in (drift.shift for drift in self.drifts)
        )
        facts = {
            "alarm": self.alarm,
            "verdict": self.verdict,
            "rows": self.n_rows,
            "rows_compared": self.n_compared,
            "max_psi": self.max_psi,
            "columns": [own | {"bins": b} for own, b in zip(self.records(), bins, strict=True)],
            "figures": [asdict(figure) for figure in self.figures],
            "notes": self.notes,
        }
        return {name: jsonable(value) for name, value in facts.items()}


def monitor(
    model: Model, data: Data, max_psi: float = MAX_PSI, labels_optional: bool = False
) -> Monitoring:
    """Compare any input with training, in bounded memory.

    Its `y` may be None or, with `labels_optional`, a column that is still wholly blank.
    """
    if not (isinstance(max_psi, Real) and 0 < float(max_psi) < math.inf):
        raise InputError(f"max_psi must be a number above 0, such as {MAX_PSI}, not {max_psi!r}.")
    _ = model.class_prior  # Refuses a model that has no rows.
    sample = NewRows(model)
    if data.sample_weight is None:
        for rows in model.rows(data.X):
            sample.see(rows)
    else:  # Rows count whether or not they have a label yet.
        hints = SchemaHints(keeping(model.schema, model.used_columns))
        for batch in replace(data, y=SameLabel(0), is_test=True).batches(hints):
            sample.see(Rows(batch.rows.table, model.schema), batch.labels.weights)
    if not sample.n_rows:
        raise InputError("There are no rows to monitor. Check the data, and any weights.")
    batch = sample.batch()
    drifts = measure_drift(model, batch.rows, batch.labels.weights, max_psi, _MOST_EFFECTS)
    labelled = None if data.y is None else HoldoutSet(model, data)
    if labelled is None or (labels_optional and not labelled.sample.n_rows):
        return Monitoring(model, sample.n_rows, batch.rows.n_rows, max_psi, drifts, None, [])
    evaluation = labelled.scored()
    figures = performance(model, evaluation)
    return Monitoring(model, sample.n_rows, batch.rows.n_rows, max_psi, drifts, evaluation, figures)
