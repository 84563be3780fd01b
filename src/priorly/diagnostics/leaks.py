"""Columns that give the target away."""

from collections.abc import Iterator

import numpy as np

from priorly.diagnostics.finding import Finding, named
from priorly.diagnostics.ranked_sample import RankedSample
from priorly.utils.records import Array

_MOST_ERRORS = 0.02
"""As a share of the baseline's. A mushroom's odour leaves 3%, and an iris's petal 6% or more."""
_FEWEST_ERRORS = 15
"""Of the baseline. With fewer, a perfect column is no surprise."""


def find_leaks(table: RankedSample) -> Iterator[Finding]:
    """Find the columns that, alone, leave almost none of the baseline's mistakes."""
    totals = table.labels.totals
    baseline = totals.sum() - totals.max()
    # With a row or so per class, any column of numbers parts them.
    if baseline < _FEWEST_ERRORS or len(table.labels.codes) < 2 * np.count_nonzero(totals):
        return
    errors = np.array([_errors(table, j, int(totals.argmax())) for j in range(len(table.names))])
    found = np.flatnonzero(errors <= _MOST_ERRORS * baseline)
    if not len(found):
        return
    names = tuple(table.names[j] for j in found)
    right = np.floor(1000 - 1000 * errors[found].max() / totals.sum()) / 1000
    target = "the class" if table.schema.target is None else repr(table.schema.target)
    subject, it = ("alone gives", "it is") if len(names) == 1 else ("each give", "one is")
    yield Finding(
        "leak",
        names,
        f"A likely leak: {named(names)} {subject} {target} away, in {right:.1%} of the rows. "
        f"If {it} not known until the outcome is, ignore it, or the model will fail on new rows.",
    )


def _errors(table: RankedSample, j: int, commonest: int) -> float:
    """Return the weight that the best rule on one column gets wrong, with luck discounted."""
    counts = table.counts(j)
    sizes = counts.sum(axis=1)
    # A value that only one row has cannot predict that row, which then gets the commonest class.
    shared = np.bincount(table.codes[j] + 1, minlength=len(counts)) > 1
    wrong = sizes - np.where(shared, counts.max(axis=1), counts[:, commonest])
    by_range = wrong[0] + _by_range(counts[1:]) if table.ordered[j] else np.inf
    return float(min(wrong.sum(), by_range))


def _by_range(counts: Array) -> float:
    """Each class may have one range of values. A stray row interrupts a range twice."""
    if not len(counts):
        return 0.0
    best = counts.argmax(axis=1)
    interruptions = (np.count_nonzero(np.diff(best)) + 1 - len(np.unique(best))) / 2
    largest = counts.max(axis=1)
    return float(counts.sum() - largest.sum() + interruptions * largest.mean())
