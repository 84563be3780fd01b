"""Feature importance, as the mutual information between each column's evidence and the class."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from priorly.data.batches import Batch
from priorly.data.rows import Rows
from priorly.data.schema import Schema
from priorly.sampling.reservoir import Reservoir, compacted
from priorly.terms.base import Contribution, Term, logarithm
from priorly.terms.evidence_names import columns_behind
from priorly.utils.records import Array, record

if TYPE_CHECKING:
    from priorly.models.model import Model

_MOST_CELLS = 4_000_000  # Rows times columns times classes: 32 MB of evidence.
_STRONGEST = 30  # In nats. Stronger evidence is as good as certain, and would slow the iteration.
_MOST_ROUNDS = 100  # The iteration stops sooner once it is within 0.1% of the prior.


@record("feature_importance")
class Importance:
    """Each column's bits as measured on training rows, and samples of rows not yet measured.

    Measuring costs as much as a small fit, so it waits until the bits are wanted. The rows are
    never saved or pickled. A model measures them first; a worker of a cluster drops them.
    """

    bits: dict[str, float] = field(default_factory=dict)
    weight: float = 0.0
    """The weight of the training rows that `bits` stands for."""
    samples: tuple[Reservoir, ...] = field(default=(), metadata={"saved": False})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"samples": ()}

    @classmethod
    def of(cls, batch: Batch) -> "Importance":
        """Keep a sample of a batch, which may be empty."""
        if not batch.rows.n_rows:
            return cls()
        return cls(samples=(Reservoir.small(batch),))

    def plus(self, other: "Importance", schema: Schema) -> "Importance":
        """Pool the samples, and average the bits by their weights."""
        samples = compacted(self.samples + other.samples, schema)
        if not (self.weight and other.weight):
            return replace(self if self.weight else other, samples=samples)
        weight = self.weight + other.weight
        bits = {
            name: sum(side.weight * side.bits.get(name, 0) for side in (self, other)) / weight
            for name in self.bits | other.bits
        }
        return Importance(bits, weight, samples)

    def scaled(self, factor: float) -> "Importance":
        """Multiply the weight of every row."""
        samples = tuple(sample.scaled(factor) for sample in self.samples)
        return Importance(self.bits, factor * self.weight, samples)

    def measured(self, model: "Model") -> "Importance":
        """Measure the samples with the model's present terms, and average them into the bits."""
        if not model.class_counts.any():
            return Importance()
        if (held := model.training_rows) is not None:
            sample = Reservoir.small(Batch(held.rows, held.labels))
            earlier = Importance()
        elif self.samples:
            sample = Reservoir.merged(self.samples, model.schema)
            earlier = replace(self, samples=())
        else:
            return self
        bits = bits_in(model, model.terms, sample.unweighted(model.schema, most_rows(model)))
        rounded = {name: float(f"{value:.4g}") for name, value in bits.items()}
        return earlier.plus(Importance(rounded, sample.total_weight), model.schema)


def most_rows(model: "Model") -> int:
    """Return the number of rows whose evidence can be held at once."""
    width = model.width + sum(term.n_compounds for term in model.terms)
    return _MOST_CELLS // (max(width, 1) * len(model.classes))


def bits_in(model: "Model", terms: Sequence[Term], rows: Rows) -> dict[str, float]:
    """Return the `information` of each column's evidence.

    The evidence of a pair, a difference or a ratio counts in full for each of its columns, as
    shuffling any one of them would spoil all of it.
    """
    index: dict[str, int] = {}
    entries = []
    for contribution in (c for term in terms for c in _contributions(model, term, rows)):
        used, codes = np.unique(contribution.terms.codes, return_inverse=True)
        behind = [columns_behind(model.schema, contribution.terms.values[code]) for code in used]
        sizes = np.array([len(columns) for columns in behind], int)[codes]
        for place in range(sizes.max(initial=0)):
            found = [index.setdefault(b[place], len(index)) if b[place:] else -1 for b in behind]
            at = sizes > place
            cells = np.array(found)[codes[at]] * rows.n_rows + contribution.rows[at]
            entries.append((cells, contribution.evidence[at]))
    evidence = np.zeros((len(model.classes), len(index) * rows.n_rows))
    for cells, summands in entries:
        for total, column in zip(evidence, summands.T, strict=True):
            np.add.at(total, cells, column)
    by_column = evidence.reshape(len(evidence), len(index), rows.n_rows).swapaxes(0, 1)
    shares = np.full(rows.n_rows, 1 / rows.n_rows)
    return dict(zip(index, information(by_column, shares, model.class_prior).tolist(), strict=True))


def information(evidence: Array, shares: Array, prior: Array) -> Array:
    """Return the bits in (columns, classes, rows) evidence, for rows with these shares of the data.

    Each column's evidence alone gives a prediction for each row. A constant per class is added so
    that those average to the prior (Sinkhorn's iteration): what shifts every row alike tells no
    rows apart. Their mean Kullback-Leibler divergence from the prior is then a mutual information,
    and cannot exceed the prior's entropy.
    """
    scores, prior = np.maximum(evidence[:, prior > 0], -1e300), prior[prior > 0]
    scores -= scores.max(axis=1, keepdims=True)
    scores -= scores.max(axis=2, keepdims=True)
    scores -= scores.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(scores, -_STRONGEST, out=scores), out=scores)
    factors = np.tile(prior, (len(odds), 1))
    for _ in range(_MOST_ROUNDS):
        totals = np.einsum("jk,jki->ji", factors, odds)
        means = factors * np.einsum("jki,ji->jk", odds, shares / totals)
        if np.allclose(means, prior, rtol=1e-3, atol=0):
            break
        factors *= prior / means
    predictions = np.multiply(odds, factors[..., None], out=odds)
    predictions /= predictions.sum(axis=1, keepdims=True)
    bits = entropy(predictions @ shares) - entropy(predictions) @ shares
    return np.clip(bits, 0, entropy(prior[None]))


def entropy(probabilities: Array) -> Array:
    """Return, in bits, the entropy of distributions that lie along the second axis."""
    return -(probabilities * np.log2(np.maximum(probabilities, 1e-300))).sum(axis=1)


def _contributions(model: "Model", term: Term, rows: Rows) -> Iterator[Contribution]:
    """Yield a term's contributions, with that of a joint table divided among its columns.

    There, a column's evidence is the log of the mean prediction for the rows with each of its
    levels, over the prior.
    """
    contributions = list(term.contributions(rows))
    names = [name for contribution in contributions for name in contribution.terms.values]
    if len(names) != 1 or len(columns := columns_behind(model.schema, names[0])) < 2:
        yield from contributions
        return
    scores = np.maximum(contributions[0].evidence + model.log_prior, -1e300)
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    for name in columns:
        factor = rows.factor(name)
        sums = np.tile(model.class_prior, (len(factor.values) + 1, 1))  # One pseudo-row each.
        np.add.at(sums, factor.codes[factor.codes >= 0], shares[factor.codes >= 0])
        ratios = sums / np.maximum(model.class_prior, 1e-300)
        yield Contribution.of_column(name, factor, logarithm(ratios[factor.codes]))
