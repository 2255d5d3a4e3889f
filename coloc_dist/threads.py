"""Running calls side by side within one process: requests to storage, and image codecs."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

REQUESTS_AT_ONCE = 16  # to an object store, which is slow to answer; each may hold a file
CODEC_THREADS = 8  # each may hold a full-size photo, so more would trade memory for little speed
BATCH = 32  # neighbouring files stay on one thread, which reads an archive forwards


def thread_imap(
    function: Callable[[T], R], values: Iterable[T], threads: int, ahead: int | None = None
) -> Iterator[R]:
    """The results in order. At most `ahead` calls are started beyond the one being yielded."""
    pool = ThreadPoolExecutor(threads)
    try:
        futures = (pool.submit(function, value) for value in values)
        started = deque(islice(futures, ahead))
        while started:
            started.extend(islice(futures, 1))
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def thread_map(request: Callable[[T], R], values: Iterable[T], together: bool = True) -> list[R]:
    """Map a function that mostly waits for storage, on several threads if `together`."""
    if not together:
        return [request(value) for value in values]
    return list(thread_imap(request, values, REQUESTS_AT_ONCE))


def each(function: Callable[[T], object], values: Sequence[T]) -> None:
    """Spread decoding or encoding over the cores. The codecs release the GIL."""
    threads = min(os.cpu_count() or 1, CODEC_THREADS)
    size = min(BATCH, len(values) // (4 * threads) + 1)
    batches = (values[start : start + size] for start in range(0, len(values), size))
    list(thread_imap(lambda batch: [function(value) for value in batch], batches, threads))
