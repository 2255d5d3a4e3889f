"""Spreading image work over the cores. Decoders and encoders release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

MOST_THREADS = 8
"""Each may hold a full-size photo, so more would trade memory for little speed."""
BATCH = 32
"""Neighbouring files stay on one thread, which reads an archive forwards."""


def each(function: Callable[[T], None], values: Sequence[T]) -> None:
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    size = min(BATCH, len(values) // (4 * threads) + 1)

    def batch(start: int) -> None:
        for value in values[start : start + size]:
            function(value)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(batch, range(0, len(values), size)))
