"""Finding, in the default model's sample, the columns that only number or name the rows."""

from dataclasses import replace

import numpy as np

from priorly.data.identifier_sketch import FEWEST_ROWS
from priorly.data.rows import Names
from priorly.sampling.priority_sample import PrioritySample
from priorly.statistics.counts import LevelCounts
from priorly.statistics.moments import Moments
from priorly.terms.identifier_rules import has_unique_levels, serial_number_columns
from priorly.utils.records import Array


def identifiers(sample: PrioritySample) -> Names:
    """Return the columns that the screening has confirmed, and those that the sample shows."""
    schema = sample.rows.schema
    if sample.rows.n_rows < FEWEST_ROWS:
        return ()
    confirmed = schema.confirmed_identifiers
    # Equal rows are one here. Where most rows repeat, the sample makes levels look like ids.
    repeating = sample.complete and sample.n_rows > 1.05 * sample.rows.n_rows
    return tuple(
        name
        for name in schema.identifier_candidates
        if name in confirmed or (not repeating and _tells_rows_apart(name, sample))
    )


def _tells_rows_apart(name: str, sample: PrioritySample) -> bool:
    rows = sample.rows
    if rows.schema.kind_of[name] == "categorical":
        levels = rows.factor(name)
        sizes = np.bincount(levels.codes + 1, sample.labels.weights, len(levels.values) + 1)
        return has_unique_levels(LevelCounts(tuple(levels.values), sizes[1:, None]))
    if rows.schema.kind_of[name] != "gaussian" or not _distinct_integers(rows.number(name)):
        return False
    once = replace(sample.labels, weights=np.ones(rows.n_rows))
    return bool(serial_number_columns(Moments.of((name,), rows, once)))


def _distinct_integers(x: Array) -> bool:
    first = x[:FEWEST_ROWS]
    return (
        bool((first % 1 == 0).all())
        and len(set(first.tolist())) == len(first)
        and len(np.unique(x)) == len(x)
    )
