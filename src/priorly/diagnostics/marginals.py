"""Each column's distribution in training, from the best that a model holds of it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from priorly.data.schema import DATE
from priorly.diagnostics.level_marginals import LevelShares, TextShares
from priorly.diagnostics.number_marginals import MeanAndDeviation, Quantiles
from priorly.diagnostics.profiles import NumericProfile
from priorly.diagnostics.ranked_sample import MOST_COLUMNS
from priorly.models.model import Model
from priorly.models.reference import WORD_GROUPS, words_of
from priorly.statistics.buckets import Buckets
from priorly.statistics.counts import LevelCounts
from priorly.terms.base import Estimates
from priorly.utils.records import Array

Marginal = Quantiles | MeanAndDeviation | LevelShares | TextShares
_ENOUGH_ROWS = 100  # With fewer behind a sampled histogram, the exact moments say more.
_DRAWN_CELLS = 2_000_000


class Marginals:
    """The training distributions of a model's features."""

    def __init__(self, model: Model) -> None:
        self.model, self.total = model, float(model.class_counts.sum())
        self.reference = reference = model.measured_reference
        # An old file that has been updated since has histograms of only its later rows.
        self.is_covered = bool(reference.squares and 0.9 < reference.weight / self.total < 1.1)
        self.n_rows = self.n_sampled = max(min(model.n_rows, self.total), 1)
        if self.is_covered:
            self.n_rows = reference.weight**2 / reference.squares
            self.n_sampled = reference.weight**2 / (reference.squares + reference.variance)

    def by_column(self) -> Iterator[tuple[str, list[Marginal]]]:
        """Yield each column in use with its marginals: one, or several for a vector, or none."""
        schema, room = self.model.schema, MOST_COLUMNS
        for name in self.model.used_columns:
            if room <= 0:
                return
            features = schema.vectors.get(name, (name,))[:room]
            room -= len(features)
            yield name, list(filter(None, map(self._marginal, features)))

    def quantiles(self, feature: str, buckets: Buckets) -> Quantiles:
        """Return the quantiles of one of the reference's histograms."""
        weight = buckets.weights.sum()
        blank = 1 - weight / self.reference.weight
        if (table := self._tables.get(feature)) and table.is_mean_and_sd:
            blank = 1 - table.count[0].sum() / self.total  # This is exact, as it is not sampled.
        blank = float(blank) if blank > 1e-9 else 0.0
        shares, is_date = buckets.weights / weight, self._is_date(feature)
        return Quantiles(feature, *buckets.edges(), shares, blank, self.n_sampled, is_date)

    def _marginal(self, feature: str) -> Marginal | None:
        kind = self.model.schema.kind_of_feature(feature)
        table, buckets = self._tables.get(feature), self._buckets(feature)
        if kind == "text":
            return self._text(feature, buckets)
        if table and table.is_of_levels:
            counts = LevelCounts(tuple(table.keys), table.count)
            return LevelShares(feature, counts, self.total, self.n_rows)
        moments = self._moments(table) if table and table.is_mean_and_sd else None
        if buckets and not (moments and self.n_sampled < min(_ENOUGH_ROWS, self.n_rows / 4)):
            return self.quantiles(feature, buckets)
        if feature in self._drawn and not self._is_date(feature):
            return self._of_draws(feature, self._drawn[feature])
        return moments

    def _buckets(self, key: str) -> Buckets | None:
        buckets = self.reference.buckets.get(key)
        return buckets if self.is_covered and buckets and buckets.weights.sum() > 0 else None

    def _is_date(self, feature: str) -> bool:
        return self.model.schema.kind_of.get(feature) == DATE

    @cached_property
    def _tables(self) -> dict[str, Estimates]:
        found: dict[str, Estimates] = {}
        for term in self.model.terms:
            for table in islice(term.column_estimates(), MOST_COLUMNS):
                if table.count.any():
                    found.setdefault(table.feature, table)
        return found

    def _moments(self, table: Estimates) -> MeanAndDeviation:
        name = table.feature
        mean, deviation = table.estimate
        profile = NumericProfile(name, table.count[0], mean, deviation, np.zeros(0))
        blank = max(1 - profile.n_filled / self.total, 0)
        return MeanAndDeviation(name, *profile.overall(), blank, self.n_rows, self._is_date(name))

    @cached_property
    def _drawn(self) -> dict[str, Array]:
        """Draws from the bins that a default model counts. Each is the low edge of its bin."""
        model, random = self.model, np.random.default_rng(0)
        size = int(np.clip(_DRAWN_CELLS // model.width, 1_000, 50_000))
        classes = random.choice(len(model.classes), size, p=model.class_counts / self.total)
        draws = (pair for t in model.terms for pair in t.draw_marginals(classes, random).items())
        return {
            name: values
            for name, values in draws
            if isinstance(values, np.ndarray) and np.isfinite(values).any()
        }

    def _of_draws(self, feature: str, values: Array) -> Quantiles:
        lows, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        highs = np.append(np.nextafter(lows[1:], -np.inf), lows[-1])
        if len(lows) > 2:  # The outer bins have no end, and are taken to be as wide as the next.
            lows[0], highs[-1] = 2 * lows[1] - lows[2], 2 * lows[-1] - lows[-2]
        n_rows, blank = 1 / (1 / self.n_rows + 1 / len(values)), float(np.isnan(values).mean())
        shares = counts / counts.sum()
        return Quantiles(feature, lows, highs, shares, blank, n_rows, has_range=False)

    def _text(self, name: str, lengths: Buckets | None) -> TextShares:
        counted = (s.level_counts().get(name) for s in self.model.statistics.values())
        words = next(filter(None, counted), None)
        n_words = float(words.table.sum()) if words else 0.0
        text = TextShares(name, words, n_words, self.n_sampled, None, None)
        if lengths is None or (hashed := self._buckets(words_of(name))) is None:
            return text
        groups = np.rint(hashed.edges()[0]).astype(int).clip(0, WORD_GROUPS - 1)
        mean_length = lengths.edges()[0] @ lengths.weights / self.reference.weight
        return replace(
            text,
            n_words=float(mean_length * self.n_rows),
            lengths=self.quantiles(name, lengths),
            groups=np.bincount(groups, hashed.weights, WORD_GROUPS),
        )
