"""Ranking and calibration on new labelled rows, against what a fit estimated."""

import math
from dataclasses import dataclass, replace

from priorly.diagnostics.drift import FEWEST_ROWS
from priorly.diagnostics.stability import FALSE_ALARMS, normal_tail
from priorly.evaluation import Evaluation
from priorly.evaluation.confidence_intervals import Z
from priorly.inspection.selection import minority_class
from priorly.models.model import Model

TITLES = {
    "auc": "AUC",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
    "bias": "Calibration bias",
}
# These are judgements of the least loss that is worth an alarm.
_LEAST_AUC = 0.03
_LEAST_SHARE = 0.2  # Of the expected log loss, or of the share of the rarer class.


@dataclass(frozen=True)
class Figure:
    """One held-out figure, now and as `expected`; NaN if nothing was."""

    name: str
    value: float
    expected: float
    is_worse: bool


def with_estimate(model: Model, evaluation: Evaluation | None) -> Model:
    """Return the model with the held-out figures that later rows are to be compared with."""
    if evaluation is None:
        return model
    figures = {
        k: pair for k, pair in _figures(model, evaluation).items() if math.isfinite(sum(pair))
    }
    return replace(model, reference=replace(model.reference, estimate=dict(figures)))


def performance(model: Model, evaluation: Evaluation) -> list[Figure]:
    """Return the figures on new rows, and say which are clearly worse than expected."""
    expected = model.reference.estimate
    if not (expected or model.spec.is_additive or model.spec.priors is not None):
        expected = {"bias": (0.0, 0.0)}  # The default model is calibrated.
    rarer = float(model.class_counts.min() / model.class_counts.sum())
    found = []
    for name, (value, error) in _figures(model, evaluation).items():
        usual, usual_error = expected.get(name, (math.nan, math.nan))
        loss, least = {
            "auc": (usual - value, _LEAST_AUC),
            "log_loss": (value - usual, _LEAST_SHARE * usual),
            "bias": (abs(value) - abs(usual), _LEAST_SHARE * rarer),
            "calibration_error": (0.0, math.inf),  # Chance alone makes it large in few rows.
        }[name]
        if name == "auc" and not math.isnan(value + usual):
            # A class of few rows shows too little of its variance, so Birnbaum's bound is used.
            sizes = evaluation.confusion.sum(axis=1)
            middle = (value + usual) / 2
            each = 1 / (sizes[sizes > 0] * evaluation.ess_ratio)
            share = each.max() if len(each) == 2 else each.mean() / len(each)
            error = max(error, math.sqrt(middle * (1 - middle) * share))
        if name == "bias":  # Training's own share of the class is uncertain too.
            usual_error = max(usual_error, math.sqrt(rarer * (1 - rarer) / max(model.n_rows, 1)))
        z = loss / (math.hypot(error, usual_error) or 1e-12)
        has_rows = evaluation.rows * evaluation.ess_ratio >= FEWEST_ROWS
        is_worse = has_rows and loss > least and normal_tail(z) < FALSE_ALARMS / 2
        found.append(Figure(name, value, usual, is_worse))
    return found


def _figures(model: Model, evaluation: Evaluation) -> dict[str, tuple[float, float]]:
    """Return each figure with its standard error, which is read from its interval's wider side."""
    found = {}
    for name in ("auc", "log_loss"):
        metric = evaluation.figures[name]
        found[name] = metric.value, max(metric.high - metric.value, metric.value - metric.low) / Z
    found["calibration_error"] = evaluation.calibration_error, 0.0
    if (k := minority_class(model.class_counts)) is not None:
        ranking, rows = evaluation.ranking(model.classes.labels[k]), evaluation.rows
        bias = float(ranking.expected.sum() - ranking.positives.sum()) / rows
        # A row's error varies by the Brier score or, in rows that were lucky, by p (1 - p).
        variance = max(evaluation.brier, ranking.expected @ (1 - ranking.probability) / rows)
        found["bias"] = bias, math.sqrt(variance / (rows * evaluation.ess_ratio))
    return found
