"""A graph, with a result's columns as the attributes of its nodes, as a NetworkX graph on the driver."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.api.programs import Call
from bsp.api.runner import Runner
from bsp.errors import InputError
from bsp.graph.partition import GraphPeer
from bsp.io.networkx_files import networkx


class _Contents(NamedTuple):
    """A partition, by id. An undirected edge is listed in one direction."""

    undirected: bool
    ids: pa.Array
    sources: pa.Array
    targets: pa.Array
    weights: np.ndarray | None

    def edges(self) -> list[tuple[Any, Any, dict[str, float]]]:
        weights = [{}] * len(self.sources) if self.weights is None else [{"weight": w} for w in self.weights.tolist()]
        return list(zip(self.sources.to_pylist(), self.targets.to_pylist(), weights, strict=True))


def to_networkx(runner: Runner, values: pa.Table) -> Any:
    """It is a multigraph only if an edge is repeated."""
    from bsp.io.writing.text import as_texts  # It loads pyarrow.compute, which is slow to import.

    if values.column_names[0] != "id":
        raise InputError("these rows are not about vertices, so they cannot be a graph's attributes")
    nx, parts = networkx("exporting a graph"), [_Contents(*part) for part in runner.run(Call(_contents))]
    edges = [edge for part in parts for edge in part.edges()]
    repeats = len({edge[:2] for edge in edges}) < len(edges)
    exported = getattr(nx, f"{'Multi' * repeats}{'Di' * (not parts[0].undirected)}Graph")()
    exported.add_nodes_from(id for part in parts for id in part.ids.to_pylist())
    exported.add_edges_from(edges)
    for name in values.column_names[1:]:
        column = values[name].combine_chunks()
        cells = (as_texts(column) if pa.types.is_nested(column.type) else column).to_pylist()
        by_id = {id: cell for id, cell in zip(values["id"].to_pylist(), cells, strict=True) if cell is not None}
        nx.set_node_attributes(exported, by_id, name)
    return exported


async def _contents(peer: GraphPeer) -> _Contents:
    partition = peer.partition
    edges, sources = partition.edges, partition.numbers.repeat(partition.edges.degrees)
    kept = sources <= edges.targets if partition.undirected else slice(None)
    ends = await partition.ids_of(sources[kept]), await partition.ids_of(edges.targets[kept])
    return _Contents(partition.undirected, partition.ids, *ends, None if edges.weights is None else edges.weights[kept])
