"""Screening training rows for identifiers, by what statistics cannot show: order and copies.

A column of whole numbers is an identifier if it counts up or down the rows, or is named like an id,
and different rows hardly ever share a value. So is a column of codes such as "C1042". Weights play
no part. A column that fails the screening is not looked at again. The thresholds here are
judgements, unless a comment derives them.
"""

import re
from copy import copy
from dataclasses import replace
from enum import Enum, auto
from itertools import compress

import numpy as np

from priorly.data.factor import Factor
from priorly.data.identifier_sketch import ROW_HASHES, SKETCH_SIZE, IdentifierSketch, are_shared
from priorly.data.labels import Labels
from priorly.data.rows import Rows
from priorly.data.schema import BLANK, DATE, UNUSED
from priorly.utils.hashing import hashes, mix_bits
from priorly.utils.records import Array

ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|idx|#|n[or]\.?|unnamed: 0"
    r"|(row|record|line|serial|case|customer|client|account|order)[\W_]?(n[or]\.?|num(ber)?)|row)"
    r"|.*[a-z]I[dD]"
)
_KEY_NAME = re.compile(r"(?i)(.*[\W_])?(key|pk|ref|serial|[gu]?uid)")
# Such a name is too weak a sign by itself, but with it a shuffled 1 to n is taken for row numbers.
_NUMBER_NAME = re.compile(
    r"(?i).*(id|key|index|idx|code|n[or]|nbr|num|number|#)_*\.?|row.*|level_0|unnamed: .*"
)
_MEASURE_NAME = re.compile(
    r"(?i)(?<![a-z])(year|yr|month|week|day|hour|age|rank|ranking|score|price|amount"
    r"|date|time|datetime|timestamp|epoch|ts)s?(?![a-z])"
)
_YEARS = (1700, 2100)
_HEAD_ROWS = 2_000  # Order and repeats are judged on this many rows at the start of a batch.
_WIDE = 200  # A matrix with this many columns is screened by its first row before anything else.
_MAX_COPIES = 10  # Values that repeat more often are levels, even if their rows are all alike.
_RANK_SPANS = (1_000, 40_000)  # Bounds on the range of whole numbers that new rows may repeat.


class _Verdict(Enum):
    FEATURE = auto()
    """The column measures something, whatever its statistics come to look like."""
    NO_SERIAL = auto()
    """The column is left for its statistics to judge."""
    UNDECIDED = auto()
    CANDIDATE = auto()


def screened(rows: Rows, labels: Labels) -> Rows:
    """Return the rows under a schema whose identifier candidates and sketches include them."""
    schema = rows.schema
    if not schema.sketches or not rows.n_rows:
        return rows
    sketches, features = {}, _plain_measurements(rows)
    for name, sketch in schema.sketches.items():
        if name in features:
            continue
        verdict = _verdict(name, sketch, rows, labels)
        if verdict is _Verdict.FEATURE:
            features.add(name)
        elif verdict is _Verdict.UNDECIDED:
            sketches[name] = sketch
        elif verdict is _Verdict.CANDIDATE and (grown := _sketched(name, sketch, rows, labels)):
            sketches[name] = grown
    candidates = tuple(name for name in schema.identifier_candidates if name not in features)
    result = copy(rows)  # It keeps the columns that were converted.
    result.schema = replace(schema, identifier_candidates=candidates, sketches=sketches)
    return result


def _plain_measurements(rows: Rows) -> set[str]:
    """Return the columns of a wide matrix that start with a fraction, all at once."""
    table, kinds = rows.table, rows.schema.kind_of
    if not isinstance(table.matrix, np.ndarray) or table.matrix.shape[1] < _WIDE:
        return set()
    first = table.matrix[0]
    names = compress(table.names, (first > np.floor(first)).tolist())
    return {name for name in names if kinds.get(name) == "gaussian"}


def _verdict(name: str, sketch: IdentifierSketch, rows: Rows, labels: Labels) -> _Verdict:
    kind = rows.schema.kind_of[name]
    if kind == DATE:
        return _Verdict.FEATURE
    if kind not in ("gaussian", "categorical") or rows.table.is_sparse:
        return _Verdict.NO_SERIAL
    if sketch.confirmed or sketch.marks or sketch.private_marks:
        return _Verdict.CANDIDATE
    if name in rows.schema.formats and rows.schema.formats[name].type == "date":
        return _Verdict.NO_SERIAL  # In a joint table, where each date is a level.
    named = bool(ID_NAME.fullmatch(name.strip()) or _KEY_NAME.fullmatch(name.strip()))
    cells = rows.number(name) if kind == "gaussian" else rows.table.cells(name)
    if isinstance(cells, Factor):
        return _Verdict.CANDIDATE if named else _of_codes(cells)
    if kind == "gaussian" and 0 < abs(float(cells[0])) < np.inf and float(cells[0]) % 1:
        return _Verdict.NO_SERIAL if named else _Verdict.FEATURE  # Saves reading the column.
    known = np.flatnonzero(np.isfinite(cells[:_HEAD_ROWS]))
    x = cells[known].astype(float)
    if not len(x):
        return _Verdict.UNDECIDED
    whole = bool((x == np.rint(x)).all())
    if kind == "categorical":
        # As levels, numbers say something only if new rows can have the same ones.
        if named or not whole or np.ptp(x) > np.clip(2 * rows.n_rows, *_RANK_SPANS):
            return _Verdict.CANDIDATE
    elif named:
        return _Verdict.CANDIDATE if whole else _Verdict.NO_SERIAL
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)  # As in SalesRank.
    if not whole or _MEASURE_NAME.search(words) or _YEARS[0] <= x.min() <= x.max() <= _YEARS[1]:
        return _Verdict.FEATURE
    verdict = _of_order(x, known, rows, labels)
    is_doubtful = verdict is _Verdict.FEATURE and _NUMBER_NAME.fullmatch(name.strip())
    return _Verdict.NO_SERIAL if is_doubtful else verdict


def _of_codes(cells: Factor) -> _Verdict:
    """Judge strings. Identifiers have digits and occur equally often; levels differ in size."""
    sizes = cells.sizes()
    used = np.flatnonzero(sizes)
    if not len(used):
        return _Verdict.UNDECIDED
    even = np.mean(sizes[used] == np.median(sizes[used])) >= 0.9
    coded = all(re.search(r"\d", str(cells.values[code])) for code in used[:SKETCH_SIZE].tolist())
    return _Verdict.CANDIDATE if even and coded else _Verdict.NO_SERIAL


def _of_order(x: Array, positions: Array, rows: Rows, labels: Labels) -> _Verdict:
    """Tell a counter from a measurement that the rows are sorted by, which has chance ties."""
    steps = np.diff(x)
    moves = steps[steps != 0]
    backward = min(np.count_nonzero(moves > 0), np.count_nonzero(moves < 0))
    if backward > 2 + 0.1 * len(moves) or len(x) > _MAX_COPIES * (len(moves) + 2):
        return _Verdict.FEATURE
    if not len(moves):
        return _Verdict.UNDECIDED
    # Sorted random integers whose steps have the geometric mean g tie about once in 3.5 g steps.
    # The 1.5 makes that once in two steps where g is 1.
    expected = len(moves) / (3.5 * np.exp(np.log(np.abs(moves)).mean()) - 1.5)
    if expected < 9:
        return _Verdict.FEATURE if len(x) == _HEAD_ROWS else _Verdict.UNDECIDED
    tied = np.flatnonzero(steps == 0)
    earlier, later = (_row_hashes(rows, labels, positions[at]) for at in (tied, tied + 1))
    rare = np.count_nonzero(earlier != later) <= expected / 8
    return _Verdict.CANDIDATE if rare else _Verdict.FEATURE


def _sketched(
    name: str, sketch: IdentifierSketch, rows: Rows, labels: Labels
) -> IdentifierSketch | None:
    """Add some rows to a column's sketch. Return None if different rows share its values."""
    values = _values(name, rows)
    known = np.flatnonzero(np.isfinite(values[:_HEAD_ROWS]))
    _, codes, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(known) > _MAX_COPIES * (len(sizes) + 1):
        return None
    marks, repeated = codes * ROW_HASHES, sizes[codes] > 1
    marks[repeated] += _row_hashes(rows, labels, known[repeated])
    if are_shared(np.unique(marks)):
        return None
    capacity = _MAX_COPIES * SKETCH_SIZE
    held = np.unique(sketch.all_marks // ROW_HASHES)
    threshold = held[-1] if len(held) == SKETCH_SIZE else np.inf
    lowest = np.flatnonzero(values <= threshold)
    if len(lowest) > capacity:
        lowest = lowest[np.argpartition(values[lowest], capacity)[:capacity]]
    if len(lowest) and not np.abs(values[lowest]).max() < 2**53:
        return None
    marks = values[lowest].astype(np.int64) * ROW_HASHES + _row_hashes(rows, labels, lowest)
    return IdentifierSketch.of(np.append(sketch.all_marks, marks), sketch.confirmed)


def _values(name: str, rows: Rows) -> Array:
    """Return a column as whole numbers, its own or hashes, with NaN for a blank."""
    if rows.schema.kind_of[name] == "gaussian":
        return rows.number(name)
    levels = rows.factor(name)
    if all(level.isdecimal() and len(level) < 16 for level in levels.values):
        return levels.spread(map(int, levels.values), np.nan, float)
    return np.append(hashes(levels.values) >> np.uint64(12), np.nan)[levels.codes]


def _row_hashes(rows: Rows, labels: Labels, at: Array) -> Array:
    """Hash the features and the label of the rows at some positions, to below `ROW_HASHES`."""
    if not len(at):
        return np.zeros(0, np.int64)
    keys = hashes(labels.classes.names)[labels.codes[at]]
    names = [name for name, kind in rows.schema.kind_of.items() if kind not in UNUSED]
    for name, factor in zip(names, hashes(names) | np.uint64(1), strict=True):
        vector = rows.schema.vectors.get(name)
        cells = rows.number(vector[0]) if vector else rows.table.cells(name)
        if isinstance(cells, Factor):
            used, codes = np.unique(cells.codes[at], return_inverse=True)
            texts = (str(cells.values[code]) if code >= 0 else BLANK for code in used.tolist())
            keys += (hashes(texts) * (used >= 0))[codes] * factor
        else:
            keys += mix_bits(np.nan_to_num(cells[at].astype(float)).view(np.uint64)) * factor
    return (mix_bits(keys) >> np.uint64(32)).astype(np.int64) % ROW_HASHES
