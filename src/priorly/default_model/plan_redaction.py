"""Keeping a plan's names legible only while a model has rows with them."""

from collections.abc import Mapping, Sequence

from priorly.data.batches import Batch
from priorly.data.labels import Classes
from priorly.default_model.learners import redaction
from priorly.default_model.learners.base import CellSums
from priorly.default_model.learners.words import Phrases
from priorly.default_model.plan import CLASSES, Legible, Plan
from priorly.statistics.base import Statistic
from priorly.statistics.counts import ColumnCounts
from priorly.values.level_matching import level_key


def with_rows(plan: Plan, classes: Classes, statistics: Mapping[str, Statistic]) -> Plan:
    """Return the plan with a seal for each name that none of a model's rows has."""
    legible = plan.legible()
    tallies = statistics.get("categorical")
    held: dict[str | int, Sequence[str]] = {CLASSES: classes.names}
    if isinstance(tallies, ColumnCounts):
        levels = {name: c.keys for name, c in zip(tallies.columns, tallies.counts, strict=True)}
        held |= {j: levels[n] for j, n in enumerate(plan.grid.categorical) if n in levels}
    kept = {key: _among(legible[key], names) for key, names in held.items()}
    for name, part in plan.parts.items():
        if isinstance(part, Phrases) and isinstance(sums := statistics.get(name), CellSums):
            counted = set(part.seals[sums.counts.any(axis=1)].tolist())
            kept[name] = {seal: pair for seal, pair in legible[name].items() if seal in counted}
    after = legible | kept if statistics else kept  # Levels that are not tallied may have rows.
    return plan if after == legible else plan.renamed(after)


def with_names_of(plan: Plan, other: Plan) -> Plan:
    """Open the seals on the names that an equal plan spells."""
    return plan.renamed(together(plan.legible(), other.legible())) if plan.has_seals else plan


def recognised(plan: Plan, batch: Batch) -> Legible:
    """Return the names in some rows that the plan has sealed."""
    found: Legible = {CLASSES: redaction.recognised(plan.classes.names, batch.labels.classes.names)}
    if not batch.rows.n_rows:
        return found
    for j, (column, levels) in enumerate(zip(plan.grid.categorical, plan.grid.levels, strict=True)):
        if any(map(redaction.is_sealed, levels.keys)):
            found[j] = redaction.recognised(levels.keys, batch.rows.factor(column).values)
    for name, part in plan.parts.items():
        if isinstance(part, Phrases) and (part.pairs < 0).any():
            found[name] = part.recognised(batch.rows.tokens(part.column))
    return found


def together(first: Legible, second: Legible) -> Legible:
    """Return the names of both, in the first's spelling."""
    return {key: {**second.get(key, {}), **first.get(key, {})} for key in first | second}


def _among(known: redaction.Known, held: Sequence[str]) -> redaction.Known:
    """A name stays while rows are counted under any spelling of it."""
    spellings = set(map(level_key, held))
    return {seal: name for seal, name in known.items() if level_key(name) in spellings}
