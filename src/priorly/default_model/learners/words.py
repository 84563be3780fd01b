"""Text as bags: of its words, and of pairs of neighbouring words."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from priorly.data.factor import Factor
from priorly.data.labels import Labels
from priorly.data.rows import Names
from priorly.data.tokens import Tokens
from priorly.default_model.learners.bags import Bag, FittedBag, Present
from priorly.default_model.learners.base import Basis, CellSums, FittedLearner, Summands
from priorly.default_model.learners.bin_mapper import View
from priorly.default_model.learners.redaction import Known
from priorly.default_model.learners.token_counts import token_counts
from priorly.default_model.learners.word_lines import WordLines
from priorly.formula.nodes import DistinctWords, Formula
from priorly.statistics.base import Statistic, check_shapes
from priorly.statistics.counts import ColumnCounts, LevelCounts
from priorly.terms.base import Contribution
from priorly.utils.hashing import hashes, mix_bits
from priorly.utils.records import Array, record

_LOW = (1 << 32) - 1


class _Text(FittedBag):
    @abstractmethod
    def names(self, items: Iterable[int]) -> Names:
        """Return the text of some items."""

    def explain(self, view: View, credit: Array) -> list[Contribution]:
        found, evidence = self.entries(view)
        used, codes = np.unique(found.items, return_inverse=True)

        def derivation(entry: int, k: int) -> str:
            count = self.counts[k, found.items[entry]] * self.basis.unit
            size = self.basis.class_counts[k]
            return f"a length-adjusted count of {round(count, 1):.10g} in {size:.10g} rows"

        values = Factor(codes, self.names(used.tolist()))
        return [WordLines.of(self.columns[0], found.rows, values, evidence, derivation=derivation)]

    def formula(self, codes: list[Formula]) -> Summands:
        known = np.flatnonzero(self.sizes)
        name, keys = self.columns[0], self.names(known.tolist())
        tables = self.evidence.T[known], np.ones(len(keys))
        yield name, self.damped(*(DistinctWords(name, keys, table) for table in tables))


@record("unigrams")
class Vocabulary(Bag):
    """The distinct words of a text. One with digits also counts as its pattern: 50p as ##p."""

    column: str
    most: int
    """The most words that are kept."""

    def reads(self) -> Names:
        return (self.column,)

    def find(self, view: View) -> tuple[Present, list[str]]:
        counts = token_counts(view, self.column)
        is_word = np.ones(len(counts.names), bool)
        is_word[: len(counts.tokens.is_word)] = counts.tokens.is_word
        kept = is_word.take(counts.items)
        rows, items = counts.rows[kept], counts.items[kept]
        return Present(rows, items, np.bincount(rows, minlength=counts.n_rows)), counts.names

    def measure(self, view: View, labels: Labels) -> Statistic:
        found, words = self.present(view)
        counts = LevelCounts.of(words, self.counts(found, len(words), labels))
        return ColumnCounts((self.column,), (counts.bounded(self.most),))

    def fitted(self, statistic: ColumnCounts, basis: Basis) -> FittedLearner:
        return _Vocabulary(self, statistic.counts[0], basis)


class _Vocabulary(_Text):
    def __init__(self, part: Vocabulary, counts: LevelCounts, basis: Basis) -> None:
        super().__init__(part, counts.table, basis)
        self.words = counts

    def known(self, view: View) -> Present:
        found, words = self.part.present(view)
        items = _found(words, self.words.index)[found.items]
        return found.only(items >= 0, items)

    def explain(self, view: View, credit: Array) -> list[Contribution]:
        """Also name what says nothing: unseen words, and a text that has none."""
        found, words = self.part.present(view)
        # A pattern that is unseen would only repeat its word.
        new = (_found(words, self.words.index) < 0) & np.array(["#" not in w for w in words], bool)
        unseen, blank = found.only(new[found.items]), np.flatnonzero(found.lengths == 0)
        codes = np.append(unseen.items, np.full(len(blank), -1))
        rows, nothing = np.append(unseen.rows, blank), np.zeros((len(codes), len(self.shares)))
        silent = WordLines.of(
            self.columns[0], rows, Factor(codes, words), nothing, unseen=codes >= 0
        )
        return [*super().explain(view, credit), silent]

    def names(self, items: Iterable[int]) -> Names:
        return tuple(map(self.words.keys.__getitem__, items))


@record("bigrams")
class Phrases(Bag):
    """Pairs of neighbouring words, chosen by the plan. Only format 1 files have these."""

    column: str
    words: Names
    pairs: Array
    """Ascending: the first word's position in the high 32 bits, and the second's in the low.

    A negative one, which is out of order, is a pair's seal.
    """
    marginal: Array
    """Whether each pair would not have been chosen with one row fewer."""

    def __post_init__(self) -> None:
        check_shapes(self.pairs.shape, self.marginal)

    @cached_property
    def index(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    def reads(self) -> Names:
        return (self.column,)

    def find(self, view: View) -> tuple[Present, None]:
        tokens = view.rows.tokens(self.column)
        rows, pairs = _neighbours(tokens, _found(tokens.vocabulary, self.index))
        order = np.argsort(pairs)  # A search for sorted keys stays in the cache.
        places = np.append(np.flatnonzero(self.pairs >= 0), 0)
        items = places[np.searchsorted(self.pairs[places[:-1]], pairs[order])]
        keys = _distinct((rows[order] << 32 | items)[self.pairs[items] == pairs[order]])
        return Present(keys >> 32, keys & _LOW, np.diff(tokens.indptr)), None

    def measure(self, view: View, labels: Labels) -> Statistic:
        return CellSums(self.reads(), self.counts(self.present(view)[0], len(self.pairs), labels))

    def fitted(self, statistic: CellSums, basis: Basis) -> FittedLearner:
        return _Phrases(self, statistic.counts, basis)

    @cached_property
    def seals(self) -> Array:
        seals, legible = self.pairs.copy(), self.pairs >= 0
        seals[legible] = _seals(self.words, self.pairs[legible])
        return seals

    def legible(self) -> Known:
        """Return the pairs that are not sealed."""
        return _spelt(self.words, self.pairs[self.pairs >= 0], self.seals[self.pairs >= 0])

    def renamed(self, known: Known) -> "Phrases":
        """Return the pairs, of which all but the `known` are sealed."""
        at = [i for i, seal in enumerate(self.seals.tolist()) if seal in known]
        texts = [word for seal in self.seals[at].tolist() for word in known[seal].split(" ")]
        words, pairs = tuple(sorted(set(texts))), self.seals.copy()
        numbers = _found(texts, dict(zip(words, range(len(words)), strict=True)))
        pairs[at] = numbers[::2] << 32 | numbers[1::2]
        return replace(self, words=words, pairs=pairs)

    def recognised(self, tokens: Tokens) -> Known:
        """Return the pairs in some texts that are sealed here."""
        pairs = _distinct(_neighbours(tokens, np.arange(len(tokens.vocabulary)))[1])
        seals = _seals(tokens.vocabulary, pairs)
        found = np.isin(seals, self.pairs)
        return _spelt(tokens.vocabulary, pairs[found], seals[found])


class _Phrases(_Text):
    part: Phrases

    def names(self, items: Iterable[int]) -> Names:
        words, pairs = self.part.words, self.part.pairs[list(items)].tolist()
        return _texts(words, pairs)


def _seals(words: Sequence[str], pairs: Array) -> Array:
    keys = hashes(words)
    return (mix_bits(keys[pairs >> 32]) + keys[pairs & _LOW]).view(np.int64) | (-1 << 63)


def _spelt(words: Sequence[str], pairs: Array, seals: Array) -> Known:
    return dict(zip(seals.tolist(), _texts(words, pairs.tolist()), strict=True))


def _texts(words: Sequence[str], pairs: Iterable[int]) -> Names:
    return tuple(f"{words[pair >> 32]} {words[pair & _LOW]}" for pair in pairs)


def _found(words: list[str], index: dict[str, int]) -> Array:
    return np.array([index.get(word, -1) for word in words], np.int64)


def _neighbours(tokens: Tokens, numbers: Array) -> tuple[Array, Array]:
    """Return the row and the key of each two neighbouring words that both have a number."""
    rows, ids = tokens.rows(), numbers[tokens.ids]
    kept = (rows[1:] == rows[:-1]) & (ids[1:] >= 0) & (ids[:-1] >= 0)
    return rows[1:][kept], (ids[:-1] << 32 | ids[1:])[kept]


def _distinct(keys: Array) -> Array:
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]
