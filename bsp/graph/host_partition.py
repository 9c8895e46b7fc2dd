"""A host's partitions as one, for an algorithm whose threads share arrays in place of exchanging values."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from bsp.graph.arrays import read_only
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.host_edges import HostEdges
from bsp.graph.mirrors import Mirrors
from bsp.runtime.host import HostPeer
from bsp.runtime.peer import Peer

T = TypeVar("T")


class HostPartition:
    """All the partitions of one host, as a program of `Partition.on_host` sees them.

    The host's vertices are its first `size` slots, in order. The other hosts' vertices that its edges lead to have the
    slots from `first_mirror` on. So with one host a slot is a vertex number, and there are no mirrors.

    Example:
        >>> @bsp.kernel
        ... def count(slots, counts):
        ...     for slot in slots:
        ...         bsp.atomic_add(counts, slot, 1)
        >>> async def count_on_host(host):
        ...     counts = np.zeros(host.slot_count, np.int64)
        ...     host.parallel(lambda some: count(some, counts), np.array_split(host.slots, host.threads))
        ...     from_others = await (await host.mirrors()).reduce(counts[host.first_mirror :], "sum")
        ...     return counts[: host.size] + from_others
        >>> async def in_degrees(peer):
        ...     counts = await peer.partition.on_host(count_on_host, peer.partition.edges)
        ...     return {"in_degree": counts[peer.partition.host_rows]}
        >>> graph.compute(in_degrees).to_dict()
        {'a': 1, 'b': 1, 'c': 2, 'd': 0}
    """

    def __init__(self, host: HostPeer, bounds: np.ndarray, parts: list[Adjacency]) -> None:
        self._edges = HostEdges(host, bounds, parts, [parts])
        self.peer: Peer = host
        """The host as a peer, whose `index` and `count` are of hosts. It has no `partition`."""
        self.bounds: np.ndarray = bounds[host.layout.bounds]
        """Shape `(hosts + 1,)`: host h owns the numbers `bounds[h]:bounds[h + 1]`."""
        self.first: int = self._edges.first
        """The number of the first vertex here."""
        self.size: int = self._edges.space.size
        """How many vertices are here."""
        self.first_mirror: int = self._edges.space.stride if host.count > 1 else self.size
        """The slot of the first of other hosts' vertices. Any between `size` and this one are unused."""
        self.slot_count: int = self.first_mirror + len(self._edges.space.remote)
        """How many slots there are."""
        self.threads: int = host.team.size
        """How many tasks `parallel` runs at once."""
        self.parts: list[Adjacency] = parts
        """The edges that each partition gave, which still have that partition's own slots."""
        self.part_rows: list[slice] = list(itertools.starmap(slice, itertools.pairwise(self._edges.bounds.tolist())))
        """For each of those, its vertices among the host's."""

    @property
    def offsets(self) -> np.ndarray:
        """Shape `(size + 1,)`: the edges of vertex i here are `offsets[i]:offsets[i + 1]`."""
        return read_only(self._edges.offsets(self.parts))

    @property
    def slots(self) -> np.ndarray:
        """Shape `(edges,)`: the host's slot at each edge's far end. This copy of the parts is kept for later runs."""
        return read_only(self._edges.ends(self.parts))

    def slots_of(self, part: Adjacency) -> np.ndarray:
        """Translate a part's slots, so that its edges can be read where they are.

        Args:
            part: One of `parts`.

        Returns:
            The host's slot for each of the part's, in a new array.
        """
        return self._edges.space.slots_of(part.slot_numbers)

    async def mirrors(self) -> Mirrors:
        """Get the way to the other hosts' vertices. All hosts must ask together.

        Returns:
            Mirrors whose slot i is the host's slot `first_mirror + i`, and whose peers are hosts.
        """
        return await Mirrors._of_distinct(self.peer, self._edges.space.remote, self.bounds)

    def parallel(self, function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        """Like `map`, on the host's threads. They gain only while `function` is in a kernel, or in NumPy.

        Args:
            function: Called once for each task.
            arguments: For each of its parameters, a value for each task.

        Returns:
            What each call returned, in order.
        """
        return self._edges.in_parallel(function, *arguments)

    def empty(self, shape: int | tuple[int, ...], dtype: Any, purpose: str) -> np.ndarray:
        """Allocate an array within the memory budget.

        Args:
            shape: As for `Partition.empty`.
            dtype: As for `Partition.empty`.
            purpose: As for `Partition.empty`.

        Returns:
            The array.
        """
        return self.parts[0]._storage.in_memory(shape, dtype, purpose)
