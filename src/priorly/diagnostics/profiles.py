"""New rows' values beside what a model's own tables say of its training rows."""

from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from priorly.data.factor import Factor
from priorly.data.rows import Rows
from priorly.diagnostics.ranked_sample import MOST_COLUMNS
from priorly.models.model import Model
from priorly.statistics.counts import LevelCounts
from priorly.statistics.moments import LARGEST
from priorly.terms.base import Estimates
from priorly.terms.feature_values import text_columns
from priorly.utils.records import Array


@dataclass(frozen=True)
class NumericProfile:
    """A numeric column: training's weight, mean and deviation by class, and the new values."""

    column: str
    count: Array
    mean: Array
    deviation: Array
    values: Array

    @property
    def n_filled(self) -> float:
        """The weight of the training rows that had a value."""
        return float(self.count.sum())

    @property
    def is_blank(self) -> Array:
        return np.isnan(self.values)

    def value_text(self, row: int) -> str:
        """Write one new row's value."""
        return f"{self.values[row]:.6g}"

    def overall(self) -> tuple[float, float]:
        """Return the mean and the deviation of all the classes together."""
        shares = self.count / self.count.sum()
        mean = shares @ self.mean
        return float(mean), float(np.sqrt(shares @ (self.deviation**2 + (self.mean - mean) ** 2)))


@dataclass(frozen=True)
class LevelProfile:
    """A column of levels: training's weight by level and class, and the new values."""

    column: str
    counts: LevelCounts
    values: Factor
    found: Array
    """Each new row's position among training's levels; past the last if unseen, -1 if blank."""

    @property
    def n_filled(self) -> float:
        """The weight of the training rows that had a value."""
        return float(self.counts.table.sum())

    @property
    def is_blank(self) -> Array:
        return self.found < 0

    def value_text(self, row: int) -> str:
        """Write one new row's value."""
        return repr(self.values.values[self.values.codes[row]])


Profile = NumericProfile | LevelProfile


def checked_columns(model: Model) -> set[str]:
    """Leave out dates, as new rows are expected to be later, and cells of several values."""
    dates = {column for column, _ in model.schema.parts.values()}
    return set(model.used_columns) - dates - {*text_columns(model.schema), *model.schema.vectors}


def profiles(model: Model, rows: Rows) -> list[Profile]:
    """Profile each column for which a term tabulates levels, or means and deviations."""
    plain, found = checked_columns(model), {}
    terms = [term for term in model.terms if not plain.isdisjoint(term.columns)]
    tables = chain.from_iterable(term.column_estimates() for term in terms)
    for table in islice(tables, MOST_COLUMNS):
        wanted = table.feature in plain and table.feature not in found and table.count.any()
        if wanted and (profile := _profile(table, rows)):
            found[table.feature] = profile
    return list(found.values())


def _profile(table: Estimates, rows: Rows) -> Profile | None:
    name = table.feature
    if table.is_mean_and_sd:
        mean, deviation = table.estimate
        values = rows.number(name).astype(float).clip(-LARGEST, LARGEST)
        return NumericProfile(name, table.count[0], mean, deviation, values)
    if not table.is_of_levels:
        return None
    counts = LevelCounts(tuple(table.keys), table.count)
    return LevelProfile(name, counts, *levels_in(rows, name, counts))


def levels_in(rows: Rows, name: str, counts: LevelCounts) -> tuple[Factor, Array]:
    """Return a column's levels, and `LevelProfile.found` among those of training."""
    if counts.keys == ("true", "false"):  # However the rows spell them.
        x = rows.number(name)
        factor = Factor(np.where(np.isnan(x), -1, x <= 0), counts.keys)
    else:
        factor = rows.factor(name)
    positions = np.array(counts.find(factor.values), np.intp)
    return factor, factor.spread(np.where(positions < 0, len(counts.keys), positions), -1)
