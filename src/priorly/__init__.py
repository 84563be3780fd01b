"""Bayesian classifiers for tables and text.

Start with `BayesClassifier`. `NaiveBayes`, `JointBayes`, `LinearDiscriminant` and
`QuadraticDiscriminant` are the classical models, and have the same methods. `read_table` reads a
file, `evaluate` scores a model on held-out rows, and `load` reads a saved model.

Each name is imported when it is first used, so that the command starts without scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from priorly.estimators.bayes_classifier import BayesClassifier as BayesClassifier
    from priorly.estimators.discriminant_analysis import LinearDiscriminant as LinearDiscriminant
    from priorly.estimators.discriminant_analysis import (
        QuadraticDiscriminant as QuadraticDiscriminant,
    )
    from priorly.estimators.evaluation import evaluate as evaluate
    from priorly.estimators.joint_bayes import JointBayes as JointBayes
    from priorly.estimators.loading import load as load
    from priorly.estimators.naive_bayes import NaiveBayes as NaiveBayes
    from priorly.inspection.synthetic_data import monte_carlo as monte_carlo
    from priorly.io.source import read_table as read_table
    from priorly.utils.errors import DataWarning as DataWarning
    from priorly.utils.errors import InputError as InputError

__version__ = "0.1.0"

_HOMES = {
    "BayesClassifier": "estimators.bayes_classifier",
    "DataWarning": "utils.errors",
    "InputError": "utils.errors",
    "JointBayes": "estimators.joint_bayes",
    "LinearDiscriminant": "estimators.discriminant_analysis",
    "NaiveBayes": "estimators.naive_bayes",
    "QuadraticDiscriminant": "estimators.discriminant_analysis",
    "evaluate": "estimators.evaluation",
    "load": "estimators.loading",
    "monte_carlo": "inspection.synthetic_data",
    "read_table": "io.source",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'priorly' has no attribute {name!r}")
    return getattr(import_module(f"priorly.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
