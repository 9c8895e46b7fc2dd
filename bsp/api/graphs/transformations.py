"""The peer programs behind the methods of `Graph` that derive a graph. Each is a program for `Graph.derive`."""

import dataclasses
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.api.conditions import filtering
from bsp.graph import arrays
from bsp.graph.building.derivation import Edges, Ends
from bsp.graph.edges import repeats, reversing, rows
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.repeats import Merge
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition import GraphPeer, Partition
from bsp.graph.partition_data import PartitionData
from bsp.jit import kernel

Yielded = AsyncIterator[Any]


async def filtered(peer: GraphPeer, condition: filtering.Test, keep_weights: bool) -> Yielded:
    edges, kept = peer.partition.edges, await filtering.test_edges(peer.partition, condition)
    yield {"vertex": peer.partition.numbers}
    yield (edges if keep_weights else dataclasses.replace(edges, weights=None)).filtered(kept)


async def induced(peer: GraphPeer, members: pa.Array) -> Yielded:
    partition, inside = peer.partition, arrays.presence(members)
    yield {"vertex": partition.numbers[inside]}
    yield await _between(partition, inside)


async def _between(partition: Partition, inside: np.ndarray) -> Adjacency:
    edges = partition.edges
    _both_ends(edges.offsets, edges.slots, inside, await partition.per_slot(edges, inside), kept := _flags(edges))
    return edges.filtered(kept)


async def simple(peer: GraphPeer, merge: Merge) -> Yielded:
    partition, edges = peer.partition, peer.partition.edges
    has_weights = edges.weights is not None or merge == "count"
    # The two directions of an undirected edge list its repeats in different orders, so one speaks for both.
    one_way = partition.undirected and (has_weights or bool(edges.columns))
    distinct = repeats.merged(edges, partition.own_slots(edges).start, merge, only_upward=one_way)
    yield {"vertex": partition.numbers}
    # The reversed edges lead to the lesser vertices, so sorted rows stay sorted if those come first.
    is_sorted = one_way and all(await peer.all_gather(rows.ascend(edges.offsets, edges.slots)))
    if is_sorted:
        yield _reversed(partition, distinct)
    yield distinct
    if one_way and not is_sorted:
        yield _reversed(partition, distinct)


async def sorted_edges(peer: GraphPeer) -> Yielded:
    yield {"vertex": peer.partition.numbers}
    yield peer.partition.edges.sorted()


async def reverse(peer: GraphPeer) -> Yielded:
    yield {"vertex": peer.partition.numbers}
    yield _reversed(peer.partition, peer.partition.edges)


async def both_ways(peer: GraphPeer) -> Yielded:
    partition, edges = peer.partition, peer.partition.edges
    own = partition.own_slots(edges)
    yield {"vertex": partition.numbers}
    yield edges
    partition.require_memory(9 * len(edges.slots), "turning the edges around")
    is_no_loop = edges.slots != np.arange(own.start, own.stop, dtype=np.uint32).repeat(edges.degrees)
    yield _reversed(partition, edges if is_no_loop.all() else edges.filtered(is_no_loop))


def _reversed(partition: Partition, edges: Adjacency) -> Edges:
    starts, sources, weights, columns = reversing.transposed_with(edges, edges.columns)
    used = np.flatnonzero(counts := np.diff(starts))
    return Edges(Ends(edges.slot_numbers, used), Ends(partition.numbers, sources), weights, counts[used], columns)


async def contracted(peer: GraphPeer, labels: pa.Array) -> Yielded:
    partition, edges = peer.partition, peer.partition.edges
    partition.require_memory((18 if partition.undirected else 12) * len(edges.slots), "contracting the graph")
    if await peer.total(labels.null_count):
        edges = await _between(partition, arrays.presence(labels))
    coded = (await partition.per_slot(edges, labels)).dictionary_encode()
    codes = arrays.to_numpy(coded.indices)
    row_codes = codes[own := partition.own_slots(edges)]
    if partition.undirected:  # An edge within a group becomes a loop, which is stored once.
        is_upward = edges.slots >= np.arange(own.start, own.stop, dtype=np.uint32).repeat(edges.degrees)
        edges = edges.filtered(is_upward | (codes[edges.slots] != row_codes.repeat(edges.degrees)))
    used = np.flatnonzero(edges.degrees)
    ends = Ends(coded.dictionary, row_codes[used]), Ends(coded.dictionary, codes[edges.slots])
    yield {"vertex": coded.dictionary}
    yield Edges(*ends, edges.weights, edges.degrees[used], edges.columns)


async def changed(peer: GraphPeer, added: PartitionData | None, removed: PartitionData | None) -> Yielded:
    partition, edges = peer.partition, peer.partition.edges
    yield {"vertex": partition.numbers}
    yield edges.filtered(await _spared(peer, Partition(peer, removed))) if removed else edges
    if added:
        new = Partition(peer, added)
        yield {"vertex": new.ids}
        yield Edges.of(new.edges, new.ids, await new.per_slot(new.edges, new.ids))


async def _spared(peer: GraphPeer, removed: Partition) -> np.ndarray:
    """Whether each edge here is not among the other graph's."""
    partition, edges = peer.partition, peer.partition.edges
    numbers = await partition.numbers_of(removed.ids)
    targets = (await removed.per_slot(removed.edges, numbers))[removed.edges.slots]
    sources = numbers.repeat(removed.edges.degrees)
    known = np.minimum(sources, targets) != NO_VERTEX
    sources, targets = await peer.exchange(partition.owner(sources[known]), sources[known], targets[known])
    slots, kept = edges.slots_of(targets), _flags(edges, True)
    marks = np.full(len(edges.slot_numbers), -1, np.int32)
    _drop(edges.offsets, edges.slots, sources[slots >= 0] - partition.first, slots[slots >= 0], marks, kept)
    return kept


def _flags(edges: Adjacency, value: bool = False) -> np.ndarray:
    (flags := edges._storage.empty(len(edges.slots), bool))[:] = value
    return flags


@kernel
def _both_ends(
    offsets: np.ndarray, slots: np.ndarray, rows_in: np.ndarray, slots_in: np.ndarray, kept: np.ndarray
) -> None:
    for row in range(len(rows_in)):
        if rows_in[row]:
            for edge in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                kept[edge] = slots_in[slots[edge]]


@kernel
def _drop(
    offsets: np.ndarray,
    slots: np.ndarray,
    sources: np.ndarray,
    dropped: np.ndarray,
    marks: np.ndarray,
    kept: np.ndarray,
) -> None:
    """The removals of a row stand together, so it is read once."""
    for at, row in enumerate(sources):
        marks[dropped[at]] = row
        if at + 1 == len(sources) or sources[at + 1] != row:
            for edge in range(offsets[row], offsets[row + 1]):
                kept[edge] &= marks[slots[edge]] != row
