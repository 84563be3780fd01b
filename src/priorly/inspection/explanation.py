"""Predictions as sums of named evidence."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from priorly.data.rows import Rows
from priorly.inspection.contributions import contributions_of, value_texts
from priorly.inspection.derivation import Derivation, derivation
from priorly.inspection.reasons import reasons
from priorly.models.decision_rule import Rule
from priorly.models.model import Model
from priorly.terms.base import Contribution
from priorly.terms.feature_values import strings
from priorly.utils.records import Array

if TYPE_CHECKING:
    import polars as pl

_SHOWN_ROWS = 3


@dataclass(frozen=True)
class _Batch:
    first: int
    rows: Rows
    contributions: list[Contribution]

    @cached_property
    def _by_row(self) -> list[tuple[Array, Array]]:
        """Each contribution's entries in the order of their rows, and where each row's start."""
        orders = [np.argsort(c.rows, kind="stable") for c in self.contributions]
        every = np.arange(self.rows.n_rows + 1)
        pairs = zip(self.contributions, orders, strict=True)
        return [(order, np.searchsorted(c.rows[order], every)) for c, order in pairs]

    def entries(self, row: int) -> list[tuple[Contribution, int]]:
        """Return one row's entries, in a time that does not grow with the batch."""
        return [
            (contribution, entry)
            for contribution, (order, starts) in zip(self.contributions, self._by_row, strict=True)
            for entry in order[starts[row] : starts[row + 1]].tolist()
        ]


@dataclass(frozen=True, repr=False)
class Explanation:
    """The evidence for some rows, in nats. It sums to `predict_joint_log_proba`.

    Printing it shows the first rows in words, and `explanation[i]` is the `Derivation` of row i.

    Attributes
    ----------
    model : Model
        The fitted model that is explained.
    rule : Rule
        The rule that decided the rows.
    probabilities : ndarray of shape (n_rows, n_classes)
        As `predict_proba` returns them.
    chosen : ndarray of shape (n_rows,)
        The position of the class that the rule gives each row, or -1 where it is unsure.
    """

    model: Model
    rule: Rule
    probabilities: Array
    chosen: Array
    _batches: tuple[_Batch, ...]

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, row: int) -> Derivation:
        row = range(len(self))[row]
        batch = self._batches[bisect_right(self._batches, row, key=lambda batch: batch.first) - 1]
        decided = self.rule, self.probabilities[row], int(self.chosen[row])
        return derivation(self.model, batch.entries(row - batch.first), *decided)

    def to_frame(self) -> "pl.DataFrame":
        """Return every number, with one line per row, term and class.

        Returns
        -------
        polars.DataFrame
            The columns row, term, value, class and evidence. Rows count from 0, and each starts
            with its prior. `value` is text, and null for a blank. A text column has a line for each
            distinct word.

        Examples
        --------
        >>> from priorly import NaiveBayes
        >>> model = NaiveBayes().fit({"tie": ["red", "red", "blue"]}, ["bad", "bad", "good"])
        >>> model.explain([{"tie": "red"}]).to_frame()["evidence"].exp().round(2).to_list()
        [0.67, 0.33, 0.75, 0.33]
        """
        import polars as pl

        contributions = [c for batch in self._batches for c in batch.contributions]
        rows = np.concatenate(
            [b.first + c.rows.astype(int) for b in self._batches for c in b.contributions]
        )
        order = np.argsort(rows, kind="stable")
        classes = pl.Series(self.model.classes.labels, strict=False)
        entries = pl.Series(order.repeat(len(classes)))
        terms = pl.concat([strings(c.terms) for c in contributions], rechunk=True)
        values = pl.concat([value_texts(self.model.schema, c) for c in contributions], rechunk=True)
        evidence = np.concatenate([c.evidence for c in contributions])
        return pl.DataFrame(
            {
                "row": rows[order].repeat(len(classes)),
                "term": terms.gather(entries),
                "value": values.gather(entries),
                "class": classes.gather(np.tile(np.arange(len(classes)), len(order))),
                "evidence": evidence.take(order, axis=0).ravel(),
            }
        )

    def reasons(self, n: int = 3) -> "pl.DataFrame":
        """Return the strongest reasons for each row's decision.

        Parameters
        ----------
        n : int, default=3
            The number of reasons for each row.

        Returns
        -------
        polars.DataFrame
            Columns reason_1 to reason_n, as an estimator's `reasons` gives them.
        """
        import polars as pl

        frames = []
        for batch in self._batches:
            run = slice(batch.first, batch.first + batch.rows.n_rows)
            decided = self.probabilities[run], self.chosen[run]
            frames.append(reasons(self.model, batch.contributions, *decided, n))
        return pl.concat(frames)

    def __repr__(self) -> str:
        parts = [f"{title}{row}" for title, row in self._shown()]
        return "\n\n".join([*parts, *self._omitted()])

    def _repr_html_(self) -> str:
        parts = [row.html(title) for title, row in self._shown()]
        return "".join([*parts, *(f"<p>{note}</p>" for note in self._omitted())])

    def _shown(self) -> Iterator[tuple[str, Derivation]]:
        for row in range(min(len(self), _SHOWN_ROWS)):
            yield f"Row {row}. " * (len(self) > 1), self[row]

    def _omitted(self) -> list[str]:
        if 0 < len(self) <= _SHOWN_ROWS:
            return []
        return [f"{len(self):,} rows in all. Use [i] for one, or to_frame() for every number."]


def explain(model: Model, batches: Iterable[Rows], rule: Rule | None = None) -> Explanation:
    """Split each row's score into the prior and the evidence of each term."""
    parts, first = [], 0
    for rows in batches:
        parts.append(_Batch(first, rows, contributions_of(model, rows)))
        first += rows.n_rows
    rule = rule or Rule.of(model)
    probabilities = np.concatenate([model.probabilities(part.rows) for part in parts])
    chosen = rule.apply(probabilities, model.classes)
    return Explanation(model, rule, probabilities, chosen, tuple(parts))
