"""Opens remote images several at a time, since each request mostly waits."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

from coloc_dist.io import tree
from coloc_dist.io.names import role_of
from coloc_dist.io.storage import Blob, takes_many_requests
from coloc_dist.workers import REQUESTS_AT_ONCE

T = TypeVar("T")

_in_turn: ContextVar[tuple[str, Future[Blob] | None]] = ContextVar("in_turn", default=("", None))


def prefetching(things: Iterable[T], path_of: Callable[[T], str]) -> Iterator[T]:
    """Pass the things on. While it is one's turn, `open_blob` has its file ready."""
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:

        def start(thing: T) -> tuple[T, str, Future[Blob] | None]:
            path = path_of(thing)
            wanted = takes_many_requests(path) and role_of(path) == "image"
            return thing, path, pool.submit(tree.open_blob, path) if wanted else None

        started = map(start, things)
        coming = deque(islice(started, REQUESTS_AT_ONCE))
        while coming:
            thing, path, blob = coming.popleft()
            coming.extend(islice(started, 1))
            _in_turn.set((path, blob))
            try:
                yield thing
            finally:
                _in_turn.set(("", None))


def open_blob(path: str) -> Blob:
    ready, blob = _in_turn.get()
    return blob.result() if blob and ready == path else tree.open_blob(path)
