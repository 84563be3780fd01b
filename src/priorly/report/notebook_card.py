"""A model in a notebook's cell."""

from collections.abc import Iterable

from priorly.data.schema import UNUSED
from priorly.inspection.importance import importance, shares
from priorly.models.model import Model
from priorly.report.templates import render

_MOST_LINES = 10
_KINDS = {
    "gaussian": "a number",
    "kde": "a number, of any shape",
    "categorical": "categories",
    "bernoulli": "yes or no",
    "poisson": "a count",
    "multinomial": "a count in a bag",
    "complement": "a count in a bag",
    "text": "words",
    "date": "a date and its parts",
    "vector": "a vector of numbers",
    "identifier": "left out: it names the rows",
    "blank": "left out: it has no values",
    "ignore": "ignored",
}


def uses_of(model: Model, names: Iterable[str]) -> list[str]:
    """Say how the model uses each of some columns."""
    kinds, used = model.kinds, set(model.used_columns)
    return [
        _KINDS.get(kinds[name], kinds[name])
        if name in used or kinds[name] in UNUSED
        else "left out: it did not help"
        for name in names
    ]


def card(model: Model) -> str:
    """Return the largest classes and the most important columns as a piece of HTML."""
    classes = zip(model.classes.names, model.class_counts, model.class_prior, strict=True)
    share = shares(importance(model))
    names = list(dict.fromkeys([*share, *model.schema.names]))[:_MOST_LINES]
    return render(
        "card.html",
        model=model,
        classes=sorted(classes, key=lambda entry: -entry[1])[:_MOST_LINES],
        columns=list(zip(names, uses_of(model, names), map(share.get, names), strict=True)),
        most=max(share.values(), default=0) or 1,
    )
