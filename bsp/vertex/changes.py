"""Changes to the graph, which take effect at the barrier: removals first, and then additions in the order asked for.

A peer tells only the owners of an edge's two ends, so the cost follows the changes. All hear of each removed vertex,
since any of them may later try to add an edge to it.
"""

from typing import Any, NamedTuple

import numpy as np

from bsp.graph import arrays
from bsp.graph.partition import GraphPeer
from bsp.runtime import exchange
from bsp.vertex.edges import NewEdges
from bsp.vertex.worker import Job

ADD_EDGE, REMOVE_EDGE, REMOVE_VERTEX = range(3)
CHANGE = np.dtype([("kind", np.int64), ("source", np.int64), ("target", np.int64), ("weight", np.float64)])
"""What a vertex asks for. The source is that vertex's number."""
NOT_FINITE = "the weight of an edge must be finite"


class _Notice(NamedTuple):
    """What one peer tells another. A cut is a vertex there and a far end, and an addition has a weight too."""

    removed: np.ndarray
    out_cuts: list[np.ndarray]
    out_additions: list[np.ndarray]
    in_cuts: list[np.ndarray]
    in_additions: list[np.ndarray]


def no_such_end(number: int, num_vertices: int) -> IndexError:
    return IndexError(
        f"there is no vertex number {number} for an edge to end at: the graph has {num_vertices} vertices"
    )


async def apply(peer: GraphPeer, job: Job, asked: np.ndarray) -> bool:
    """Make the changes that all peers' vertices asked for. Returns whether this peer heard of any."""
    sent: list[Any] = _notices(peer, job, asked) if len(asked) else [None] * peer.count
    notices = [_Notice(*notice) for notice in await peer.all_to_all(sent) if notice]
    if not notices:
        return False
    removed, out_cuts, out_additions, in_cuts, in_additions = zip(*notices, strict=True)
    job.removed[np.concatenate(removed)] = True
    for edges, cuts, additions in (job.out_edges, out_cuts, out_additions), (job.in_edges, in_cuts, in_additions):
        if edges:
            rows, far_ends = map(np.concatenate, zip(*cuts, strict=True))
            near, far, weights = map(np.concatenate, zip(*additions, strict=True))
            exists = ~(job.removed[near] | job.removed[far])
            new = NewEdges(near[exists] - job.partition.first, far[exists], weights[exists])
            edges.change(rows - job.partition.first, far_ends, new)
    return True


def _notices(peer: GraphPeer, job: Job, asked: np.ndarray) -> list[_Notice]:
    added, cut, gone = (asked[asked["kind"] == kind] for kind in (ADD_EDGE, REMOVE_EDGE, REMOVE_VERTEX))
    first, removed, sources, targets = (
        job.partition.first,
        arrays.distinct(gone["source"]),
        cut["source"],
        cut["target"],
    )
    if len(removed):
        assert job.in_edges
        (rows, heads), (in_rows, tails) = (edges.edges_of(removed - first) for edges in (job.out_edges, job.in_edges))
        sources, targets = (
            arrays.joined([sources, first + rows, tails]),
            arrays.joined([targets, heads, first + in_rows]),
        )

    def by_owner(near: np.ndarray, *others: np.ndarray, is_wanted: bool = True) -> list[list[np.ndarray]]:
        near, *columns = (np.ascontiguousarray(column[: None if is_wanted else 0]) for column in (near, *others))
        return exchange.split(job.partition.owner(near), peer.count, near, *columns)

    pieces = (
        by_owner(sources, targets),
        by_owner(added["source"], added["target"], added["weight"]),
        by_owner(targets, sources, is_wanted=bool(job.in_edges)),
        by_owner(added["target"], added["source"], added["weight"], is_wanted=bool(job.in_edges)),
    )
    return [_Notice(removed, *own) for own in zip(*pieces, strict=True)]
