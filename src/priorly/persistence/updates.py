"""Keeping a model current: forgetting rows, merging models, and changing a model's file safely."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from priorly.data.batches import Data
from priorly.models.model import Model
from priorly.persistence import model_file
from priorly.utils.errors import DataWarning, InputError
from priorly.values.spellings import normalise

NOTHING_FORGOTTEN = "Nothing was forgotten: the data has no row with a label and some weight."


def forgotten(model: Model, data: Data) -> Model:
    """Return the model without some rows, and warn if there were none."""
    result = model.spec.forget(model, data)
    if same_rows(model, result):
        warnings.warn(NOTHING_FORGOTTEN, DataWarning, stacklevel=3)
    return result.noted()


def same_rows(before: Model, after: Model) -> bool:
    """Say whether an update added or removed no row at all."""
    return (before.n_rows, before.class_counts.sum()) == (after.n_rows, after.class_counts.sum())


def merged(model: Model, other: Model) -> Model:
    """Return the model of both models' rows, with the settings and decision rule of the first."""
    mine, theirs = model.schema.target, other.schema.target
    if (
        mine
        and theirs
        and model.schema.named
        and other.schema.named
        and normalise(mine) != normalise(theirs)
    ):
        raise InputError(
            f"One model predicts {mine!r} and the other {theirs!r}. Fit both for the same column."
        )
    return model.spec.merge(model, other)


def replace_model(model: Model, path: Path) -> None:
    """Save a model once any update of that file, which would write over it, has finished."""
    with locked(path) if _lock_of(path.resolve()).exists() else nullcontext():
        model_file.save(model, path)


def _lock_of(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.lock")


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait for any other process that is changing a model file, and keep the next one waiting.

    Load, change and save the model inside the block. Readers need no lock, as saving swaps the
    whole file. The system releases the lock of a process that dies.
    """
    from filelock import FileLock, Timeout

    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():  # A device or a pipe holds no model to lose.
        yield
        return
    prefix = f".{target.name[:100]}."
    lock = FileLock(_lock_of(target))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logging.getLogger("priorly").info("Waiting for another change to %s.", os.fspath(path))
        lock.acquire()
    try:
        # The draft of an update that was killed may hold what is about to be forgotten.
        for draft in target.parent.glob(f".*.{'[0-9a-f]' * 8}.tmp"):
            if draft.name[: -len("12345678.tmp")] == prefix:
                draft.unlink(missing_ok=True)
        yield
    finally:
        lock.release()
