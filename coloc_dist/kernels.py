"""Compiles inner loops with numba, which keeps them on disk where it can.

Numba tries NUMBA_CACHE_DIR, the package's folder and the user's cache. If none can be written, each
process compiles again. A shared temporary folder would be unsafe, since the files are pickles.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """`numba.njit(cache=True, nogil=True, **options)`, with a cache that never stops a run."""

    def decorate(function: Callable) -> Any:
        compiled: Any = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError, OSError):  # there is no folder to write to
            compiled._cache = _OptionalCache(function)  # as `enable_caching` does
        return compiled

    return decorate


class _OptionalCache(FunctionCache):
    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(*arguments)
