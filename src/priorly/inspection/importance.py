"""Columns ranked by how many bits their evidence says about the class."""

from collections.abc import Iterable, Mapping

from priorly.data.rows import Rows
from priorly.inspection.importance_without_rows import estimated_bits
from priorly.models.information import Importance, bits_in, entropy, most_rows
from priorly.models.model import Model
from priorly.sampling.reservoir import Reservoir, compacted, unlabelled

_LEAST_MEASURED = 0.9
"""If less of the training weight was measured, the rest is estimated. The share is a judgement."""


def importance(model: Model, batches: Iterable[Rows] = ()) -> dict[str, float]:
    """Return each column in use with its importance in bits, the largest first.

    `priorly.models.information.information` defines it. It is measured on at most 2,000 rows of
    the `batches` or, if they have none, of the training rows. For training rows that the model has
    neither sampled nor measured, it is estimated from the statistics.
    """
    samples: tuple[Reservoir, ...] = ()
    for rows in (rows for rows in batches if rows.n_rows):
        samples = compacted((*samples, Reservoir.small(unlabelled(rows))), model.schema)
    if samples:
        rows = Reservoir.merged(samples, model.schema).unweighted(model.schema, most_rows(model))
        return _ranked(model, bits_in(model, model.terms, rows))
    known, weight = model.measured().importance, float(model.class_counts.sum())
    if known.weight < _LEAST_MEASURED * weight:
        known = known.plus(Importance(estimated_bits(model), weight - known.weight), model.schema)
    return _ranked(model, known.bits)


def shares(bits: Mapping[str, float]) -> dict[str, float]:
    """Return each column's share of all the bits. They sum to 1, unless no column has any."""
    # Dividing would blow rounding errors up into shares.
    kept = {name: value if value >= 1e-12 else 0.0 for name, value in bits.items()}
    total = sum(kept.values()) or 1
    return {name: value / total for name, value in kept.items()}


def _ranked(model: Model, bits: Mapping[str, float]) -> dict[str, float]:
    most = float(entropy(model.class_prior[None])[0])  # The prior may be newer than the bits.
    found = {name: min(bits.get(name, 0.0), most) for name in model.used_columns}
    return dict(sorted(found.items(), key=lambda item: -item[1]))
