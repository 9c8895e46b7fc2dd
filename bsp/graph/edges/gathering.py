"""Gives each host one copy of all the partitions' edges, for work that is shared out by task and not by vertex."""

import numpy as np

from bsp import thresholds
from bsp.errors import BspError
from bsp.graph import arrays
from bsp.graph.edges.adjacency import Adjacency
from bsp.graph.edges.host_edges import MOST_SLOTS
from bsp.graph.edges.rows import chunks
from bsp.runtime.host import HostPeer


async def gathered(host: HostPeer, parts: list[Adjacency]) -> Adjacency:
    """They cross a piece at a time, so the copy may be on disk."""
    degrees = await host.all_gather(np.concatenate([part.degrees for part in parts]))
    offsets, cursors = np.cumsum(np.concatenate([[0], *degrees])), np.cumsum([0, *map(np.sum, degrees)])
    size, count, weights = len(offsets) - 1, offsets[-1], parts[0].weights
    if size > MOST_SLOTS:
        raise BspError(f"each host would need all {size:,} vertices, and at most 2**31 fit")
    storage = parts[0]._storage.beside(count * (4 if weights is None else 12) / len(parts))
    slots = storage.empty(count, np.uint32)
    weights = None if weights is None else storage.empty(count, weights.dtype)
    pieces = [(part, edges) for part in parts for edges in chunks(part.count, thresholds.EDGES_AT_ONCE)]
    for turn in range(max(await host.all_gather(len(pieces)))):
        for sender, piece in enumerate(await host.all_gather(_piece(*pieces[turn]) if turn < len(pieces) else None)):
            if piece:
                places = slice(cursors[sender], cursors[sender] + len(piece[0]))
                slots[places], cursors[sender] = piece[0], places.stop
                if weights is not None:
                    weights[places] = piece[1]
    return Adjacency(offsets, slots, weights, np.arange(size), np.array([0, size]), [], {}, storage, _is_checked=True)


def _piece(part: Adjacency, edges: slice) -> tuple[np.ndarray, np.ndarray | None]:
    targets = arrays.gathered(part.slot_numbers, part.slots[edges], np.empty(edges.stop - edges.start, np.uint32))
    return targets, None if part.weights is None else part.weights[edges]
