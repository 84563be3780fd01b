"""The columns in which pandas and Dask store an index that has no name."""

import re
from collections.abc import Collection, Iterable

_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def row_labels(names: Iterable[str], wanted: Collection[str] = ()) -> list[str]:
    """Return the index columns. They are not data, and in sorted rows would leak the class."""
    return [name for name in filter(_INDEX.fullmatch, names) if name not in wanted]
