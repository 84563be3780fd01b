"""Importance for a model that has none measured on its training rows, from simulated rows."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.data.table import Table
from priorly.formula.traversal import KnownValues
from priorly.models.information import bits_in, entropy, most_rows
from priorly.models.model import Model
from priorly.terms.base import Term
from priorly.terms.evidence_names import columns_behind
from priorly.utils.errors import InputError
from priorly.utils.records import Array

_WORDS = 10  # The length of a simulated text. It is a guess, as a model keeps no lengths.
_FEWEST_ROWS, _MOST_ROWS = 24, 2_000  # Between these, memory decides how many rows are drawn.

Features = dict[str, Factor | Array]


def estimated_bits(model: Model) -> dict[str, float]:
    """Measure rows that are drawn from the model. Words and bags are judged by their counts."""
    n_rows = int(np.clip(most_rows(model), _FEWEST_ROWS, _MOST_ROWS))
    random = np.random.default_rng(0)
    classes = np.searchsorted(np.cumsum(model.class_prior), (np.arange(n_rows) + 0.5) / n_rows)
    bits: dict[str, float] = defaultdict(float)
    features: Features = {}
    terms = []
    for term in model.terms:
        if term.is_bag:
            for name, value in _from_counts(model, term):
                bits[name] += value
            continue
        try:
            features |= term.draw(classes, random)
        except InputError:  # The term is not a density, so its features are drawn one by one.
            features |= _draw_uniformly(KnownValues.of(term.formula()), n_rows, random)
            features |= term.draw_marginals(classes, random)
        terms.append(term)
    table = Table(tuple(features), n_rows, list(features.values()).__getitem__)
    return bits | bits_in(model, terms, Rows.of_values(table, model.schema))


def _draw_uniformly(known: KnownValues, n_rows: int, random: np.random.Generator) -> Features:
    """Draw each level, range and word equally often."""
    features: Features = {}
    for name, levels in known.levels.items():
        features[name] = Factor(random.integers(len(levels), size=n_rows), levels)
    for name, cuts in known.cuts.items():
        features[name] = random.choice([np.nextafter(cuts[0], -np.inf), *cuts], n_rows)
    for name, words in known.words.items():
        picks = random.integers(len(words), size=(n_rows, _WORDS)).tolist()
        texts = [" ".join(words[i] for i in row) for row in picks]
        features[name] = Factor(np.arange(n_rows), texts)
    return features


def _from_counts(model: Model, term: Term) -> Iterator[tuple[str, float]]:
    """Yield columns with the information in their counts: per unit of a bag, or per word."""
    sizes, prior = model.class_counts, model.class_prior
    for table in term.estimates(0):
        counts = table.count + sizes / sizes.sum()  # One pseudo-row smooths the rare keys.
        shares = prior * counts / np.maximum(counts.sum(axis=0), 1e-300)
        shares /= shares.sum(axis=1, keepdims=True)
        gain = -shares @ np.log2(np.maximum(prior, 1e-300)) - entropy(shares)
        bits = np.maximum(gain, 0) * table.count.sum(axis=1) / sizes.sum()
        columns = columns_behind(model.schema, table.feature)
        yield from ((name, float(bits.sum()) / len(columns)) for name in columns)
        if not columns:  # A bag, whose keys are columns.
            yield from zip(table.keys, bits.tolist(), strict=True)
