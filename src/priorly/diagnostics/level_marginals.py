"""The distribution in training of a column of levels, or of text."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.diagnostics.number_marginals import Quantiles
from priorly.diagnostics.profiles import levels_in
from priorly.diagnostics.stability import Difference, Shift, compare, effective_size
from priorly.inspection.selection import sample_indices
from priorly.models.reference import groups_of, text_lengths, word_groups
from priorly.statistics.counts import LevelCounts
from priorly.utils.records import Array

_MOST_NAMED = 12  # The commonest levels have a bin each. The others share a few, in their order.
_MOST_SHARED = 8
_MOST_TEXTS = 2_000  # Splitting more into words would slow `predict`, and tell little more.


@dataclass(frozen=True)
class LevelShares:
    """Training's weight by level and class, out of a `total` that includes the blanks."""

    feature: str
    counts: LevelCounts
    total: float
    n_rows: float

    def shift(self, rows: Rows, weights: Array) -> Shift:
        """Compare the shares of the levels, of new levels and of blanks."""
        names, bins, *_ = self._bins
        found = levels_in(rows, self.feature, self.counts)[1]
        now = np.bincount(bins[found], weights, len(names)) / weights.sum()
        old = self._expected(now)
        psi, p_value = compare(old, now, self.n_rows, effective_size(weights))
        gains = now - old
        odd = [at for at in (-1, -2) if abs(gains[at]) > np.abs(gains).sum() / 4]
        at = odd[0] if odd else int(gains.argmax())
        change = Difference.of_share(f"of {names[at]}", old[at], now[at])
        return Shift(psi, p_value, change, names, old, now, now[-1], old[-1], now[-2])

    def restored(self, rows: Rows, random: np.random.Generator) -> Factor | Array:
        """Move as few rows as possible between bins, so that each has its share in training."""
        names, bins, *_ = self._bins
        found = levels_in(rows, self.feature, self.counts)[1]
        now = np.bincount(bins[found], minlength=len(names)) / len(found)
        old = self._expected(now)
        moving = np.flatnonzero(random.random(len(found)) * now[bins[found]] > old[bins[found]])
        # The last two places are those of a new level and of a blank, as in `found`.
        sizes = np.array([*self.counts.table.sum(axis=1), 1, 1])
        chances = sizes / np.bincount(bins, sizes)[bins] * np.maximum(old - now, 0)[bins]
        if chances.any():
            found[moving] = random.choice(len(chances), len(moving), p=chances / chances.sum())
        found[found > len(self.counts.keys)] = -1
        if rows.schema.kind_of[self.feature] == "bernoulli":
            return np.array([1, 0, np.nan])[found.clip(max=2)]
        return Factor(found, (*self.counts.keys, "\0"))

    def _expected(self, now: Array) -> Array:
        """Return each bin's share in training, allowing for as many new levels as are usual.

        A level that occurred once would have been new had its row been left out. So up to that
        share of new levels is expected (the Good-Turing estimate), in place of those levels.
        """
        *_, shares, of_singles = self._bins
        new = min(now[-2], of_singles.sum())
        expected = (shares - of_singles * (new / (of_singles.sum() or 1))).clip(0)
        expected[-2] = new
        return expected

    @cached_property
    def _bins(self) -> tuple[tuple[str, ...], Array, Array, Array]:
        """The bins' names; the bin of each level, of a new one and of a blank; each bin's share;
        and the part of that in levels that occurred once.
        """
        sizes = self.counts.table.sum(axis=1)
        shares = sizes / self.total
        once = shares * self.n_rows < 1.5
        named = np.argsort(-sizes, kind="stable")[:_MOST_NAMED]
        named = named[~once[named] & (shares[named] >= 0.01)]
        rest = shares.copy()
        rest[named] = 0
        n_shared = int(np.clip(rest.sum() * 10, 1, _MOST_SHARED))
        shared = (np.cumsum(rest) - rest) * (n_shared / (rest.sum() or 1))
        bins = len(named) + shared.astype(int).clip(max=n_shared - 1)
        bins[named] = np.arange(len(named))
        size = len(named) + n_shared
        old, singles = (np.bincount(bins, own, size + 2) for own in (shares, shares * once))
        blank = 1 - shares.sum()
        others = (f"other levels, part {i + 1}" for i in range(n_shared))
        names = (
            *(repr(self.counts.keys[i]) for i in named),
            *(others if n_shared > 1 else ["other levels"]),
            "new levels",
            "blanks",
        )
        old[-1] = blank if blank > 1e-9 else 0
        return names, np.array([*bins, size, size + 1]), old, singles


@dataclass(frozen=True)
class TextShares:
    """What training says of a text: its words, its lengths and its `word_groups`, where known."""

    feature: str
    words: LevelCounts | None
    n_words: float
    """The number of words in all of training's texts."""
    n_rows: float
    lengths: Quantiles | None
    groups: Array | None

    def shift(self, rows: Rows, weights: Array) -> Shift:
        """Compare the lengths, the mix of words and the new words, and return the worst."""
        if len(kept := sample_indices(rows.n_rows, _MOST_TEXTS)) < rows.n_rows:
            rows, weights = rows.take(kept), weights[kept]
        lengths = text_lengths(rows, self.feature)
        shift = Shift(blank=float(weights @ np.isnan(lengths) / weights.sum()))
        if self.lengths:
            shift = self.lengths.shift_of(lengths, weights)
            what, *values = shift.change
            what = what.replace("median", "median length") + " in words" * ("blank" not in what)
            bins = (*(f"{name} words" for name in shift.bins[:-1]), "blank")
            shift = replace(shift, change=Difference(what, *values), bins=bins, unseen=np.nan)
        found = [shift] if self.lengths else []
        if not (lengths > 0).any():
            return shift
        # The words of one text are far from independent, so each text counts as one draw.
        n_now = effective_size(weights[lengths > 0])
        bare = Shift(blank=shift.blank, blank_in_training=shift.blank_in_training)
        if self.groups is not None:
            now = word_groups(rows, self.feature, weights)
            old, now = self.groups / self.groups.sum(), now / now.sum()
            psi, p_value = compare(old, now, self.n_rows, n_now)
            at = int((now - old).argmax())
            what = f"of words like {self._commonest(rows, at)!r}"
            change = Difference.of_share(what, old[at], now[at])
            found.append(replace(bare, psi=psi, p_value=p_value, change=change))
        unseen = np.nan
        if self.words:
            tokens = rows.tokens(self.feature)
            is_new = np.array([word not in self.words.index for word in tokens.vocabulary])
            each = (weights / np.fmax(lengths, 1))[tokens.rows()]
            unseen = float(each @ is_new[tokens.ids] / each.sum())
            # Each word was new once, and new words grow ever rarer. So this is an upper bound.
            usual = min(len(self.words.keys) / max(self.n_words, 1), unseen)
            old, now = np.array([1 - usual, usual]), np.array([1 - unseen, unseen])
            psi, p_value = compare(old, now, self.n_rows, n_now)
            what, training, share = Difference.of_share("of new words", usual, unseen)
            change = Difference(what, f"at most {training}", share)
            found.append(replace(bare, psi=psi, p_value=p_value, change=change))
        worst = max(found, key=lambda s: (s.p_value < 1e-4, s.psi), default=shift)
        return replace(worst, unseen=unseen)

    def _commonest(self, rows: Rows, group: int) -> str:
        tokens = rows.tokens(self.feature)
        in_group = groups_of(tokens.vocabulary) == group
        return tokens.vocabulary[int((np.bincount(tokens.ids) * in_group).argmax())]
