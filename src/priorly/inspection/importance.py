"""Columns ranked by how many bits their evidence says about the class."""

from collections.abc import Iterable, Mapping

from priorly.data.rows import Rows
from priorly.inspection.importance_without_rows import estimated_bits
from priorly.models.information import Importance, bits_in, entropy, most_rows
from priorly.models.model import Model
from priorly.sampling.reservoir import Reservoir, compacted, unlabelled

_ENOUGH = 0.9  # The share of the training rows that measured figures must stand for.


def importance(model: Model, rows: Rows | None = None) -> dict[str, float]:
    """Return each column in use with its importance in bits, the largest first.

    `priorly.models.information.information` defines it. It is measured on at most 2,000 of `rows`
    or, without them, of the training rows. For training rows of which the model has neither a
    sample nor figures, it is estimated from the statistics.
    """
    if rows is not None:
        return mean_importance(model, [rows])
    known, weight = model.measured().importance, float(model.class_counts.sum())
    if known.weight < _ENOUGH * weight:
        known = known.plus(Importance(estimated_bits(model), weight - known.weight), model.schema)
    return _ranked(model, known.bits)


def mean_importance(model: Model, batches: Iterable[Rows]) -> dict[str, float]:
    """Return `importance` on a sample of all the batches of a file."""
    samples: tuple[Reservoir, ...] = ()
    for rows in (rows for rows in batches if rows.n_rows):
        own = Reservoir.small(unlabelled(rows))
        samples = compacted((*samples, own), model.schema)
    if not samples:
        return importance(model)
    rows = Reservoir.merged(samples, model.schema).unweighted(model.schema, most_rows(model))
    return _ranked(model, bits_in(model, model.terms, rows))


def _ranked(model: Model, bits: Mapping[str, float]) -> dict[str, float]:
    most = float(entropy(model.class_prior[None])[0])  # The prior may be newer than the figures.
    found = {name: min(bits.get(name, 0.0), most) for name in model.used_columns}
    return dict(sorted(found.items(), key=lambda item: -item[1]))
