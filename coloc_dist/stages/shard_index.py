"""Which shard holds what, so that classes share what any of them has extracted."""

import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from coloc_dist.store.shards import Shards


class ShardIndex:
    """From a span's key to its shard. The classes of a run share one, each from its own thread."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._loaded = False
        self._shard_of: dict[str, str] = {}
        self._keys_in: dict[str, list[str]] = {}
        self._claimed: set[str] = set()
        self._used_by: dict[str, set[str]] = {}

    @contextmanager
    def claim(self, shards: Shards, keys: Iterable[str]) -> Iterator[list[str]]:
        """The keys that are neither stored nor being extracted. The caller extracts them."""
        with self._changed:
            if not self._loaded:  # only now: a run with nothing to extract never pays for it
                for shard, stored in shards.span_keys().items():
                    self.add(shard, stored)
                self._loaded = True
            own = [key for key in keys if key not in self._shard_of and key not in self._claimed]
            self._claimed.update(own)
        try:
            yield own
        finally:
            with self._changed:
                self._claimed.difference_update(own)
                self._changed.notify_all()

    def add(self, shard: str, keys: Collection[str]) -> None:
        self._keys_in[shard] = list(keys)
        self._shard_of.update(dict.fromkeys(keys, shard))

    def find(self, label: str, keys: Collection[str]) -> dict[str, str]:
        """Wait for other classes' claims, and return the shard of each key that has one."""
        with self._changed:
            self._changed.wait_for(lambda: self._claimed.isdisjoint(keys))
            found = {key: self._shard_of[key] for key in keys if key in self._shard_of}
            self._used_by.setdefault(label, set()).update(found.values())
        return found

    def used_by(self, label: str) -> set[str]:
        return set(self._used_by.get(label, ()))

    def release(self, label: str, shards: Iterable[str] = ()) -> set[str]:
        """A class has ended. Return those of `shards` that no running class uses."""
        with self._changed:
            self._used_by.pop(label, None)
            return set(shards).difference(*self._used_by.values())

    def discard(self, shards: Shards, names: Collection[str]) -> None:
        with self._changed:
            for shard in names:
                for key in self._keys_in.pop(shard, ()):
                    if self._shard_of.get(key) == shard:
                        del self._shard_of[key]
        for shard in names:
            shards.remove(shard)
