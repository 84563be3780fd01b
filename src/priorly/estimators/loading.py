"""Saved models as estimators."""

from __future__ import annotations

import priorly
from priorly.estimators.base import BaseClassifier
from priorly.persistence import model_file
from priorly.utils.aliases import FilePath


def load(path: FilePath) -> BaseClassifier:
    """Read a model that `save` or the command wrote. The file is data: nothing in it is run.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    estimator
        A fitted estimator of the class that was saved, with its settings and its rule.

    Raises
    ------
    InputError
        If the file is damaged, or is not a model.
    """
    model = model_file.load(path)
    estimator = getattr(priorly, model.spec.title)(**model.spec.parameters())
    estimator.model_ = model
    return estimator
