"""How good a model is on rows that it has not learned from."""

from priorly.uses.evaluation.figures import Figure
from priorly.uses.evaluation.quick import Estimate, quick_estimate
from priorly.uses.evaluation.result import Evaluation
from priorly.uses.evaluation.sample import sample_of, sampling
from priorly.uses.evaluation.testing import LabelledRows
from priorly.uses.evaluation.validation import cross_validate

__all__ = [
    "Estimate",
    "Evaluation",
    "Figure",
    "LabelledRows",
    "cross_validate",
    "quick_estimate",
    "sample_of",
    "sampling",
]
