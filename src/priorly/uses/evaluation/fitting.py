"""The model that scores each fold: a sum of the other folds' statistics, or a fit to their rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate

from priorly.base.errors import InputError
from priorly.base.threads import in_parallel
from priorly.columns.batches import Batch
from priorly.columns.folding import folded, size_of
from priorly.models.classical import Naive
from priorly.models.model import Model, Recipe
from priorly.uses.evaluation.dealing import Dealt, Ready

_MOST_BYTES = 60_000_000
"""Of statistics that are held at once. Adding them, and their terms, take a few times as much."""


class _TooLargeError(Exception):
    """The folds' statistics do not fit in memory together."""


def is_additive(recipe: Recipe) -> bool:
    """Say whether learning is only adding up statistics, with no plan to choose from the rows."""
    return type(recipe).learn is Recipe.learn


def fold_models(
    recipe: Recipe, dealt: Dealt, whole: Model | None = None
) -> tuple[Model, Iterator[dict[int, Model]]]:
    """Return a model of all the rows, and the folds' models, as many at a time as fit memory.

    The first says which classes there are, and has no statistics.
    """
    additive = is_additive(recipe)
    parts = _measured(recipe, dealt) if additive else []
    if whole is None:
        summing = recipe if additive else Naive(recipe.columns)
        whole = (_total(parts) if parts else summing.of_data(Ready(dealt.rows, None))).checked()
    # In a fold, row numbers have gaps and no longer look like row numbers.
    if named := {*whole.identifiers, *whole.crowded} - dealt.hidden:
        dealt.hide(named)
        parts = parts and _measured(recipe, dealt)
    filled = dealt.filled()
    tested = [f for f in filled[dealt.folds.ordered :] if f in dealt.folds.tested]
    if len(filled) < 2 or not tested:
        raise InputError("There are too few rows to hold any out. Evaluation needs more of them.")
    # A plan that was learned before may have seen the rows that are now held out.
    settings = {name: value for name, value in recipe.parameters().items() if name != "plan"}
    if isinstance(recipe.priors, tuple):  # By name, as a fold may lack a class.
        shares = replace(whole, recipe=recipe).class_prior
        settings["priors"] = dict(zip(whole.classes.names, shares, strict=True))
    fresh = recipe.of(**settings)
    models: Iterator[Model]
    if parts:  # Adding the other folds is as cheap as subtracting one, and never loses digits.
        parts = [parts[f] for f in filled]
        sums = accumulate(parts, Model.plus) if dealt.folds.ordered else _complements(parts, [])
        models = (replace(m, recipe=fresh, schema=replace(m.schema, suspects=())) for m in sums)
    else:
        training = (Ready(partial(dealt.rows, f), None) for f in tested)
        models = (replace(fresh.learn(data), scratch=None) for data in training)
    return replace(whole, statistics={}), _in_groups(tested, models)


def _measured(recipe: Recipe, dealt: Dealt) -> list[Model]:
    """Return each fold's statistics; or none, if a stream makes them too large to hold."""

    def measure(pieces: list[Batch]) -> list[Model]:
        size = sum(piece.rows.n_rows for piece in pieces) * len(pieces[0].rows.schema.names)
        return in_parallel(recipe.of_batch, pieces, size)

    def add(earlier: list[Model], later: list[Model]) -> list[Model]:
        if size_of(earlier) > _MOST_BYTES:
            raise _TooLargeError
        return list(map(Model.plus, earlier, later))

    try:
        return folded(map(measure, dealt), add)
    except _TooLargeError:
        return []


def _total(parts: Sequence[Model]) -> Model:
    return reduce(Model.plus, parts)


def _complements(parts: list[Model], outside: list[Model]) -> Iterator[Model]:
    """Yield the sum of all but each part. Halving shares the work, and holds few sums at once."""
    if len(parts) == 1:
        yield outside[0]
        return
    left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    yield from _complements(left, [_total(right + outside)])
    yield from _complements(right, [_total(left + outside)])


def _in_groups(folds: list[int], models: Iterator[Model]) -> Iterator[dict[int, Model]]:
    """Only the group refers to its models, so they are freed before the next is fitted."""
    group: dict[int, Model] = {}
    size = 0
    for fold in folds:
        group[fold] = next(models)
        size += (last := size_of(group[fold].statistics))
        if size + last > _MOST_BYTES or fold == folds[-1]:
            yield group
            group.clear()
            size = 0
