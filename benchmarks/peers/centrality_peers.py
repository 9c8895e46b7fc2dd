"""Centralities on a loaded graph: centrality_peers.py LIBRARY GRAPH ANSWERS.npz SOURCES [weighted]

Prints the seconds of each. SOURCES is how many random ones to search from, or 0 for all. For closeness the peers only
make the same searches, in their quickest way; the answer compared is the sum of 1 / distance over all of them.
"""

import json
import sys
import time

import numpy as np
from edge_list import read_edges

seconds, answers = {}, {}


def record(name, work, to_common_form=None):
    started = time.perf_counter()
    answer = work()
    seconds[name] = time.perf_counter() - started
    if to_common_form:
        answers[name] = to_common_form(answer)


def with_bsp():
    import bsp
    from bsp.algorithms import betweenness, closeness

    def unscaled(result):
        return result.to_arrow()[1].to_numpy() * (len(starts) - np.isin(np.arange(count), starts)) / (count - 1)

    options = {"weighted": bool(weighted), "source": starts if sampled else None}
    with bsp.read([(0, 1, 1.0), (1, 2, 1.0), (2, 0, 1.0)], weighted=bool(weighted)) as graph:  # compiles
        betweenness(graph, weighted=bool(weighted)), closeness(graph, weighted=bool(weighted))
    with bsp.read({"source": sources, "target": targets, "weight": weights}, weighted=bool(weighted)) as graph:
        record("betweenness", lambda: betweenness(graph, **options), unscaled)
        record("closeness", lambda: closeness(graph, harmonic=True, **options), lambda result: unscaled(result).sum())


def with_igraph():
    import igraph

    graph, lengths = igraph.Graph.Read_Edgelist(path), weights.tolist() if weighted else None
    record("betweenness", lambda: graph.betweenness(weights=lengths, sources=starts if sampled else None), np.array)
    record("closeness", lambda: graph.harmonic_centrality(starts, "out", weights=lengths, normalized=False), np.sum)


def with_networkit():
    import networkit as nk

    def inverse_sum(search):
        lengths = search.getDistances(asarray=True)
        return (1 / lengths[(lengths > 0) & (lengths < 1e300)]).sum()

    ends = sources.astype(np.uint64), targets.astype(np.uint64)
    graph = nk.GraphFromCoo((weights, ends) if weighted else ends, count, weighted=bool(weighted), directed=True)
    if sampled:  # it draws its own sources, so there is no answer to compare
        nk.setSeed(1, True)
        record("betweenness", lambda: nk.centrality.EstimateBetweenness(graph, sampled, False, True).run())
    else:
        record("betweenness", lambda: nk.centrality.Betweenness(graph).run(), lambda done: np.array(done.scores()))
    record("closeness", lambda: nk.distance.SPSP(graph, starts).run(), inverse_sum)


if __name__ == "__main__":
    library, path, answers_path, sampled, *weighted = sys.argv[1:]
    sources, targets, count = read_edges(path)
    sampled, weights = int(sampled), np.random.default_rng(1).integers(1, 256, len(sources)).astype(float)
    starts = np.random.default_rng(1).choice(count, sampled or count, replace=False).tolist()
    globals()[f"with_{library}"]()
    np.savez(answers_path, **answers)
    print(json.dumps(seconds))
