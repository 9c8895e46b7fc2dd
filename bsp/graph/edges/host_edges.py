"""The edges of all a host's partitions as one graph, whose far ends are the host's slots and not each partition's."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bsp.errors import BspError
from bsp.graph import arrays
from bsp.graph.budget.storage import Storage
from bsp.graph.edges.adjacency import Adjacency
from bsp.runtime.host import HostPeer

T = TypeVar("T")
Parts = Sequence[Adjacency]
"""One direction's edges in each of the host's partitions."""
MOST_SLOTS = 2**31


class SlotSpace(NamedTuple):
    first: int
    size: int
    """The host's own vertices, which are its first slots."""
    remote: np.ndarray
    """The numbers of the other vertices that its edges lead to."""
    block_bits: int
    """Threads write whole blocks of 2**block_bits words. A small host has smaller ones, so that it has enough."""

    @property
    def block_size(self) -> int:
        return 64 << self.block_bits

    @property
    def stride(self) -> int:
        """The slot of the first remote vertex."""
        return self.in_whole_blocks(max(self.size, 1))

    @property
    def slot_count(self) -> int:
        return self.stride + len(self.remote) if len(self.remote) else self.size

    def in_whole_blocks(self, slots: int) -> int:
        return -(-slots // self.block_size) * self.block_size

    def slots_of(self, numbers: np.ndarray) -> np.ndarray:
        """For ascending numbers, all of which have slots."""
        slots = np.subtract(numbers, self.first, dtype=np.uint32, casting="unsafe")
        low, high = np.searchsorted(numbers, [self.first, self.first + self.size])
        for others in slice(low), slice(high, None):
            slots[others] = self.stride + np.searchsorted(self.remote, numbers[others])
        return slots

    def numbers_of(self, slots: np.ndarray) -> np.ndarray:
        numbers, is_remote = slots + np.int64(self.first), slots >= self.stride
        numbers[is_remote] = self.remote[slots[is_remote] - self.stride]
        return numbers


class HostEdges:
    def __init__(self, host: HostPeer, bounds: np.ndarray, out_edges: Parts, broadcasts: Sequence[Parts]) -> None:
        """`bounds` are those of all partitions, and `broadcasts` the edges of each direction that is sent along."""
        peers = host.layout.peers_of(host.index)
        self._host, self.first, self.broadcasts = host, int(bounds[peers.start]), broadcasts
        self.bounds = bounds[peers.start : peers.stop + 1] - self.first
        """Of this host's partitions, as indices."""
        self.first_peer = peers.start
        self.is_whole_graph, self._storage = host.count == 1, out_edges[0]._storage
        # An adjacency in its own cache would outlive its graph, so the cache has arrays alone, under tokens.
        self._cache = out_edges[0]._cache
        self._space_key = () if self.is_whole_graph else frozenset(map(_tokens, broadcasts))
        self.space = self.cached("slots", [], self._slot_space)

    def cached(self, name: Any, sides: Sequence[Parts], build: Callable[[], T]) -> T:
        """What depends on the edges of these sides, and on the slots."""
        return self._cache.built(self._key(name, sides), build)

    def built(self, name: Any, sides: Sequence[Parts]) -> Any:
        """What `cached` holds, or None."""
        return self._cache.get(self._key(name, sides))

    def has_slots_of(self, parts: Parts) -> bool:
        """Whether the slots are those that these edges alone would need."""
        return self.is_whole_graph or self._space_key == {_tokens(parts)}

    def in_parallel(self, function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        tasks = [functools.partial(function, *each) for each in zip(*arguments, strict=True)]
        return self._host.threads.run(tasks, is_step=False)

    def storage_for(self, size: float) -> Storage:
        """For a layout of this many bytes. Each partition has its own share of the budget."""
        return self._storage.beside(size / (len(self.bounds) - 1))

    def offsets(self, parts: Parts) -> np.ndarray:
        def joined() -> np.ndarray:
            offsets, first_edges = np.empty(self.space.size + 1, np.int64), edge_bounds(parts)
            for part, first, first_edge in zip(parts, self.bounds, first_edges, strict=False):
                np.add(part.offsets, first_edge, out=offsets[first : first + len(part.offsets)])
            return offsets

        return parts[0].offsets if len(parts) == 1 else self.cached("offsets", [parts], joined)

    def ends(self, parts: Parts) -> np.ndarray:
        """The slot at each edge's far end."""

        def joined() -> np.ndarray:
            bounds = edge_bounds(parts)
            ends = self.storage_for(4 * bounds[-1]).empty(bounds[-1], np.uint32)
            self.in_parallel(translate, parts, np.split(ends, bounds[1:-1]))
            return ends

        def translate(part: Adjacency, out: np.ndarray) -> None:
            arrays.gathered(self.space.slots_of(part.slot_numbers), part.slots, out)

        return parts[0].slots if len(parts) == 1 and self.is_whole_graph else self.cached("ends", [parts], joined)

    def _key(self, name: Any, sides: Sequence[Parts]) -> tuple[Any, ...]:
        return name, self._space_key, *map(_tokens, sides)

    def _slot_space(self) -> SlotSpace:
        size = int(self.bounds[-1])
        outside: list[np.ndarray] = []
        for part in (part for parts in self.broadcasts for part in parts):
            low, high = np.searchsorted(part.slot_numbers, [self.first, self.first + size])
            outside += part.slot_numbers[:low], part.slot_numbers[high:]
        remote = arrays.distinct(arrays.joined(outside))
        space = SlotSpace(self.first, size, remote, min(max(((size + len(remote)) // 64).bit_length() - 9, 0), 6))
        if space.stride + len(remote) > MOST_SLOTS:
            raise BspError(
                f"one host would refer to {space.slot_count:,} vertices, and at most 2**31 fit: lower --threads"
            )
        return space


def edge_bounds(parts: Parts) -> np.ndarray:
    """Where each partition's edges begin among the host's, and their total."""
    return np.cumsum([0, *(part.count for part in parts)])


def _tokens(parts: Parts) -> tuple[object, ...]:
    return tuple([part._token for part in parts])
