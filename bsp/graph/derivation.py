"""The peers' side of `Graph.derive`: from the edges and vertices that a program yields, to a new graph's partitions.

Whatever is yielded becomes `Edges`, whose ends are short tables with an index for each edge. Only the tables are
translated to vertex numbers. If they hold new ids, the loader first numbers the old and the new vertices together.
"""

from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.errors import InputError, ProgramError
from bsp.graph import arrays, assembly, edge_columns, loading
from bsp.graph.adjacency import Adjacency
from bsp.graph.batches import Columns, EdgeBatch, Traits, VertexBatch
from bsp.graph.coalescing import BATCH_EDGES, mapped_empty
from bsp.graph.id_index import GOLDEN
from bsp.graph.numbers import NO_VERTEX
from bsp.graph.partition import GraphPeer, Partition
from bsp.graph.partition_data import PartitionData
from bsp.graph.renumbering import Numbered, renumber
from bsp.jit import kernel


@dataclass
class Ends:
    """The vertices `table[indices]`, or all of `table`. It holds numbers in NumPy, or ids in Arrow."""

    table: Any
    indices: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.table if self.indices is None else self.indices)

    def part(self, rows: slice) -> np.ndarray:
        """In a new array, which the builder may overwrite."""
        if self.indices is None:
            return self.table[rows].copy()
        indices = arrays.read_only(self.indices[rows])
        _gather(self.table, indices, numbers := mapped_empty(len(indices), self.table.dtype))
        return numbers


class Edges(NamedTuple):
    """As `EdgeBatch`, but of any size."""

    sources: Ends
    targets: Ends
    weights: np.ndarray | None
    runs: np.ndarray | None
    columns: Columns

    @classmethod
    def of(cls, edges: Adjacency, row_names: Any, slot_names: Any) -> "Edges":
        rows = np.flatnonzero(edges.degrees)
        ends = Ends(row_names, rows), Ends(slot_names, edges.slots)
        return cls(*ends, edges.weights, edges.degrees[rows], edges.columns)

    def batches(self, weighted: bool) -> Iterator[EdgeBatch]:
        """Small enough that few of them span two partitions, and that each is freed as soon as it is placed."""
        edge_cuts = row_cuts = np.append(np.arange(0, len(self.targets), BATCH_EDGES), len(self.targets))
        if self.runs is not None:
            offsets = np.append(0, np.cumsum(self.runs))
            edge_cuts = offsets[row_cuts := arrays.distinct(np.searchsorted(offsets, edge_cuts))]
        for at in range(len(row_cuts) - 1):
            rows, edges = slice(*row_cuts[at : at + 2].tolist()), slice(*edge_cuts[at : at + 2].tolist())
            targets = self.targets.part(edges)
            weights = None if not weighted else np.ones(len(targets)) if self.weights is None else self.weights[edges]
            runs = None if self.runs is None else self.runs[rows].astype(np.int32)
            columns = {name: column[edges] for name, column in self.columns.items()}
            yield EdgeBatch(self.sources.part(rows), targets, weights, runs, columns)


async def derive(
    peer: GraphPeer, data: PartitionData, yielded: AsyncIterator[Any], undirected: bool, renamed: bool
) -> PartitionData:
    edges: list[Edges] = []
    vertices: list[Ends] = []
    async for item in yielded:
        if isinstance(item, Mapping) and set(item) == {"vertex"}:
            vertices.append(_ends(peer.partition, item, "vertex"))
        else:
            edges.append(_edges(peer.partition, item))
        del item
    base = await _number(peer, data, [*vertices, *(ends for some in edges for ends in some[:2])], renamed)

    own = len(edges), any(some.weights is not None for some in edges), [n for some in edges for n in some.columns]
    counts, weights, names = zip(*await peer.all_gather(own), strict=True)
    columns = tuple(dict.fromkeys(name for some in names for name in some))
    traits = Traits("derived", undirected=undirected, weighted=any(weights), edge_columns=columns)
    groups = [list(some.batches(traits.weighted)) for some in assembly.drain(edges)]
    groups += [[] for _ in range(max(counts) - len(groups))]
    rows = VertexBatch(np.arange(*base.bounds[peer.index : peer.index + 2]), {"id": base.ids, **base.columns})
    given = Numbered(groups, arrays.joined([ends.part(slice(None)) for ends in vertices]), [rows])
    derived = await renumber(peer, given, traits, base.text_order, base.bounds[1:-1])
    if undirected:
        out = derived.edges["out"]
        asymmetry = _asymmetry(int(derived.bounds[peer.index]), out.offsets, out.slots, out.slot_numbers)
        if await peer.total(int(asymmetry)) % 2**64:
            raise ProgramError("the graph is to be undirected, but the program did not yield each edge both ways")
    return derived


def _edges(partition: Partition, item: Any) -> Edges:
    if isinstance(item, Edges):
        return item
    if isinstance(item, Adjacency):
        if len(item.degrees) != partition.size:
            raise ProgramError(f"the adjacency has {len(item.degrees)} rows for {partition.size} vertices")
        return Edges.of(item, partition.numbers, item.slot_numbers)._replace(weights=_weights(item.weights, copy=False))
    if not isinstance(item, Mapping) or not {"source", "target"} <= set(item):
        wanted = 'an Adjacency, {"source": ..., "target": ...} or {"vertex": ...}'
        raise ProgramError(f"a program that derives a graph yields {wanted}, not {item!r:.60}")
    if len(set(map(len, item.values()))) > 1:
        raise ProgramError("the arrays of edges that a program yields together must have one length")
    columns = {name: _column(name, item[name]) for name in item if name not in ("source", "target", "weight")}
    ends = _ends(partition, item, "source"), _ends(partition, item, "target")
    return Edges(*ends, _weights(item.get("weight"), copy=True), None, columns)


def _ends(partition: Partition, item: Mapping[str, Any], role: str) -> Ends:
    given = item[role]
    if isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "iu":
        partition.require_numbers(given)
        return Ends(given.astype(np.int64))
    table = getattr(given, "dictionary", given)
    if not isinstance(given, pa.Array) or not (pa.types.is_integer(table.type) or arrays.is_text(table.type)):
        raise ProgramError(f"the {role} must be vertex numbers in NumPy, or integer or text ids in Arrow")
    if given.null_count or table.null_count or (arrays.is_text(table.type) and not arrays.text_lengths(table).all()):
        raise InputError(f"the id of a {role} is empty")
    return Ends(table, None if table is given else arrays.to_numpy(given.indices))


def _weights(given: Any, copy: bool) -> np.ndarray | None:
    if given is None:
        return None
    if not np.isfinite(weights := (np.array if copy else np.asarray)(given, np.float64)).all():
        raise InputError(f"an edge of the new graph would weigh {weights[~np.isfinite(weights)][0]}")
    return weights


def _column(name: str, given: Any) -> pa.Array:
    if not isinstance(given, pa.Array):
        given = np.array(given)
        given = arrays.to_arrow(given) if given.dtype.kind in "biuf" else pa.array(given)
    return edge_columns.normalised(name, given)


async def _number(peer: GraphPeer, data: PartitionData, all_ends: list[Ends], renamed: bool) -> PartitionData:
    """Replace each table by vertex numbers. Returns the vertices that these refer to: `data`'s, and any new ones."""
    by_id = [ends for ends in all_ends if isinstance(ends.table, pa.Array)]
    by_number = [ends for ends in all_ends if not isinstance(ends.table, pa.Array)]
    if renamed and by_number:
        raise ProgramError("with `renamed`, the program must name all vertices by id")
    base, old, ids = data, peer.partition, arrays.joined_ids([ends.table for ends in by_id])
    numbers = np.full(len(ids), NO_VERTEX) if renamed else await old.numbers_of(ids)
    if await peer.total(len(unknown := np.flatnonzero(numbers == NO_VERTEX))) or renamed:
        new_ids = ids[unknown] if isinstance(ids, np.ndarray) else arrays.take(ids, unknown)
        base = await _with_vertices(peer, None if renamed else data, new_ids)
        numbers = await peer.partition.numbers_of(ids)
        if not renamed:
            moved = await peer.partition.numbers_of(arrays.as_ids(data.ids))
            _replace_tables(by_number, await old.fetch(moved, arrays.joined([ends.table for ends in by_number])))
    _replace_tables(by_id, numbers)
    for ends in all_ends:
        ends.table = ends.table.astype(np.int32 if base.bounds[-1] < 2**31 else np.int64)
    return base


def _replace_tables(some: list[Ends], numbers: np.ndarray) -> None:
    for ends in some:
        ends.table, numbers = numbers[: len(ends.table)], numbers[len(ends.table) :]


async def _with_vertices(peer: GraphPeer, data: PartitionData | None, new_ids: Any) -> PartitionData:
    """A graph without edges. Where the old ids are integers, text that spells one stands for it."""
    share = loading.Share()
    if data:
        converted, possible = data.comparable(new_ids)
        new_ids = arrays.as_ids(converted) if all(await peer.all_gather(bool(possible.all()))) else new_ids
        share.accept(VertexBatch(arrays.as_ids(data.ids), data.columns))
    share.accept(VertexBatch(new_ids, {}))
    return await loading.build(peer, share, Traits("vertices"))


@kernel
def _gather(table: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(indices)):
        out[at] = table[np.uint64(indices[at])]


@kernel
def _asymmetry(first: int, offsets: np.ndarray, slots: np.ndarray, slot_numbers: np.ndarray) -> np.uint64:
    """A sum of hashes, in which each edge cancels its reverse."""
    total = np.uint64(0)
    for row in range(len(offsets) - 1):
        for slot in slots[offsets[row] : offsets[row + 1]]:
            source, target = first + row, slot_numbers[slot]
            mixed = (np.uint64(min(source, target)) * GOLDEN ^ np.uint64(max(source, target))) * GOLDEN
            total += (mixed ^ mixed >> np.uint64(32)) * np.uint64(np.sign(target - source))
    return total
