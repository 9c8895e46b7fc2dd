"""The two ways in: reading a graph, and running peers without one."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

from bsp.api import programs, sources
from bsp.api.arguments import checked_arguments
from bsp.api.graph import Graph, RunOptions
from bsp.io.reading.options import Options
from bsp.runtime.group import Group
from bsp.vertex.master import Superstep


@checked_arguments
def read(
    graph: Any,
    /,
    *,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    quotes: str | None = None,
    comments: str | None = None,
    ids: str | None = None,
    undirected: bool = False,
    directed: bool = False,
    vertices: Any = None,
    weighted: bool | None = None,
    weight: str | None = None,
    partitions: int | None = None,
    address: str | None = None,
    cpus_per_partition: float = 0,
    threads: int | None = None,
    inline: bool = False,
    interpreted: bool = False,
    max_supersteps: int | None = None,
    checkpoint_dir: str | os.PathLike[str] | None = None,
    checkpoint_every: int | None = None,
    progress: Callable[[Superstep], None] | None = None,
) -> Graph:
    """Load a graph onto one peer per partition.

    `graph` is a path, glob, folder or URI, or a list of them; a table of edges from pandas, Polars, Arrow or Ray
    Data; a NumPy array or a list of `(source, target[, weight])` rows; a SciPy sparse matrix; or a NetworkX graph.
    `vertices` is a file or a table of ids and their values. Weights are read if there are any, unless `weighted`
    demands or declines them. `progress` is called after each superstep. The rest are the command line's options.
    """
    options = RunOptions(interpreted, max_supersteps, checkpoint_dir, checkpoint_every, progress)
    reading = Options(
        format, tuple(columns or ()), header, encoding, quotes, comments, ids, undirected, directed, weighted, weight
    )
    source, inputs = sources.graph_source(graph, vertices, reading, copy=not inline)
    group = Group(
        partitions,
        inline=inline,
        address=address,
        cpus_per_partition=cpus_per_partition,
        threads=threads,
        interpreted=interpreted,
    )
    return Graph(source, inputs, reading, group, options)


@checked_arguments
def run_peers(
    program: "Callable[..., Any]",
    *arguments: Any,
    peers: int | None = None,
    address: str | None = None,
    cpus_per_peer: float = 0,
    threads: int = 1,
    inline: bool = False,
) -> list[Any]:
    """Run `async def program(peer, *arguments)` on `peers` peers, one per CPU by default. Return what each returns."""
    programs.require_coroutine(program)
    group = Group(peers, inline=inline, address=address, cpus_per_partition=cpus_per_peer, threads=threads)
    with contextlib.closing(group):
        return group.run(program, *arguments)
