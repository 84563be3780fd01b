"""The settings of Polars that only environment variables reach."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import polars as pl

_lock = RLock()  # The garbage collector may close a generator, and so a block, inside another.
_users = Counter[str]()


@contextmanager
def polars_settings(**variables: str) -> Iterator[None]:
    """Set those variables that the user has not, until the last block that needs them ends."""
    with _lock:
        ours = [name for name in variables if _users[name] or name not in os.environ]
        os.environ.update({name: variables[name] for name in ours if not _users[name]})
        _users.update(ours)
        pl.Config.reload_env_vars()
    try:
        yield
    finally:
        with _lock:
            _users.subtract(ours)
            for name in ours:
                if not _users[name]:
                    os.environ.pop(name, None)
            pl.Config.reload_env_vars()
