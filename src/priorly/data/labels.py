"""The classes of a model, and the label and weight of each training row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from priorly.data.cell_values import number_of
from priorly.data.cells import Cells, as_factor
from priorly.data.factor import Factor
from priorly.utils.errors import InputError, nearest
from priorly.utils.records import Array, record
from priorly.values.formats import Format
from priorly.values.level_matching import level_name
from priorly.values.spellings import normalise

MAX_CLASSES = 10_000
MAX_NUMERIC_CLASSES = 1_000
_FEW_FRACTIONS = 20  # Up to this many fractional labels, such as half stars, may be classes.
_NOT_CLASSES = "This is a classifier: group the values into classes, or choose another target."


@record("classes")
class Classes:
    """Sorted labels, and the NumPy type that they came in."""

    labels: tuple[str | int | float | bool, ...]
    dtype: str = "object"

    def __post_init__(self) -> None:
        if self.dtype not in ("object", "str") and np.dtype(self.dtype).kind not in "biuf":
            raise InputError(f"Unknown label type: {self.dtype}. Use strings, numbers or booleans.")

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def array(self) -> Array:
        return np.array(self.labels, self.dtype)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The labels as text."""
        return tuple(str(level_name(label)) for label in self.labels)

    def find(self, labels: Sequence[Any], loosely: bool = False) -> Array:
        """Return each label's position, or -1. 1 is "1"; loosely, "yes" is also "Yes"."""
        exact = {name: k for k, name in enumerate(self.names)}
        equal = {label: k for k, label in enumerate(self.labels)}
        loose = {normalise(name): k for name, k in exact.items()} if loosely else {}
        names = [str(level_name(label)) for label in labels]
        found = [
            exact.get(name, equal.get(label, loose.get(normalise(name), -1)))
            for label, name in zip(labels, names, strict=True)
        ]
        return np.array(found, np.intp)

    def totals_of(self, other: "Classes", totals: Array) -> Array:
        """Add up the `totals` of other classes by which of these each is. The rest are dropped."""
        found = self.find(other.labels, loosely=True)
        return np.bincount(found + 1, totals, len(self) + 1)[1:]

    def index(self, label: Any) -> int:
        """Return the position of a class that a user names."""
        (position,) = self.find([label], loosely=True)
        if position < 0:
            raise InputError(f"There is no class {label!r}. {nearest(str(label), self.names)}")
        return int(position)

    def joined(self, other: "Classes", loosely: bool = False) -> "Classes":
        """Return these classes and the other's. Loosely, mixed types all become strings."""
        new = [other.labels[k] for k in np.flatnonzero(self.find(other.labels, loosely) < 0)]
        if not new:
            return self
        if loosely and len({isinstance(label, str) for label in (*self.labels, *new)}) > 1:
            return sorted_classes([*self.names, *map(level_name, new)])
        dtypes = (self.dtype, other.dtype) if self.labels else (other.dtype,)
        return sorted_classes([*self.labels, *new], np.result_type(*dtypes))


@dataclass(frozen=True)
class Labels:
    """Each row's class as a position in `classes`, and its weight, which is positive."""

    classes: Classes
    codes: Array
    weights: Array

    @cached_property
    def totals(self) -> Array:
        """The weight of each class."""
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(float)

    @property
    def lightest(self) -> float:
        """The largest power of two, up to 1, that no weight is below."""
        return float(2 ** np.floor(np.log2(self.weights.min(initial=1))))

    def take(self, rows: Array | slice) -> "Labels":
        """Return the labels of some rows, with the same classes."""
        return Labels(self.classes, self.codes[rows], self.weights[rows])


def sorted_classes(labels: Sequence[Any], dtype: Any = None) -> Classes:
    """Check and sort distinct labels."""
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if odd := [label for label in labels if not isinstance(label, str | int | float)]:
        raise InputError(
            f"Unknown label type: {odd[0]!r}. Labels must be strings, whole numbers or booleans."
        )
    texts = sum(isinstance(label, str) for label in labels)
    if 0 < texts < len(labels):
        raise InputError("The labels mix strings and numbers. Make them all one or the other.")
    limit = MAX_CLASSES if texts else MAX_NUMERIC_CLASSES
    if len(labels) > limit:
        raise InputError(
            f"The target has {len(labels):,} different values; the limit is {limit:,}. "
            + _NOT_CLASSES
        )
    if dtype is None or (not texts and np.dtype(dtype).kind == "O"):
        dtype = object if texts else np.array(labels).dtype
    if not texts and np.dtype(dtype).kind in "biuf":  # True beside 2 is 1, as in the array.
        alike = np.array(labels, dtype).tolist()
        labels, dtype = (alike, dtype) if alike == labels else (labels, object)
    return Classes(
        tuple(sorted(labels)), "str" if np.dtype(dtype).kind == "U" else str(np.dtype(dtype))
    )


def label_factor(cells: Cells, loosely: bool) -> Factor:
    """Number the labels of a target column; a row without one gets -1."""
    factor = as_factor(cells)
    return factor.unified() if loosely else factor


def labels_of(factor: Factor, weights: Array, dtype: Any) -> Labels:
    """Return the labels of rows that all have one. Only the classes that occur are kept."""
    totals = np.bincount(factor.codes, weights, len(factor.values))
    present = np.flatnonzero(totals).tolist()
    values = [factor.values[code] for code in present]
    if any(isinstance(value, float | np.floating) and np.isinf(value) for value in values):
        raise InputError("Input y contains infinity. Give those rows a class, or leave them out.")
    classes = sorted_classes(values, dtype)
    positions = np.zeros(len(factor.values), np.intp)
    positions[present] = classes.find(values)
    in_order = present == positions[present].tolist()
    codes = factor.codes.astype(np.intp, copy=False) if in_order else positions[factor.codes]
    labels = Labels(classes, np.ascontiguousarray(codes), weights)
    # Filling the cache saves a pass over the rows.
    vars(labels)["totals"] = np.bincount(positions[present], totals[present]).astype(float)
    return labels


def check_discrete(labels: Factor, written: Format | None) -> None:
    """Refuse a target whose different values look like measurements."""
    n_rows = len(labels.codes)
    if len(labels.values) <= min(_FEW_FRACTIONS, n_rows / 2):  # Saves a pass over the rows.
        return
    values = list(compress(labels.values, labels.sizes()))
    if written and written.type == "number":  # One word makes them all strings.
        values = [n for value in values if (n := number_of(value, None)) is not None]
    fractions = any(isinstance(v, float | np.floating) and np.isfinite(v) and v % 1 for v in values)
    numeric = bool(values) and not isinstance(values[0], str)
    scarce = len(values) > n_rows / 2
    if (fractions and (scarce or len(values) > _FEW_FRACTIONS)) or (
        numeric and scarce and len(values) > 200
    ):
        raise InputError(
            f"Unknown label type: continuous. The target has {len(values):,} different numbers "
            f"in {n_rows:,} rows. " + _NOT_CLASSES
        )
