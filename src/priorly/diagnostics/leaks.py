"""Target leakage: columns that by themselves predict the class almost perfectly."""

from collections.abc import Iterator

import numpy as np

from priorly.diagnostics.finding import Finding, named
from priorly.diagnostics.ranked_sample import RankedSample
from priorly.utils.records import Array

_MOST_ERRORS = 0.02
"""A leak leaves at most this share of the errors of always guessing the commonest class.

It lies just below strong honest columns: odour in the mushroom data leaves 3%, and the petals in
the iris data 6% or more.
"""
_FEWEST_ERRORS = 15
"""If that guess makes fewer errors than this, a column may be perfect by luck."""


def find_leaks(table: RankedSample) -> Iterator[Finding]:
    """Find the columns that, alone, leave almost none of the baseline's mistakes."""
    totals = table.labels.totals
    baseline = totals.sum() - totals.max()
    # With a row or so per class, any numeric column separates the classes.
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
    """Estimate the errors of a rule that gives each class one range of the ordered values.

    Each value votes for its commonest class. One that interrupts another class's range makes two
    extra changes of class, and is charged as an error of average weight.
    """
    if not len(counts):
        return 0.0
    best = counts.argmax(axis=1)
    interruptions = (np.count_nonzero(np.diff(best)) + 1 - len(np.unique(best))) / 2
    largest = counts.max(axis=1)
    return float(counts.sum() - largest.sum() + interruptions * largest.mean())
