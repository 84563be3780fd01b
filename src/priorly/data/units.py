"""Checks on a column's unit that need the whole column, and not only one cell.

These are the checks that a file gets as it is opened, for frames, arrays and dicts.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from priorly.data.cell_values import number_of
from priorly.data.cells import Cells
from priorly.data.factor import Factor
from priorly.utils.errors import InputError
from priorly.utils.records import Array
from priorly.values.formats import Format
from priorly.values.spellings import PADDING, as_number

_CHANCE = 1e-4
"""Values are refused as fractions if percentages would all be so small less often than this."""


def with_share_below_one(format: Format, cells: Cells) -> Format:
    """Note in the format of training's percentages how many of them look like fractions."""
    sizes = _sizes(cells, format)
    return replace(format, below_one=float(np.mean(sizes < 1))) if len(sizes) else format


def check_percentages(name: str, cells: Cells, format: Format) -> None:
    """Refuse a column of bare fractions, if training's percentages were hardly ever so small."""
    if isinstance(cells, Factor) and any("%" in str(value) for value in cells.values):
        return
    sizes = _sizes(cells, format)
    if (sizes > 1).any():
        return
    fractions = np.unique(sizes[sizes < 1])
    if format.below_one ** len(fractions) < _CHANCE:
        x = fractions[-1]
        raise InputError(
            f"Column {name!r} held percentages such as 12%, but here it holds fractions such as "
            f"{x:g}. Give {100 * x:g} for {100 * x:g}%, or the text '{x:g}%' if that is meant."
        )


def with_own_unit(format: Format | None, cells: Factor) -> Format | None:
    """Give a format without a unit the one that most of some cells have, if there is one."""
    if format is not None and (format.type != "number" or format.unit):
        return format
    units, sizes = Counter[str](), cells.sizes().tolist()
    for cell, size in zip(cells.values, sizes, strict=True):
        units[as_number(cell.strip(PADDING))[1] if isinstance(cell, str) else ""] += size
    unit = next((unit for unit, size in units.items() if 2 * size > sum(sizes)), "")
    return replace(format or Format("number"), unit=unit) if unit else format


def _sizes(cells: Cells, format: Format) -> Array:
    """Return the absolute values of the cells that are neither blank nor zero."""
    if isinstance(cells, Factor):
        cells = cells.spread([number_of(value, format) for value in cells.values], np.nan, float)
    elif cells.dtype.kind not in "iuf":
        return np.zeros(0)
    sizes = np.abs(cells[~np.isin(cells, list(format.missing_codes))])
    return sizes[sizes > 0]
