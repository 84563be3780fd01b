"""Credible intervals for a model's parameters and for its predicted probabilities."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from priorly.data.rows import Rows
from priorly.inspection.contributions import in_runs, prior_name, unlike_columns
from priorly.inspection.simulation import random_generator
from priorly.models.model import Model
from priorly.terms.base import Estimates, beta_interval, logarithm
from priorly.terms.evidence_names import parts_of
from priorly.terms.feature_values import as_datetimes, cell_type
from priorly.utils.errors import InputError
from priorly.utils.records import Array

if TYPE_CHECKING:
    import polars as pl

DRAWS = 1_000
"""The models behind a prediction's interval. Each tail of a 95% interval then holds 25."""


def tables(model: Model, credibility: float = 0.95) -> dict[str, "pl.DataFrame"]:
    """Return the prior and each feature's estimates: value, class, count, estimate, low, high."""
    import polars as pl

    _check(credibility)
    prior, posterior = model.class_prior, _prior_posterior(model)
    low, high = prior, prior
    if posterior is not None:
        low, high = beta_interval(posterior, posterior.sum() - posterior, credibility)
    numbers = (each[None] for each in (model.class_counts, prior, low, high))
    first = Estimates(prior_name(model.schema), "probability", [""], *numbers)
    frames = {first.feature: [_frame(model, first).drop("value")]}
    for term in model.terms:
        for table in term.estimates(credibility):
            name = str(table.feature)
            if not parts_of(table.feature):  # A bag's table, whose name a column may have too.
                name = unlike_columns(name, model.schema)
            frames.setdefault(name, []).append(_frame(model, table))
    return {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in frames.items()}


def prediction_interval(
    model: Model, rows: Rows, credibility: float = 0.95, seed: int | None = 0
) -> tuple[Array, Array]:
    """Return (rows, classes) bounds on each probability, from DRAWS models.

    Each model's prior and tables are drawn from their Dirichlet posteriors. Every row is scored
    by the same models, so its interval does not depend on the other rows.
    """
    _check(credibility)
    seed = int(random_generator(seed).integers(1 << 62))
    posterior, n_classes = _prior_posterior(model), len(model.classes)
    bounds = np.empty((2, rows.n_rows, n_classes))
    for run, some in in_runs(rows, DRAWS * n_classes, 1 << 23):
        random = random_generator(seed)
        priors = np.tile(model.log_prior, (DRAWS, 1, 1))
        if posterior is not None:
            priors = logarithm(random.dirichlet(posterior, (DRAWS, 1)))
        scores = priors.repeat(some.n_rows, axis=1)
        for drawn in scores:
            for term in model.terms:
                term.posterior_draw(random).add_evidence(some, drawn)
        scores = np.where(np.isneginf(scores).all(axis=2, keepdims=True), priors, scores)
        shares = np.exp(scores - scores.max(axis=2, keepdims=True), out=scores)
        shares /= shares.sum(axis=2, keepdims=True)
        bounds[:, run] = np.quantile(shares, [(1 - credibility) / 2, (1 + credibility) / 2], axis=0)
    return bounds[0], bounds[1]


def _check(credibility: Any) -> None:
    if not isinstance(credibility, Real) or not 0 < float(credibility) < 1:
        raise InputError(f"credibility must be between 0 and 1, such as 0.95, not {credibility!r}.")


def _prior_posterior(model: Model) -> Array | None:
    """Return the Dirichlet posterior of the class shares, or None if the user gave the priors.

    Without `prior_alpha`, the Dirichlet prior is uniform: one pseudo-row for each class.
    """
    if model.spec.priors is not None:
        return None
    extra = model.pseudo_rows
    return model.class_counts + (extra if np.any(extra) else 1.0)


def _frame(model: Model, table: Estimates) -> "pl.DataFrame":
    import polars as pl

    keys, classes = np.indices(table.estimate.shape).reshape(2, -1)
    numbers = {n: getattr(table, n).ravel() for n in ("count", "estimate", "low", "high")}
    frame = pl.DataFrame(
        {
            "value": pl.Series(table.keys, dtype=pl.String).gather(keys),
            "class": pl.Series(model.classes.labels).gather(classes),
            **numbers,
        }
    )
    if not table.is_mean_and_sd or cell_type(model.schema, table.feature) != "date":
        return frame
    # One column cannot hold both a date and a number of days.
    days = {name: getattr(table, name)[0] for name in ("estimate", "low", "high")}
    dates = {name: as_datetimes(day).astype("datetime64[ms]") for name, day in days.items()}
    return frame.head(len(model.classes)).with_columns(**dates, sd_days=table.estimate[1])
