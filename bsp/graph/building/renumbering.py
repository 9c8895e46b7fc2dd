"""Builds partitions from edges between vertices that are already numbered: those of a derived or a saved graph.

The old numbers serve as integer ids, so nothing is parsed, interned or sorted. The real ids and the vertex values then
follow their vertices as slices, because both numberings are in the same order.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.graph.budget.storage import Storage
from bsp.graph.building import assembly, shuffling
from bsp.graph.building.batches import EdgeBatch, Traits, VertexBatch
from bsp.graph.building.splitters import choose_splitters
from bsp.graph.columns import edge_columns
from bsp.graph.partition_data import PartitionData, id_splitters
from bsp.runtime import exchange
from bsp.runtime.peer import Peer

if TYPE_CHECKING:
    from bsp.graph.ids.text_ids import TextOrder


class Numbered(NamedTuple):
    """One peer's part of the input, by old number."""

    edges: list[list[EdgeBatch]]
    """As many groups on each peer. A vertex's edges are in order of group, and then of peer."""
    kept: np.ndarray
    """The vertices that stay even if no edge names them."""
    rows: list[VertexBatch]
    """The column `id` and the values of ranges of vertices. Over all peers, they cover the old numbers in order."""


async def renumber(
    peer: Peer,
    given: Numbered,
    traits: Traits,
    order: "TextOrder | None",
    storage: Storage,
    current: np.ndarray | None = None,
) -> PartitionData:
    """`current` are the splitters by which most of the edges are placed now."""
    sizes = [len(group) for group in given.edges]
    batches = [batch for group in shuffling.drain(given.edges) for batch in group]
    examples = await edge_columns.settle(peer, batches, traits.edge_columns, storage)
    work = sum(len(batch.targets) for batch in batches) + len(given.kept)
    total, count = (await peer.total(np.array([work, sum(len(rows.ids) for rows in given.rows)]))).tolist()
    splitters = await choose_splitters(peer, batches, [given.kept], total, current)
    placed, unsent = [], shuffling.drain(batches)
    for size in sizes:
        placed += await shuffling.send_to_owners(peer, [next(unsent) for _ in range(size)], splitters, storage)
    del unsent
    kept = await peer.exchange(arrays.owners(splitters, given.kept), given.kept)
    id_bytes = sum(column.nbytes for rows in given.rows for column in rows.columns.values())
    weight_type, extent = np.float64 if traits.weighted else None, assembly.Extent(0, count)
    old_numbers, bounds, edges = await assembly.assemble(
        peer, placed, kept, splitters, extent, weight_type, examples, storage, id_bytes
    )
    columns = await _follow(peer, given.rows, splitters, old_numbers)
    ids = columns.pop("id")
    first_ids = await peer.all_gather(ids[:1])
    return PartitionData(ids, bounds, id_splitters(first_ids), order, traits.undirected, edges, columns)


async def _follow(
    peer: Peer, rows: list[VertexBatch], splitters: np.ndarray, old_numbers: np.ndarray
) -> dict[str, pa.Array]:
    own = tuple((name, column[:0]) for name, column in rows[0].columns.items()) if rows else ()
    empties = dict(max(await peer.all_gather(own), key=len))  # a peer that has no rows does not know their types
    numbers = arrays.joined([some.ids for some in rows])
    cuts = np.concatenate([[0], np.searchsorted(numbers, splitters), [len(numbers)]])
    pieces = [[some.columns[name] for some in rows] or [empty] for name, empty in empties.items()]
    columns = [some[0] if len(some) == 1 else pa.concat_arrays(some) for some in pieces]
    whole = dict(zip(empties, (await exchange.transfer(peer, cuts, columns)).columns, strict=True))
    if len(whole["id"]) == len(old_numbers):
        return dict(whole)
    return dict(edge_columns.take(whole, old_numbers - (splitters[peer.index - 1] if peer.index else 0)))
