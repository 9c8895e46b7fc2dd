"""A peer program's view of its part of the graph, and the collective operations over all the parts."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.graph.arrays import read_only
from bsp.graph.budget.storage import Storage
from bsp.graph.building import assembly, shuffling
from bsp.graph.building.batches import Columns, EdgeBatch, Ids
from bsp.graph.edges import repeats, reversing, rows
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.gathering import gathered
from bsp.graph.edges.repeats import Merge
from bsp.graph.host_partition import HostPartition
from bsp.graph.mirrors import Mirrors
from bsp.graph.numbers import NO_VERTEX, number_type, require_numbers
from bsp.graph.partition_data import PartitionData
from bsp.runtime.host import HostPeer
from bsp.runtime.peer import Peer

T = TypeVar("T")


class Partition:
    """The part of a graph that one peer owns: the vertices numbered `first:first + size`, and their edges.

    A vertex's *number* is its id's position among all ids in sorted order, and its *local index* is `number - first`.
    Each `async` method holds barriers, so all peers must await the same ones in the same order.

    Example:
        >>> async def in_degrees(peer):
        ...     edges = peer.partition.edges
        ...     edges_to_slot = np.bincount(edges.slots, minlength=len(edges.slot_numbers))
        ...     return {"in_degree": await peer.partition.sum_slots(edges, edges_to_slot)}
        >>> graph.compute(in_degrees).to_dict()
        {'a': 1, 'b': 1, 'c': 2, 'd': 0}
    """

    def __init__(self, peer: "GraphPeer", data: PartitionData) -> None:
        self._peer, self._data = peer, data
        self.bounds: np.ndarray = read_only(data.bounds)
        """Shape `(peers + 1,)`: peer p owns the numbers `bounds[p]:bounds[p + 1]`."""
        self.first: int = int(self.bounds[peer.index])
        """The number of the first vertex here."""
        self.size: int = int(self.bounds[peer.index + 1]) - self.first
        """How many vertices are here."""
        self.num_vertices: int = int(self.bounds[-1])
        """How many the whole graph has."""
        self.undirected: bool = data.undirected
        """Whether every edge is stored in both directions."""
        self.ids: pa.Array = data.ids
        """Shape `(size,)`: the id of each vertex here."""
        self.edges: Adjacency = data.edges
        """The edges that leave the vertices here, in input order."""
        self.number_type: str = number_type(self.num_vertices)
        """The narrowest NumPy type that holds every vertex number."""

    @property
    def numbers(self) -> np.ndarray:
        """Shape `(size,)`: the number of each vertex here, in a new array."""
        return np.arange(self.first, self.first + self.size)

    @property
    def columns(self) -> dict[str, pa.Array]:
        """The values that the input gave the vertices here, by name, each of shape `(size,)`."""
        return self._data.columns

    @property
    def host_rows(self) -> slice:
        """The vertices here, among those of the `HostPartition`."""
        start = self.first - int(self.bounds[self._peer._host_peers.start])
        return slice(start, start + self.size)

    def owner(self, numbers: np.ndarray) -> np.ndarray:
        """Find the peer that owns each vertex.

        Args:
            numbers: Shape `(n,)`: vertex numbers.

        Returns:
            Shape `(n,)`: peer indices.
        """
        numbers = np.ascontiguousarray(numbers, np.int64)
        self.require_numbers(numbers)
        return arrays.owners(self.bounds[1:-1], numbers)

    def require_numbers(self, numbers: np.ndarray) -> None:
        """Raise `ProgramError` unless each is the number of a vertex.

        Args:
            numbers: Shape `(n,)`.
        """
        require_numbers(numbers, self.num_vertices)

    def empty(self, shape: int | tuple[int, ...], dtype: Any, purpose: str) -> np.ndarray:
        """Allocate a large array, which counts against the memory budget until it is freed.

        If there is no room, what is cached gives way. If that is not enough, a `BspError` gives the figures.

        Args:
            shape: As for `np.empty`.
            dtype: As for `np.empty`.
            purpose: What it is for, as the subject of "would need".

        Returns:
            The array.
        """
        return self.edges._storage.in_memory(shape, dtype, purpose)

    def require_memory(self, size: float, purpose: str) -> None:
        """Refuse as `empty` does, for memory that a kernel or a library is about to allocate. Nothing is charged.

        Args:
            size: How many bytes the program is about to allocate, besides a few arrays with a value for each vertex.
            purpose: What they are for, as the subject of "would need".
        """
        self.edges._storage.require(size, purpose)

    async def derived(self, build: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Like `Adjacency.derived` for the graph's edges, where building the value takes barriers.

        Args:
            build: Awaited as `build(peer, *arguments)`, on all peers if any lacks its value.
            arguments: A value is kept for each set of these.

        Returns:
            What `build` returned.
        """
        key = self.edges._key_of(build, arguments)

        async def built() -> tuple[T]:
            return (await build(self._peer, *arguments),)

        (value,) = await self.edges._cache.built_together(self._peer, key, built)
        self.edges._note_built(key, build)
        return value

    async def on_host(self, program: Callable[..., Awaitable[T]], edges: Adjacency, *arguments: Any) -> T:
        """Have each host run a program once, for all its partitions together.

        Args:
            program: Awaited as `program(host, *arguments)`, where `host` is a `HostPartition`.
            edges: This partition's part of the host's edges.
            arguments: Those of the host's first peer are used.

        Returns:
            What the program returned, which the host's peers share.
        """

        async def joint(host: HostPeer, parts: list[Adjacency]) -> T:
            return await program(HostPartition(host, self.bounds, parts), *arguments)

        return await self._peer._jointly(joint, edges)

    async def in_edges(self) -> Adjacency:
        """Get the edges that enter the vertices here. They are built at the first call.

        Returns:
            A row for each vertex here, in which the sources ascend.
        """
        if self.undirected:
            return self.edges
        return await self.edges._cache.built_together(self._peer, "in-edges", self._in_edges)

    async def simple_edges(self) -> Adjacency:
        """Get each vertex's distinct neighbours in either direction, without itself. They are built at the first call.

        Returns:
            A sorted row for each vertex here. Its `weights` are bits: 1 if an edge leads to that neighbour, and 2 if
            one comes from it.
        """
        return await self.edges._cache.built_together(self._peer, "simple edges", self._simple_edges)

    async def all_edges(self, edges: Adjacency) -> Adjacency:
        """Get the whole graph's edges, so that the peers can share out searches or other tasks in place of vertices.

        Each host holds one copy, in memory or past the budget on disk.

        Args:
            edges: Any of this partition's adjacencies. Its edge columns are left out.

        Returns:
            A row and a slot for each vertex of the graph, by number. It has no `mirrors`.
        """
        return edges.bare(weights=True) if self._peer.count == 1 else await self._peer._jointly(gathered, edges)

    def without_repeats(self, edges: Adjacency, weights: Merge, loops: bool = False) -> Adjacency:
        """Drop the loops, and merge the edges that have the same source and target, as `Graph.simple` does.

        Args:
            edges: Any of this partition's adjacencies.
            weights: How the weights of repeats are merged.
            loops: Whether loops stay, and are merged like other edges.

        Returns:
            The first of each edge's copies, with the same rows and slots.
        """
        return repeats.merged(edges, None if loops else self.own_slots(edges).start, weights)

    def own_slots(self, edges: Adjacency) -> slice:
        """Find the slots that stand for the vertices here.

        Args:
            edges: Any of this partition's adjacencies.

        Returns:
            A range of `size` slots, in order of local index.
        """
        return edges.slots_owned_by(self._peer.index)

    async def per_slot(self, edges: Adjacency, values: "np.ndarray | pa.Array") -> Any:
        """Get the values of all neighbours, wherever they are. It is short for `edges.mirrors(peer).broadcast`.

        The value at the far end of each edge is then `result[edges.slots]`.

        Args:
            edges: Whose neighbours are wanted.
            values: Shape `(size, ...)`, in NumPy or Arrow: a row for each vertex here.

        Returns:
            Shape `(slots, ...)`, in the same library: a row for each slot of `edges`.
        """
        return await edges.mirrors(self._peer).broadcast(values)

    async def sum_slots(self, edges: Adjacency, values: np.ndarray) -> np.ndarray:
        """Add up, at each vertex's owner, what every peer has for that vertex. It is short for `Mirrors.reduce`.

        Args:
            edges: Whose slots the values belong to.
            values: Shape `(slots,)`: a number for each slot of `edges`.

        Returns:
            Shape `(size,)`: the sum for each vertex here.
        """
        return await edges.mirrors(self._peer).reduce(values, "sum")

    async def fetch(self, values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Get the values of any vertices from their owners, by `Mirrors.of` and `broadcast`.

        Args:
            values: Shape `(size, ...)`: a row for each vertex here, for other peers to ask for.
            numbers: Shape `(n,)`: the vertices that this peer wants.

        Returns:
            Shape `(n, ...)`: their rows.
        """
        mirrors, slots = await Mirrors.of(self._peer, numbers, self.bounds)
        return self._spread(await mirrors.broadcast(values), slots, "the values of other vertices")

    async def ids_of(self, numbers: np.ndarray) -> pa.Array:
        """Translate the numbers of any vertices to their ids.

        Args:
            numbers: Shape `(n,)`.

        Returns:
            Shape `(n,)`, with null for `NO_VERTEX`.
        """
        numbers = np.asarray(numbers)
        present = None if numbers.min(initial=0) > NO_VERTEX else numbers != NO_VERTEX
        wanted = numbers if present is None else numbers[present]
        if (first_id := await self._first_of_consecutive_ids()) is None:
            mirrors, slots = await Mirrors.of(self._peer, wanted, self.bounds)
            ids = self._spread(await mirrors.broadcast(self.ids), slots, "the vertices' ids")
        else:
            self.require_numbers(wanted)
            out = self.empty(len(wanted), np.int64, "the vertices' ids")
            ids = arrays.to_arrow(np.add(wanted, first_id, out=out, dtype=np.int64, casting="unsafe"))
        return ids if present is None else arrays.scattered(ids, present)

    async def numbers_of(self, ids: "Ids | Sequence[int | str]") -> np.ndarray:
        """Translate the ids of any vertices to their numbers. An integer and its spelling are the same id.

        Args:
            ids: A list or an array of `n` ids.

        Returns:
            Shape `(n,)`, with `NO_VERTEX` for an unknown id.
        """
        wanted, possible = self._data.comparable(ids)
        asked = await self._peer.request(self._data.owners_of(wanted), wanted)
        (numbers,) = await asked.reply(self._data.numbers_here(asked.columns[0], self.first))
        return np.where(possible, numbers, NO_VERTEX)

    async def _first_of_consecutive_ids(self) -> np.int64 | None:
        """The least id, if they are integers without gaps. Then nobody need be asked for one."""
        ends: tuple[Any, ...] = (None,)
        if self.ids.type == pa.int64():
            ids = arrays.to_numpy(self.ids)
            ends = (int(ids[0]) - self.first, int(ids[-1]) - self.first - self.size + 1) if self.size else ()
        offsets = set().union(*await self._peer.all_gather(ends))
        return np.int64(offsets.pop()) if len(offsets) == 1 and None not in offsets else None

    def _spread(self, values: Any, slots: np.ndarray, purpose: str) -> Any:
        """`values[slots]`, within the budget: a few long texts may be wanted very often."""
        size = values.nbytes / max(len(values), 1) * len(slots)
        if isinstance(values, pa.Array) and arrays.is_text(values.type):
            rows.count(read_only(slots), uses := np.zeros(len(values), rows.counter_type(len(slots))))
            size = 8 * len(slots) + int(arrays.text_lengths(values).astype(np.int64) @ uses.astype(np.int64))
        return self.edges._storage.made(size, purpose, functools.partial(arrays.take, values, slots))

    async def _in_edges(self) -> Adjacency:
        weight_type = None if self.edges.weights is None else np.float64
        storage = self.edges._storage.beside(self.edges.slots.nbytes * (2 if weight_type is None else 6))
        reverse = reversing.mirrored_batches if storage.spills else reversing.reversed_batches
        batches = list(map(storage.stored_batch, reverse(self.first, self.edges, self.number_type)))
        return await self._assembled(batches, weight_type, self.edges.columns, storage)

    async def _simple_edges(self) -> Adjacency:
        into = self.edges if self.undirected else self.edges._cache.get("in-edges")
        if await self._peer.total(into is None):  # then they are not kept
            into = await self._in_edges()
        batches = [reversing.simple_batch(self.first, self.edges, into, self.number_type)]
        del into
        return await self._assembled(batches, np.uint8, {}, self.edges._storage.beside(5 * len(batches[0].targets)))

    async def _assembled(
        self, batches: list[EdgeBatch], weight_type: type | None, columns: Columns, storage: Storage
    ) -> Adjacency:
        cuts, extent = self.bounds[1:-1], assembly.Extent(0, self.num_vertices)
        batches = await shuffling.send_to_owners(self._peer, batches, cuts, storage)
        assembled = await assembly.assemble(
            self._peer, batches, [self.numbers], cuts, extent, weight_type, columns, storage
        )
        return assembled.edges


GraphPeer = Peer[Partition]
