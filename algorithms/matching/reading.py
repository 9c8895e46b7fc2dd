"""A pattern from whatever a user gives."""

import os
from typing import Any

import bsp
from bsp.algorithms.matching import labels, syntax
from bsp.algorithms.matching.pattern import Edge, Pattern, require_size


def read_pattern(pattern: Any = None, file: str | os.PathLike[str] | None = None) -> Pattern:
    """From text or a NetworkX graph, or else from a graph file. A `Pattern` is returned as it is."""
    if (pattern is None) == (file is None):
        raise bsp.InputError("give either --pattern or --pattern-file")
    if file is not None:
        return _from_file(file)
    if isinstance(pattern, Pattern):
        return pattern
    if isinstance(pattern, str):
        return syntax.parse(pattern)
    if hasattr(pattern, "is_directed"):
        return _from_networkx(pattern)
    raise bsp.InputError(f"a pattern is text or a NetworkX graph, not {pattern!r:.60}")


def _from_networkx(graph: Any) -> Pattern:
    positions = {node: position for position, node in enumerate(graph)}
    if len(set(map(str, graph))) < len(graph):
        raise bsp.InputError("two of the pattern's nodes are spelled alike, so they cannot both name a column")
    edges = (Edge(positions[source], positions[target], graph.is_directed()) for source, target in graph.edges())
    texts = (None if label is None else str(label) for _, label in graph.nodes(data="label"))
    return Pattern(tuple(map(str, graph)), tuple(texts), tuple(edges))


def _from_file(file: str | os.PathLike[str]) -> Pattern:
    with bsp.read(file, inline=True, partitions=1, weighted=False) as graph:
        require_size(graph.num_vertices)
        [(names, texts, ends)] = graph.run_peers(_contents)
        return Pattern(tuple(names), tuple(texts), tuple(Edge(u, w, not graph.undirected) for u, w in ends))


async def _contents(peer: bsp.Peer) -> tuple[list[str], list[str | None], list[tuple[int, int]]]:
    partition, column = peer.partition, peer.partition.columns.get("label")
    ends = zip(partition.numbers.repeat(partition.edges.degrees), partition.edges.targets, strict=True)
    texts = [None] * partition.size if column is None else labels.as_texts(column).to_pylist()
    return list(map(str, partition.ids.to_pylist())), texts, list(ends)
