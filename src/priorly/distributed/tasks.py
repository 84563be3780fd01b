"""Work as a graph of Dask tasks. Dask places them, and runs again those of a worker that dies."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

from priorly.data.streams import progress
from priorly.utils.errors import DataWarning
from priorly.utils.reduction import tree_reduce

T = TypeVar("T")
Notes: TypeAlias = tuple[str, ...]

_FAN_IN = 4  # Each task adds this many results, which bounds what a worker holds at once.
_MAX_NOTES = 20
_catching = threading.Lock()


def shipped(value: object) -> Any:
    """Make a value one task, which Dask neither looks into nor copies for each that uses it."""
    from dask.delayed import delayed

    return delayed(value, traverse=False)


def call(job: Any, *arguments: Any) -> Any:
    """Return the task that calls a function, which may be `shipped`."""
    from dask.delayed import delayed

    return delayed(_run)(job, *arguments)


def tree(leaves: Sequence[Any], add: Callable[[T, T], T]) -> Any:
    """Return the task that adds some tasks' results, in an order set by their number alone."""
    job = shipped(lambda *parts: tree_reduce(parts, add))
    while len(leaves) > 1:
        leaves = [call(job, *leaves[i : i + _FAN_IN]) for i in range(0, len(leaves), _FAN_IN)]
    return leaves[0]


def summed(leaves: Sequence[Any], add: Callable[[T, T], T]) -> T:
    """Run tasks that each give a value and notes. Return the sum, and warn of the notes."""

    def add_noted(a: tuple[T, Notes], b: tuple[T, Notes]) -> tuple[T, Notes]:
        return add(a[0], b[0]), tuple(dict.fromkeys(a[1] + b[1]))[: _MAX_NOTES + 1]

    total, notes = _computed(tree(leaves, add_noted), leaves)
    warn_of(notes)
    return total


def warn_of(notes: Iterable[str]) -> None:
    """Issue the workers' notes as warnings here, as they would otherwise stay in their logs."""
    for n, note in enumerate(notes):
        more = "There is more of the same, which is not listed."
        warnings.warn(note if n < _MAX_NOTES else more, DataWarning, stacklevel=2)


@contextmanager
def caught() -> Iterator[list[warnings.WarningMessage]]:
    """Collect warnings. Python's filters belong to the process, so its threads take turns."""
    with _catching, warnings.catch_warnings(record=True) as found:
        warnings.simplefilter("always", DataWarning)
        yield found


def _run(job: Callable[..., T], *arguments: Any) -> T:
    return job(*arguments)


def _computed(root: Any, leaves: Sequence[Any]) -> Any:
    report = progress.get()
    if report is None:
        return root.compute()
    from distributed import as_completed, get_client

    client: Any = get_client()
    total, *futures = client.compute([root, *leaves])
    finished = as_completed(futures)  # type: ignore[no-untyped-call]
    del futures  # A result stays on its worker for as long as the client refers to it.
    for n, future in enumerate(finished, 1):
        if future.status == "error":
            break
        report(n / len(leaves))
    return total.result()
