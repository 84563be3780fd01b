"""Taking what only forgotten rows had out of a plan, and merging models whose plans then differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from priorly.base.errors import InputError
from priorly.base.records import Array
from priorly.models.model import Model
from priorly.statistics.base import Statistic, taken
from priorly.statistics.counts import Tallies, plainest
from priorly.terms.learned import names
from priorly.terms.learned.gaussians import Gaussians
from priorly.terms.learned.names import CLASSES, Marks
from priorly.terms.learned.parts import CellSums
from priorly.terms.learned.plan import Plan
from priorly.terms.learned.words import Phrases

Statistics = dict[str, Statistic]


def purged(plan: Plan, before: Model, after: Model) -> tuple[Plan, Statistics]:
    """Return a plan without the names that have lost their last row, and `after`'s statistics.

    A name that had no rows before stays: it came with a shared plan, and may yet get some.
    """
    had, has = _held(before, plan, plan), _held(after, plan, plan)
    kept = {key: has[key] | ~had[key] for key in had}
    if all(marks.all() for marks in kept.values()):
        return plan, after.statistics
    smaller = names.only(plan, kept)
    return smaller, _carried(after, plan, smaller)


def reconciled(models: list[Model], plans: list[Plan]) -> tuple[Plan, list[Statistics]]:
    """Return one plan for two models that began on one, and the statistics of each under it.

    What one has forgotten is kept only for the other's rows, and only if no row lacks its counts.
    """
    whole = names.joined(*plans)
    if whole is None:
        raise InputError(
            "These models have different plans, so their counts cannot be added. Fit one, fit "
            "the others on its plan with BayesClassifier(plan=first.plan_) or "
            "`priorly fit --plan MODEL`, and merge those."
        )
    knows = [names.within(whole, plan) for plan in plans]
    holds = [_held(model, plan, whole) for model, plan in zip(models, plans, strict=True)]
    kept = {}
    for key in knows[0]:
        known, held = np.array([k[key] for k in knows]), np.array([h[key] for h in holds])
        as_new = (held & ~known).any(axis=0)
        kept[key] = known.all(axis=0) | (held.any(axis=0) & ~as_new)
        # The rows of a level cannot be told from the others in a tree's nodes, to be moved.
        if isinstance(key, int) and (torn := as_new & held.all(axis=0)).any():
            raise InputError(
                f"One model forgot the level {whole.grid.levels[key].keys[torn.argmax()]!r} of "
                f"column {whole.grid.categorical[key]!r} and has since counted it as a new one, "
                "so its counts cannot be added to the other's. Forget its rows with that level, "
                "merge, and then add them again."
            )
    plan = names.only(whole, kept)
    return plan, [_carried(model, own, plan) for model, own in zip(models, plans, strict=True)]


def _held(model: Model, own: Plan, plan: Plan) -> Marks:
    """Mark the names in `plan` that the rows of a model, counted under `own`, have or may have."""
    classes = model.classes
    found = plan.classes.find(classes.labels, loosely=True).tolist()
    held: Marks = {CLASSES: _spelt(plan.classes.names, classes.names, found)}
    levels = _tallied(model, "categorical")
    for j, (column, codes) in enumerate(zip(plan.grid.categorical, plan.grid.levels, strict=True)):
        keys = levels.get(column, own.grid.levels[j].keys if model.statistics else ())
        held[j] = _spelt(codes.keys, keys, codes.find(keys))
    for name, part in plan.parts.items():
        if isinstance(part, Phrases):
            held[name] = np.zeros(len(part.pairs), bool)
            mine, sums = own.parts[name], model.statistics.get(name)
            if isinstance(mine, Phrases) and isinstance(sums, CellSums):
                at = part.places_in(mine)
                held[name] = taken(sums.counts.sum(axis=1), at) > 0
                if sums.incomplete and (at < 0).any():
                    words = _tallied(model, f"words of {part.column}").get(part.column, part.words)
                    held[name] = held[name] | (at < 0) & part.made_of(set(words))
    return held


def _tallied(model: Model, name: str) -> dict[str, tuple[str, ...]]:
    """Return the levels or words of each column in a statistic, if it has kept them all."""
    tallies = model.statistics.get(name)
    if not isinstance(tallies, Tallies):
        return {}
    pairs = zip(tallies.columns, tallies.counts, strict=True)
    return {column: counts.keys for column, counts in pairs if not counts.lost}


def _spelt(planned: Sequence[str], held: Sequence[str], found: list[int]) -> Array:
    """Mark the names that are held, or that decide how another spelling of them is counted."""
    known = set(planned)
    others = set(map(plainest, (name for name in held if name not in known)))
    marks = np.isin(np.arange(len(planned)), found)
    return marks | np.array([plainest(name) in others for name in planned], bool)


def _carried(model: Model, old: Plan, new: Plan) -> Statistics:
    """Return a model's statistics as another state of its plan would have measured them."""
    statistics = dict(model.statistics)
    strangers = new.classes.find(model.classes.labels, loosely=True) < 0
    for name, part in new.parts.items():
        sums, was = statistics.get(name), old.parts[name]
        if not isinstance(sums, CellSums):
            continue
        if isinstance(part, Phrases) and isinstance(was, Phrases):
            statistics[name] = replace(sums, counts=taken(sums.counts, part.places_in(was)))
        elif isinstance(part, Gaussians) and sums.products is not None and strangers.any():
            counts, products = sums.counts.copy(), sums.products.copy()
            for array in (counts, products):  # A class without centres has one cell.
                array[0, strangers] = array[:, strangers].sum(axis=0)
                array[1:, strangers] = 0
            statistics[name] = replace(sums, counts=counts, products=products)
    return statistics
