"""What the columns say in the rows: one at a time, and in the pairs that the model joins."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from priorly.inspection.value_groups import (
    BLANK,
    FEWEST_ROWS,
    FILLED,
    OTHER,
    distinctive_words,
    grouped,
)
from priorly.plots.study import Study
from priorly.plots.style import COLOURS, short
from priorly.report.formula_export import Formulas
from priorly.terms.feature_values import view_of
from priorly.utils.records import Array
from priorly.utils.text_layout import percent

# The page shows up to 4 pairs, chosen from 100 among the 6 most important columns of each set. Each
# column is cut into 4 groups. All of these are judgements of what is legible and quick.
_MOST_PAIRS, _MOST_TRIED, _LEADING = 4, 100, 6
_SIDE = 4
_COUNT_TABLE = 200  # The most rows of a table whose weights are taken for counts.


@dataclass(frozen=True)
class Cell:
    """The rows in one group of each of two columns, and the share of one class among them."""

    rows: float
    name: str
    share: float
    colour: str


@dataclass(frozen=True)
class Pair:
    """A table of two columns. A cell with too few rows is None."""

    down: str
    across: str
    heads: list[str]
    rows: list[tuple[str, list[Cell | None]]]


def sentence(study: Study, name: str) -> str:
    """Say where in a column the classes differ most."""
    sample, k = study.sample, study.positive_class
    labels, names = sample.labels, [short(text, 40) for text in study.class_names]
    if view_of(study.model.schema, name) == "text":
        k = int(labels.totals.argmax()) if k is None else k
        words = distinctive_words(sample, name, np.array([k]), 5)[0] if labels.totals[k] else []
        return f"Words that point to {names[k]}: {', '.join(map(short, words))}." * bool(words)
    groups = grouped(sample.rows, name, labels.weights, 6)
    counts = groups.table(labels.codes, len(names), labels.weights)
    sizes = counts.sum(axis=1)
    # The extremes of very small groups would be mostly chance.
    usable = (sizes >= max(FEWEST_ROWS, 0.04 * sizes.sum())) & (np.array(groups.names) != OTHER)
    if usable.sum() < 2:
        return ""
    shares, values = counts[usable] / sizes[usable, None], np.array(groups.names, object)[usable]
    k = int(np.ptp(shares, axis=0).argmax()) if k is None else k
    high, low = shares[:, k].argmax(), shares[:, k].argmin()
    most, least = percent(shares[high, k]), percent(shares[low, k])
    if np.ptp(shares[:, k]) < 0.1 * min(shares[high, k], 1 - shares[low, k]) or most == least:
        return f"The share of {names[k]} is much the same throughout."
    return (
        f"The share of {names[k]} is {most} where this is {_value(values[high])}, and {least} "
        f"where it is {_value(values[low])}."
    )


def interacting_sets(study: Study, formulas: Formulas | None) -> list[list[str]]:
    """Return the sets of columns that the model reads together, each by importance."""
    rank = {name: place for place, name in enumerate(study.importance)}
    sets = formulas.column_sets() if formulas else []
    ordered = [sorted(own & rank.keys(), key=rank.__getitem__) for own in sets]
    return [columns for columns in ordered if len(columns) > 1]


def pairs(study: Study, sets: list[list[str]]) -> Iterator[Pair]:
    """Tabulate the pairs, within those sets, that say most beyond what either column says alone."""
    rows, labels = study.sample.rows, study.sample.labels
    tabular = (
        [n for n in names if view_of(rows.schema, n) not in ("text", "vector")] for names in sets
    )
    found = dict.fromkeys(pair for names in tabular for pair in combinations(names[:_LEADING], 2))
    bits, tables = study.importance, {}
    groups = cache(lambda name: grouped(rows, name, labels.weights, _SIDE))
    for down, across in sorted(found, key=lambda pair: -bits[pair[1]])[:_MOST_TRIED]:
        first, second = groups(down), groups(across)
        size = len(second.names) * len(labels.classes)
        counts = first.table(
            second.codes * len(labels.classes) + labels.codes, size, labels.weights
        )
        tables[down, across] = counts.reshape(len(first.names), len(second.names), -1)
    shown: list[str] = []
    # In a long table the weights may be survey weights, with which one person could fill a cell.
    least = FEWEST_ROWS * (max(labels.weights.mean(), 1) if rows.n_rows > _COUNT_TABLE else 1)
    for down, across in sorted(tables, key=lambda pair: -_aic_gain(tables[pair])):
        counts = tables[down, across]
        enough = counts.sum(axis=2) >= least
        if not enough.any() or max(shown.count(down), shown.count(across)) > 1:
            continue
        heads = np.flatnonzero(enough.any(axis=0))
        lines = [
            (name, [_cell(study, counts[i, j]) if enough[i, j] else None for j in heads])
            for i, name in enumerate(groups(down).names)
            if enough[i].any()
        ]
        yield Pair(down, across, [groups(across).names[j] for j in heads], lines)
        shown += [down, across]
        if len(shown) == 2 * _MOST_PAIRS:
            return


def _value(group: str) -> str:
    return group.strip("()") if group in (BLANK, FILLED) else short(group, 40)


def _aic_gain(counts: Array) -> float:
    """Return how much better a (down, across, class) table fits than its better margin, by AIC."""

    def fit(table: Array) -> float:
        shares = table / np.maximum(table.sum(axis=-1, keepdims=True), 1e-300)
        return float((table * np.log(np.maximum(shares, 1e-300))).sum() - np.count_nonzero(table))

    return fit(counts) - max(fit(counts.sum(axis=0)), fit(counts.sum(axis=1)))


def _cell(study: Study, counts: Array) -> Cell:
    k = int(counts.argmax()) if study.positive_class is None else study.positive_class
    colour = COLOURS[k if len(counts) <= len(COLOURS) else 0]
    return Cell(counts.sum(), study.model.classes.names[k], counts[k] / counts.sum(), colour)
