"""The types of the public interface. Each is a string, so that naming it imports no library."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from numpy.typing import ArrayLike, NDArray
    from scipy.sparse import sparray, spmatrix


class ArrowStream(Protocol):
    """Whatever exports Arrow data, such as a PyArrow table or reader, or a DuckDB relation."""

    def __arrow_c_stream__(self) -> object: ...


FilePath: TypeAlias = "str | PathLike[str]"
TableLike: TypeAlias = """(
    pl.DataFrame | pl.LazyFrame | pd.DataFrame | ArrowStream | NDArray[Any] | sparray | spmatrix
    | Mapping[str, object] | Iterable[object] | FilePath
)"""
RowLike: TypeAlias = "Mapping[str, object] | pd.Series | Sequence[object] | TableLike"

# Each of these three is the name of a column, or one value per row.
LabelsLike: TypeAlias = "str | ArrayLike | Iterable[Hashable]"
WeightsLike: TypeAlias = "str | ArrayLike | Iterable[float]"
ColumnLike: TypeAlias = "str | ArrayLike | Iterable[object]"

HeldOut: TypeAlias = """(
    TableLike | tuple[TableLike, LabelsLike] | tuple[TableLike, LabelsLike, WeightsLike]
)"""

# A Mapping is invariant in its key, so only a key of Any admits both dict[str, _] and dict[int, _].
Label: TypeAlias = "Hashable"
ColumnKinds: TypeAlias = "str | Mapping[Any, str]"
Priors: TypeAlias = "Literal['uniform'] | Mapping[Any, float] | Sequence[float]"
PriorAlpha: TypeAlias = "float | Mapping[Any, float]"
LevelPriors: TypeAlias = "Mapping[str, Mapping[Any, float]]"
Threshold: TypeAlias = "float | Mapping[Any, float]"
Costs: TypeAlias = "Mapping[tuple[Any, Any], float] | ArrayLike"
Top: TypeAlias = "int | Mapping[Any, int]"

JsonDict: TypeAlias = "dict[str, Any]"
