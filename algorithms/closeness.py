"""Closeness and harmonic centrality: how near each vertex is to those that can reach it.

    closeness = (r / the sum of their distances) * (r / (V - 1)), where r others reach it (Wasserman and Faust, 1994)
    harmonic  = the sum of 1 / distance (Boldi and Vigna, 2014)

Distances lead to the vertex, so each search from a source adds a term at every vertex that it reaches, and a sample of
sources estimates all vertices at once (Eppstein and Wang, 2004). Without weights a search takes one bit at each vertex,
and a vertex learns how many have reached it by counting bits: see `centrality/batch.py`.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.centrality.batch import (
    NONE,
    CellLayout,
    Footprint,
    Lanes,
    Links,
    Touched,
    add_lanes,
    batch_size,
    edges_at,
    far_cell,
    prefetch_edges,
)
from bsp.algorithms.centrality.distances import find_distances
from bsp.algorithms.centrality.sources import Sources, check_sampling, choose_sources


@bsp.algorithm(prepare=check_sampling)
def closeness(
    graph: bsp.Graph,
    *,
    harmonic: bool = False,
    samples: int | None = None,
    seed: int = 0,
    source: bsp.VertexId | Sequence[bsp.VertexId] | None = None,
    weighted: bool = False,
    wasserman_faust: bool = True,
) -> bsp.Result:
    """Measure how near each vertex is to those that can reach it: 1 over their mean distance to it.

    Args:
        harmonic: Add up 1 over each of those distances instead, leaving out any of 0.
        samples: Estimate it from this many random sources. By default it is exact: every vertex is a source.
        seed: Chooses the sample.
        source: Estimate it from these sources, in place of random ones.
        weighted: An edge is as long as its weight.
        wasserman_faust: Multiply closeness by the fraction of the other vertices that can reach the vertex.

    Returns:
        The column `closeness`, or `harmonic`. It is 0 for a vertex that no other source reaches.

    Example:
        >>> closeness(graph).to_dict()
        {'a': 0.6, 'b': 0.5, 'c': 0.75, 'd': 0.0}
    """
    if weighted:
        graph.require_weights()
    sources = choose_sources(graph, samples, seed, source)
    searches = batch_size(graph, sources, functools.partial(footprint, weighted=weighted))
    return graph.compute(scores, sources, searches, weighted, harmonic, wasserman_faust)


def footprint(edges: bsp.Adjacency, weighted: bool) -> Footprint:
    slots, rows = len(edges.slot_numbers), len(edges.degrees)
    return Footprint(8 * slots, 8 * slots + 16 * (slots - rows)) if weighted else Footprint(slots / 2, 0)


class Sums(NamedTuple):
    """For each cell, over the sources that reach it."""

    reached: np.ndarray
    terms: np.ndarray
    """Their distances; or, if `harmonic`, 1 over each."""
    harmonic: bool


async def scores(
    peer: bsp.Peer, sources: Sources, searches: int, weighted: bool, harmonic: bool, wasserman_faust: bool
) -> dict[str, Any]:
    partition = peer.partition
    layout = CellLayout(peer, partition.edges, sources, searches)
    sums = Sums(np.zeros(layout.size), np.zeros(layout.size), harmonic)
    await (by_weight if weighted else by_levels)(layout, sums)
    reached, terms = layout.by_vertex(sums.reached), layout.by_vertex(sums.terms)
    if harmonic:
        return {"harmonic": terms * sources.scale(partition)}
    others = reached - sources.here(partition)
    nearness = np.divide(others, terms, out=np.zeros(partition.size), where=terms > 0)
    fraction = others * sources.scale(partition) / max(partition.num_vertices - 1, 1)
    return {"closeness": nearness * fraction if wasserman_faust else nearness}


async def by_levels(layout: CellLayout, sums: Sums) -> None:
    listed = layout.cell_list()
    seen, found = np.zeros((2, layout.size), np.uint64)
    touched = Touched(seen)
    for starts in layout.batches():
        touched.clear()
        count, depth = discover(starts, seen, found, listed, 0), 0
        while True:
            frontier = np.sort(listed[:count])
            count = expand(layout.links, frontier, depth, seen, found, listed, sums)
            exchanged = await layout.to_owners(listed, count, found)
            touched.add(frontier, exchanged.sent)
            if not exchanged.anywhere:
                break
            count, depth = discover(exchanged.arrived, seen, found, listed, exchanged.remaining), depth + 1


async def by_weight(layout: CellLayout, sums: Sums) -> None:
    distances = np.empty((layout.size, layout.width))
    for starts in layout.batches():
        await find_distances(layout, starts, distances)
        add_distances(layout.links, distances, sums)


def add_terms(sums: Sums, cell: Any, count: float, distance: float) -> None:
    sums.reached[cell] += count
    if distance > 0:
        sums.terms[cell] += count / distance if sums.harmonic else count * distance


@bsp.kernel
def expand(
    links: Links, cells: np.ndarray, depth: int, seen: np.ndarray, found: np.ndarray, listed: np.ndarray, sums: Sums
) -> int:
    """Take the lanes found at `cells` one edge further. Lists the cells at which they find new ones."""
    links, found, listed, sums = bsp.unowned((links, found, listed, sums))
    masks, touched, count = np.empty(len(cells), np.uint64), 0, 0
    for index, cell in enumerate(cells):
        masks[index], found[cell] = found[cell], NONE
        add_terms(sums, cell, float(bsp.count_ones(masks[index])), float(depth))
    for index, cell in enumerate(cells):
        prefetch_edges(links, cells, index)
        first, end, word = edges_at(links, cell)
        for edge in range(first, end):
            touched = add_lanes(found, far_cell(links, edge, word), masks[index], listed, touched)
    for cell in listed[:touched]:
        found[cell] &= ~seen[cell]
        seen[cell] |= found[cell]
        listed[count] = cell
        count += found[cell] != NONE
    return count


@bsp.kernel
def discover(arrived: Lanes, seen: np.ndarray, found: np.ndarray, listed: np.ndarray, count: int) -> int:
    for index, cell in enumerate(arrived.cells):
        count = add_lanes(found, cell, arrived.masks[index] & ~seen[cell], listed, count)
        seen[cell] |= arrived.masks[index]
    return count


@bsp.kernel
def add_distances(links: Links, distances: np.ndarray, sums: Sums) -> None:
    sums = bsp.unowned(sums)
    for cell in range(links.first_own, links.end_own):
        for distance in distances[cell]:
            if distance < np.inf:
                add_terms(sums, cell, 1.0, distance)
