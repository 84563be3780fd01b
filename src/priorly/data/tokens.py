"""Text as words.

A word is a run of letters, digits and accents, in NFKC form and lower case. Each currency sign,
each emoji, and each character of a script that is written without spaces is a word by itself.
Characters that show nothing, such as a zero-width space or a soft hyphen, are skipped.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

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
_SPACE = ord(" ")
_BYTES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "$" else _SPACE for byte in range(256)
).lower()


@dataclass(frozen=True)
class Tokens:
    """Row i holds the words `vocabulary[j] for j in ids[indptr[i]:indptr[i + 1]]`, in order."""

    ids: Array
    indptr: Array
    vocabulary: list[str]

    def rows(self) -> Array:
        """Return the row of each token."""
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))


def words(text: str, skips_invisibles: bool = True) -> list[str]:
    """Split one text into its words."""
    return [word.decode() for word in _encoded(text, skips_invisibles).translate(_BYTES).split()]


def tokenise(texts: Sequence[str], skips_invisibles: bool = True) -> Tokens:
    """Split many texts at once."""
    encoded = [_encoded(text, skips_invisibles) for text in texts]
    data = b" ".join([*encoded, b""]).translate(_BYTES)
    bounds = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, encoded), np.int64, len(texts)) + 1, out=bounds[1:])
    raw = np.frombuffer(data, np.uint8)
    parts = in_parallel(
        lambda span: _hash_words(raw, bounds[span.start : span.stop + 1]),
        spans(len(texts), len(data) // max(len(texts), 1)),
    )
    hashes, starts, sizes = (np.concatenate(part) for part in zip(*parts, strict=True))
    ids, first = number_distinct(hashes)
    vocabulary = [data[i : data.index(_SPACE, i)].decode() for i in starts[first].tolist()]
    return Tokens(ids, np.concatenate([[0], np.cumsum(sizes)]), vocabulary)


def _encoded(text: str, skips_invisibles: bool) -> bytes:
    if not text.isascii():
        text = _INVISIBLE.sub("", text) if skips_invisibles else text
        text = re.sub(r"[^\x00-\x7f]+", _spaced_match, unicodedata.normalize("NFKC", text))
    return text.replace("$", " $ ").encode()


def _spaced_match(match: re.Match[str]) -> str:
    return _spaced_run(match[0])


@lru_cache(maxsize=1 << 14)
def _spaced_run(run: str) -> str:
    return "".join(map(_spaced_character, run.lower()))


@lru_cache(maxsize=1 << 14)
def _spaced_character(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("So", "Sc"):
        return f" {character} "
    if category[0] not in "LNM" or "\ufe00" <= character <= "\ufe0f":  # Emoji style selectors.
        return " "
    return f" {character} " if re.match(f"[{UNSPACED_SCRIPTS}]", character) else character


@kernel(lambda data, bounds: bounds[-1] - bounds[0])
def _hash_words(data: Array, bounds: Array) -> tuple[Array, Array, Array]:
    """Return each word's hash and start, and each text's number of words."""
    most = (bounds[-1] - bounds[0]) // 2 + 1
    hashes, starts = np.empty(most, np.int64), np.empty(most, np.int64)
    sizes = np.empty(len(bounds) - 1, np.int64)
    found = 0
    for text in range(len(sizes)):
        before, start, state = found, bounds[text], 0
        for i in range(bounds[text], bounds[text + 1]):
            byte = int(data[i])
            # No branch, as word ends cannot be predicted: a slot is rewritten until its word ends.
            hashes[found], starts[found] = state, start
            gap = byte == _SPACE
            found += int(gap & (i > start))
            start = i + 1 if gap else start
            state = 0 if gap else ((state ^ byte) * 0x1000193000001B3) & LOW_63_BITS
        sizes[text] = found - before
    return hashes[:found].copy(), starts[:found].copy(), sizes
