"""One peer's part of a graph: a range of vertices, with their ids and edges."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from bsp.errors import ProgramError
from bsp.graph import arrays, assembly, simplifying, splitters
from bsp.graph.adjacency import Adjacency
from bsp.graph.batches import EdgeBatch, Ids
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.vectors import read_only
from bsp.runtime import exchange
from bsp.runtime.peer import Peer

if TYPE_CHECKING:
    from bsp.graph.text_ids import TextOrder

_SHORT_INTEGER = re.compile("0|[1-9][0-9]{0,17}")


@dataclass(eq=False)
class Resident:
    """What stays on a peer between runs."""

    ids: pa.Array
    bounds: np.ndarray
    id_splitters: pa.Array
    """The first id of each later peer, as far as there are vertices."""
    text_order: "TextOrder | None"
    undirected: bool
    edges: dict[str, Adjacency]
    columns: dict[str, pa.Array] = field(default_factory=dict)


class Partition:
    """The vertices numbered `first:first + size`. A vertex's number is its id's position in sorted order.

    Every peer must await the same coroutine methods in the same order, since each of them holds barriers.
    """

    def __init__(self, peer: Peer, resident: Resident) -> None:
        self._peer = peer
        self._resident = resident
        self.bounds = read_only(resident.bounds)
        """Peer p owns the numbers `bounds[p]:bounds[p + 1]`."""
        self.first = int(self.bounds[peer.index])
        self.size = int(self.bounds[peer.index + 1]) - self.first
        self.num_vertices = int(self.bounds[-1])
        self.undirected = resident.undirected
        self.ids = resident.ids
        """The id of each vertex here, as an Arrow array."""
        self.edges = resident.edges["out"]
        """The edges that leave the vertices here, in input order."""

    @property
    def numbers(self) -> np.ndarray:
        return np.arange(self.first, self.first + self.size)

    @property
    def columns(self) -> dict[str, pa.Array]:
        """The values that the input gave the vertices here."""
        return self._resident.columns

    def owner(self, numbers: np.ndarray) -> np.ndarray:
        """The peer that owns each vertex."""
        numbers = np.ascontiguousarray(numbers, np.int64)
        if len(numbers) and not 0 <= numbers.min() <= numbers.max() < self.num_vertices:
            wrong = numbers[(numbers < 0) | (numbers >= self.num_vertices)][0]
            raise ProgramError(f"there is no vertex number {wrong}: the graph has {self.num_vertices} vertices")
        return splitters.owners(self.bounds[1:-1], numbers)

    async def in_edges(self) -> Adjacency:
        """The edges that enter the vertices here, in order of source. Built at the first call."""
        if not self.undirected and "in" not in self._resident.edges:
            weight_type = None if self.edges.weights is None else np.float64
            await self._build("in", self._reversed_batches(), weight_type)
        return self._resident.edges.get("in", self.edges)

    async def simple_edges(self) -> Adjacency:
        """Each vertex's distinct neighbours in either direction, in order, without itself. Built at the first call.

        Its `weights` are not weights but bits: 1 if an edge leads to that neighbour, 2 if one comes from it, or both.
        """
        if "simple" not in self._resident.edges:
            had_in_edges = "in" in self._resident.edges
            batches = [simplifying.simple_batch(self.first, self.edges, await self.in_edges(), self._number_type)]
            if not had_in_edges:
                self._resident.edges.pop("in", None)
            await self._build("simple", batches, np.uint8)
        return self._resident.edges["simple"]

    def own_slots(self, edges: Adjacency) -> slice:
        """The slots of `edges` that stand for the vertices here, in their order."""
        return edges.slots_owned_by(self._peer.index)

    async def per_slot(self, edges: Adjacency, values: np.ndarray) -> np.ndarray:
        """From a value for each vertex here, the value of each slot of `edges`."""
        wanted = [values if p == self._peer.index else values[indices] for p, indices in enumerate(edges.arrivals)]
        return np.concatenate(await self._peer.all_to_all(wanted))

    async def sum_slots(self, edges: Adjacency, values: np.ndarray) -> np.ndarray:
        """From a value for each slot of `edges` on every peer, the sum for each vertex here."""
        totals = np.zeros(self.size, values.dtype)
        received = await self._peer.all_to_all(np.split(values, edges.slot_bounds[1:-1]))
        for indices, part in zip(edges.arrivals, received, strict=True):
            totals[indices] += part
        return totals

    async def fetch(self, values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """From a value for each vertex here, the values of the vertices `numbers`, wherever they are."""
        requests, order = await self._request(numbers)
        answers = await exchange.transfer(self._peer, [[values[wanted]] for wanted in requests])
        found = np.empty((len(numbers), *values.shape[1:]), values.dtype)
        found[order] = np.concatenate([answer for (answer,) in answers])
        return found

    async def ids_of(self, numbers: np.ndarray) -> pa.Array:
        """The ids of vertices anywhere; null for `NO_VERTEX`."""
        present = numbers != NO_VERTEX
        if self._resident.text_order is None:
            found = np.zeros(len(numbers), arrays.to_numpy(self.ids).dtype)
            found[present] = await self.fetch(arrays.to_numpy(self.ids), numbers[present])
            return arrays.to_arrow(found, present)
        distinct, places = np.unique(numbers[present], return_inverse=True)
        requests, _ = await self._request(distinct)
        texts = await self._peer.all_to_all([arrays.take(self.ids, wanted) for wanted in requests])
        indices = np.zeros(len(numbers), np.int64)
        indices[present] = places
        return pa.concat_arrays(texts).take(arrays.to_arrow(indices, present))

    async def numbers_of(self, ids: "Ids | Sequence[int | str]") -> np.ndarray:
        """The numbers of vertices anywhere; `NO_VERTEX` for an unknown id. An integer and its spelling are one id."""
        wanted, possible = self._comparable(ids)
        rows = np.flatnonzero(possible)
        by_owner = [piece for (piece,) in exchange.split(self._id_owners(wanted)[rows], self._peer.count, rows)]
        requests = await self._peer.all_to_all([arrays.take(wanted, piece) for piece in by_owner])
        answers = await self._peer.all_to_all([self._own_numbers(request) for request in requests])
        numbers = np.full(len(wanted), NO_VERTEX)
        numbers[np.concatenate(by_owner)] = np.concatenate(answers)
        return numbers

    async def _request(self, numbers: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Tell owners which vertices are wanted. Returns each peer's wishes, and where the answers will belong."""
        pieces = exchange.split(self.owner(numbers), self._peer.count, numbers, np.arange(len(numbers)))
        requests = await exchange.transfer(self._peer, [[wanted] for wanted, _ in pieces])
        return [wanted - self.first for (wanted,) in requests], np.concatenate([rows for _, rows in pieces])

    def _comparable(self, ids: "Ids | Sequence[int | str]") -> tuple[pa.Array, np.ndarray]:
        """`ids` in the type of this graph's, and which of them have that type's form at all."""
        if not isinstance(ids, np.ndarray | pa.Array):
            ids = [str(one) for one in ids]
            # A source vertex need not wait for Arrow's kernels to load.
            plain = self._resident.text_order is None and all(map(_SHORT_INTEGER.fullmatch, ids))
            ids = np.array(ids, np.int64) if plain else arrays.from_texts(ids)
        if isinstance(ids, np.ndarray) and self._resident.text_order is None:
            converted = ids.astype(arrays.to_numpy(self.ids).dtype)
            return arrays.to_arrow(converted), converted == ids
        from bsp.graph import text_ids

        if self._resident.text_order is not None:
            return text_ids.as_texts(ids), np.ones(len(ids), bool)
        return text_ids.as_integers(text_ids.as_texts(ids), self.ids.type)

    def _id_owners(self, ids: pa.Array) -> np.ndarray:
        if order := self._resident.text_order:
            return order.owners(self._resident.id_splitters, ids)
        return np.searchsorted(arrays.to_numpy(self._resident.id_splitters), arrays.to_numpy(ids), "right")

    def _own_numbers(self, ids: pa.Array) -> np.ndarray:
        if not self.size or not len(ids):
            return np.full(len(ids), NO_VERTEX)
        if self._resident.text_order:
            import pyarrow.compute as pc

            found = pc.index_in(ids, value_set=self.ids)
            indices, known = arrays.to_numpy(found).astype(np.int64), arrays.presence(found)
        else:
            own, wanted = arrays.to_numpy(self.ids), arrays.to_numpy(ids)
            indices = np.searchsorted(own, wanted).clip(max=self.size - 1)
            known = own[indices] == wanted
        return np.where(known, indices + self.first, NO_VERTEX)

    @property
    def _number_type(self) -> type:
        return np.int32 if self.num_vertices < 2**31 else np.int64

    def _reversed_batches(self) -> list[EdgeBatch]:
        """The edges by target, which sorts them by the peer that they must go to."""
        edges = self.edges
        starts, sources, weights = edges.by_slot()
        counts = np.diff(starts).astype(np.int32 if starts[-1] < 2**31 else np.int64)
        sources = sources.view(np.int32).astype(self._number_type, copy=False)
        sources += self.first
        batches = []
        for low, high in zip(edges.slot_bounds[:-1], edges.slot_bounds[1:], strict=True):
            used = low + np.flatnonzero(counts[low:high])
            rows = slice(starts[low], starts[high])
            heads, runs = edges.slot_numbers[used].astype(self._number_type), counts[used]
            batches.append(EdgeBatch(heads, sources[rows], None if weights is None else weights[rows], runs))
        return batches

    async def _build(self, name: str, batches: list[EdgeBatch], weight_type: type | None) -> None:
        # If only some peers finished, a later run would have the others wait at barriers that those never reach.
        self._peer._on_failure(functools.partial(self._resident.edges.pop, name, None))
        cuts, extent = self.bounds[1:-1], assembly.Extent(0, self.num_vertices)
        batches = await assembly.send_to_owners(self._peer, batches, cuts)
        assembled = await assembly.assemble(self._peer, batches, [self.numbers], cuts, extent, weight_type)
        self._resident.edges[name] = assembled.edges
