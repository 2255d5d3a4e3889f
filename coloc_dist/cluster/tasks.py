"""`Workers` on a Dask cluster."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import cv2
from distributed import Client, Future
from threadpoolctl import threadpool_limits

T = TypeVar("T")


@dataclass(frozen=True)
class DaskWorkers:
    """Every input travels in the graph, so Dask can recompute whatever a dead worker held."""

    client: Client
    priority: int = 0

    def submit(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Future:
        name = getattr(function, "__name__", type(function).__name__).strip("_")
        key = f"{name}-{uuid.uuid4().hex}"
        return self.client.submit(_call, function, args, kwargs, key=key, priority=self.priority)

    def persist(
        self, function: Callable[..., T], *columns: Iterable[Any], **shared: Any
    ) -> list[Any]:
        return [self.submit(function, *row, **shared) for row in zip(*columns, strict=True)]

    def imap(
        self, function: Callable[..., T], *columns: Iterable[Any], **shared: Any
    ) -> Iterator[T]:
        return (future.result() for future in self.persist(function, *columns, **shared))

    def map(self, function: Callable[..., T], *columns: Iterable[Any], **shared: Any) -> list[T]:
        return self.client.gather(self.persist(function, *columns, **shared))


def _call(function: Callable[..., T], args: tuple, kwargs: dict[str, Any]) -> T:
    _use_one_thread()
    cv2.ipp.setUseIPP(False)  # its rounding depends on where an array lies in memory; per thread
    return function(*args, **kwargs)


@cache
def _use_one_thread() -> None:
    """The cluster has a task for each core. One thread also fixes the order of BLAS's sums."""
    import scipy.linalg  # noqa: F401  (loads its own BLAS, which must be there to be limited)

    cv2.setNumThreads(1)
    threadpool_limits(1)
