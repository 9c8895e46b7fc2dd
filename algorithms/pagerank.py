"""PageRank (Brin and Page, 1998), as in the Pregel paper, but running until it has converged.

    rank = (1 - damping) + damping * sum(rank / out-degree, over the pages that link here)

By default the rank of pages without links is spread over all pages, so ranks average 1. Every vertex keeps sending
until all have converged, because one that stopped would take its rank away from its neighbours.
"""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import bsp


@dataclass(frozen=True)
class PageRank(bsp.VertexProgram):
    damping: float = 0.85
    tol: float = 1e-6
    iterations: int | None = None
    """If given, make exactly this many updates."""
    keep_dangling: bool = True
    """Whether the rank of a vertex without links teleports, or is lost."""

    state = bsp.State(rank=1.0)
    message = bsp.Sum(float)
    aggregators = bsp.Aggregators(largest_change=bsp.Max(float), dangling=bsp.Sum(float))
    halting = bsp.Halting.UNANIMOUS

    def compute(self, v: bsp.Vertex, incoming: float) -> None:
        if v.superstep > 0:
            teleported = 1 - self.damping + self.damping * v.aggregated.dangling / v.num_vertices
            rank = teleported * self.teleport_share(v) + self.damping * incoming
            change = abs(rank - v.state.rank)
            v.state.rank = rank
            v.aggregate("largest_change", change)
            if self.iterations is None and change < self.tol:
                v.vote_to_halt()
        if self.iterations is not None and v.superstep == self.iterations:
            v.vote_to_halt()
        elif v.weighted_degree > 0:
            v.send_to_neighbors(v.state.rank / v.weighted_degree)
        elif self.keep_dangling:
            v.aggregate("dangling", v.state.rank)

    def along_edge(self, message: float, weight: float) -> float:
        return message * weight

    def teleport_share(self, v: bsp.Vertex) -> float:
        return 1.0


class PersonalizedPageRank(PageRank):
    state = bsp.State(rank=1.0, share=0.0)

    def teleport_share(self, v: bsp.Vertex) -> float:
        return v.state.share

    def output(self, state: Any) -> dict[str, Any]:
        return {"rank": state.rank}


def check_arguments(
    damping: float, tol: float, iterations: int | None, weighted: bool, personalize: Any, links: bool
) -> None:
    _require(0 <= damping < 1, f"damping must be at least 0 and less than 1, not {damping}")
    _require(0 < tol < math.inf, f"tol must be a positive number, not {tol}")
    _require(iterations is None or iterations >= 0, f"iterations must be at least 0, not {iterations}")
    _require(not (weighted and links), "--links writes no weights, so with --weighted it would write another graph")
    _fractions(personalize or {})


@bsp.algorithm(prepare=check_arguments)
def pagerank(
    graph: bsp.Graph,
    *,
    damping: float = 0.85,
    tol: float = 1e-6,
    iterations: int | None = None,
    weighted: bool = False,
    personalize: Mapping[bsp.VertexId, float] | None = None,
    dangling: Literal["teleport", "drop"] = "teleport",
    start: Path | Any = None,
    normalize: bool = False,
    links: bool = False,
) -> bsp.Result:
    """Rank the vertices by PageRank, from the input's starting ranks or else from 1.

    Args:
        damping: The chance of following a link rather than teleporting.
        tol: Stop when every rank has moved by less than this.
        iterations: Make exactly this many updates instead.
        weighted: Share a vertex's rank among its links by their weights.
        personalize: Teleport only to these vertices, in proportion to their weights.
        dangling: Whether the rank of a vertex without links teleports, or is lost as in most MapReduce jobs.
        start: An earlier result to start from. It is rescaled, and new vertices start at 1.
        normalize: Divide by the vertex count, so that ranks sum to 1.
        links: List each vertex's links after its rank, which reads back in as a graph.

    Returns:
        The column `rank`. With the default options, converged ranks average 1.

    Example:
        >>> {page: round(rank, 2) for page, rank in pagerank(graph).to_dict().items()}
        {'a': 1.28, 'b': 1.24, 'c': 1.33, 'd': 0.15}
    """
    if weighted:
        graph.require_weights()
        graph.run_peers(_check_weight_totals)
    first = _starting_state(graph, start, personalize)
    updates = _updates_to_converge(graph, first.get("rank"), damping, tol) if iterations is None else iterations
    program = (PersonalizedPageRank if personalize else PageRank)(damping, tol, iterations, dangling == "teleport")
    result = graph.run(program, start=first, weighted=weighted, default_cap=updates + 1)
    if normalize:
        scale = 1 / max(graph.num_vertices, 1)
        result = result["rank"].map(lambda ranks: ranks * scale).result
    return result.with_links() if links else result


def _starting_state(graph: bsp.Graph, start: Any, personalize: Mapping[Any, float] | None) -> dict[str, Any]:
    first: dict[str, Any] = {}
    if start is not None:
        first["rank"] = _earlier_ranks(graph, start)
    elif name := _rank_column(graph.vertices):
        first["rank"] = graph.vertices[name]
        _require(math.isfinite(first["rank"].summary().sum), "the input's starting ranks must be finite")
    if personalize:
        first["share"] = {vertex: share * graph.num_vertices for vertex, share in _fractions(personalize).items()}
    return first


def _updates_to_converge(graph: bsp.Graph, ranks: bsp.Column | None, damping: float, tol: float) -> int:
    """The total change of all ranks starts below twice their total, and shrinks by `damping` at each update."""
    total = 2 * graph.num_vertices + (ranks.map(abs).summary().sum if ranks else 0) + 1
    return 3 + max(math.ceil((math.log(tol) - math.log(2 * total)) / math.log(damping)), 0) if damping else 2


def _rank_column(table: bsp.Result) -> str | None:
    return next((name for name in table.columns if name.casefold() == "rank"), None)


def _earlier_ranks(graph: bsp.Graph, start: Any) -> bsp.Column:
    earlier = graph.join(start)
    ranks = earlier[earlier.columns[1] if len(earlier.columns) == 2 else _rank_column(earlier) or "rank"]
    matched, total, least, _ = ranks.summary()
    _require(matched > 0, "the earlier result names none of this graph's vertices")
    _require(least >= 0 and 0 < total < math.inf, "the earlier ranks must be finite, not negative, and not all 0")
    logging.getLogger(__name__).info(
        "earlier ranks matched %s of %s vertices", f"{matched:,}", f"{graph.num_vertices:,}"
    )
    return ranks.map(lambda rank: rank * (matched / total))


async def _check_weight_totals(peer: bsp.Peer) -> None:
    """A rank divided by a total outside this range would overflow, or lose its digits."""
    totals = peer.partition.edges.total_weights
    is_extreme = (totals > 1e280) | ((totals > 0) & (totals < 1e-280))
    if is_extreme.any():
        index = is_extreme.argmax()
        vertex = peer.partition.ids[index].as_py()
        raise bsp.InputError(f"the weights of {vertex!r} total {totals[index]:g}: scale them into 1e-280 to 1e280")


def _fractions(weights: Mapping[Any, float]) -> dict[Any, float]:
    for vertex, weight in weights.items():
        _require(
            0 <= weight < math.inf, f"the personalisation of {vertex!r} must be finite and at least 0, not {weight}"
        )
    total = sum(weights.values())
    _require(
        not weights or 0 < total < math.inf,
        f"the personalisation weights must have a positive, finite total, not {total}",
    )
    return {vertex: weight / total for vertex, weight in weights.items()}


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise bsp.InputError(message)
