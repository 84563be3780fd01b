"""What the levels that training sees add to their column's format."""

from dataclasses import replace
from itertools import compress
from typing import Any

from priorly.data.cell_values import AS_WRITTEN, levels_of
from priorly.data.cells import Cells
from priorly.data.factor import Factor
from priorly.values.formats import Format
from priorly.values.level_matching import truth_pair
from priorly.values.spellings import BLANK_LABELS

_FEW_LEVELS = 100  # A column with more levels is not searched for spellings of yes and no.


def keeping_levels(format: Format, cells: Cells) -> Format:
    """Return a format under which a frame's cells are all levels, in whichever batch they come.

    In a frame, "?" is a level like any other, and so is a word among numbers. They must then stay
    levels when a file has them.
    """
    if not isinstance(cells, Factor):
        return format
    if format.type != "label":
        if not levels_of([v for v in cells.values if isinstance(v, str)], format)[1]:
            return format
        format = Format("label", missing=BLANK_LABELS)
    if not _is_from_frame(format):
        return format
    blanks = set(format.missing or ())
    if blanks.isdisjoint(map(str.strip, map(str, cells.values))):
        return format
    present = set(levels_of(_present(cells), AS_WRITTEN)[0])
    return replace(format, missing=tuple(b for b in format.missing or () if b not in present))


def with_synonyms(format: Format, cells: Cells) -> Format:
    """Note the levels that other programs rewrite: codes with leading zeros, and yes and no."""
    if format.type != "label" or not isinstance(cells, Factor):
        return format
    present = _present(cells)
    if len(present) > _FEW_LEVELS and not str(present[0]).isdigit():
        return format
    names = {name for name in levels_of(present, format)[0] if name}
    is_code = all(map(str.isdecimal, names)) and len(set(map(len, names))) == 1
    if is_code and (least := min(names)).startswith("0") and len(least) > 1:
        return replace(format, digits=len(least))
    return replace(format, truths=truth_pair(names))


def joined(mine: Format, theirs: Format) -> Format:
    """Return the format of two models' rows: the first, unless the second has kept more levels."""
    if not _is_from_frame(theirs):
        return mine
    if mine.type != "label":
        return theirs
    if not _is_from_frame(mine):
        return mine
    return replace(mine, missing=tuple(b for b in mine.missing or () if b in theirs.blanks))


def _is_from_frame(format: Format) -> bool:
    """Recognise a frame's format: it lists the usual blanks, less any that were levels."""
    listed = format.missing
    return format.type == "label" and listed is not None and set(listed) <= set(BLANK_LABELS)


def _present(cells: Factor) -> list[Any]:
    return list(compress(cells.values, cells.sizes().tolist()))
