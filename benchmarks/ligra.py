"""Plain vertex programs beside Ligra's C++, on a loaded graph that is simple and undirected. It needs `--ligra`.

The two take turns, of three runs each, so that a slow spell falls on both. A time is the least of all those runs, and
Ligra's is from its own timer. Ligra prints no answers, so ours are checked against SciPy and igraph.
"""

import re
import statistics
import time

import igraph
import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse import csgraph

import bsp
from benchmarks import graphs, measure
from benchmarks import ligra_programs as programs
from benchmarks.report import Row, amount
from examples.components import LeastLabel
from examples.radii import Radii

GRAPHS = "web20", "kron20"
HEADER = "work", "peer", "bsp", "the peer", "peer / bsp", "with votes alone"
RUNS_IN_A_TURN = 3
MOST_COUNTED = 4
"""A mean counts no ratio as more than this, so that one win cannot hide the losses."""


def compare(setup):
    for name in (setup.graphs or GRAPHS) if setup.ligra else ():
        with bsp.read(graphs.provide(name, setup.folder), inline=True, weighted=False) as read:
            yield from _on_graph(setup, name.partition(".")[0], read.to_undirected().simple())


def _on_graph(setup, name, graph):
    matrix = matrix_of(graph)
    write_for_ligra(matrix, file := setup.scratch / "ligra.txt")
    source, seen = int(np.diff(matrix.indptr).argmax()), np.zeros(graph.num_vertices, np.uint64)
    origins = np.random.default_rng(1).choice(graph.num_vertices, 64, replace=False)
    seen[origins] = np.uint64(1) << np.arange(64, dtype=np.uint64)
    from_source, start = {"active": graph.ids_of([source])}, {"start": {"seen": seen}}
    contests = {
        "BFS": (programs.Parents(source), programs.FirstParents(source), {}, from_source),
        "BC": (programs.Brandes(source), programs.FinishingBrandes(source), {}, from_source),
        "Components": (programs.HashMin(), LeastLabel(), {}, {}),
        "KCore": (programs.Peel(), programs.FinishingPeel(), {}, {}),
        "MIS": (programs.Luby(), programs.FinishingLuby(), {}, {}),
        "Radii": (Radii(), Radii(), start, {"active": graph.ids_of(origins)}),
    }
    ratios = []
    for work, (voting, advised, options, more) in contests.items():
        if setup.patterns and work not in setup.patterns:
            continue
        column, expected = ANSWERS[work](matrix, origins if work == "Radii" else source)
        turns = []
        for _ in range(setup.rounds):
            ours, result = _least_time(graph, advised, options | more)
            theirs = run_ligra(setup.ligra / work, "-r", source, file)[0]
            with_votes, voted = _least_time(graph, voting, options)
            turns.append((ours, theirs, with_votes))
        for program, table in (advised, result.to_arrow()), (voting, voted.to_arrow()):
            found = table[column].to_numpy()
            found = np.searchsorted(table[0].to_numpy(), found) if work == "Components" else found
            measure.require(np.allclose(found, expected, rtol=1e-9, atol=1e-9), f"{type(program).__name__} on {name}")
        ours, theirs, with_votes = np.min(turns, axis=0)
        ratios.append(min(theirs / ours, MOST_COUNTED))
        yield *Row(f"{work}, {name}", "Ligra", ours, theirs).cells(), amount(with_votes, "s")
    yield f"geometric mean, {name}", "", "", "", f"{statistics.geometric_mean(ratios):.2f}x", ""


def run_ligra(application, *arguments):
    """The least seconds of one turn, and what it printed."""
    printed = measure.run([application, "-s", "-rounds", RUNS_IN_A_TURN, *arguments])[1]
    return min(map(float, re.findall(r"Running time : (\S+)", printed))), printed


def _least_time(graph, program, options):
    """A first run does not count, and nor does Ligra's."""
    times = []
    for _ in range(1 + RUNS_IN_A_TURN):
        result, started = None, time.perf_counter()
        result = graph.run(program, max_supersteps=100_000, **options)
        times.append(time.perf_counter() - started)
    return min(times[1:]), result


def matrix_of(graph):
    ids, edges = graph.vertices.to_arrow()[0].to_numpy(), graph.edges.to_arrow()
    one, other = (np.searchsorted(ids, column.to_numpy()).astype(np.int32) for column in edges.columns[:2])
    matrix = sparse.csr_array((np.ones(2 * len(one)), (np.r_[one, other], np.r_[other, one])), (len(ids), len(ids)))
    matrix.sort_indices()
    return matrix


def write_for_ligra(matrix, path):
    with open(path, "wb") as file:
        file.write(f"AdjacencyGraph\n{matrix.shape[0]}\n{matrix.nnz}\n".encode())
        file.flush()
        pl.DataFrame(np.append(matrix.indptr[:-1], matrix.indices)).write_csv(file, include_header=False)


def _depths(matrix, source):
    return np.nan_to_num(csgraph.dijkstra(matrix, indices=source, unweighted=True), posinf=-1).astype(int)


def _least_parents(matrix, source):
    depths, (rows, columns) = _depths(matrix, source), matrix.nonzero()
    is_parent, parents = depths[columns] == depths[rows] - 1, np.full(len(depths), programs.NONE)
    np.minimum.at(parents, rows[is_parent], columns[is_parent])
    parents[depths < 0], parents[source] = -1, source
    return "parent", parents


def _dependencies(matrix, source):
    depths = _depths(matrix, source)
    paths, dependencies = (depths == 0) + 0.0, np.zeros(len(depths))
    for depth in range(1, depths.max() + 1):
        paths += matrix @ (paths * (depths == depth - 1)) * (depths == depth)
    for depth in range(depths.max(), 0, -1):
        shares = (1 + dependencies) / np.maximum(paths, 1) * (depths == depth)
        dependencies += paths * (matrix @ shares) * (depths == depth - 1)
    return "dependency", dependencies


def _least_in_component(matrix, source):
    _, labels = csgraph.connected_components(matrix, directed=False)
    return "component", np.unique(labels, return_index=True)[1][labels]


def _cores(matrix, source):
    return "core", np.array(igraph.Graph(matrix.shape[0], np.column_stack(sparse.triu(matrix).nonzero())).coreness())


def _greedy_set(matrix, source):
    status = np.zeros(matrix.shape[0], int)
    for vertex in range(len(status)):
        if not status[vertex]:
            status[matrix.indices[matrix.indptr[vertex] : matrix.indptr[vertex + 1]]] = -1
            status[vertex] = 1
    return "status", status


def _radii(matrix, origins):
    """A level of a search ends with the last child of the level before it."""
    radii = np.zeros(matrix.shape[0], int)
    for origin in origins:
        order, parents = csgraph.breadth_first_order(matrix, origin)
        places = np.empty(len(radii), int)
        places[order], start, end, depth = np.arange(len(order)), 0, 1, 0
        parent_places = places[parents[order[1:]]]
        while start < end:
            radii[order[start:end]] = np.maximum(radii[order[start:end]], depth)
            start, end, depth = end, 1 + np.searchsorted(parent_places, end), depth + 1
    return "radius", radii


ANSWERS = {
    "BFS": _least_parents,
    "BC": _dependencies,
    "Components": _least_in_component,
    "KCore": _cores,
    "MIS": _greedy_set,
    "Radii": _radii,
}
