"""What the peers post to a host in one collective operation.

Each peer posts once to each host, and a host's peers share one board. So what has to be done for every sender is done
once, and a peer's Python at a barrier does not grow with the number of peers.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bsp.errors import ProgramError
from bsp.runtime import codec
from bsp.runtime.payload import Payload

T = TypeVar("T")


class Board:
    def __init__(self, posts: list[Payload], peers: int) -> None:
        """`posts` are in order of sender. The first message of each names the operation."""
        if len(posts) != peers or len({post.messages[0] for post in posts}) > 1:
            name = posts[0].message(0)
            raise ProgramError(f"every peer must take part in a collective operation, and not all called {name} here")
        self.posts = posts
        self._lock, self._built = threading.Lock(), dict[Any, Any]()

    def once(self, build: Callable[[list[Payload]], T]) -> T:
        """`build(posts)`, which the first peer to ask computes for all."""
        with self._lock:
            if build not in self._built:
                self._built[build] = build(self.posts)
            return self._built[build]

    def values(self) -> list[Any]:
        """The value that each peer posted. Those that a peer could change are its own copies."""
        shared = self.once(_unchangeable_values)
        return _values(self.posts) if shared is None else list(shared)

    def total(self) -> Any:
        total = self.once(_total)
        return total.copy() if isinstance(total, np.ndarray) else total


def _values(posts: list[Payload]) -> list[Any]:
    return [post.message(1) for post in posts]


def _total(posts: list[Payload]) -> Any:
    return sum(_values(posts))


def _unchangeable_values(posts: list[Payload]) -> tuple[Any, ...] | None:
    values = tuple(_values(posts))
    return values if codec.is_unchangeable(values) else None
