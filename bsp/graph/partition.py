"""A peer program's view of its part of the graph, and the collective operations over all the parts."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.errors import ProgramError
from bsp.graph import arrays
from bsp.graph.arrays import read_only
from bsp.graph.budget import memory
from bsp.graph.budget.storage import Storage
from bsp.graph.building import assembly, shuffling, splitters
from bsp.graph.building.batches import Columns, EdgeBatch, Ids
from bsp.graph.edges import reversing
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.ids import id_index
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition_data import PartitionData, held_bytes
from bsp.runtime import exchange
from bsp.runtime.peer import Peer

_SIMPLE_EDGE_BYTES = 24
"""At the peak of building them, for each out-edge."""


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
        self.edges: Adjacency = data.edges["out"]
        """The edges that leave the vertices here, in input order."""

    @property
    def numbers(self) -> np.ndarray:
        """Shape `(size,)`: the number of each vertex here, in a new array."""
        return np.arange(self.first, self.first + self.size)

    @property
    def columns(self) -> dict[str, pa.Array]:
        """The values that the input gave the vertices here, by name, each of shape `(size,)`."""
        return self._data.columns

    def owner(self, numbers: np.ndarray) -> np.ndarray:
        """Find the peer that owns each vertex.

        Args:
            numbers: Shape `(n,)`: vertex numbers.

        Returns:
            Shape `(n,)`: peer indices.
        """
        numbers = np.ascontiguousarray(numbers, np.int64)
        self.require_numbers(numbers)
        return splitters.owners(self.bounds[1:-1], numbers)

    def require_numbers(self, numbers: np.ndarray) -> None:
        """Raise `ProgramError` unless each is the number of a vertex.

        Args:
            numbers: Shape `(n,)`.
        """
        if len(numbers) and not 0 <= numbers.min() <= numbers.max() < self.num_vertices:
            wrong = numbers[(numbers < 0) | (numbers >= self.num_vertices)][0]
            raise ProgramError(f"there is no vertex number {wrong}: the graph has {self.num_vertices} vertices")

    def require_memory(self, size: float, purpose: str) -> None:
        """Refuse to go on, with a `BspError` that gives the figures, unless this peer's share of the budget has room.

        Args:
            size: How many bytes the program is about to allocate, besides a few arrays with a value for each vertex.
            purpose: What they are for, as the subject of "would need".
        """
        run = memory.needs(self.size, len(self.edges.slot_numbers), 0)[0]
        self.edges._storage.require(run / 2 + size, purpose)

    async def in_edges(self) -> Adjacency:
        """Get the edges that enter the vertices here. They are built at the first call.

        Returns:
            A row for each vertex here, in which the sources ascend.
        """
        if not self.undirected and "in" not in self._data.edges:
            weight_type = None if self.edges.weights is None else np.float64
            storage = self.edges._storage.beside(self.edges.slots.nbytes * (2 if weight_type is None else 6))
            reverse = reversing.mirrored_batches if storage.spills else reversing.reversed_batches
            batches = list(map(storage.kept_batch, reverse(self.first, self.edges, self._number_type)))
            await self._build("in", batches, weight_type, self.edges.columns, storage)
        return self._data.edges.get("in", self.edges)

    async def simple_edges(self) -> Adjacency:
        """Get each vertex's distinct neighbours in either direction, without itself. They are built at the first call.

        Returns:
            A sorted row for each vertex here. Its `weights` are bits: 1 if an edge leads to that neighbour, and 2 if
            one comes from it.
        """
        if "simple" not in self._data.edges:
            self.require_memory(_SIMPLE_EDGE_BYTES * len(self.edges.slots), "each vertex's distinct neighbours")
            had_in_edges = "in" in self._data.edges
            batches = [reversing.simple_batch(self.first, self.edges, await self.in_edges(), self._number_type)]
            if not had_in_edges:
                self._data.edges.pop("in", None)
            await self._build("simple", batches, np.uint8, {}, self.edges._storage.beside(0))
        return self._data.edges["simple"]

    def own_slots(self, edges: Adjacency) -> slice:
        """Find the slots that stand for the vertices here.

        Args:
            edges: Any of this partition's adjacencies.

        Returns:
            A range of `size` slots, in order of local index.
        """
        return edges.slots_owned_by(self._peer.index)

    async def per_slot(self, edges: Adjacency, values: "np.ndarray | pa.Array") -> Any:
        """Get the values of all neighbours, wherever they are (a halo exchange).

        The value at the far end of each edge is then `result[edges.slots]`.

        Args:
            edges: Whose neighbours are wanted.
            values: Shape `(size, ...)`, in NumPy or Arrow: a row for each vertex here.

        Returns:
            Shape `(slots, ...)`, in the same library: a row for each slot of `edges`.
        """
        _require_rows(values, len(edges.offsets) - 1, "per_slot", "vertex here")
        is_arrow = isinstance(values, pa.Array)
        take, join = (arrays.take, pa.concat_arrays) if is_arrow else (operator.getitem, np.concatenate)
        wanted = [values if p == self._peer.index else take(values, rows) for p, rows in enumerate(edges.arrivals)]
        return join(await self._peer.all_to_all(wanted))

    async def sum_slots(self, edges: Adjacency, values: np.ndarray) -> np.ndarray:
        """Add up, at each vertex's owner, what every peer has for that vertex. It is the reverse of `per_slot`.

        Args:
            edges: Whose slots the values belong to.
            values: Shape `(slots,)`: a number for each slot of `edges`.

        Returns:
            Shape `(size,)`: the sum for each vertex here.
        """
        _require_rows(values, len(edges.slot_numbers), "sum_slots", "slot")
        totals = np.zeros(self.size, values.dtype)
        received = await self._peer.all_to_all(np.split(values, edges.slot_bounds[1:-1]))
        for indices, part in zip(edges.arrivals, received, strict=True):
            totals[indices] += part
        return totals

    async def fetch(self, values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Get the values of any vertices from their owners.

        Args:
            values: Shape `(size, ...)`: a row for each vertex here, for other peers to ask for.
            numbers: Shape `(n,)`: the vertices that this peer wants.

        Returns:
            Shape `(n, ...)`: their rows.
        """
        _require_rows(values, self.size, "fetch", "vertex here")
        requests, order = await self._request(np.asarray(numbers))
        answers = await exchange.transfer(self._peer, [[values[wanted]] for wanted in requests])
        if order is None:
            return np.concatenate([answer for (answer,) in answers])
        found = np.empty((len(numbers), *values.shape[1:]), values.dtype)
        found[order] = np.concatenate([answer for (answer,) in answers])
        return found

    async def ids_of(self, numbers: np.ndarray) -> pa.Array:
        """Translate the numbers of any vertices to their ids.

        Args:
            numbers: Shape `(n,)`.

        Returns:
            Shape `(n,)`, with null for `NO_VERTEX`.
        """
        present = numbers != NO_VERTEX
        wanted = np.asarray(numbers if present.all() else numbers[present])
        self.require_numbers(wanted)
        # Each distinct number is asked for once: a column of labels has few.
        index = id_index.index_for(0, self.num_vertices, len(wanted), self.edges._storage.budget)
        index.add(wanted := wanted.astype(self._number_type))
        requests, _ = await self._request(index.sort())
        ids = await self._peer.all_to_all([arrays.take(self.ids, rows) for rows in requests])
        return arrays.scattered(arrays.take(pa.concat_arrays(ids), index.positions(wanted)), present)

    async def numbers_of(self, ids: "Ids | Sequence[int | str]") -> np.ndarray:
        """Translate the ids of any vertices to their numbers. An integer and its spelling are the same id.

        Args:
            ids: A list or an array of `n` ids.

        Returns:
            Shape `(n,)`, with `NO_VERTEX` for an unknown id.
        """
        wanted, possible = self._data.comparable(ids)
        rows = np.flatnonzero(possible)
        by_owner = [piece for (piece,) in exchange.split(self._data.owners_of(wanted)[rows], self._peer.count, rows)]
        requests = await self._peer.all_to_all([arrays.take(wanted, piece) for piece in by_owner])
        answers = await self._peer.all_to_all([self._data.numbers_here(request, self.first) for request in requests])
        numbers = np.full(len(wanted), NO_VERTEX)
        numbers[np.concatenate(by_owner)] = np.concatenate(answers)
        return numbers

    async def _request(self, numbers: np.ndarray) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Send each number to its owner. Returns the local indices that each peer asks of this one, and the position
        in `numbers` of each answer that this one will get, unless they come in order."""
        if (numbers[:-1] <= numbers[1:]).all():
            self.require_numbers(np.append(numbers[:1], numbers[-1:]))
            wanted, order = np.split(numbers, np.searchsorted(numbers, self.bounds[1:-1])), None
        else:
            pieces = exchange.split(self.owner(numbers), self._peer.count, numbers, np.arange(len(numbers)))
            wanted, order = [some for some, _ in pieces], np.concatenate([rows for _, rows in pieces])
        requests = await exchange.transfer(self._peer, [[some] for some in wanted])
        return [some - self.first for (some,) in requests], order

    @property
    def _number_type(self) -> type:
        return np.int32 if self.num_vertices < 2**31 else np.int64

    async def _build(
        self, name: str, batches: list[EdgeBatch], weight_type: type | None, columns: Columns, storage: Storage
    ) -> None:
        # If only some peers finished, a later run would have the others wait at barriers that those never reach.
        self._peer._on_failure(functools.partial(self._data.edges.pop, name, None))
        cuts, extent = self.bounds[1:-1], assembly.Extent(0, self.num_vertices)
        batches = await shuffling.send_to_owners(self._peer, batches, cuts, storage)
        assembled = await assembly.assemble(
            self._peer, batches, [self.numbers], cuts, extent, weight_type, columns, storage
        )
        self._data.edges[name] = assembled.edges
        storage.budget.held[assembled.edges] = held_bytes(assembled.edges)


def _require_rows(values: "np.ndarray | pa.Array", count: int, method: str, owner: str) -> None:
    if len(values) != count:
        raise ProgramError(f"{method} takes a row for each {owner}, which makes {count}, and is given {len(values)}")


GraphPeer = Peer[Partition]
