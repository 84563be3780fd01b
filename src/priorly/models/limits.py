"""What keeps a model's size from growing with its rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from priorly.data.schema import BLANK, IDENTIFIER, Schema
from priorly.statistics.base import Names, Statistic
from priorly.statistics.contingency_table import ContingencyTable
from priorly.statistics.counts import ColumnCounts, LevelCounts
from priorly.utils.errors import InputError

MAX_LEVELS = 250_000
"""In a column whose kind was not declared. One with more is taken to name customers or things."""
MAX_COMBINATIONS = 1_000_000
"""In a joint table that is read in batches."""
_MOST_NAMED = 20

Statistics = Mapping[str, Statistic]


def crowded(statistics: Statistics, schema: Schema) -> Names:
    """Return the inferred categories that have too many levels."""
    return tuple(
        name
        for name, counts in _counts(statistics)
        if len(counts.keys) > MAX_LEVELS
        and schema.kind_of.get(name) == "categorical"
        and name in schema.identifier_candidates
    )


def without_identifiers(statistics: Statistics, schema: Schema) -> dict[str, Statistic]:
    """Return the statistics less the levels of the columns that are left out for good."""
    left = dict(statistics)
    for key, statistic in statistics.items():
        if not isinstance(statistic, ColumnCounts | ContingencyTable):
            continue
        kept = tuple(name for name in statistic.columns if schema.kind_of.get(name) != IDENTIFIER)
        if not kept:
            del left[key]
        elif kept != statistic.columns:
            left[key] = _only(statistic, kept)
    return left


def check_combinations(statistics: Statistics) -> None:
    """Refuse a joint table that is becoming a copy of a file which may not fit in memory."""
    if any(
        isinstance(statistic, ContingencyTable) and len(statistic.cells) > MAX_COMBINATIONS
        for statistic in statistics.values()
    ):
        raise InputError(
            f"The joint table has passed {MAX_COMBINATIONS:,} different rows, the limit for data "
            "that is read in batches. Ignore or group some columns, or choose another model."
        )


def notes(statistics: Statistics, crowded: Names) -> Iterator[str]:
    """Say what the limits have left out."""
    for name in crowded:
        yield (
            f"Column {name!r} has more than {MAX_LEVELS:,} levels, so it is left out as an "
            "identifier. To keep it, declare it 'categorical' and fit again."
        )
    for name, counts in _counts(statistics):
        if counts.max_error:
            yield (
                f"Column {name!r} has had more than {counts.max_keys:,} different words, so the "
                "rarest were dropped. The counts of rare words may differ from those of a fresh "
                "fit."
            )


def left_out_notes(kinds: Mapping[str, str]) -> Iterator[str]:
    """Say which of some columns are identifiers, and which are blank."""
    reasons = {
        IDENTIFIER: "for only numbering or naming the rows: {}. To keep one, declare its kind.",
        BLANK: "for having no values: {}.",
    }
    for kind, reason in reasons.items():
        if names := [repr(name) for name, own in kinds.items() if own == kind]:
            more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            yield "Left out " + reason.format(", ".join(names[:_MOST_NAMED]) + more)


def _counts(statistics: Statistics) -> Iterator[tuple[str, LevelCounts]]:
    for statistic in statistics.values():
        tallies = statistic.margins if isinstance(statistic, ContingencyTable) else statistic
        if isinstance(tallies, ColumnCounts):
            yield from zip(tallies.columns, tallies.counts, strict=True)


def _only(statistic: ColumnCounts | ContingencyTable, columns: Names) -> Statistic:
    if isinstance(statistic, ColumnCounts):
        return statistic.only(columns)
    cells = statistic.cells[:, [statistic.columns.index(name) for name in columns]]
    repeating = ContingencyTable(statistic.margins.only(columns), cells, statistic.table)
    margins = tuple(LevelCounts((), counts.table[:0]) for counts in repeating.margins.counts)
    nothing = ContingencyTable(
        replace(repeating.margins, counts=margins), cells[:0], statistic.table[:0]
    )
    return repeating.plus(nothing)  # Adding gathers the cells that have become equal.
