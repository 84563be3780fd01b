"""A linear discriminant as coefficients, and as axes to project onto."""

import numpy as np

from priorly.data.rows import Names, Rows
from priorly.models.model import Model
from priorly.terms.discriminant import SharedCovariance
from priorly.utils.errors import InputError
from priorly.utils.records import Array


def numeric_columns(model: Model) -> Names:
    """Return the columns that the coefficients belong to."""
    return _gaussian(model).columns


def coefficients(model: Model) -> tuple[Array, Array]:
    """Return w and w0, for which the numeric columns' score is w.x + w0.

    With two classes there is one row: the log odds of the second. With more there is one per
    class: w = inverse(S) m and w0 = log prior - m' inverse(S) m / 2.
    """
    term = _gaussian(model)
    (normal,) = term.normals
    if len(model.classes) == 2:
        _, slopes, intercepts = term.line  # About the centre, which keeps more digits.
        slopes = np.diff(slopes, axis=0) * normal.scale
        intercepts = np.diff(intercepts + model.log_prior) - slopes @ normal.centre
    else:
        slopes = (term.means * normal.scale) @ normal.precision * normal.scale
        intercepts = model.log_prior - 0.5 * (slopes * term.means).sum(axis=1)
    weights = np.zeros((len(slopes), len(term.columns)))
    weights[:, term.active] = slopes
    return weights, intercepts


def axes(model: Model) -> Array:
    """Return Fisher's axes in standard units, as columns, the most discriminating first."""
    term = _gaussian(model)
    whitening = term.normals[0].whitening
    means = term.line[0] @ whitening
    between = np.sqrt(model.class_prior)[:, None] * (means - model.class_prior @ means)
    directions = np.linalg.svd(between, full_matrices=False)[2][: len(means) - 1]
    found = whitening @ directions.T
    if found.size:  # An axis has no sign of its own: make its largest loading positive.
        found *= np.sign(np.take_along_axis(found, np.abs(found).argmax(axis=0)[None], axis=0))
    return found


def project(model: Model, rows: Rows) -> Array:
    """Return rows on the axes, where classes have unit variance. A blank takes its mean."""
    term, directions = _gaussian(model), axes(model)
    centre = model.class_prior @ term.line[0] @ directions
    parts = rows.each(term.names, lambda x, _: term.normals[0].filled(x)[0] @ directions - centre)
    return np.concatenate(parts)


def _gaussian(model: Model) -> SharedCovariance:
    for term in model.terms:
        if isinstance(term, SharedCovariance):
            return term
    raise InputError("The model has no continuous columns, so no coefficients and no axes.")
