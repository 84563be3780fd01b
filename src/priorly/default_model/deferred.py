"""Putting off the refit of a model that holds its rows, until somebody needs the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from priorly.models.model import Model
from priorly.sampling.priority_sample import PrioritySample


@dataclass(frozen=True)
class Deferred:
    """All the rows so far. The result does not depend on when, or how often, they are fitted."""

    start: Model
    """The model as it was last fitted."""
    rows: PrioritySample
    fit: Callable[[Model, PrioritySample], Model]

    @cached_property
    def model(self) -> Model:
        return self.fit(self.start, self.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy holds the fitted model."""
        return settled, (self.model,)


def settled(model: Model | Deferred) -> Model:
    """Return the model, which may have to be fitted first."""
    return model.model if isinstance(model, Deferred) else model
