"""The peers' side of `Graph.derive`: from the edges and vertices that a program yields, to a new graph's partitions.

Whatever is yielded becomes `Edges`, whose ends are short tables with an index for each edge. Only the tables are
translated to vertex numbers. If they hold new ids, the loader first numbers the old and the new vertices together.
"""

import dataclasses
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.errors import InputError, ProgramError
from bsp.graph import arrays
from bsp.graph.budget.storage import IN_MEMORY, Storage
from bsp.graph.building import loading
from bsp.graph.building.batches import Columns, EdgeBatch, Traits, VertexBatch, run_type
from bsp.graph.building.coalescing import mapped_empty
from bsp.graph.building.renumbering import Numbered, renumber
from bsp.graph.building.shuffling import drain
from bsp.graph.building.splitters import TOLERATED_SHARE, VERTEX_COST
from bsp.graph.columns import edge_columns
from bsp.graph.edges import symmetry
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.mirrors import Arrivals
from bsp.graph.numbers import NO_VERTEX, number_type
from bsp.graph.partition import GraphPeer, Partition
from bsp.graph.partition_data import PartitionData
from bsp.jit import kernel
from bsp.runtime import exchange


@dataclasses.dataclass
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
        indices = self.indices[rows]
        return arrays.gathered(self.table, indices, mapped_empty(len(indices), self.table.dtype))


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
        if not len(self.targets) and self.columns:  # an empty batch, to carry the types of the columns
            none = np.empty(0, np.int64)
            yield EdgeBatch(none, none, np.empty(0) if weighted else None, None, self.columns)
        edge_cuts = row_cuts = np.append(np.arange(0, len(self.targets), thresholds.BATCH_EDGES), len(self.targets))
        if self.runs is not None:
            offsets = np.append(0, np.cumsum(self.runs))
            edge_cuts = offsets[row_cuts := arrays.distinct(np.searchsorted(offsets, edge_cuts))]
        for at in range(len(row_cuts) - 1):
            rows, edges = slice(*row_cuts[at : at + 2].tolist()), slice(*edge_cuts[at : at + 2].tolist())
            targets = self.targets.part(edges)
            weights = None if not weighted else np.ones(len(targets)) if self.weights is None else self.weights[edges]
            runs = None if self.runs is None else self.runs[rows].astype(run_type(len(targets)))
            columns = {name: column[edges] for name, column in self.columns.items()}
            yield EdgeBatch(self.sources.part(rows), targets, weights, runs, columns)


async def derive(
    peer: GraphPeer, data: PartitionData, yielded: AsyncIterator[Any], undirected: bool, renamed: bool
) -> PartitionData:
    items = [_taken(peer.partition, item) async for item in yielded]
    derived = await _in_place(peer, data, items, undirected) if not renamed else None
    derived = derived or await _assembled(peer, data, items, undirected, renamed)
    if undirected:
        asymmetry = symmetry.asymmetry(int(derived.bounds[peer.index]), derived.edges)
        if await peer.total(asymmetry) % 2**64:
            raise ProgramError(
                "the graph is to be undirected, but the program did not yield each edge both ways, with the same"
                " weight and columns"
            )
    return derived


async def _in_place(peer: GraphPeer, data: PartitionData, items: list[Any], undirected: bool) -> PartitionData | None:
    """If every vertex stays, and one adjacency has all the edges and is even enough, only its unused slots go."""
    partition, (*vertices, edges) = peer.partition, sorted(items or [None], key=lambda item: type(item) is Adjacency)
    fits = type(edges) is Adjacency and [type(getattr(ends, "table", None)) for ends in vertices] == [np.ndarray]
    fits = fits and np.array_equal(vertices[0].table, partition.numbers)
    fits = fits and edges._storage is not IN_MEMORY and _has_columns_of(edges, partition.edges)
    fits = fits and _has_routes_of(edges, partition.edges)
    own = fits, fits and edges.weights is None, fits and len(edges.slots) + VERTEX_COST * partition.size
    all_fit, unweighted, work = zip(*await peer.all_gather(own), strict=True)
    if not all(all_fit) or len(set(unweighted)) > 1 or max(work) > TOLERATED_SHARE * sum(work) / peer.count:
        return None
    storage, used = edges._storage, np.zeros(len(edges.slot_numbers), bool)
    used[partition.own_slots(edges)] = True
    _mark(edges.slots, used)
    told, arrivals = await exchange.transfer(peer, edges.slot_bounds, [used]), Arrivals.of(edges.arrivals)
    if not (wanted := told.columns[0]).all():
        arrivals = Arrivals(storage.stored(arrivals.rows[wanted]), np.append(0, np.cumsum(wanted))[arrivals.cuts])
    slots, numbers, bounds = edges.slots, edges.slot_numbers, edges.slot_bounds
    if not used.all():
        np.cumsum(used, out=(before := np.zeros(len(used) + 1, np.uint32))[1:])
        slots = arrays.gathered(before, slots, storage.empty(len(slots), np.uint32))
        numbers, bounds = storage.stored(numbers[used]), before[bounds].astype(np.int64)
    out = dataclasses.replace(
        edges, slots=slots, slot_numbers=numbers, slot_bounds=bounds, arrivals=arrivals, _is_checked=True
    )
    storage.close_file()
    return dataclasses.replace(data, undirected=undirected, edges=out)


def _has_routes_of(edges: Adjacency, original: Adjacency) -> bool:
    is_alike = np.array_equal(edges.slot_numbers, original.slot_numbers) and edges.slot_bounds is original.slot_bounds
    return is_alike and edges.arrivals is original.arrivals


def _has_columns_of(edges: Adjacency, original: Adjacency) -> bool:
    """Whether they have the same names, types and dictionaries, and so are settled."""
    return list(edges.columns) == list(original.columns) and all(
        one.type == other.type and getattr(one, "dictionary", None) == getattr(other, "dictionary", None)
        for one, other in zip(edges.columns.values(), original.columns.values(), strict=True)
    )


async def _assembled(
    peer: GraphPeer, data: PartitionData, items: list[Any], undirected: bool, renamed: bool
) -> PartitionData:
    vertices = [item for item in items if isinstance(item, Ends)]
    edges = [
        Edges.of(item, peer.partition.numbers, item.slot_numbers) if isinstance(item, Adjacency) else item
        for item in drain(items)
        if not isinstance(item, Ends)
    ]
    base = await _number(peer, data, [*vertices, *(ends for some in edges for ends in some[:2])], renamed)

    own = len(edges), any(some.weights is not None for some in edges), [n for some in edges for n in some.columns]
    counts, weights, names = zip(*await peer.all_gather(own), strict=True)
    columns = tuple(dict.fromkeys(name for some in names for name in some))
    traits = Traits("derived", undirected=undirected, weighted=any(weights), edge_columns=columns)
    storage = data.edges._storage.beside(0)
    groups: list[list[EdgeBatch]] = [[] for _ in range(max(counts))]
    for group in groups[: len(edges)]:
        for batch in edges.pop(0).batches(traits.weighted):
            storage.add(group, batch)
    rows = VertexBatch(np.arange(*base.bounds[peer.index : peer.index + 2]), {"id": base.ids, **base.columns})
    given = Numbered(groups, arrays.joined([ends.part(slice(None)) for ends in vertices]), [rows])
    return await renumber(peer, given, traits, base.text_order, storage, base.bounds[1:-1])


def _taken(partition: Partition, item: Any) -> Ends | Edges | Adjacency:
    """Checked, and copied where the program could still change it."""
    if isinstance(item, Edges):
        return item
    if isinstance(item, Adjacency):
        return _taken_adjacency(partition, item)
    if isinstance(item, Mapping) and set(item) == {"vertex"}:
        return _ends(partition, item, "vertex")
    if not isinstance(item, Mapping) or not {"source", "target"} <= set(item):
        wanted = 'an Adjacency, {"source": ..., "target": ...} or {"vertex": ...}'
        raise ProgramError(f"a program that derives a graph yields {wanted}, not {item!r:.60}")
    if len(set(map(len, item.values()))) > 1:
        raise ProgramError("the arrays of edges that a program yields together must have one length")
    columns = {name: _column(name, item[name]) for name in item if name not in ("source", "target", "weight")}
    ends = _ends(partition, item, "source"), _ends(partition, item, "target")
    return Edges(*ends, _weights(item.get("weight"), IN_MEMORY), None, columns)


def _taken_adjacency(partition: Partition, given: Adjacency) -> Adjacency:
    if len(given.offsets) - 1 != partition.size:
        raise ProgramError(f"the adjacency has {len(given.offsets) - 1} rows for {partition.size} vertices")
    partition.require_numbers(given.slot_numbers)
    storage = given._storage
    return dataclasses.replace(
        given,
        offsets=_unchanging(given.offsets, np.int64, storage),
        slots=_unchanging(given.slots, np.uint32, storage),
        weights=_weights(given.weights, storage),
        slot_numbers=_unchanging(given.slot_numbers, np.int64, storage),
        columns={name: _column(name, column) for name, column in given.columns.items()},
        _is_checked=True,
    )


def _unchanging(values: np.ndarray, kind: type, storage: Storage) -> np.ndarray:
    """A contiguous vector of this type that the program cannot write to, copied only if need be."""
    owner = values.base if isinstance(values.base, np.ndarray) else values
    if values.dtype == kind and values.flags.c_contiguous and not (values.flags.writeable or owner.flags.writeable):
        return values
    copy = storage.empty(len(values), kind)
    copy[:] = values
    return copy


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


def _weights(given: Any, storage: Storage) -> np.ndarray | None:
    if given is None:
        return None
    if np.ndim(given) != 1:
        raise ProgramError(f"the weights must be a vector, and their shape is {np.shape(given)}")
    weights = _unchanging(np.asarray(given), np.float64, storage)
    if not np.isfinite([weights.min(initial=0), weights.max(initial=0)]).all():
        raise InputError(f"an edge of the new graph would weigh {weights[~np.isfinite(weights)][0]}")
    return weights


def _column(name: str, given: Any) -> pa.Array:
    if type(given) is np.ndarray and given.dtype.kind in "biuf":
        given = arrays.to_arrow(given.copy())
    elif not isinstance(given, pa.Array):  # NumPy would drop a mask, and round large integers beside a float
        try:
            given = pa.array(given.copy() if hasattr(given, "copy") else given)
        except (pa.ArrowException, OverflowError) as error:
            raise ProgramError(f"the values of the edge column {name!r} must all be of one type: {error}") from None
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
            count = max(await peer.all_gather(len(by_number)))
            for ends in [*by_number, *(Ends(moved[:0]) for _ in range(count - len(by_number)))]:
                ends.table = await old.fetch(moved, ends.table)
    for ends in by_id:
        ends.table, numbers = numbers[: len(ends.table)], numbers[len(ends.table) :]
    for ends in all_ends:
        ends.table = ends.table.astype(number_type(base.bounds[-1]))
    return base


async def _with_vertices(peer: GraphPeer, data: PartitionData | None, new_ids: Any) -> PartitionData:
    """A graph without edges. Where the old ids are integers, text that spells one stands for it."""
    share = loading.Share(Storage(peer.partition.edges._storage.budget))
    if data:
        converted, possible = data.comparable(new_ids)
        new_ids = arrays.as_ids(converted) if all(await peer.all_gather(bool(possible.all()))) else new_ids
        share.accept(VertexBatch(arrays.as_ids(data.ids), data.columns))
    share.accept(VertexBatch(new_ids, {}))
    return await loading.build(peer, share, Traits("vertices"))


@kernel
def _mark(slots: np.ndarray, used: np.ndarray) -> None:
    for slot in slots:
        used[slot] = True
