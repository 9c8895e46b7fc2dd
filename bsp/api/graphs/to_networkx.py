"""A graph, with a result's columns as the attributes of its nodes, as a NetworkX graph on the driver."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from bsp.api.runs import programs
from bsp.api.runs.programs import Call
from bsp.api.runs.runner import Runner
from bsp.errors import InputError
from bsp.graph import arrays
from bsp.graph.partition import GraphPeer

_NETWORKX_EDGE_BYTES = 400


def to_networkx(runner: Runner, *values: pa.Table) -> Any:
    """It is a multigraph only if an edge is repeated."""
    try:
        import networkx as nx
    except ImportError:
        raise InputError("to_networkx needs NetworkX: pip install networkx") from None
    undirected, ids, parts = zip(*runner.run(Call(_contents)), strict=True)
    edges = list(_with_attributes(pa.Table.from_batches(parts), 2))
    repeats = len({edge[:2] for edge in edges}) < len(edges)
    if undirected[0]:
        exported = nx.MultiGraph() if repeats else nx.Graph()
    else:
        exported = nx.MultiDiGraph() if repeats else nx.DiGraph()
    exported.add_nodes_from(pa.concat_arrays(ids).to_pylist())
    exported.add_edges_from(edges)
    for table in values:
        nx.set_node_attributes(exported, dict(_with_attributes(table, 1)))
    return exported


def _with_attributes(table: pa.Table, keys: int) -> Iterator[tuple[Any, ...]]:
    """Each row's first cells, and a dict of the others that are not empty."""
    for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
        named = zip(table.column_names[keys:], row[keys:], strict=True)
        yield *row[:keys], {name: cell for name, cell in named if cell is not None}


async def _contents(peer: GraphPeer) -> tuple[bool, pa.Array, pa.RecordBatch]:
    peer.partition.require_memory(_NETWORKX_EDGE_BYTES * len(peer.partition.edges.slots), "a NetworkX graph")
    edges = arrays.concatenated([programs.as_batch(rows) async for rows in programs.edge_rows(peer)])
    return peer.partition.undirected, peer.partition.ids, edges
