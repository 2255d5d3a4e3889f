"""How recipes, model and solver spread work without knowing where it runs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
"""The environment of a process that has one core: idle threads of a BLAS spin as it loads."""


class Workers(Protocol):
    """Applies a module-level function along `columns`, in order; `shared` goes to every call."""

    def map(self, function: Callable[..., T], *columns: Iterable[Any], **shared: Any) -> list[T]:
        """Return the results."""

    def imap(
        self, function: Callable[..., T], *columns: Iterable[Any], **shared: Any
    ) -> Iterator[T]:
        """Yield each result as soon as it and those before it are there."""

    def persist(
        self, function: Callable[..., T], *columns: Iterable[Any], **shared: Any
    ) -> list[T]:
        """Leave the results where they were made, and return opaque handles.

        A handle may only be passed back, as an element of a column or as a shared value.
        """


class Inline:
    """Workers that are this process."""

    def imap(
        self, function: Callable[..., T], *columns: Iterable[Any], **shared: Any
    ) -> Iterator[T]:
        return (function(*row, **shared) for row in zip(*columns, strict=True))

    def map(self, function: Callable[..., T], *columns: Iterable[Any], **shared: Any) -> list[T]:
        return list(self.imap(function, *columns, **shared))

    persist = map


INLINE = Inline()


def chunks(things: Sequence[T], size: int) -> list[Sequence[T]]:
    return [things[start : start + size] for start in range(0, len(things), size)]
