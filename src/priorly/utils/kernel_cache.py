"""Numba's cache on disk, made so that a full or damaged one costs only time."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


class ForgivingCache(FunctionCache):
    """Numba raises whatever reading or writing its cache raises. This treats that as a miss."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except Exception:  # Unpickling a damaged file can fail in any way.
            self._discard_index()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
        except Exception:
            # The index is written first, and could be left naming the code of an older version.
            self._discard_index()

    def _discard_index(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()
