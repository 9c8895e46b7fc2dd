"""Keeps the layout for dense supersteps beside a saved graph, as building it takes longer than opening the graph.

It is no part of the format. A file counts only if this very code made it from these very partitions, and if its
checksum holds and its indices are in range. Otherwise the layout is built as usual.
"""

import contextlib
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.graph import arrays
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.host_edges import HostEdges, Parts
from bsp.graph.partition_data import PartitionData
from bsp.io import saved_graphs
from bsp.io.writing.locations import Location
from bsp.io.writing.outputs import File
from bsp.jit.description import Description
from bsp.runtime.codec import raw_bytes
from bsp.runtime.host import HostPeer
from bsp.runtime.peer import Peer
from bsp.vertex.compiled.layouts import tiles
from bsp.vertex.compiled.layouts.tiles import PADDING, SOURCE_SHIFT, EdgeRuns, SlotBlocks, TiledEdges, TiledPart

FOLDER = "_cache"
_KINDS, _BY_SLOT = ("tiles", "hubs"), ("first_hubs", "ranks", "reached", "order")


async def write(peer: Peer, data: PartitionData, saved: Location, checksums: list[int]) -> None:
    async def write_host(host: HostPeer, parts: list[Adjacency]) -> None:
        if sum(part.count for part in parts) >= thresholds.LEAST_SAVED_TILE_EDGES:
            peers = host.layout.peers_of(host.index)
            edges = HostEdges(host, data.bounds, parts, [parts])
            _write(edges, parts, host.team.size, saved, checksums[peers.start : peers.stop])

    await peer._jointly(write_host, data.edges)


def _write(edges: HostEdges, parts: Parts, threads: int, saved: Location, checksums: list[int]) -> None:
    weighted = parts[0].weights is not None
    layout = edges.built(("tiles", weighted), [parts]) or tiles.tile(edges, parts, weighted, threads, tiles.fill_all)
    named = {name: getattr(layout.blocks, name) for name in _BY_SLOT}
    named["slot_bits"] = np.array([layout.blocks.slot_bits])
    for position, part in enumerate(layout.parts):
        for kind in _KINDS:
            runs = getattr(part, kind)
            if runs.edges.flags.writeable:
                runs.edges[-PADDING:] = 0  # it holds whatever was in memory
            named |= {f"{position}.{kind}.{name}": array for name, array in runs._asdict().items() if array is not None}
    with saved.writing():
        (saved / FOLDER).make_folder()
    with File(saved / _name(edges)).open() as stream:
        saved_graphs.write_arrays(stream, named, _label(checksums, named.values()))


def read(edges: HostEdges, parts: Parts, weighted: bool) -> TiledEdges | None:
    """What `tiles.tile` would return, if it was saved."""
    origins = [part._saved_as for part in parts if part._saved_as]
    if len(origins) < len(parts) or not edges.has_slots_of(parts):
        return None
    with contextlib.suppress(OSError, pa.ArrowException, LookupError, TypeError, ValueError):
        columns, label = saved_graphs.read_arrays(pa.memory_map(f"{origins[0][0]}/{_name(edges)}").read_buffer())
        named = {name: arrays.to_numpy(column) for name, column in columns.items()}
        if label == _label([checksum for _, checksum in origins], named.values()):
            bits = thresholds.TILE_BITS  # the label covers it
            by_slot = {name: named[name] for name in _BY_SLOT}
            blocks = SlotBlocks(**by_slot, slot_bits=int(named["slot_bits"][0]), source_bits=bits)
            tiled = [_part(named, position, weighted, len(part.offsets) - 1) for position, part in enumerate(parts)]
            rows = [len(part.offsets) - 1 for part in parts]
            if _fits(blocks, edges.space.slot_count) and all(map(_is_sound, tiled, [blocks] * len(parts), rows)):
                return TiledEdges(blocks, tiled)
    return None


def _part(named: dict[str, np.ndarray], position: int, weighted: bool, rows: int) -> TiledPart:
    def runs(kind: str) -> EdgeRuns:
        starts, ends, edges = (named[f"{position}.{kind}.{name}"] for name in ("starts", "ends", "edges"))
        return EdgeRuns(starts, ends, edges, named[f"{position}.{kind}.weights"] if weighted else None)

    return TiledPart(runs("tiles"), runs("hubs"), tiles.block_count(rows, thresholds.TILE_BITS))


def _name(edges: HostEdges) -> str:
    return f"{FOLDER}/tiles-{edges.first_peer:05}.arrow"


def _label(partition_checksums: list[int], contents: Iterable[np.ndarray]) -> dict[str, Any]:
    checksum = 0
    for array in contents:
        checksum = zlib.crc32(raw_bytes(array).data, checksum)
    code = Description((tiles.tile, tiles.fill_all)).digest
    return {"layout": code, "partitions": partition_checksums, "crc32": checksum}


def _fits(blocks: SlotBlocks, slots: int) -> bool:
    if not 6 <= blocks.slot_bits <= SOURCE_SHIFT:
        return False
    count, hubs = tiles.block_count(slots, blocks.slot_bits), np.diff(blocks.first_hubs)
    return bool(
        (len(blocks.ranks), len(blocks.reached), len(hubs)) == (slots, tiles.block_count(slots, 6), count)
        and np.array_equal(np.sort(blocks.order), np.arange(count))
        and blocks.first_hubs[0] == 0 <= hubs.min() <= hubs.max() <= 1 << blocks.slot_bits
    )


def _is_sound(part: TiledPart, blocks: SlotBlocks, rows: int) -> bool:
    """A rank cannot lead outside a thread's room for a block, which has 2**16 places."""
    for runs in part.tiles, part.hubs:
        size = len(runs.edges) - PADDING
        is_inside = ((runs.starts >= 0) & (runs.starts <= runs.ends) & (runs.ends <= size)).all()
        if not is_inside or (runs.weights is not None and len(runs.weights) != size):
            return False
    if (len(part.tiles.starts), len(part.hubs.starts)) != (
        len(blocks.order) * part.source_blocks,
        blocks.first_hubs[-1],
    ):
        return False
    if not rows:
        return len(part.hubs.edges) == PADDING
    last = np.s_[part.source_blocks - 1 :: part.source_blocks]  # the only tiles that may name a row past the end
    ends = zip(part.tiles.starts[last], part.tiles.ends[last], strict=True)
    highest = max(part.tiles.edges[start:end].max(initial=0) >> SOURCE_SHIFT for start, end in ends)
    return bool(max(int(highest) + ((part.source_blocks - 1) << blocks.source_bits), part.hubs.edges.max()) < rows)
