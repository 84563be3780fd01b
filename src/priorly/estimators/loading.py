"""Saved models as estimators."""

from __future__ import annotations

import priorly
from priorly.base.aliases import FilePath
from priorly.estimators.base import BaseClassifier
from priorly.uses import storage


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
    model = storage.load(path)
    estimator = getattr(priorly, model.recipe.title)(**model.recipe.parameters())
    estimator.model_ = model
    return estimator
