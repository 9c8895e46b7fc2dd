"""What a peer keeps of a graph between runs, and how an id is looked up in it."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.graph.budget import memory
from bsp.graph.building.batches import Ids
from bsp.graph.columns import edge_columns
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.numbers import NO_VERTEX
from bsp.runtime.peer import Peer

if TYPE_CHECKING:
    from bsp.graph.ids.text_ids import TextOrder

_IDS_PER_BISECTION = 1000
"""Looking one text up by bisection takes as long as hashing this many."""
_SHORT_INTEGER = re.compile("0|[1-9][0-9]{0,17}")


@dataclass(eq=False)
class PartitionData:
    ids: pa.Array
    bounds: np.ndarray
    id_splitters: pa.Array
    """The first id of each later peer, as far as there are vertices."""
    text_order: "TextOrder | None"
    undirected: bool
    edges: Adjacency
    columns: dict[str, pa.Array] = field(default_factory=dict)

    def comparable(self, ids: "Ids | Sequence[int | str]") -> tuple[pa.Array, np.ndarray]:
        """`ids` in the type of this graph's, and which of them have that type's form at all."""
        if not isinstance(ids, np.ndarray | pa.Array):
            ids = _as_array(ids)
        if isinstance(ids := arrays.as_ids(ids), np.ndarray) and self.text_order is None:
            converted = ids.astype(arrays.to_numpy(self.ids).dtype)
            return arrays.to_arrow(converted), converted == ids
        from bsp.graph.ids import text_ids

        if self.text_order is not None:
            return arrays.as_texts(ids), np.ones(len(ids), bool)
        return text_ids.as_integers(arrays.as_texts(ids), self.ids.type)

    def index_of(self, id: str) -> int | None:
        """Where one id is among those here, at less cost than `comparable` and `numbers_here` have for one."""
        if self.text_order is None and _SHORT_INTEGER.fullmatch(id):
            own = arrays.to_numpy(self.ids)
            index = int(own.searchsorted(own.dtype.type(id)))
            return index if index < len(own) and own[index] == int(id) else None
        wanted, possible = self.comparable([id])
        index = int(self.numbers_here(wanted, 0)[0])
        return index if possible[0] and index != NO_VERTEX else None

    def owners_of(self, ids: pa.Array) -> np.ndarray:
        """The peer that would hold each id."""
        if order := self.text_order:
            return order.owners(self.id_splitters, ids)
        return np.searchsorted(arrays.to_numpy(self.id_splitters), arrays.to_numpy(ids), "right")

    def numbers_here(self, ids: pa.Array, first: int) -> np.ndarray:
        """The number of each id that this partition holds, given its first number; `NO_VERTEX` for the others."""
        if not len(self.ids) or not len(ids):
            return np.full(len(ids), NO_VERTEX)
        if self.text_order and _IDS_PER_BISECTION * len(ids) < len(self.ids):
            indices = self.text_order.positions(self.ids, ids).clip(max=len(self.ids) - 1)
            known = np.array(arrays.take(self.ids, indices).to_pylist(), object) == np.array(ids.to_pylist(), object)
        elif self.text_order:
            import pyarrow.compute as pc

            found = pc.index_in(ids, value_set=self.ids)
            indices, known = arrays.to_numpy(found).astype(np.int64), arrays.presence(found)
        else:
            own, wanted = arrays.to_numpy(self.ids), arrays.to_numpy(ids)
            is_range = int(own[-1]) - int(own[0]) == len(own) - 1
            indices = (wanted - own[0]).view(np.int64) if is_range else np.searchsorted(own, wanted)
            indices = indices.clip(0, len(own) - 1)
            known = own[indices] == wanted
        return np.where(known, indices + first, NO_VERTEX)


def _as_array(ids: Sequence[int | str]) -> Ids:
    """Integers go to NumPy, so that a source vertex need not wait for Arrow's kernels to load."""
    if set(map(type, ids)) <= {int, np.int32, np.int64}:
        with contextlib.suppress(OverflowError):
            return np.array(ids, np.int64)
    texts = [str(one) for one in ids]
    return np.array(texts, np.int64) if all(map(_SHORT_INTEGER.fullmatch, texts)) else arrays.from_texts(texts)


class PartitionSummary(NamedTuple):
    """What a peer tells the driver of a new partition."""

    vertices: int
    edges: int
    ids: pa.Array
    """None of them, to carry their type."""
    undirected: bool
    weighted: bool
    edge_columns: dict[str, pa.Array]
    """Each is empty too, and carries its type."""
    negative_weight: str | None
    """Names the edge here that has the least, if that is negative."""
    spilled: str | None
    """If the edges are on disk, a sentence that says why and where."""


def summarised(peer: Peer, data: PartitionData) -> PartitionSummary:
    """It also charges the partition to the budget."""
    edges, negative = data.edges, None
    if edges.weights is not None and edges.weights.min(initial=0) < 0:
        edge = int(edges.weights.argmin())
        source = data.ids[int(np.searchsorted(edges.offsets, edge, "right")) - 1].as_py()
        negative = f"an edge from {source!r} has the negative weight {edges.weights[edge]}"
    columns = {name: pa.nulls(0, edge_columns.plain_type(column)) for name, column in edges.columns.items()}
    sizes = len(data.ids), len(edges.slots)
    storage, spilled = edges._storage, None
    storage.charge([data.ids, data.columns], holder=data)
    working = memory.needs(len(data.ids), len(edges.slot_numbers), 0)[0] / 2
    storage.budget.working[peer.index] = max(working, storage.budget.working.get(peer.index, 0))
    if storage.spills:
        budget, folder = memory.spelled(storage.budget.total), storage.budget.spill_dir
        spilled = f"the graph does not fit in {budget} of memory, so its edges are kept on disk, in {folder}"
    weighted = edges.weights is not None
    return PartitionSummary(*sizes, pa.nulls(0, data.ids.type), data.undirected, weighted, columns, negative, spilled)


def id_splitters(first_ids: Sequence[pa.Array]) -> pa.Array:
    """From each peer's first id, if it has any: for each but the first, the least id that it or a later peer owns."""
    splitters, least = [], first_ids[0][:0]
    for first_id in first_ids[:0:-1]:
        least = first_id if len(first_id) else least
        splitters.append(least)
    return pa.concat_arrays([least[:0], *reversed(splitters)])
