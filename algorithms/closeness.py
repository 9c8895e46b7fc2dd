"""Closeness and harmonic centrality: how near each vertex is to those that can reach it.

    closeness = (r / the sum of their distances) * (r / (V - 1)), where r others reach it (Wasserman and Faust, 1994)
    harmonic  = the sum of 1 / distance (Boldi and Vigna, 2014)

Distances lead to the vertex, so each search from a source adds a term at every vertex that it reaches, and a sample of
sources estimates all vertices at once (Eppstein and Wang, 2004). Without weights it is a vertex program, in which each
of 64 searches is one bit (Then and others, 2014). With them the peers share out Dijkstra's searches.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.centrality.sources import Sources, add_up, check_sampling, choose_sources
from bsp.algorithms.paths.dijkstra import PURPOSE, Dijkstra, new_dijkstra, settle_from

SEARCHES = 64


class Scoring(NamedTuple):
    vertices: int
    sources: int
    harmonic: bool
    wasserman_faust: bool

    def column(self, reached: np.ndarray, terms: np.ndarray, is_source: np.ndarray) -> dict[str, Any]:
        """From how many sources reach each vertex, and the sum of their distances; or, if harmonic, of 1 over each."""
        scale = (self.vertices - 1) / np.maximum(self.sources - is_source, 1)
        if self.harmonic:
            return {"harmonic": terms * scale}
        others = reached - is_source
        nearness = np.divide(others, terms, out=np.zeros(len(terms)), where=terms > 0)
        return {"closeness": nearness * (others * scale / max(self.vertices - 1, 1) if self.wasserman_faust else 1)}


def term(count: float, distance: float, harmonic: bool) -> float:
    return count / distance if harmonic and distance > 0 else count * distance


@bsp.kernel
def bit_counts(masks: np.ndarray) -> np.ndarray:
    return np.array([np.int64(bsp.count_ones(mask)) for mask in masks])


@dataclasses.dataclass(frozen=True)
class Searches(bsp.VertexProgram):
    """Breadth-first searches, a batch at a time. Vertex 0 starts the next batch once the last has come to rest."""

    sample: np.ndarray
    """The sources, unless all vertices are."""
    scoring: Scoring

    state = bsp.State(seen=np.uint64(0), since=0, reached=0, terms=0.0, is_source=False)
    """`seen` has the searches of the batch that began in the superstep `since`, and `reached` counts earlier ones."""
    message = bsp.Or(np.uint64)
    aggregators = bsp.Aggregators(
        busy=bsp.Or(bool), started=bsp.Sum(int, persistent=True), since=bsp.Max(int, persistent=True)
    )

    def compute(self, v: bsp.Vertex, incoming: Any) -> None:
        if v.state.since != v.aggregated.since:
            v.state.reached += np.int64(bsp.count_ones(v.state.seen))
            v.state.since, v.state.seen = v.aggregated.since, 0
        if new := incoming & ~v.state.seen:
            v.state.seen |= new
            if depth := v.superstep - v.aggregated.since:
                v.state.terms += term(float(bsp.count_ones(new)), float(depth), self.scoring.harmonic)
            else:
                v.state.is_source = True
            v.send_to_neighbors(new)
            v.aggregate("busy", True)
        if v.number == 0 and not v.aggregated.busy and v.aggregated.started < self.scoring.sources:
            self.start_batch(v)
        elif v.number != 0 or not v.aggregated.busy:
            v.vote_to_halt()

    def start_batch(self, v: bsp.Vertex) -> None:
        first = v.aggregated.started
        for search in range(first, min(first + SEARCHES, self.scoring.sources)):
            v.send(self.sample[search] if len(self.sample) else search, np.uint64(1) << np.uint64(search - first))
        v.aggregate("started", SEARCHES)
        v.aggregate("since", v.superstep + 1)
        v.aggregate("busy", True)

    def output(self, state: Any) -> dict[str, Any]:
        return self.scoring.column(state.reached + bit_counts(state.seen), state.terms, state.is_source)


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
    scoring = Scoring(graph.num_vertices, sources.total, bool(harmonic), bool(wasserman_faust))
    if weighted:
        return graph.compute(by_weight, sources, scoring)
    result = graph.run(
        Searches(np.empty(0, np.int64) if sources.sample is None else sources.sample, scoring),
        weighted=False,
        default_cap=2**62,
        apply_options=False,
        done=lambda aggregated: max(aggregated["started"] - SEARCHES, 0) / max(sources.total, 1),
    )
    return dataclasses.replace(result, aggregated={})


async def by_weight(peer: bsp.Peer, sources: Sources, scoring: Scoring) -> dict[str, Any]:
    partition = peer.partition
    edges = await partition.all_edges(partition.edges)
    rows, search = (edges.offsets, edges.slots, edges.weights), await new_dijkstra(peer, partition.edges)
    reached, terms = partition.empty((2, partition.num_vertices), np.float64, PURPOSE)
    reached[:] = terms[:] = 0
    async for own in sources.in_rounds(peer, edges):
        add_distances(rows, search, own, scoring.harmonic, reached, terms)
    return scoring.column(await add_up(peer, reached), await add_up(peer, terms), sources.here(partition))


@bsp.kernel
def add_distances(
    rows: Any, search: Dijkstra, sources: np.ndarray, harmonic: bool, reached: np.ndarray, terms: np.ndarray
) -> None:
    rows, search = bsp.unowned((rows, search))
    for source in sources:
        for vertex in search.order[: settle_from(rows, search, source)]:
            reached[vertex] += 1
            terms[vertex] += term(1.0, search.distances[vertex], harmonic)
            search.distances[vertex] = np.inf
