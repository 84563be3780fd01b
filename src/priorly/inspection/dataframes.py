"""Reasons, what-if changes and importances as the Polars frames that the estimators return."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from priorly.data.rows import Rows
from priorly.inspection.importance import importance, shares
from priorly.inspection.reasons import reasons_for
from priorly.inspection.what_if import what_if
from priorly.models.decision_rule import Rule
from priorly.models.model import Model

if TYPE_CHECKING:
    import polars as pl


def reasons_frame(model: Model, rows: Iterable[Rows], n: int) -> "pl.DataFrame":
    """Return the n strongest reasons for each row. All are decided together, as `top` needs."""
    import polars as pl

    batches = list(rows)
    p = np.concatenate([model.probabilities(batch) for batch in batches])
    ends = np.cumsum([batch.n_rows for batch in batches])
    parts = np.split(p, ends), np.split(Rule.of(model).apply(p, model.classes), ends)
    return pl.concat(reasons_for(model, *each, n) for each in zip(batches, *parts, strict=False))


def what_if_frame(model: Model, row: Rows, columns: Any, to: Any) -> "pl.DataFrame":
    """Return the changes that `what_if` finds under the model's rule, one to a line."""
    import polars as pl

    rule = Rule.of(model)
    texts = dict.fromkeys(("column", "value", "new_value"), pl.String)
    unsure = rule.can_be_unsure(model.classes)
    labels = pl.String if unsure else pl.Series(model.classes.labels).dtype
    numbers = dict.fromkeys(("probability", "change"), pl.Float64)
    schema: Any = {**texts, **numbers, "prediction": labels, "flips": pl.Boolean}
    return pl.DataFrame(what_if(model, row, rule, columns, to), schema, orient="row", strict=False)


def importance_frame(model: Model, batches: Iterable[Rows] | None) -> "pl.DataFrame":
    """Return each column's importance on a sample of the batches, or else on the training rows."""
    import polars as pl

    bits = importance(model, () if batches is None else batches)
    columns = {"column": list(bits), "bits": list(bits.values()), "share": [*shares(bits).values()]}
    return pl.DataFrame(columns, {"column": str, "bits": float, "share": float})
