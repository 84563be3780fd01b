"""Effects that are looked up by an exact value: of a numeric code, or of a pair of levels."""

import numpy as np

from priorly.default_model.learners.bin_mapper import (
    FIRST,
    BinMapper,
    View,
    number_key_formula,
    number_keys,
)
from priorly.formula.nodes import Formula, Lookup, add_all
from priorly.statistics.base import check_shapes
from priorly.utils.records import Array, record


def joint_keys(view: View, features: tuple[int, ...]) -> Array:
    """Return one number for the keys of some features."""
    joint = np.zeros(len(view.codes), np.int64)
    for j in features:
        joint = joint * view.grid.key_sizes[j] + view.keys(j)
    return joint


@record("keyed_effect")
class KeyedEffect:
    """An effect for each of some `joint_keys`. Any other has none."""

    features: tuple[int, ...]
    keys: Array
    values: Array
    """(keys, scores)."""

    def __post_init__(self) -> None:
        check_shapes((max(len(self.values), 1),), self.keys)

    def scores(self, view: View) -> Array:
        """Return the effects of some rows, as (rows, scores)."""
        found = number_keys(joint_keys(view, self.features), self.keys) - FIRST
        return self.values[np.maximum(found, 0)] * (found >= 0)[:, None]

    def formula(self, grid: BinMapper, keys: list[Formula], lift: Array) -> Formula:
        """Write the evidence for each class, given the grid's keys and each score's part in it."""
        table = self.values @ lift
        if len(self.features) == 1:
            whole = np.zeros((grid.key_sizes[self.features[0]], table.shape[1]))
            whole[self.keys] = table
            return Lookup(keys[self.features[0]], whole)
        first, second = self.features
        joint = add_all([add_all([keys[first]]) * float(grid.key_sizes[second]), keys[second]])
        found = number_key_formula(joint, self.keys * 1.0)
        return Lookup(found, np.pad(table, [(FIRST, 0), (0, 0)]))
