"""Changes to the graph, which take effect at the barrier: removals first, and then additions in the order asked for.

A host tells only the owners of an edge's two ends, so the cost follows the changes. All hear of each removed vertex,
since any of them may later try to add an edge to it. If vertices read each other's edges, all hear of every change.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bsp.graph import arrays
from bsp.runtime.exchange import Grouping
from bsp.runtime.host import HostPeer
from bsp.vertex.edges import NewEdges, ProgramEdges
from bsp.vertex.worker import Job

ADD_EDGE, REMOVE_EDGE, REMOVE_VERTEX = range(3)
CHANGE = np.dtype([("kind", np.int64), ("source", np.int64), ("target", np.int64), ("weight", np.float64)])
"""What a vertex asks for. The source is that vertex's number."""
NOT_FINITE = "the weight of an edge must be finite"


class _Notice(NamedTuple):
    """What one host tells another. A cut is a vertex there and a far end, and an addition has a weight too."""

    removed: np.ndarray
    out_cuts: list[np.ndarray]
    out_additions: list[np.ndarray]
    in_cuts: list[np.ndarray]
    in_additions: list[np.ndarray]


async def apply(host: HostPeer, jobs: Sequence[Job], out_edges: Sequence[ProgramEdges], asked: np.ndarray) -> bool:
    """Make the changes that all hosts' vertices asked for. Returns whether this host heard of any.

    `out_edges` are those of the jobs, or of all partitions if the host has copies of the others'.
    """
    has_all, firsts = len(out_edges) > len(jobs), np.array([job.partition.first for job in jobs])
    sent: list[Any] = _notices(host, jobs, asked, has_all) if len(asked) else [None] * host.count
    notices = [_Notice(*notice) for notice in await host.all_to_all(sent) if notice]
    if not notices:
        return False
    removed, out_cuts, out_additions, in_cuts, in_additions = zip(*notices, strict=True)
    jobs[0].removed[np.concatenate(removed)] = True
    _change(jobs[0].removed, jobs[0].partition.bounds[:-1] if has_all else firsts, out_edges, out_cuts, out_additions)
    if jobs[0].in_edges:
        _change(jobs[0].removed, firsts, [job.in_edges for job in jobs], in_cuts, in_additions)
    return True


def _change(
    removed: np.ndarray, firsts: np.ndarray, all_edges: Sequence[Any], cuts: Sequence[Any], additions: Sequence[Any]
) -> None:
    rows, far_ends = map(np.concatenate, zip(*cuts, strict=True))
    near, far, weights = map(np.concatenate, zip(*additions, strict=True))
    exists = ~(removed[near] | removed[far])
    own_cuts, own_additions = _split(firsts, rows, far_ends), _split(firsts, near[exists], far[exists], weights[exists])
    for first, edges, (cut_rows, cut_ends), (new_rows, *new) in zip(
        firsts, all_edges, own_cuts, own_additions, strict=True
    ):
        if len(cut_rows) or len(new_rows):
            edges.change(cut_rows - first, cut_ends, NewEdges(new_rows - first, *new))


def _split(firsts: np.ndarray, numbers: np.ndarray, *others: np.ndarray) -> list[list[np.ndarray]]:
    """The rows of these columns for each range of vertices, in their order."""
    columns = [np.ascontiguousarray(column) for column in (numbers, *others)]
    if len(firsts) == 1:
        return [columns]
    grouping = Grouping(arrays.owners(firsts[1:], columns[0]), len(firsts))
    return [list(rows) for rows in zip(*map(grouping.split, columns), strict=True)]


def _notices(host: HostPeer, jobs: Sequence[Job], asked: np.ndarray, all_hear: bool) -> list[_Notice]:
    added, cut, gone = (asked[asked["kind"] == kind] for kind in (ADD_EDGE, REMOVE_EDGE, REMOVE_VERTEX))
    removed, sources, targets = arrays.distinct(gone["source"]), [cut["source"]], [cut["target"]]
    for job in jobs if len(removed) else ():
        assert job.in_edges
        first = job.partition.first
        own = removed[slice(*np.searchsorted(removed, [first, first + job.partition.size]))] - first
        (rows, heads), (in_rows, tails) = job.out_edges.edges_of(own), job.in_edges.edges_of(own)
        sources += first + rows, tails
        targets += heads, first + in_rows
    cuts = arrays.joined(sources), arrays.joined(targets)
    firsts, end = jobs[0].partition.bounds[host.layout.bounds[:-1]], None if jobs[0].in_edges else 0
    of_out_edges = cuts, (added["source"], added["target"], added["weight"])
    pieces = (
        *(_split(firsts[:1], *some) * host.count if all_hear else _split(firsts, *some) for some in of_out_edges),
        _split(firsts, cuts[1][:end], cuts[0][:end]),
        _split(firsts, added["target"][:end], added["source"][:end], added["weight"][:end]),
    )
    return [_Notice(removed, *own) for own in zip(*pieces, strict=True)]
