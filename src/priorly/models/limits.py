"""The limits that keep a model's size from growing with its rows, and the warnings about them."""

from collections.abc import Iterator, Mapping

from priorly.data.schema import BLANK, IDENTIFIER, Schema
from priorly.statistics.base import Names, Statistic
from priorly.statistics.counts import LevelCounts
from priorly.utils.errors import InputError

MAX_LEVELS = 250_000
"""A column with more levels is taken for an identifier, unless its kind was declared.

This and the next limit are judgements of how much memory a model may take unasked.
"""
MAX_COMBINATIONS = 1_000_000
"""The most distinct rows in a joint table that is read in batches."""
_MOST_NAMED = 20  # A warning lists this many columns, and counts the rest.

Statistics = Mapping[str, Statistic]


def high_cardinality(statistics: Statistics, schema: Schema) -> Names:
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
    left = {
        key: statistic.keeping_levels(lambda name: schema.kind_of.get(name) != IDENTIFIER)
        for key, statistic in statistics.items()
    }
    return {key: statistic for key, statistic in left.items() if statistic is not None}


def check_combinations(statistics: Statistics) -> None:
    """Refuse a joint table that is becoming a copy of a file which may not fit in memory."""
    if any(statistic.n_combinations > MAX_COMBINATIONS for statistic in statistics.values()):
        raise InputError(
            f"The joint table has passed {MAX_COMBINATIONS:,} different rows, the limit for data "
            "that is read in batches. Ignore or group some columns, or choose another model."
        )


def notes(statistics: Statistics, too_many_levels: Names) -> Iterator[str]:
    """Say what the limits have left out."""
    for name in too_many_levels:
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
        yield from statistic.level_counts().items()
