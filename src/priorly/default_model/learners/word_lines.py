"""One line of an explanation for each word, however many parts of the model speak of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorly.data.factor import Factor
from priorly.terms.base import Contribution
from priorly.utils.records import Array


@dataclass(frozen=True)
class WordLines(Contribution):
    """The contribution of the words of one column."""

    values: Factor

    @classmethod
    def of(
        cls, column: str, rows: Array, words: Factor, evidence: Array, **more: Any
    ) -> "WordLines":
        return cls(rows, Factor(np.zeros(len(rows), np.int32), [column]), words, evidence, **more)


def one_line_per_word(contributions: list[Contribution]) -> list[Contribution]:
    """Add up the lines that have the same column, row and word."""
    by_column: dict[str, list[WordLines]] = {}
    for lines in contributions:
        if isinstance(lines, WordLines):
            by_column.setdefault(lines.terms.values[0], []).append(lines)
    others = [each for each in contributions if not isinstance(each, WordLines)]
    return [*others, *(_joined(column, parts) for column, parts in by_column.items())]


def _joined(column: str, parts: list[WordLines]) -> WordLines:
    index: dict[str, int] = {}
    keys = []
    for part in parts:
        numbers = [index.setdefault(word, len(index)) + 1 for word in part.values.values]
        keys.append(part.rows.astype(np.int64) << 32 | part.values.spread(numbers, 0, np.int64))
    lines = np.unique(np.concatenate(keys))
    rows, codes = lines >> 32, (lines & 0xFFFFFFFF) - 1
    # A text of marks alone has no words, but is not blank.
    kept = (codes >= 0) | (np.diff(rows, append=-1) != 0)
    evidence, unseen = (
        np.zeros((len(lines), parts[0].evidence.shape[1])),
        np.zeros(len(lines), bool),
    )
    entries = np.full((len(lines), len(parts)), -1)
    for part, own, entry in zip(parts, keys, entries.T, strict=True):
        at = np.searchsorted(lines, own)
        evidence[at] += part.evidence
        unseen[at] |= False if part.unseen is None else part.unseen
        entry[at] = np.arange(len(at))
    entries = entries[kept]

    def derivation(line: int, k: int) -> str:
        found = zip(parts, entries[line].tolist(), strict=True)
        return ", and ".join(p.derivation(at, k) for p, at in found if at >= 0 and p.derivation)

    words = Factor(codes[kept], list(index))
    more = {"unseen": unseen[kept], "derivation": derivation}
    return WordLines.of(column, rows[kept], words, evidence[kept], **more)
