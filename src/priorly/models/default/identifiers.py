"""Finding, in the default model's sample, the columns that only number or name the rows."""

from dataclasses import replace

import numpy as np

from priorly.base.records import Array
from priorly.columns.rows import Names
from priorly.models.default.sample import Sample
from priorly.statistics.counts import Counts
from priorly.statistics.moments import Moments
from priorly.terms.identifiers import FEWEST_ROWS, names_rows, numbering_rows


def identifiers(sample: Sample) -> Names:
    """Return the columns that only number or name the rows."""
    rows, found = sample.rows, []
    # Equal rows are one here. Where most rows repeat, no column tells them apart.
    if rows.n_rows < FEWEST_ROWS or (sample.complete and sample.n_rows > 1.05 * rows.n_rows):
        return ()
    once = replace(sample.labels, weights=np.ones(rows.n_rows))
    for name in rows.schema.suspects:
        if rows.schema.kind_of[name] == "categorical":
            levels = rows.factor(name)
            sizes = np.bincount(levels.codes + 1, sample.labels.weights, len(levels.values) + 1)
            if names_rows(Counts(tuple(levels.values), sizes[1:, None])):
                found.append(name)
        elif rows.schema.kind_of[name] == "gaussian" and _distinct_integers(rows.number(name)):
            consecutive = np.ptp(rows.number(name)) < sample.n_rows and not sample.complete
            if consecutive or numbering_rows(Moments.of((name,), rows, once)):
                found.append(name)
    return tuple(found)


def _distinct_integers(x: Array) -> bool:
    first = x[:FEWEST_ROWS]
    return (
        bool((first % 1 == 0).all())
        and len(set(first.tolist())) == len(first)
        and len(np.unique(x)) == len(x)
    )
