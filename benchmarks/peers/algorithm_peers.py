"""Algorithms on a loaded graph: algorithm_peers.py LIBRARY GRAPH ANSWERS.npz REPEATS ALGORITHM...

Prints each one's seconds, derived structures included. With REPEATS, it prints instead the median of so many further
runs, for which every library keeps its derived structures. Putting answers into a common form is not timed.
"""

import functools
import json
import sys
import time

import numpy as np
from edge_list import read_edges

seconds, answers = {}, {}


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def record(name, work, to_common_form=np.asarray, derived=None):
    """`derived` builds a structure once, and its time is charged to each algorithm that needs it."""
    if name in wanted:
        *structure, building = derived() if derived else (0,)
        answer, running = timed(lambda: work(*structure))
        seconds[name], answers[name] = building + running, to_common_form(answer)
        if int(repeats):
            seconds[name] = np.median([timed(lambda: work(*structure))[1] for _ in range(int(repeats))])


def least_members(labels):
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[places]


def triangles_from(coefficients, degrees):
    return np.rint(np.array(coefficients) * degrees * (np.array(degrees) - 1) / 2)


def with_bsp():
    import bsp
    from bsp import algorithms

    def load(name, **options):
        columns = {"source": sources, "target": targets, "weight": weights}
        return bsp.read(columns, weighted=name == "sssp", **options)

    def values(result):
        return np.nan_to_num(result.to_arrow()[1].to_numpy().astype(float), nan=np.inf, posinf=np.inf)

    for name in wanted:
        run = functools.partial(getattr(algorithms, name), **{"source": start} if name in ("bfs", "sssp") else {})
        with load(name) as graph:
            record(name, functools.partial(run, graph), values)
    if "lcc" in wanted:  # the peers have only the undirected coefficient, which costs no more
        with load("lcc", undirected=True) as graph:
            answers["lcc"] = values(algorithms.lcc(graph))


def with_scipy():
    from scipy import sparse
    from scipy.sparse import csgraph

    def depths(found):
        order, parents = found
        depth = np.full(count, np.inf)
        depth[start], ancestors = 0, np.where(parents < 0, start, parents)
        depth[order[1:]] = 1
        while (ancestors != start).any():
            depth, ancestors = depth + depth[ancestors], ancestors[ancestors]
        return depth

    matrix = sparse.csr_array((weights, (sources, targets)), shape=(count, count))
    for name, connection in (("wcc", "weak"), ("scc", "strong")):
        record(name, lambda c=connection: csgraph.connected_components(matrix, connection=c)[1], least_members)
    record("bfs", lambda: csgraph.breadth_first_order(matrix, start), depths)
    record("sssp", lambda: csgraph.dijkstra(matrix, indices=start))


def with_igraph():
    import igraph

    def undirected():
        collapsed = graph.as_undirected(mode="collapse")
        return collapsed.simplify(multiple=False) if has_loops else collapsed

    graph = igraph.Graph.Read_Edgelist(path)
    simple = functools.cache(lambda: timed(undirected))
    if not int(repeats):  # it remembers that a graph is connected, and does not look again
        record("wcc", lambda: igraph.GraphBase.connected_components(graph, "weak"), least_members)
    record("scc", lambda: igraph.GraphBase.connected_components(graph, "strong"), least_members)
    record("bfs", lambda: graph.distances(start)[0])
    if "sssp" in wanted:
        lengths = weights.tolist()
        record("sssp", lambda: graph.distances(start, weights=lengths)[0])
    record("kcore", lambda g: g.coreness(), derived=simple)
    record("lcc", lambda g: g.transitivity_local_undirected(mode="zero"), derived=simple)
    if "lcc" in seconds:  # its quickest way to triangles by vertex
        seconds["triangles"], answers["triangles"] = (
            seconds["lcc"],
            triangles_from(answers["lcc"], simple()[0].degree()),
        )


def with_networkit():
    import networkit as nk

    def undirected():
        """Not `toUndirected` and `removeMultiEdges`: the quick clustering coefficient crashes on what they leave."""
        pairs = np.minimum(*ends) << np.uint64(32) | np.maximum(*ends)
        pairs = pairs[sources != targets] if has_loops else pairs
        pairs.sort()
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
        return nk.GraphFromCoo((pairs >> np.uint64(32), pairs & np.uint64(2**32 - 1)), count, directed=False)

    def distances(search):
        return np.where((found := np.array(search.getDistances())) > 1e300, np.inf, found)

    def components(found):
        return least_members(found.getPartition().getVector())

    ends = sources.astype(np.uint64), targets.astype(np.uint64)
    graph, simple = nk.GraphFromCoo(ends, count, directed=True), functools.cache(lambda: timed(undirected))
    record("wcc", lambda: nk.components.WeaklyConnectedComponents(graph).run(), components)
    record("scc", lambda: nk.components.StronglyConnectedComponents(graph).run(), components)
    record("bfs", lambda: nk.distance.BFS(graph, start, storePaths=False).run(), distances)
    record("kcore", lambda g: nk.centrality.CoreDecomposition(g).run(), lambda c: np.array(c.scores()), simple)
    record(
        "lcc", lambda g: nk.centrality.LocalClusteringCoefficient(g, True).run(), lambda c: np.array(c.scores()), simple
    )
    if "lcc" in seconds:
        degrees = nk.centrality.DegreeCentrality(simple()[0]).run().scores()
        seconds["triangles"], answers["triangles"] = seconds["lcc"], triangles_from(answers["lcc"], degrees)
    record("cdlp", lambda g: nk.community.PLP(g, 0, 10).run(), lambda _: [], simple)
    if "sssp" in wanted:
        weighted = nk.GraphFromCoo((weights, ends), count, weighted=True, directed=True)
        record("sssp", lambda: nk.distance.Dijkstra(weighted, start, storePaths=False).run(), distances)


if __name__ == "__main__":
    library, path, answers_path, repeats, *wanted = sys.argv[1:]
    sources, targets, count = read_edges(path)
    weights = np.random.default_rng(1).integers(1, 256, len(sources)).astype(float)
    start, has_loops = int(np.bincount(sources).argmax()), (sources == targets).any()
    globals()[f"with_{library}"]()
    np.savez(answers_path, **answers)
    print(json.dumps(seconds))
