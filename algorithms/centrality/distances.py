"""Weighted distances from a batch of sources, after the rho-stepping of Dong and others (2021).

A lane of a cell is *pending* from when its distance falls until its edges are relaxed. Each round relaxes the nearest
half of what is pending, which limits the edges that are relaxed twice and needs no width to suit the weights.
"""

import math

import numpy as np

import bsp
from bsp.algorithms.centrality.batch import (
    NONE,
    ONE,
    CellLayout,
    Lanes,
    Links,
    add_lanes,
    count_lanes,
    edges_at,
    far_cell,
    lanes_in,
    prefetch_edges,
    prefetch_lanes,
)

FEW_PENDING = 2048
"""Relaxing this many lanes costs less than a barrier, so they are not held back."""
SAMPLE_SIZE = 256
AHEAD = np.uint64(8)


async def find_distances(layout: CellLayout, starts: Lanes, distances: np.ndarray) -> None:
    """Fill the rows of the vertices here. Those of other slots get the least distance that this peer offered."""
    weights = layout.edges.weights
    assert weights is not None
    if not math.isfinite(float(weights.max(initial=0)) * layout.peer.partition.num_vertices):
        raise bsp.InputError(f"with a weight of {weights.max():g} a path's length may overflow: scale the weights down")
    distances.fill(np.inf)
    pending, listed, bound = np.zeros(layout.size, np.uint64), layout.cell_list(), math.inf
    count = accept(starts, np.zeros(len(starts.cells)), distances, pending, listed, 0)
    while True:
        count = relax(layout.links, weights, np.sort(listed[:count]), bound, distances, pending, listed)
        sample = np.sort(sample_pending(listed[:count], distances, pending))
        proposal = float(sample[len(sample) // 2]) if len(sample) else math.inf
        exchanged = await layout.to_owners(listed, count, pending, distances, proposal)
        if not exchanged.anywhere:
            return
        count = accept(exchanged.arrived, exchanged.values, distances, pending, listed, exchanged.remaining)
        bound = exchanged.notes.min()


@bsp.kernel
def sample_pending(cells: np.ndarray, distances: np.ndarray, pending: np.ndarray) -> np.ndarray:
    """Evenly spaced pending distances; none if few are pending."""
    total = count_lanes(pending[cells])
    sample, taken, skip = np.empty(SAMPLE_SIZE if total > FEW_PENDING else 0), 0, 0
    for cell in cells:
        for lane in lanes_in(pending[cell]):
            if skip <= 0 and taken < len(sample):
                sample[taken] = distances[cell, lane]
                taken, skip = taken + 1, total // SAMPLE_SIZE
            skip -= 1
    return sample


@bsp.kernel
def relax(
    links: Links,
    weights: np.ndarray,
    cells: np.ndarray,
    bound: float,
    distances: np.ndarray,
    pending: np.ndarray,
    listed: np.ndarray,
) -> int:
    """Relax the pending lanes of `cells` that are within `bound`. Lists the cells that are then pending."""
    links, distances, pending, listed = bsp.unowned((links, distances, pending, listed))
    count, due, reached = 0, np.empty(64, np.uint64), np.empty(64)
    last_edge = np.uint64(len(weights) - 1)
    for position, cell in enumerate(cells):
        prefetch_edges(links, cells, position)
        ahead = cells[min(position + 8, len(cells) - 1)]
        prefetch_lanes(distances, ahead, pending[ahead])
        held, lanes = NONE, 0
        for lane in lanes_in(pending[cell]):
            due[lanes], reached[lanes] = lane, distances[cell, lane]
            held |= np.uint64(reached[lanes] > bound) << lane
            lanes += reached[lanes] <= bound
        pending[cell] = NONE
        count = add_lanes(pending, cell, held, listed, count)
        first, end, word = edges_at(links, cell)
        for edge in range(first, end if lanes else first):
            target, fallen = far_cell(links, edge, word), NONE
            prefetch_lanes(distances, far_cell(links, min(edge + AHEAD, last_edge), word), ONE << due[0])
            for index in range(lanes):
                offer = reached[index] + weights[edge]
                if offer < distances[target, due[index]]:
                    distances[target, due[index]] = offer
                    fallen |= ONE << due[index]
            if fallen:
                count = add_lanes(pending, target, fallen, listed, count)
    return count


@bsp.kernel
def accept(
    offered: Lanes, offers: np.ndarray, distances: np.ndarray, pending: np.ndarray, listed: np.ndarray, count: int
) -> int:
    """Take the offers that are better than what is known, and list the cells that become pending."""
    at = 0
    for index, cell in enumerate(offered.cells):
        fallen = NONE
        for lane in lanes_in(offered.masks[index]):
            fallen |= np.uint64(offers[at] < distances[cell, lane]) << lane
            distances[cell, lane] = min(offers[at], distances[cell, lane])
            at += 1
        count = add_lanes(pending, cell, fallen, listed, count)
    return count
