"""The two ways in: reading a graph, and running peers without one.

The signature and the docstring of `read` are also the command line's shared options and their help.
"""

import contextlib
import dataclasses
import importlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from bsp.api.arguments import checked_arguments
from bsp.api.conditions.condition import Condition
from bsp.api.graphs import sources
from bsp.api.graphs.change_sources import reading_of
from bsp.api.graphs.graph import Graph
from bsp.api.runs import programs
from bsp.api.runs.context import GraphContext, RunOptions
from bsp.errors import InputError
from bsp.graph.building.batches import Source
from bsp.io import sides
from bsp.io.inputs import Inputs
from bsp.io.reading.columns import NoColumnError
from bsp.io.reading.options import FormatName, IdKind, Options, Whether
from bsp.io.writing.folders import Folder
from bsp.io.writing.locations import require_shared
from bsp.io.writing.outputs import File
from bsp.messages import quote
from bsp.runtime.group import Group
from bsp.vertex.stats import Superstep

T = TypeVar("T")


@checked_arguments
def read(
    graph: Any,
    /,
    *,
    format: FormatName | None = None,
    columns: Sequence[str] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    quotes: Whether | None = None,
    comments: Whether | None = None,
    ids: IdKind | None = None,
    undirected: bool = False,
    directed: bool = False,
    bipartite: bool = False,
    vertices: Path | Any = None,
    weighted: bool | None = None,
    weight: str | None = None,
    edge_columns: Sequence[str] | None = None,
    where: str | None = None,
    simple: bool = False,
    largest_component: Literal["weak", "strong"] | None = None,
    partitions: int | None = None,
    address: str | None = None,
    threads: int | None = None,
    cpus_per_partition: float = 0,
    inline: bool = False,
    memory: str | int | None = None,
    spill_dir: Path | None = None,
    interpreted: bool = False,
    max_supersteps: int | None = None,
    checkpoint_dir: Path | None = None,
    checkpoint_every: int | None = None,
    progress: Callable[[Superstep], None] | None = None,
    _outputs: Sequence[File | Folder] = (),
    _inline_below: int = 0,
) -> Graph:
    """Load a graph onto one peer for each partition.

    Args:
        graph: One of these:
            a path, glob, folder or URI, or a list of them, in any of the [formats](formats.md);
            a saved graph;
            a pandas, Polars or Arrow table, or a Ray dataset, whose columns are chosen as in a file with a header;
            a dict of columns that names a source and a target;
            a list of `(source, target[, weight])`, each followed by its `edge_columns`;
            a NumPy array of such rows, or of shape `(2, edges)` (a square or `(2, 3)` one is ambiguous, and refused);
            a SciPy sparse matrix, whose entries are weighted edges between the ids 0 to n - 1, with repeats summed;
            a NetworkX graph, with its direction, its weights (1 where missing) and its nodes' numbers and texts.
        format: The layout, if it is not to be guessed.
        columns: The source, the target and perhaps the weight, by name or by position from 1.
        header: Whether the first row names the columns.
        encoding: The text's encoding, if not UTF-8.
        quotes: Whether quotes enclose fields.
        comments: Whether '# ' and '% ' start comments.
        ids: Read ids as text, even if most are integers.
        undirected: Make each row an edge in both directions.
        directed: Make each row one edge, whatever the file says.
        bipartite: Keep sources apart from targets, such as user 1 from item 1: their ids become left:1 and right:1.
        vertices: A file of further vertices, with any labels or starting values. In Python also a table, dict or list.
        weighted: Demand weights, or leave them unread. By default any that there are are read.
        weight: The column or attribute that holds the weights.
        edge_columns: Further columns or attributes to keep with the edges.
        where: Keep only the edges that meet this condition, such as "score >= 0.9". Its columns are read too.
        simple: Then drop loops, and merge repeated edges, adding their weights.
        largest_component: Then keep only the largest weakly or strongly connected component.
        partitions: How many peers. By default one for each CPU, or fewer for a small input.
        address: A Ray cluster, or 'local' for a private Ray. By default RAY_ADDRESS.
        threads: The most peers in an actor: 8, or 1 if interpreted.
        cpus_per_partition: How many CPUs to reserve for each peer.
        inline: Run in this process, without Ray.
        memory: The budget for each node, such as 4G, beyond which edges are kept on disk. By default, what is free.
        spill_dir: A folder on each node for those edges. By default TMPDIR, or /var/tmp.
        interpreted: Run vertex programs as plain Python.
        max_supersteps: Stop each vertex program after this many supersteps.
        checkpoint_dir: Save checkpoints in this folder, and resume from them.
        checkpoint_every: Save one after this many supersteps, instead of by time.
        progress: Called with each superstep's record.

    Returns:
        The loaded graph.

    Example:
        >>> with bsp.read([(1, 2, 0.5), (2, 3, 2.0)], inline=True) as roads:
        ...     bsp.algorithms.sssp(roads, source=1).to_dict()
        {1: 0.0, 2: 0.5, 3: 2.5}
    """
    # The last two parameters are the command's: outputs to check before loading, and a size below which Ray is skipped.
    given = locals() | {"columns": tuple(columns or ()), "edge_columns": tuple(dict.fromkeys(edge_columns or ()))}
    options, reading = _from_names(RunOptions, given), _from_names(Options, given)
    condition = None if where is None else Condition(where)
    source, inputs = _source(graph, vertices, reading, condition, copy=not inline)
    for output in _outputs:
        inputs.refuse_inside(output.location)
    inline = inline or (bool(_inline_below) and inputs.text_bytes(_inline_below) < _inline_below)
    group = Group(
        partitions,
        inline=inline,
        address=address,
        cpus_per_partition=cpus_per_partition,
        threads=threads,
        interpreted=interpreted,
        default_peers=options.memory_options(on_ray=not inline).default_peers,
        most_useful=partitions or sources.useful_partitions(source, inputs),
    )
    context = GraphContext(group, inputs, reading_of(graph, source, reading), options)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(context.close)
        for folder in (output for output in _outputs if isinstance(output, Folder)):
            require_shared(folder.location, group)
        context.open_checkpoint_dir()
        started = time.perf_counter()
        loaded = _loaded(context, source, started)
        if vertices is not None:
            _refuse_columns_as_vertices(loaded, vertices)
        if vertices is not None and bipartite:
            _refuse_vertices_without_sides(loaded)
        if undirected and not loaded.undirected:  # a saved graph opens as it was saved
            loaded = loaded.to_undirected()
        if condition:
            loaded = loaded._filtered(condition, keep_weights=weighted is not False)
        if simple:
            loaded = loaded.simple()
        if largest_component:
            algorithms = importlib.import_module("bsp.algorithms")  # they are built on this API
            loaded = algorithms.largest_component(loaded, strong=largest_component == "strong")
        on_failure.pop_all()
    loaded._owns_peers, loaded.load_seconds = True, time.perf_counter() - started
    return loaded


def _source(
    graph: Any, vertices: Any, reading: Options, condition: Condition | None, copy: bool
) -> tuple[Source, Inputs]:
    """One that also reads what the condition mentions."""
    names = condition.names if condition else set()
    further = tuple(sorted(names - {"source", "target", "weight", *reading.edge_columns}))
    weighted = True if "weight" in names else reading.weighted
    reading = dataclasses.replace(reading, weighted=weighted, edge_columns=reading.edge_columns + further)
    try:
        return sources.graph_source(graph, vertices, reading, copy, reading.bipartite)
    except NoColumnError as error:
        if condition and error.column in further:
            raise condition._error_about(error.column, error._for_command()) from None
        raise


def _loaded(context: GraphContext, source: Source, started: float) -> Graph:
    data, validation = sources.load(context, source, context.inputs.least_edges())
    return Graph(context, data, source.traits, started, validation.negative_weight)


def _refuse_columns_as_vertices(graph: Graph, vertices: Any) -> None:
    """The names in a dict of columns would become vertices, which no edge touches."""
    from bsp.io import adapters

    if graph.num_edges and adapters.may_hold_columns(vertices):
        rows = graph.table(value=vertices, ins=graph.degrees["in_degree"], outs=graph.degrees["out_degree"])
        if not len(rows.filter("value is not None and ins + outs > 0")):
            raise InputError(f"no key of the dict of vertices has an edge; {adapters.NAME_THE_IDS}")


def _refuse_vertices_without_sides(graph: Graph) -> None:
    """Their values would go to new vertices, which no edge touches."""
    for ids in graph.vertices._rows.transformed(sides.without_sides).batches():
        if len(ids):
            advice = f"name each {sides.LEFT}ID or {sides.RIGHT}ID"
            raise InputError(f"the vertex {quote(str(ids[0][0]))} of --vertices is on neither side: {advice}")


def _from_names(kind: type[T], values: dict[str, Any]) -> T:
    return kind(**{field.name: values[field.name] for field in dataclasses.fields(kind)})  # type: ignore[arg-type]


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
    """Run a peer program without a graph.

    Args:
        program: A coroutine function `program(peer, *arguments)`.
        arguments: Given to every peer.
        peers: How many. By default, one for each CPU.
        address: As for `read`.
        cpus_per_peer: How many CPUs to reserve for each peer.
        threads: The most peers in an actor. Plain Python runs in parallel only in separate actors.
        inline: Run in this process, without Ray.

    Returns:
        What each peer returned, in order of peer.

    Example:
        >>> async def scaled(peer, factor):
        ...     return factor * peer.index
        >>> bsp.run_peers(scaled, 10, peers=3, inline=True)
        [0, 10, 20]
    """
    programs.require_coroutine(program)
    group = Group(peers, inline=inline, address=address, cpus_per_partition=cpus_per_peer, threads=threads)
    with contextlib.closing(group):
        if inline:
            return group.run(programs.with_private_copies, program, *arguments)
        return group.run(program, *arguments)
