"""`fold` in SQL, step for step, as far as it can lead to one of some levels."""

import re
from collections.abc import Mapping
from functools import cache
from unicodedata import category, combining, normalize

from priorly.sql.arithmetic import Arithmetic, X
from priorly.sql.expressions import Value
from priorly.values.spellings import normalise_unicode

_LAST = 0x30000  # No character from here on has another form.
_SPACES = [c for c in map(chr, range(0x3001)) if c.isspace()]
# These are named by their codes, as an editor or a change of line endings would spoil them.
_UNSEEN = {c: " " for c in _SPACES if category(c) != "Zs"} | {"\u200b": "", "\ufeff": ""}
# Each space becomes a pair of marks. Those that meet back to back cancel, leaving one pair.
_SQUEEZED = (
    "REPLACE(REPLACE(REPLACE(TRIM(_0), ' ', CHR(1) || CHR(2)), CHR(2) || CHR(1), ''), "
    "CHR(1) || CHR(2), ' ')"
)
# A closing full stop goes if two of the letters _1 are before it.
_UNSTOPPED = (
    "CASE WHEN LENGTH(_0) > 1 AND LTRIM(SUBSTR(_0, GREATEST(LENGTH(_0) - 2, 1)), _1) = '.' "
    "THEN RTRIM(_0, '.') ELSE _0 END"
)


def by_spelling(q: Arithmetic, text: Value, keys: Mapping[str, int]) -> Value:
    """Return the position of the key that a text folds to."""
    spellings = {key + ".0": i for key, i in keys.items() if key.lstrip("-").isdigit()} | dict(keys)
    written = "\n".join(spellings)
    decomposed = normalize("NFD", written)
    letters = {*decomposed, " ", "_"}
    forms, cases = (
        {old: new for old, new, parts in table if parts <= letters} for table in _tables()
    )

    text = _translated(q, text, forms, X)
    for runs in filter(None, _compositions(letters | cases.keys(), decomposed)):
        text = _beyond_ascii(q, text, q.engine.compose(X, runs), X)
    for old, new in _UNSEEN.items():
        text = q.standard(f"REPLACE(_0, CHR({ord(old)}), '{new}')", text, depth=4)
    text = q.standard(_SQUEEZED, text, depth=18)
    # An underscore beside anything but a letter or a digit is no space, so it is set aside.
    signs = re.findall(r"(?<=[ _])[\W_]|[\W_](?=[ _])", written)
    for sign in sorted(set(signs) - {"\n"} | ({" "} if "_" in signs else set())):
        for old in (sign + "_", "_" + sign):
            template = "REPLACE(_0, _1, REPLACE(_1, '_', CHR(3)))"
            text = q.standard(template, text, q.string(old), depth=12)
    text = q.standard("REPLACE(REPLACE(_0, '_', ' '), CHR(3), '_')", text, depth=9)
    tails = {c for key in keys for c in key[-4:]}
    last = (c for c in tails | cases.keys() if c.isalpha() and c.casefold()[-1] in tails)
    text = q.standard(_UNSTOPPED, text, q.string("".join(sorted(last))), depth=24, named=True)
    # Beyond ASCII, each database's LOWER has its own rules, and none has Python's.
    text = _translated(q, text, cases, f"LOWER({X})")
    # An underscore at either end was no space either.
    for end in ("^_", "_$"):
        spellings |= {re.sub(end, " ", key): position for key, position in spellings.items()}
    return q.position(text, spellings)


def _translated(q: Arithmetic, text: Value, table: Mapping[str, str], ascii: str) -> Value:
    return _beyond_ascii(q, text, q.engine.translate(X, table), ascii)


def _beyond_ascii(q: Arithmetic, text: Value, slow: str, quick: str) -> Value:
    sql = f"CASE WHEN {q.engine.bytes.format(X)} > LENGTH({X}) THEN {slow} ELSE {quick} END"
    return q.make(sql, text, depth=q.engine.most_depth, named=True)


@cache
def _tables() -> list[list[tuple[str, str, frozenset[str]]]]:
    """Return what `normalise_unicode` and `casefold` change, with the letters that result."""
    characters = [c for c in map(chr, range(_LAST)) if category(c) != "Cn" and c not in _UNSEEN]
    return [
        [
            (c, new, frozenset(normalize("NFD", new.casefold())))
            for c in characters
            if (new := change(c)) not in (c, "")
        ]
        for change in (lambda c: " " if c.isspace() else normalise_unicode(c), str.casefold)
    ]


def _compositions(letters: set[str], decomposed: str) -> list[dict[str, str]]:
    """Return the neighbours that NFC joins or swaps: accents, and the parts of Hangul syllables."""
    marks = sorted(c for c in letters if category(c)[0] == "M" or "\u1160" <= c <= "\u11ff")
    pairs, firsts, seen = {}, sorted(letters), set(letters)
    for first in firsts:
        for mark in marks:
            new = normalize("NFC", first + mark)
            if new != first + mark and (combining(mark) or normalize("NFD", new) in decomposed):
                pairs[first + mark] = new
                firsts += sorted(set(new) - seen)
                seen.update(new)
    # A letter may also join the mark after next.
    triples = {
        old: new
        for first, last in map(tuple, pairs)
        for mark in marks
        if first + mark not in pairs and 0 < combining(mark) < combining(last)
        for old in [first + mark + last]
        for new in [normalize("NFC", old)]
        if new != old and any(normalize("NFD", s.casefold()) in decomposed for s in (old, new))
    }
    return [pairs, triples]
