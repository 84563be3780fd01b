"""Locking a model file, so that two processes that change it do not lose each other's work."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from priorly.models.model import Model
from priorly.persistence import model_file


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
        # An update that was killed leaves its temporary file, which may hold rows that are about
        # to be forgotten. No other update is running, so any such file can be removed.
        for temporary in target.parent.glob(f".*.{'[0-9a-f]' * 8}.tmp"):
            if temporary.name[: -len("12345678.tmp")] == prefix:
                temporary.unlink(missing_ok=True)
        yield
    finally:
        lock.release()
