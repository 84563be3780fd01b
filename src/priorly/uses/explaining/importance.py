"""Columns ranked by how far their evidence moves a prediction from the prior."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from priorly.base.errors import InputError
from priorly.base.records import Array
from priorly.base.threads import spans
from priorly.columns.factor import Factor
from priorly.columns.rows import Rows
from priorly.columns.table import Table
from priorly.models.model import Model
from priorly.terms.base import Piece, Term, logarithm
from priorly.terms.learned.plan import Learned
from priorly.terms.names import columns_behind
from priorly.uses.describing.nodes import Known
from priorly.uses.describing.picking import some_rows

_WORDS = 10
_CELLS = 10_000_000
_FEWEST_ROWS, _MOST_ROWS = 24, 2_000


def importance(model: Model, rows: Rows | None = None) -> dict[str, float]:
    """Return each column in use with its importance in bits, the largest first.

    A column's importance is the mean Kullback-Leibler divergence from the prior of the prediction
    that its evidence alone would give. In naive Bayes that estimates the column's mutual
    information with the class. An interaction is shared equally among its columns.

    At most 2,000 of `rows` are used, and fewer if they are wide. Without rows, they are drawn
    from the model; a term that cannot be drawn from is judged, more roughly, by its counts or on
    values spread evenly over those that it knows.
    """
    n_rows = int(np.clip(_CELLS // _width(model), _FEWEST_ROWS, _MOST_ROWS))
    bits: dict[str, float] = defaultdict(float)
    terms = list(model.terms)
    if rows is None or not rows.n_rows:
        rows, terms = _drawn(model, n_rows, np.random.default_rng(0))
        for term in set(model.terms) - set(terms):
            for name, value in _from_counts(model, term):
                bits[name] += value
    chosen = some_rows(rows.n_rows, n_rows)
    for run in spans(len(chosen), _width(model), 1 << 21):
        for name, value in _from_evidence(model, terms, rows.take(chosen[run])):
            bits[name] += value / len(chosen)
    ranked = sorted(model.used_columns, key=lambda name: -bits[name])
    return {name: max(float(bits[name]), 0.0) for name in ranked}


def mean_importance(model: Model, batches: Iterable[Rows]) -> dict[str, float]:
    """Return `importance` over all the batches of a file, which may be sorted by class."""
    found = [(rows.n_rows or 1, importance(model, rows)) for rows in batches]
    total = sum(n for n, _ in found)
    means = {name: sum(n * bits[name] for n, bits in found) / total for name in model.used_columns}
    return dict(sorted(means.items(), key=lambda item: -item[1]))


def _width(model: Model) -> int:
    return max(len(model.used_columns), 1) * len(model.classes)


def _drawn(model: Model, n_rows: int, random: np.random.Generator) -> tuple[Rows, list[Term]]:
    """Return drawn rows, and the terms that they are for. The others have counts to go by."""
    shares = (np.arange(n_rows) + 0.5) / n_rows
    classes = np.searchsorted(np.cumsum(model.class_prior), shares)
    features: dict[str, Factor | Array] = {}
    terms = []
    for term in model.terms:
        try:
            features |= term.draw(classes, random)
        except InputError:
            measures = {table.measure for table in term.estimates(0)}
            if measures and "gaussian" not in measures and not isinstance(term, Learned):
                continue
            features |= _spread_evenly(Known.of(term), n_rows, random)
        terms.append(term)
    table = Table(tuple(features), n_rows, list(features.values()).__getitem__)
    return Rows.of_values(table, model.schema), terms


def _spread_evenly(
    known: Known, n_rows: int, random: np.random.Generator
) -> dict[str, Factor | Array]:
    """Draw each level, range and word equally often. Ranges are about equally full."""
    features: dict[str, Factor | Array] = {}
    for name, levels in known.levels.items():
        features[name] = Factor(random.integers(len(levels), size=n_rows), levels)
    for name, cuts in known.cuts.items():
        features[name] = random.choice([np.nextafter(cuts[0], -np.inf), *cuts], n_rows)
    for name, words in known.words.items():
        picks = random.integers(len(words), size=(n_rows, _WORDS)).tolist()
        texts = [" ".join(words[i] for i in row) for row in picks]
        features[name] = Factor(np.arange(n_rows), texts)
    return features


def _from_evidence(model: Model, terms: list[Term], rows: Rows) -> Iterator[tuple[str, float]]:
    """Yield each column with its bits, summed over the rows."""
    index: dict[str, int] = {}
    keys, parts = [], []
    for piece in (piece for term in terms for piece in _pieces(model, term, rows)):
        behind = [columns_behind(model.schema, name) for name in piece.terms.values]
        sizes = piece.terms.spread(map(len, behind), 0)
        for place in range(sizes.max(initial=0)):
            found = [index.setdefault(b[place], len(index)) if b[place:] else -1 for b in behind]
            at = sizes > place
            keys.append(piece.terms.spread(found, -1)[at] * rows.n_rows + piece.rows[at])
            parts.append(piece.evidence[at] / sizes[at, None])
    if not keys:
        return
    key = np.concatenate(keys)
    order = np.argsort(key, kind="stable")
    starts = np.flatnonzero(np.diff(key[order], prepend=-1))
    evidence = np.vstack(parts)[order]
    if len(starts) < len(key):
        evidence = np.add.reduceat(evidence, starts)
    bits = _divergence(evidence, model.log_prior)
    yield from zip(index, np.bincount(key[order[starts]] // rows.n_rows, bits), strict=False)


def _pieces(model: Model, term: Term, rows: Rows) -> Iterator[Piece]:
    """Yield a term's pieces. If it has one for all its columns, average that over each's levels."""
    pieces = list(term.pieces(rows))
    names = [name for piece in pieces for name in piece.terms.values]
    if len(names) != 1 or len(columns := columns_behind(model.schema, names[0])) < 2:
        yield from pieces
        return
    shares = _relative(pieces[0].evidence + model.log_prior)
    shares = np.exp(shares) / np.exp(shares).sum(axis=1, keepdims=True)
    for name in columns:
        factor = rows.factor(name)
        sums = np.tile(model.class_prior, (len(factor.values) + 1, 1))  # One pseudo-row each.
        np.add.at(sums, factor.codes[factor.codes >= 0], shares[factor.codes >= 0])
        ratios = sums / np.maximum(model.class_prior, 1e-300)
        yield Piece.of_column(name, factor, logarithm(ratios[factor.codes]))


def _from_counts(model: Model, term: Term) -> Iterator[tuple[str, float]]:
    """Yield columns with the information in their counts: per level, or per word of a text."""
    sizes = model.class_counts
    entropy = -model.class_prior @ np.log2(np.maximum(model.class_prior, 1e-300))
    for table in term.estimates(0):
        counts = table.count + sizes / sizes.sum()  # One pseudo-row keeps rare keys modest.
        moved = _divergence(
            logarithm(counts / np.maximum(counts.sum(axis=0), 1e-300)), model.log_prior
        )
        bits = moved * table.count.sum(axis=1) / sizes.sum()
        columns = columns_behind(model.schema, table.feature)
        yield from ((name, min(bits.sum(), entropy) / len(columns)) for name in columns)
        if not columns:  # A bag, whose keys are columns.
            yield from zip(table.keys, bits, strict=True)


def _divergence(evidence: Array, log_prior: Array) -> Array:
    """Return, in bits, how far each row of evidence moves the prior."""
    possible = log_prior > -np.inf
    log_prior = log_prior[possible]
    scores = _relative(evidence if possible.all() else evidence[:, possible])
    shares = np.exp(scores + log_prior)
    total = shares.sum(axis=1)
    return (np.einsum("ij,ij->i", shares, scores) / total - np.log(total)) / np.log(2)


def _relative(scores: Array) -> Array:
    """Return finite scores whose largest in each row is zero."""
    scores = np.maximum(scores, -1e300)
    scores -= scores.max(axis=1, keepdims=True)
    return np.maximum(scores, -200, out=scores)
