"""Text as words.

A word is a run of letters, digits and accents, in NFKC form and lower case. Each currency sign,
each emoji, and each character of a script that is written without spaces is a word by itself.
Characters that show nothing, such as a zero-width space or a soft hyphen, are skipped.

A mark is any other symbol or punctuation, except #. Marks are tokens only where they are asked for.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress

import numpy as np

from priorly.data.factor import LOW_63_BITS, number_distinct
from priorly.utils.kernels import kernel
from priorly.utils.records import Array
from priorly.utils.threads import in_parallel, spans

UNSPACED_SCRIPTS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar, Khmer
    "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003ffff"  # Kana and Han
)
INVISIBLES = (
    "\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
"""Unicode's Default_Ignorable_Code_Point property."""
_INVISIBLE = re.compile(f"[{INVISIBLES}]")
_GAP, _LETTER, _ALONE, _MARK = range(1, 5)
_RUN = 1 << 17  # Characters that are split at a time, so that the scratch stays in the cache.
_ROLES = np.zeros(0x110000, np.uint8)
"""The role of each code point, or 0 until a text has had it."""


@dataclass(frozen=True)
class Tokens:
    """Row i holds the words `vocabulary[j] for j in ids[indptr[i]:indptr[i + 1]]`, in order."""

    ids: Array
    indptr: Array
    vocabulary: list[str]

    def rows(self) -> Array:
        """Return the row of each token."""
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))

    @cached_property
    def is_word(self) -> Array:
        """Whether each entry of the vocabulary is a word, and not a mark."""
        return _ROLES[[ord(token[0]) for token in self.vocabulary]] != _MARK

    def take(self, rows: Array) -> "Tokens":
        """Return the rows at some positions, with the same vocabulary."""
        sizes = np.diff(self.indptr)[rows]
        indptr = np.append(0, np.cumsum(sizes))
        at = (self.indptr[rows] - indptr[:-1]).repeat(sizes) + np.arange(indptr[-1])
        return Tokens(self.ids.take(at), indptr, self.vocabulary)

    def without_marks(self) -> "Tokens":
        """Return only the words."""
        kept = self.is_word[self.ids]
        ids = (np.cumsum(self.is_word, dtype=np.int32) - 1)[self.ids[kept]]
        indptr = np.append(0, np.cumsum(kept))[self.indptr]
        return Tokens(ids, indptr, list(compress(self.vocabulary, self.is_word.tolist())))


def words(text: str, skips_invisibles: bool = True) -> list[str]:
    """Split one text into its words."""
    tokens = tokenise([text], skips_invisibles)
    return [tokens.vocabulary[i] for i in tokens.ids.tolist()]


def tokenise(texts: Sequence[str], skips_invisibles: bool = True, marks: bool = False) -> Tokens:
    """Split many texts at once."""
    texts = [t.lower() if t.isascii() else _normalised(t, skips_invisibles) for t in texts]
    joined = " ".join([*texts, ""])
    bounds = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1, out=bounds[1:])
    _fill_ascii_roles()

    def split(span: slice) -> tuple[Array, Array, Array, Array]:
        first = bounds[span.start]
        points = code_points(joined[first : bounds[span.stop]])
        for point in set((rare := points[points > 127])[_ROLES[rare] == 0].tolist()):
            _ROLES[point] = _role(chr(point))
        own = bounds[span.start : span.stop + 1] - first
        hashes, starts, ends, sizes = _hash_tokens(points, own, _ROLES, _MARK * (not marks))
        return hashes, starts + first, ends + first, sizes

    parts = in_parallel(split, spans(len(texts), len(joined) // max(len(texts), 1), _RUN))
    hashes, starts, ends, sizes = (np.concatenate(part) for part in zip(*parts, strict=True))
    ids, first = number_distinct(hashes)
    places = zip(starts[first].tolist(), ends[first].tolist(), strict=True)
    return Tokens(ids, np.append(0, np.cumsum(sizes)), [joined[a:b] for a, b in places])


def code_points(text: str) -> Array:
    """Return the number of each character."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _normalised(text: str, skips_invisibles: bool) -> str:
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text) if skips_invisibles else text)
    if "Σ" in text:  # Its lower case depends on its neighbours, among which ASCII does not count.
        text = re.sub(r"[^\x00-\x7f]+", lambda run: run[0].lower(), text)
    return text.lower()


@cache
def _fill_ascii_roles() -> None:
    _ROLES[:128] = [_role(chr(point)) for point in range(128)]


def _role(character: str) -> int:
    category = unicodedata.category(character)
    if category in ("So", "Sc"):
        return _ALONE
    if category[0] in "PS" and character != "#":  # In a word's pattern, # stands for a digit.
        return _MARK
    if category[0] not in "LNM" or "\ufe00" <= character <= "\ufe0f":  # Emoji style selectors.
        return _GAP
    is_unspaced = not character.isascii() and re.match(f"[{UNSPACED_SCRIPTS}]", character)
    return _ALONE if is_unspaced else _LETTER


@kernel(lambda points, *_: len(points))
def _hash_tokens(
    points: Array, bounds: Array, roles: Array, skipped: int
) -> tuple[Array, Array, Array, Array]:
    """Return each token's hash, start and end, and each text's number of tokens."""
    hashes = np.empty(len(points) + 1, np.int64)
    starts, ends = np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64)
    sizes = np.empty(len(bounds) - 1, np.int64)
    found = 0
    for text in range(len(sizes)):
        before, start, state, last = found, 0, 0, _GAP
        for i in range(bounds[text], bounds[text + 1]):
            point = int(points[i])
            role = int(roles[point])
            # No branch, as word ends cannot be predicted: a slot is rewritten until its word ends.
            hashes[found], starts[found], ends[found] = state, start, i
            is_first = (role != _LETTER) | (last != _LETTER)
            found += int(is_first & (last != _GAP) & (last != skipped))
            start = i if is_first else start
            state = (((0 if is_first else state) ^ point) * 0x1000193000001B3) & LOW_63_BITS
            last = role
        sizes[text] = found - before
    return hashes[:found].copy(), starts[:found].copy(), ends[:found].copy(), sizes
