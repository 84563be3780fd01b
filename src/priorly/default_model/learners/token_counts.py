"""How often each text has each of its tokens, which the parts that read text share."""

import re
from dataclasses import dataclass

import numpy as np

from priorly.data.tokens import Tokens
from priorly.default_model.learners.bin_mapper import View
from priorly.utils.records import Array

LOW_32_BITS = (1 << 32) - 1
_DIGIT = re.compile("[0-9]")


@dataclass(frozen=True)
class TokenCounts:
    """Entry i says that row `rows[i]` has `names[items[i]]`, `times[i]` times. Rows ascend.

    A word with digits also counts as its pattern: 50p as ##p.
    """

    tokens: Tokens
    names: list[str]
    """The vocabulary of `tokens`, marks and all, and then the patterns."""
    rows: Array
    items: Array
    times: Array

    @property
    def n_rows(self) -> int:
        return len(self.tokens.indptr) - 1


def token_counts(view: View, column: str) -> TokenCounts:
    """Count the tokens of one column."""

    def count() -> TokenCounts:
        tokens = view.source.tokens(column, marks=True)
        return _counted(tokens if view.order is None else tokens.take(view.order))

    return view.once((TokenCounts, column), count)


def run_starts(keys: Array) -> Array:
    """Return where each run of equal keys starts."""
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    return np.flatnonzero(is_first)


def _counted(tokens: Tokens) -> TokenCounts:
    patterns: dict[str, int] = {}
    extra = np.full(len(tokens.vocabulary), -1, np.int32)
    for i, word in enumerate(tokens.vocabulary):
        if not word.isalpha() and (pattern := _DIGIT.sub("#", word)) != word:
            extra[i] = patterns.setdefault(pattern, len(extra) + len(patterns))
    starts, numbers = tokens.rows() << 32, np.flatnonzero((extra >= 0).take(tokens.ids))
    keys = np.concatenate([starts | tokens.ids, starts[numbers] | extra[tokens.ids[numbers]]])
    keys.sort()
    first = run_starts(keys)
    times, keys = np.diff(first, append=len(keys)), keys[first]
    names = [*tokens.vocabulary, *patterns]
    return TokenCounts(tokens, names, keys >> 32, keys & LOW_32_BITS, times)
