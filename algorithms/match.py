"""Subgraph matching: every way to give a pattern's vertices distinct vertices of the graph, so that its edges exist.

Candidates are pruned by label, degree and dual simulation. A depth-first search then extends partial matches by
intersecting sorted neighbour lists, and sends each to the peers that own the lists it needs next. The parts are in
`algorithms/matching`.
"""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import bsp
from bsp.algorithms.matching import Pattern, read_pattern, squares
from bsp.algorithms.matching.labels import possible_by_label
from bsp.algorithms.matching.search import Query, Search


def check_arguments(pattern: Any, pattern_file: Any, count: bool, limit: int | None) -> dict[str, Any]:
    pattern = read_pattern(pattern, pattern_file)
    if limit is not None and limit < 1:
        raise bsp.InputError(f"limit must be at least 1, not {limit}")
    if not count and not any(pattern.names):
        raise bsp.InputError("the pattern names no vertex, so its rows would be empty: name one, or use --count")

    return {"pattern": pattern, "pattern_file": None}


@bsp.algorithm(weights=False, prepare=check_arguments)
def match(
    graph: bsp.Graph,
    pattern: str | Any = None,
    *,
    pattern_file: Path | str | None = None,
    labels: str | Any = None,
    induced: bool = False,
    unique: bool = False,
    count: bool = False,
    limit: int | None = None,
) -> Any:
    """Find a pattern: a row for each match, with a column for each named vertex.

    Args:
        pattern: As in Cypher: "(a:Person)-->(b)--(), !(b)-->(a)". In Python, also a NetworkX graph.
        pattern_file: A graph file to take as the pattern instead.
        labels: The column of --vertices that holds the labels. In Python, also a table, a dict or a result's column.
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
    query = Query(pattern.relations(graph.undirected, induced), pattern.labels, unique, count)
    if count and squares.is_square(query.relations) and set(pattern.labels) == {None}:
        total = sum(graph.run_peers(squares.count_squares)) * (1 if unique else squares.SYMMETRIES)
    elif count:
        total = sum(map(int, graph.run_peers(count_matches, query, possible_by_label(graph, pattern, labels), limit)))
    else:
        return graph.stream(list_matches, query, possible_by_label(graph, pattern, labels), limit, pattern.names)
    return min(total, limit or total)


async def count_matches(peer: bsp.Peer, query: Query, by_label: Any, limit: int | None) -> str:
    """This peer's count travels as text, since msgpack's integers end at 64 bits."""
    search = await Search.prepare(peer, query, by_label)
    async for _ in search.rounds():
        if limit and sum(map(int, await peer.all_gather(str(search.count())))) >= limit:
            break
    return str(search.count())


async def list_matches(
    peer: bsp.Peer, query: Query, by_label: Any, limit: int | None, names: tuple[str | None, ...]
) -> AsyncIterator[dict[str, Any]]:
    columns = {name: vertex for vertex, name in enumerate(names) if name}
    yield dict.fromkeys(columns, peer.partition.ids[:0])
    search, listed = await Search.prepare(peer, query, by_label), 0
    async for matches in search.rounds():
        counts = await peer.all_gather(len(matches))
        if limit:
            matches = matches[: max(limit - listed - sum(counts[: peer.index]), 0)]
        if any(counts):
            ids = await peer.partition.ids_of(matches.T[list(columns.values())].ravel())
            yield {name: ids.slice(at * len(matches), len(matches)) for at, name in enumerate(columns)}
        listed += sum(counts)
        if limit and listed >= limit:
            return
