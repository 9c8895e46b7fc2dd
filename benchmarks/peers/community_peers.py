"""Communities of a loaded graph: community_peers.py LIBRARY GRAPH [PARTITIONS]

Every library is given the same simple undirected graph, and its own defaults. Prints the seconds of its first run, and
the modularity of its answer, which is worked out here.
"""

import json
import sys

import numpy as np
from algorithm_peers import timed
from edge_list import read_edges


def simple_edges(path):
    """The lesser and the greater end of each distinct edge, and the vertex count."""
    sources, targets, count = read_edges(path)
    pairs = (np.minimum(sources, targets).astype(np.int64) << 32 | np.maximum(sources, targets))[sources != targets]
    pairs.sort()
    pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    return pairs >> 32, pairs & 2**32 - 1, count


def modularity(labels):
    shares = np.bincount(labels[np.append(sources, targets)]) / (2 * len(sources))
    return np.mean(labels[sources] == labels[targets]) - (shares**2).sum()


def with_bsp(partitions=None):
    import bsp
    from bsp.algorithms import leiden

    edges = {"source": sources, "target": targets}
    with bsp.read(edges, undirected=True, partitions=partitions and int(partitions)) as graph:
        found, seconds = timed(lambda: leiden(graph))
        labels, table = np.arange(count), found.to_arrow()
        labels[table["id"].to_numpy()] = table["community"].to_numpy()
    assert np.isclose(found.aggregated["modularity"], modularity(labels), rtol=1e-9)
    return labels, seconds


def with_igraph():
    import igraph

    graph = igraph.Graph(count, np.column_stack([sources, targets]))
    found, seconds = timed(lambda: graph.community_leiden("modularity"))
    return found.membership, seconds


def with_networkit():
    import networkit as nk

    graph = nk.GraphFromCoo((sources.astype(np.uint64), targets.astype(np.uint64)), count, directed=False)
    found, seconds = timed(lambda: nk.community.PLM(graph).run())
    return found.getPartition().getVector(), seconds


if __name__ == "__main__":
    library, path, *options = sys.argv[1:]
    sources, targets, count = simple_edges(path)
    labels, seconds = globals()[f"with_{library}"](*options)
    print(json.dumps({"seconds": seconds, "modularity": modularity(np.asarray(labels))}))
