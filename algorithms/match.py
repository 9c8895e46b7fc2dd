"""Subgraph matching: every way to give a pattern's vertices distinct vertices of the graph, so that its edges exist.

Candidates are pruned by label, degree and dual simulation. A depth-first search then extends partial matches by
intersecting sorted neighbour lists, and sends each to the peers that own the lists it needs next. Each part of a
condition is tested as soon as its vertices are chosen. The parts are in `algorithms/matching`.
"""

import dataclasses
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import bsp
from bsp.algorithms.matching import Pattern, conditions, read_pattern, squares, tables
from bsp.algorithms.matching.labels import possible_by_label
from bsp.algorithms.matching.search import Query, Search


def check_arguments(
    pattern: Any, pattern_file: Any, having: str | None, per_edge: bool, count: bool, limit: int | None
) -> dict[str, Any]:
    pattern = read_pattern(pattern, pattern_file)
    if limit is not None and limit < 1:
        raise bsp.InputError(f"limit must be at least 1, not {limit}")
    if not count and not any(pattern.names):
        raise bsp.InputError("the pattern names no vertex, so its rows would be empty: name one, or use --count")
    if per_edge and not any(edge.name for edge in pattern.edges):
        raise bsp.InputError("--per-edge needs a named edge, as in (a)-[x]->(b)")
    conditions.edge_columns(pattern, having)
    return {"pattern": pattern, "pattern_file": None}


def mentioned_columns(pattern: Any, pattern_file: Any, having: str | None) -> list[str]:
    return conditions.edge_columns(read_pattern(pattern, pattern_file), having)


@bsp.algorithm(weights=False, prepare=check_arguments, edge_columns=mentioned_columns)
def match(
    graph: bsp.Graph,
    pattern: str | Any = None,
    *,
    pattern_file: Path | str | None = None,
    labels: str | Any = None,
    having: str | None = None,
    values: Any = None,
    per_edge: bool = False,
    induced: bool = False,
    unique: bool = False,
    count: bool = False,
    limit: int | None = None,
) -> Any:
    """Find a pattern: a row for each match, with a column for each named vertex.

    Args:
        pattern: As in Cypher or GraphFrames: "(a:Person)-[x]->(b)--(), !(b)-->(a)". In Python, also a NetworkX graph.
        pattern_file: A graph file to take as the pattern instead.
        labels: The column of --vertices that holds the labels. In Python, also a table, a dict or a result's column.
        having: A condition on the columns of named vertices and edges: "x.time < y.time and a.age > 30".
        values: The vertices' columns for that condition, as a result or a table. By default, those of the input.
        per_edge: Give a row for each choice among repeated edges that have a name, with the columns of those edges.
        induced: Allow no edges among the matched vertices but the pattern's.
        unique: Keep one of the matches that differ only by a symmetry of the pattern.
        count: Give only the number of matches.
        limit: Stop after this many matches.

    Returns:
        The rows, which are found as they are read; or with `count` their number.

    Example:
        >>> match(graph, "(x)-->(y)-->(z)-->(x)", unique=True, count=True)
        1
    """
    assert isinstance(pattern, Pattern)
    bound, columns = _bound(graph, pattern, having, values, per_edge)
    query = Query(pattern.relations(graph.undirected, induced), pattern.labels, unique, count and not per_edge, bound)
    if count and squares.is_square(query.relations) and set(pattern.labels) == {None} and not bound.variables:
        total = sum(graph.run_peers(squares.count_squares)) * (1 if unique else squares.SYMMETRIES)
        return min(total, limit or total)
    arguments = query, possible_by_label(graph, pattern, labels), columns, limit
    if not count:
        rows = graph.stream(list_matches, *arguments, pattern.names)
        return dataclasses.replace(rows, id_columns=tuple(filter(None, pattern.names)))
    total = sum(map(int, graph.run_peers(count_matches, *arguments)))
    return min(total, limit or total)


def _bound(
    graph: bsp.Graph, pattern: Pattern, having: str | None, values: Any, per_edge: bool
) -> tuple[conditions.Having, dict[str, bsp.Column]]:
    """The condition, checked against the graph's columns; and those of the vertices that it needs."""
    if having is None and not per_edge:
        return conditions.Having({}, [], per_edge), {}
    vertices = graph.vertices if values is None else graph.join(values)
    examples = graph.run_peers(_empty_columns, {name: vertices[name] for name in vertices.columns})[0]
    bound = conditions.bind(pattern, having, per_edge, *examples)
    return bound, {name: vertices[name] for name in bound.columns(of_edges=False)}


async def _empty_columns(peer: bsp.Peer, of_vertices: dict[str, Any]) -> list[dict[str, Any]]:
    return [tables.emptied(of_vertices), tables.emptied(tables.edge_values(peer.partition.edges))]


async def count_matches(peer: bsp.Peer, query: Query, by_label: Any, values: dict[str, Any], limit: int | None) -> str:
    """This peer's count travels as text, since msgpack's integers end at 64 bits."""
    search = await Search.prepare(peer, query, by_label, values)
    async for _ in search.batches():
        if limit and sum(map(int, await peer.all_gather(str(search.count())))) >= limit:
            break
    return str(search.count())


async def list_matches(
    peer: bsp.Peer,
    query: Query,
    by_label: Any,
    values: dict[str, Any],
    limit: int | None,
    names: tuple[str | None, ...],
) -> AsyncIterator[dict[str, Any]]:
    columns, of_edges = {name: u for u, name in enumerate(names) if name}, tables.edge_values(peer.partition.edges)
    shown = (edge for edge in query.having.variables.values() if edge.is_edge and query.having.per_edge)
    yield tables.emptied(
        dict.fromkeys(columns, peer.partition.ids) | {n: of_edges[c] for edge in shown for n, c in edge.columns.items()}
    )
    search, listed = await Search.prepare(peer, query, by_label, values), 0
    async for matches, of_edges in search.batches():
        counts = await peer.all_gather(len(matches))
        if limit:
            matches = matches[: max(limit - listed - sum(counts[: peer.index]), 0)]
        if any(counts):
            ids = await peer.partition.ids_of(matches.T[[search.levels[u] for u in columns.values()]].ravel())
            rows = {name: ids.slice(at * len(matches), len(matches)) for at, name in enumerate(columns)}
            yield rows | {name: column[: len(matches)] for name, column in of_edges.items()}
        listed += sum(counts)
        if limit and listed >= limit:
            return
