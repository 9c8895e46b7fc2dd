"""Keeps the layout for dense supersteps beside a saved graph, as building it takes longer than opening the graph.

It is no part of the format. A file counts only if this very code made it from this very partition, and if its checksum
holds and its indices are in range. Otherwise the layout is built as usual.
"""

import contextlib
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.graph import arrays
from bsp.graph.adjacency import Adjacency
from bsp.graph.partition_data import PartitionData
from bsp.io import saved_graphs
from bsp.io.writing.locations import Location
from bsp.io.writing.outputs import File
from bsp.jit.description import Description
from bsp.runtime.codec import raw_bytes
from bsp.runtime.peer import Peer
from bsp.vertex.compiled import tiles
from bsp.vertex.compiled.tiles import PADDING, SOURCE_SHIFT, EdgeRuns, TiledEdges

FOLDER = "_cache"


async def write(peer: Peer, data: PartitionData, saved: Location, checksums: list[int]) -> None:
    edges = data.edges["out"]
    if edges.count < thresholds.LEAST_SAVED_TILE_EDGES:
        return
    layout = edges._derived.get((tiles.tile, (weighted := edges.weights is not None,))) or tiles.tile(edges, weighted)
    named = {"first_hubs": layout.first_hubs, "ranks": layout.ranks, "reached": layout.reached.view(np.uint8)}
    for kind, runs in ("tiles", layout.tiles), ("hubs", layout.hubs):
        if runs.edges.flags.writeable:
            runs.edges[-PADDING:] = 0  # it holds whatever was in memory
        named |= {f"{kind}.{field}": array for field, array in runs._asdict().items() if array is not None}
    with saved.writing():
        (saved / FOLDER).make_folder()
    with File(saved / _name(peer.index)).open() as stream:
        saved_graphs.write_arrays(stream, named, _label(checksums[peer.index], named.values()))


def read(folder: str, index: int, checksum: int, edges: Adjacency, build: Callable[..., Any], *arguments: Any) -> Any:
    """What `build(edges, *arguments)` would return, or None."""
    if build is not tiles.tile:
        return None
    with contextlib.suppress(OSError, pa.ArrowException, LookupError, TypeError, ValueError):
        columns, label = saved_graphs.read_arrays(pa.memory_map(f"{folder}/{_name(index)}").read_buffer())
        named = {name: arrays.to_numpy(column) for name, column in columns.items()}
        if label == _label(checksum, named.values()):
            (weighted,), bits = arguments, thresholds.TILE_BITS  # the label covers it
            runs = [
                EdgeRuns(*(named[f"{kind}.{f}"] if weighted or f != "weights" else None for f in EdgeRuns._fields))  # type: ignore[arg-type]
                for kind in ("tiles", "hubs")
            ]
            by_slot = named["first_hubs"], named["ranks"], named["reached"].view(bool)
            layout = TiledEdges(runs[0], runs[1], *by_slot, tiles.block_count(len(edges.offsets) - 1, bits), bits)
            return layout if _is_sound(layout, edges) else None
    return None


def _name(index: int) -> str:
    return f"{FOLDER}/tiles-{index:05}.arrow"


def _label(partition_checksum: int, contents: Iterable[np.ndarray]) -> dict[str, Any]:
    checksum = 0
    for array in contents:
        checksum = zlib.crc32(raw_bytes(array).data, checksum)
    return {"layout": Description(tiles.tile).digest, "partition": partition_checksum, "crc32": checksum}


def _is_sound(layout: TiledEdges, edges: Adjacency) -> bool:
    rows, slots, first_hubs = len(edges.offsets) - 1, len(edges.slot_numbers), layout.first_hubs
    for runs in layout.tiles, layout.hubs:
        size = len(runs.edges) - PADDING
        is_inside = ((runs.starts >= 0) & (runs.starts <= runs.ends) & (runs.ends <= size)).all()
        if not is_inside or (runs.weights is not None and len(runs.weights) != size):
            return False
    block_size = 1 << layout.block_bits
    last = np.s_[layout.source_blocks - 1 :: layout.source_blocks]  # the only tiles that may name a row past the end
    ends = zip(layout.tiles.starts[last], layout.tiles.ends[last], strict=True)
    highest = max(layout.tiles.edges[start:end].max(initial=0) >> SOURCE_SHIFT for start, end in ends)
    return bool(
        len(layout.ranks) == len(layout.reached) == slots
        and len(first_hubs) - 1
        == tiles.block_count(slots, layout.block_bits)
        == len(layout.tiles.starts) / layout.source_blocks
        and (first_hubs[0], first_hubs[-1]) == (0, len(layout.hubs.starts))
        and 0 <= np.diff(first_hubs).min() <= np.diff(first_hubs).max() <= block_size
        and max(int(highest) + (layout.source_blocks - 1) * block_size, layout.hubs.edges.max()) < rows
    )
