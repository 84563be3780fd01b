"""The columns in which pandas and Dask store an index that has no name."""

import re
from collections.abc import Collection, Iterable

_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def row_labels(names: Iterable[str], wanted: Collection[str] = ()) -> list[str]:
    """Return the names that are no data. They give the order of the rows, and often their class."""
    return [name for name in filter(_INDEX.fullmatch, names) if name not in wanted]
