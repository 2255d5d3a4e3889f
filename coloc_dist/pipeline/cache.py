"""Which shard holds what, so that classes share what any of them has extracted."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from distributed import Future

from coloc_dist.pipeline.extraction import count_images
from coloc_dist.sources.items import Span
from coloc_dist.store.shards import Damaged, Shards
from coloc_dist.workers import request_each

Batch = list[tuple[str, Span]]


class Cache:
    """The client's index from a span's key to its shard, or to the task that is writing it."""

    def __init__(self, shards: Shards) -> None:
        self.shards = shards
        self._lock = threading.Lock()
        self._index: dict[str, str | Future] | None = None
        self._users: Counter[str] = Counter()

    def request(
        self, spans: Mapping[str, Span], size: int, submit: Callable[[Batch], Future]
    ) -> dict[str | Future, list[str]]:
        """The spans' keys by their shard or its task. What is new is submitted `size` at a time."""
        places: dict[str | Future, list[str]] = {}
        with self._lock:
            index = self._loaded()
            new = [(key, span) for key, span in spans.items() if not _is_usable(index.get(key))]
            for batch in _batches(new, size):
                index.update(dict.fromkeys((key for key, _ in batch), submit(batch)))
            for key in spans:
                places.setdefault(index[key], []).append(key)
        return places

    def written(self, keys: Iterable[str], shard: str) -> None:
        with self._lock:
            self._loaded().update(dict.fromkeys(keys, shard))

    def use(self, shards: Iterable[str]) -> None:
        with self._lock:
            self._users.update(shards)

    def release(self, shards: Iterable[str]) -> set[str]:
        """Undo `use`, and return the shards that no class now uses."""
        released = set(shards)
        with self._lock:
            self._users -= Counter(released)
            return released - self._users.keys()

    def discard(self, shards: Iterable[str], keys: Iterable[str]) -> None:
        """Delete shards, and forget those of the keys that were in them."""
        shards = set(shards)
        with self._lock:
            index = self._loaded()
            for key in keys:
                if index.get(key) in shards:
                    del index[key]
        for shard in shards:
            self.shards.remove(shard)

    def _loaded(self) -> dict[str, str | Future]:
        """Read only when first needed: a run with nothing left to do never pays for it."""
        if self._index is None:
            names = self.shards.names()
            listed = zip(names, request_each(self._keys, names), strict=True)
            self._index = {key: shard for shard, keys in listed for key in keys}
        return self._index

    def _keys(self, shard: str) -> list[str]:
        with suppress(Damaged):
            return list(self.shards.entries(shard))
        return []


def _is_usable(place: str | Future | None) -> bool:
    if isinstance(place, Future):
        return place.status not in ("error", "cancelled")
    return place is not None


def _batches(spans: Batch, size: int) -> Iterator[Batch]:
    batch: Batch = []
    images = 0
    for key, span in spans:
        batch.append((key, span))
        images += count_images(span)
        if images >= size:
            yield batch
            batch, images = [], 0
    if batch:
        yield batch
