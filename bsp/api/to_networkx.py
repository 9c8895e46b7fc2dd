"""A graph, with a result's columns as the attributes of its nodes, as a NetworkX graph on the driver."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from bsp.errors import InputError
from bsp.io.networkx_files import networkx
from bsp.io.writing.text import as_texts
from bsp.runtime.peer import Peer

if TYPE_CHECKING:
    from bsp.api.graph import Graph


def to_networkx(graph: "Graph", values: pa.Table) -> Any:
    """It is a multigraph only if an edge is repeated."""
    if values.column_names[0] != "id":
        raise InputError("these rows are not about vertices, so they cannot be a graph's attributes")
    nx, edges = networkx("exporting a graph"), [edge for own in graph._run_peers(_edges) for edge in _rows(*own)]
    repeats = len({edge[:2] for edge in edges}) < len(edges)
    exported = getattr(nx, f"{'Multi' * repeats}{'Di' * (not graph.undirected)}Graph")()
    exported.add_nodes_from(graph.vertices.to_arrow()["id"].to_pylist())
    exported.add_edges_from(edges)
    for name in values.column_names[1:]:
        column = values[name].combine_chunks()
        cells = (as_texts(column) if pa.types.is_nested(column.type) else column).to_pylist()
        by_id = {id: cell for id, cell in zip(values["id"].to_pylist(), cells, strict=True) if cell is not None}
        nx.set_node_attributes(exported, by_id, name)
    return exported


def _rows(sources: pa.Array, targets: pa.Array, weights: Any) -> list[tuple[Any, ...]]:
    attributes = [{}] * len(sources) if weights is None else [{"weight": weight} for weight in weights.tolist()]
    return list(zip(sources.to_pylist(), targets.to_pylist(), attributes, strict=True))


async def _edges(peer: Peer) -> tuple[pa.Array, pa.Array, Any]:
    """An undirected edge is stored in both directions, and listed in one."""
    partition = peer.partition
    edges, sources = partition.edges, partition.numbers.repeat(partition.edges.degrees)
    kept = sources <= edges.targets if partition.undirected else slice(None)
    ends = await partition.ids_of(sources[kept]), await partition.ids_of(edges.targets[kept])
    return *ends, None if edges.weights is None else edges.weights[kept]
