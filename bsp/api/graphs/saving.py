"""Saves a graph, and opens a saved one: by mapping its files if there is a peer for each, and otherwise by cutting it
anew. `bsp.io.saved_graphs` has the format."""

import functools
import logging
import posixpath
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from bsp.api.runs.runner import Runner
from bsp.api.tables.exporting import WrittenPart, open_part
from bsp.api.tables.rows import write_folder
from bsp.errors import BspError
from bsp.graph import arrays
from bsp.graph.budget.memory import Budget, MemoryOptions
from bsp.graph.budget.storage import Storage
from bsp.graph.building import ingest
from bsp.graph.building.batches import EdgeBatch, VertexBatch
from bsp.graph.building.renumbering import Numbered, renumber
from bsp.graph.edges import symmetry
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.mirrors import Arrivals, Mirrors
from bsp.graph.partition_data import PartitionData, PartitionSummary, id_splitters, summarised
from bsp.io import mounts, saved_graphs
from bsp.io.manifests import GRAPH_SUFFIX
from bsp.io.remembered import Reading
from bsp.io.saved_graphs import SavedGraph
from bsp.io.writing.folders import Folder
from bsp.io.writing.locations import Location, require_shared
from bsp.runtime.peer import Peer
from bsp.vertex.compiled.layouts import tile_cache

if TYPE_CHECKING:
    from bsp.graph.ids.text_ids import TextOrder

_IDS_AT_ONCE = 1 << 16
"""Their keys take several times as much memory as they do."""

log = logging.getLogger(__name__)


def save(runner: Runner, folder: Folder) -> None:
    group, data, location = runner.group, runner.data, folder.location
    runner.inputs.refuse_inside(location)
    require_shared(location, group)
    write = functools.partial(group.run, _write_part, data, runner.context.reading)
    parts = write_folder(runner, folder, GRAPH_SUFFIX, write)
    if location.is_local:
        (location / tile_cache.FOLDER).delete_folder()
    if location.is_local and mounts.is_on_own_disk(location.path):  # the cache is used only where it can be mapped
        try:
            group.run(tile_cache.write, data, location, [part.content[1] for part in parts])
        except BspError as error:
            log.warning("the graph is saved, but without its cache: %s", error)


async def _write_part(peer: Peer, data: PartitionData, reading: Reading, staging: Location) -> WrittenPart:
    with staging.writing():
        name, stream = open_part(peer, staging, GRAPH_SUFFIX)
        saved_graphs.write_part(pa.PythonFile(stream, "w"), data, reading)
    return WrittenPart(name, stream.content, 0)


async def open_saved(peer: Peer, source: SavedGraph, options: MemoryOptions) -> tuple[PartitionData, PartitionSummary]:
    can_map = len(source.files) == peer.count and source.reachable(peer.index, peer.count)
    storage = Storage(await Budget.agree(peer, options))
    data = await (_mapped if all(await peer.all_gather(can_map)) else _cut_anew)(peer, source, storage)
    if not await _are_ids_in_order(peer, data):
        raise source.damaged("its ids are not in ascending order")
    if data.undirected and not await _is_symmetric(peer, data):
        raise source.damaged("it is undirected, but does not hold each edge in both directions")
    return data, summarised(peer, data)


async def _are_ids_in_order(peer: Peer, data: PartitionData) -> bool:
    """Ids are looked up by bisection, first among the peers and then within one."""
    is_ascending = _ascend(data.ids, data.text_order)
    ends = pa.concat_arrays([data.ids[:1], data.ids[1:][-1:]])
    verdicts, all_ends = zip(*await peer.all_gather((is_ascending, ends)), strict=True)
    return all(verdicts) and _ascend(pa.concat_arrays(all_ends), data.text_order)


def _ascend(ids: pa.Array, order: "TextOrder | None") -> bool:
    if order is None:
        numbers = arrays.to_numpy(ids)
        return bool((numbers[:-1] < numbers[1:]).all())
    import pyarrow.compute as pc

    for start in range(0, len(ids), _IDS_AT_ONCE):
        keys = order.keys(ids[start : start + _IDS_AT_ONCE + 1])
        if pc.less(keys[:-1], keys[1:]).false_count:
            return False
    return True


async def _is_symmetric(peer: Peer, data: PartitionData) -> bool:
    """Kernels size their buffers by it. Values are not compared, as an earlier release could save unlike ones."""
    asymmetry = symmetry.asymmetry(int(data.bounds[peer.index]), data.edges, with_values=False)
    return await peer.total(asymmetry) % 2**64 == 0


async def _mapped(peer: Peer, source: SavedGraph, storage: Storage) -> PartitionData:
    bounds, file = np.array(source.header.bounds), source.files[peer.index]
    part = source.part(peer.index, storage.beside(file.size))
    edge_bytes = len(part.slots) * (4 if part.weights is None else 12)
    await storage.plan(peer, len(part.ids), len(part.slot_numbers), edge_bytes)
    mirrors = await Mirrors._of_distinct(peer, part.slot_numbers, bounds)
    arrivals = Arrivals(storage.stored(mirrors._arrivals.rows), mirrors._arrivals.cuts)
    rows_and_routes = part.offsets, part.slots, part.weights, part.slot_numbers, mirrors.cuts, arrivals
    edges = Adjacency(*rows_and_routes, part.columns, storage, _is_checked=True)
    if saved_graphs.can_map(file) and file.listed and not source.weight_column:
        edges._saved_as = posixpath.dirname(file.path), file.listed.crc32
    splitters = id_splitters(await peer.all_gather(part.ids[:1]))
    return PartitionData(part.ids, bounds, splitters, _order(source), source.traits.undirected, edges, part.values)


async def _cut_anew(peer: Peer, source: SavedGraph, storage: Storage) -> PartitionData:
    edges: list[EdgeBatch] = []
    rows: list[VertexBatch] = []
    await ingest.receive(
        peer, source, lambda batch: storage.add(edges, batch) if isinstance(batch, EdgeBatch) else rows.append(batch)
    )
    given = Numbered([edges[:]], arrays.joined([batch.ids for batch in rows]), rows)
    edges.clear()
    return await renumber(peer, given, source.traits, _order(source), storage)


def _order(source: SavedGraph) -> "TextOrder | None":
    if not arrays.is_text(source.id_type):
        return None
    from bsp.graph.ids.text_ids import TextOrder

    return TextOrder(source.header.numeric_order)
