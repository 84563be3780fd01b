"""Adding up several terms' contributions, so that each column, pair or word has one line."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.statistics.counts import LevelCounts
from priorly.terms.base import Contribution, SimilarRows
from priorly.utils.records import Array


@dataclass
class _Column:
    """A term that has one entry in every row."""

    values: Factor | Array
    evidence: Array
    unseen: Array
    finders: list[tuple[Callable[[int], SimilarRows | None], int, int]] = field(
        default_factory=list
    )
    """Each member's `Contribution.similar`, with the step and the start of this term's entries."""

    def similar(self, row: int) -> SimilarRows | None:
        found = [s for find, step, start in self.finders if (s := find(row * step + start))]
        counts = np.sum([each.counts for each in found], axis=0)
        return SimilarRows(counts, any(each.are_near for each in found)) if found else None


def summed(
    contributions: Iterable[Contribution], rows: Rows, levels: Mapping[str, LevelCounts]
) -> Iterator[Contribution]:
    """Add the entries that have the same row, term and value. `levels` counts all the rows."""
    columns: dict[str, _Column] = {}
    bags: list[Contribution] = []
    texts = set(rows.schema.features.get("text", ()))
    for each in contributions:
        names, values = each.terms.values, each.values
        is_level = isinstance(values, Factor)
        if texts.intersection(names) or not _is_grid(each, rows.n_rows) or (is_level and names[1:]):
            bags.append(each)
            continue
        d = len(names)
        for j, name in enumerate(names):
            evidence, unseen = each.evidence[j::d], np.zeros(rows.n_rows, bool)
            own = values if isinstance(values, Factor) else values[j::d]
            column = columns.setdefault(name, _Column(own, np.zeros(evidence.shape), ~unseen))
            column.evidence += evidence
            column.unseen &= unseen if each.unseen is None else each.unseen[j::d]
            column.finders += [(each.similar, d, j)] if each.similar else []
    numbers = {name: c for name, c in columns.items() if not isinstance(c.values, Factor)}
    if own_columns := list(numbers.values()):
        yield Contribution.of_columns(
            tuple(numbers),
            np.column_stack([np.asarray(column.values) for column in own_columns]),
            np.stack([column.evidence for column in own_columns], axis=1),
            similar=lambda at: own_columns[at % len(numbers)].similar(at // len(numbers)),
        )
    for name, column in columns.items():
        if isinstance(factor := column.values, Factor):
            similar = partial(_with_level, levels.get(name), factor)
            more = {"unseen": column.unseen, "similar": similar if name in levels else None}
            yield Contribution.of_column(name, factor, column.evidence, **more)
    yield from (each for each in bags if not isinstance(each.values, Factor))
    if named := [each for each in bags if isinstance(each.values, Factor)]:
        yield _by_value(named)


def _is_grid(contribution: Contribution, n_rows: int) -> bool:
    """Say whether the entries are every term of the first row, then of the second, and so on."""
    rows, terms = contribution.rows, contribution.terms
    places = rows * len(terms.values) + terms.codes
    return np.array_equal(places, np.arange(n_rows * len(terms.values)))


def _with_level(counts: LevelCounts | None, factor: Factor, row: int) -> SimilarRows | None:
    if counts is None or factor.codes[row] < 0:
        return None
    (at,) = counts.find([factor.values[factor.codes[row]]])
    return SimilarRows(counts.table[at]) if at >= 0 else None


def _by_value(contributions: list[Contribution]) -> Contribution:
    """Add up entries of which a row may have any number, such as its words."""
    terms: dict[str, int] = {}
    values: dict[str, int] = {}

    def numbered(factor: Factor | Array, index: dict[str, int]) -> Array:
        assert isinstance(factor, Factor)
        numbers = [index.setdefault(value, len(index)) for value in factor.values]
        return factor.spread(numbers, -1, np.intp)

    keys = np.hstack(
        [[c.rows, numbered(c.terms, terms), numbered(c.values, values)] for c in contributions]
    )
    joint = (keys[0] * len(terms) + keys[1]) * (len(values) + 1) + keys[2]
    _, first, line = np.unique(joint, return_index=True, return_inverse=True)
    evidence = np.zeros((len(first), contributions[0].evidence.shape[1]))
    np.add.at(evidence, line, np.vstack([c.evidence for c in contributions]))
    unseen = np.zeros(len(first), bool)
    flags = [np.zeros(len(c.rows), bool) if c.unseen is None else c.unseen for c in contributions]
    unseen[line[np.concatenate(flags)]] = True
    rows, term, value = keys[:, first]
    names, written = Factor(term, list(terms)), Factor(value, list(values))
    return Contribution(rows, names, written, evidence, unseen & ~evidence.any(axis=1))
