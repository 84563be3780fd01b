"""The names in a plan (classes, levels and word pairs): dropping some, and putting them back."""

from dataclasses import replace
from itertools import compress

import numpy as np

from priorly.base.records import Array
from priorly.columns.labels import Classes
from priorly.statistics.base import positions, taken
from priorly.statistics.counts import Counts
from priorly.terms.learned.gaussians import Gaussians
from priorly.terms.learned.parts import Part
from priorly.terms.learned.plan import Plan
from priorly.terms.learned.words import Phrases

Marks = dict[str | int, Array]
"""A flag for each name: under `CLASSES`, the position of a column of levels, or a part's name."""
CLASSES = "classes"


def within(plan: Plan, other: Plan) -> Marks:
    """Mark the names that another state of the plan has too."""
    marks: Marks = {CLASSES: positions(plan.classes.labels, other.classes.labels) >= 0}
    for j, (mine, theirs) in enumerate(zip(plan.grid.levels, other.grid.levels, strict=True)):
        marks[j] = positions(mine.keys, theirs.keys) >= 0
    for name, part in plan.parts.items():
        if isinstance(part, Phrases) and isinstance(twin := other.parts[name], Phrases):
            marks[name] = part.places_in(twin) >= 0
    return marks


def only(plan: Plan, kept: Marks) -> Plan:
    """Return a plan with some of its names. A level's code stays behind, and no value has it."""
    marks = kept[CLASSES]
    classes = replace(plan.classes, labels=tuple(compress(plan.classes.labels, marks)))
    parts = dict(plan.parts)
    for name, part in plan.parts.items():
        if isinstance(part, Phrases):
            parts[name] = part.only(kept[name])
        elif isinstance(part, Gaussians):
            parts[name] = replace(part, classes=classes, centres=part.centres[marks])
    levels = [Counts.of(c.keys, c.table * kept[j][:, None]) for j, c in enumerate(plan.grid.levels)]
    return _renamed(plan, classes, plan.offsets[:, marks], levels, parts)


def joined(a: Plan, b: Plan) -> Plan | None:
    """Return the plan with the names of both, or None unless they began as one."""
    if _nameless(a) != _nameless(b):
        return None
    labels = {*a.classes.labels, *b.classes.labels}
    if len({isinstance(label, str) for label in labels}) > 1:
        return None
    classes = replace(a.classes, labels=tuple(sorted(labels)))
    mine, theirs = (positions(classes.labels, plan.classes.labels) for plan in (a, b))
    either = np.where(mine >= 0, mine, len(a.classes) + theirs)
    parts = dict(a.parts)
    for name, part in a.parts.items():
        twin = b.parts[name]
        if isinstance(part, Phrases) and isinstance(twin, Phrases):
            parts[name] = phrases = part.joined(twin)
            if phrases.forgotten < 0:
                return None
        elif isinstance(part, Gaussians) and isinstance(twin, Gaussians):
            centres = taken(np.concatenate([part.centres, twin.centres]), either)
            parts[name] = replace(part, classes=classes, centres=centres)
    levels = []
    for pair in zip(a.grid.levels, b.grid.levels, strict=True):
        codes = {k: code for c in pair for k, code in zip(c.keys, c.table[:, 0], strict=True)}
        if len(set(codes.values())) < len(codes):
            return None
        levels.append(Counts.of(list(codes), np.array(list(codes.values()), np.intp)[:, None]))
    whole = _renamed(a, classes, np.hstack([a.offsets, b.offsets])[:, either], levels, parts)
    agreed = all(only(whole, within(whole, plan)) == plan for plan in (a, b))
    return whole if agreed and whole.forgotten >= 0 else None


def _nameless(plan: Plan) -> Plan:
    return only(plan, {key: ~marks for key, marks in within(plan, plan).items()})


def _renamed(
    plan: Plan, classes: Classes, offsets: Array, levels: list[Counts], parts: dict[str, Part]
) -> Plan:
    forgotten = plan.forgotten + len(plan.classes) - len(classes)
    grid = plan.grid.with_levels(tuple(levels))
    return replace(
        plan, classes=classes, grid=grid, parts=parts, offsets=offsets, forgotten=forgotten
    )
