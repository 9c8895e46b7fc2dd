"""Combines what the peers of one host send to a peer of another, so that each vertex gets one message over the network.

The bytes between hosts then follow the number of hosts, and not the number of partitions (as in Zhu et al., "Gemini",
2016). The messages are folded into an array with a place for each of the receiver's vertices.
"""

from typing import Any, NamedTuple

import numpy as np

from bsp.graph.vectors import read_only
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.channel import SCAN_SHARE
from bsp.vertex.compiled.inboxes import filled, fold_kernel
from bsp.vertex.compiled.specialisation import Specialisation

LEAST_MESSAGES = 1000
"""Fewer cost more time to combine than to send."""


class Post(NamedTuple):
    """Messages from one peer to another."""

    sender: int
    indices: Any
    """The receivers' local indices: as uint32, or once combined as a bitmap."""
    messages: np.ndarray
    runs: np.ndarray | None = None
    direction: int | None = None
    """If given, each slot of this direction has a message. The receiver knows their indices, which need not travel."""


class Combining:
    def __init__(self, special: Specialisation, bounds: np.ndarray) -> None:
        self._special, self._bounds, self._fold_in = special, bounds, fold_kernel(special)

    def combined(self, owner: int, posts: list[Post]) -> list[Post]:
        """What goes over the network in place of `posts`. Several receivers' may be combined at once, on threads."""
        size, count = int(self._bounds[owner + 1] - self._bounds[owner]), sum(len(post.indices) for post in posts)
        if count < max(LEAST_MESSAGES, SCAN_SHARE * size) or (len(posts) == 1 and posts[0].direction is not None):
            return [post if post.direction is None else post._replace(indices=None) for post in posts]
        values, present = filled(size, self._special), np.zeros(size, bool)
        for post in posts:
            self._fold_in(read_only(post.indices), read_only(post.messages), raw_bytes(values), present)
        return [Post(posts[0].sender, np.packbits(present), raw_bytes(values.take(np.flatnonzero(present))))]


def unpacked(indices: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(indices).view(bool)).astype(np.uint32) if indices.itemsize == 1 else indices
