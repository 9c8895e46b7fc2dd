"""What has been built from an adjacency's edges, and is kept for later runs until the budget needs the room."""

import itertools
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from bsp.runtime.peer import Peer

T = TypeVar("T")
_clock = itertools.count()


@dataclass
class _Cached:
    value: Any
    last_used: int


class Cache:
    """Any thread may evict an entry at any time. That frees it once no run uses it."""

    def __init__(self, charge: Callable[[Any], None]) -> None:
        self._charge, self._entries = charge, dict[Hashable, _Cached]()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Hashable) -> Any:
        """The value, or None."""
        if (entry := self._entries.get(key)) is None:
            return None
        entry.last_used = next(_clock)
        return entry.value

    def put(self, key: Hashable, value: T) -> T:
        self._charge(value)
        self._entries[key] = _Cached(value, next(_clock))
        return value

    def built(self, key: Hashable, build: Callable[[], T]) -> T:
        value = self.get(key)
        return self.put(key, build()) if value is None else value

    async def built_together(self, peer: Peer, key: Hashable, build: Callable[[], Awaitable[T]]) -> T:
        """For a `build` that holds barriers. After an eviction or a failed run, only some peers may have the value."""
        value = self.get(key)
        if not await peer.total(value is None):
            return value
        del value
        self.evict(key)
        return self.put(key, await build())

    def evict(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def last_uses(self) -> dict[Hashable, int]:
        return {key: entry.last_used for key, entry in self._entries.copy().items()}
