"""What is remembered about a column that may be a serial number or a code for each row."""

from dataclasses import field

import numpy as np

from priorly.utils.records import Array, record

FEWEST_ROWS = 50
"""With fewer rows, a column may well have no repeats by chance."""
SKETCH_SIZE = 64
"""The k of the bottom-k sketch: how many values are followed from batch to batch."""
ROW_HASHES = 256
"""The number of different row hashes. Eight bits nearly always tell two rows apart."""


@record("bottom_k_sketch")
class IdentifierSketch:
    """A bottom-k sketch of a column: its lowest values, each with a hash of the rows that have it.

    A mark is `value * ROW_HASHES + hash`, so copies of a row make one mark whatever their weights,
    and different rows that share a value make several. Sketches add up by their union.
    """

    confirmed: bool = False
    """Whether enough values were seen to call the column an identifier."""
    marks: tuple[int, ...] = ()
    private_marks: tuple[int, ...] = field(default=(), metadata={"saved": False})
    """Marks that are never saved, as they could identify people. Only nearly consecutive values,
    such as row numbers, go in `marks`."""

    @classmethod
    def of(cls, marks: Array, confirmed: bool = False) -> "IdentifierSketch | None":
        """Keep the marks of the lowest values. Return None if different rows share values."""
        marks = np.unique(marks)
        if not len(marks):
            return cls(confirmed)
        values = np.unique(marks // ROW_HASHES)[:SKETCH_SIZE]
        marks = marks[marks // ROW_HASHES <= values[-1]]
        if are_shared(marks):
            return None
        confirmed = confirmed or len(values) >= FEWEST_ROWS
        if len(values) > 1 and values[-1] - values[0] < 4 * len(values):
            return cls(confirmed, tuple(marks.tolist()))
        return cls(confirmed, private_marks=tuple(marks.tolist()))

    @property
    def all_marks(self) -> Array:
        return np.array(self.marks + self.private_marks, np.int64)

    def plus(self, other: "IdentifierSketch") -> "IdentifierSketch | None":
        """Return the sketch of both sketches' rows."""
        if other is self:
            return self
        marks = np.append(self.all_marks, other.all_marks)
        return IdentifierSketch.of(marks, self.confirmed or other.confirmed)


def are_shared(marks: Array) -> bool:
    """Say whether, of some distinct marks, more than about a tenth repeat another's value."""
    return len(np.unique(marks // ROW_HASHES)) < 0.9 * len(marks) - 1
