"""What a run leaves on a peer besides the vertices' columns: its edge state, and the graph as it has changed it."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.graph.edges import symmetry
from bsp.graph.partition import GraphPeer
from bsp.vertex import state
from bsp.vertex.edges import ADDED
from bsp.vertex.worker import Job


class FinalEdges(NamedTuple):
    remaining: np.ndarray
    """The numbers of the vertices here that were not removed."""
    graph: dict[str, Any]
    """`source` and `target` as numbers, any `weight`, and the edge columns."""
    state: dict[str, pa.Array]
    is_changed: bool
    is_undirected: bool
    """These two are of the whole graph."""


async def final_edges(peer: GraphPeer, job: Job) -> FinalEdges:
    partition, edges = job.partition, job.out_edges
    degrees, own, columns = edges.packed()
    sources, is_added = partition.numbers.repeat(degrees), own["origins"] == ADDED
    asymmetry = 0
    if partition.undirected:  # an added edge has empty columns, so it is no reverse of an old one
        offsets, compared = np.append(0, np.cumsum(degrees)), (own["weights"], is_added)
        asymmetry = symmetry.asymmetry_of_rows(partition.first, offsets, own["targets"], None, compared)
    is_changed = bool(is_added.any() or len(sources) != len(partition.edges.slots) or job.removed.any())
    is_weighted = partition.edges.weights is not None or bool((own["weights"] != 1).any())
    changed, weighted, asymmetries = zip(*await peer.all_gather((is_changed, is_weighted, asymmetry)), strict=True)

    graph = {"source": sources, "target": own["targets"], **({"weight": own["weights"]} if any(weighted) else {})}
    if partition.edges.columns:
        origins = arrays.to_arrow(partition.edges.offsets[:-1].repeat(degrees) + own["origins"], ~is_added)
        graph |= {name: column.take(origins) for name, column in partition.edges.columns.items()}
    values = await state.with_ids(partition, edges.state, {name: columns[name] for name in edges.state})
    remaining = partition.numbers[~job.removed_here] if len(job.removed) else partition.numbers
    is_undirected = partition.undirected and not sum(asymmetries) % 2**64
    return FinalEdges(
        remaining, graph, {name: state.as_column(name, values[name]) for name in values}, any(changed), is_undirected
    )
