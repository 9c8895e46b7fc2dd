"""The arrays of ordered work.

A partition is given to the kernel as a `Shard` of pointers in a table, so one compilation serves any number of them.
"""

from typing import Any, NamedTuple

import numpy as np

from bsp.jit import kernel
from bsp.jit.primitives import advance, borrow, member, pointer_like
from bsp.vertex.compiled.ordered.queue import BucketQueue

WAITING, REPEATS, BATCH, KEPT_ENTRIES, SENDERS, EDGES, TOUCHED, COUNTS = 0, 1, 2, 3, 4, 6, 8, 10
"""Positions in `Waiting.counts`. `SENDERS`, `EDGES` and `TOUCHED` have one for each direction."""


class Waiting(NamedTuple):
    """One partition's inbox."""

    best: Any
    """The best message that each vertex has had."""
    present: Any
    """Whether it has yet to run on that message."""
    indices: Any
    """The vertices for which that is so, unless they are in the queue."""
    batch: Any
    counts: Any


class Slots(NamedTuple):
    """One direction's slots."""

    best: Any
    unsent: Any
    """Whether the slot is in `touched`."""
    touched: Any
    marked: Any
    """All false, except while a dense batch is delivered."""
    size: int
    bounds: Any
    of_edges: Any
    """The slot at each edge's far end."""
    weights: Any


class Shard(NamedTuple):
    waiting: Waiting
    frame: Any
    slots: tuple[Slots, Slots]


class Team(NamedTuple):
    """The partitions that one call runs, which are those of consecutive peers."""

    table: np.ndarray
    first_peer: int
    size: int
    bounds: np.ndarray
    """The first vertex of each, and the end of the last."""
    queue: BucketQueue
    buffer_slots: Any
    buffer_messages: np.ndarray
    buffer_items: np.ndarray


@kernel
def enter(table: np.ndarray, position: int, shard: Shard) -> None:
    pointers = borrow(shard)
    pointer_like(table, pointers)[position] = pointers


def set_aside(waiting: Waiting, index: int) -> None:
    waiting.indices[waiting.counts[WAITING]] = index
    waiting.counts[WAITING] += 1


def waiting_of(shards: Any, position: int) -> Waiting:
    return member(advance(shards, position), 0)[0]


def item_of(position: int, index: int) -> Any:
    """A vertex in the queue: its shard and its index there."""
    return position << 32 | np.int64(index)


def place_of(item: int) -> tuple[int, int]:
    return item >> 32, item & 0xFFFFFFFF
