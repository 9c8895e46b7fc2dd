import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

import bsp
from bsp.algorithms import leiden, modularity, scc, triangles, wcc

VERTICES = 50_000


@pytest.fixture(scope="module")
def edges():
    """Without a cycle, so that no edge lies within a strong component; and with three weak ones."""
    ends = np.sort(np.random.default_rng(1).integers(0, VERTICES, (2, 4_000_000), np.int32), axis=0)
    ends = ends[:, ends[0] % 3 == ends[1] % 3].repeat(3, axis=1)
    return {"source": ends[0], "target": ends[1], "weight": np.ones(ends.shape[1])}


@pytest.fixture(scope="module")
def graph(edges):
    with bsp.read(edges, memory="220M", inline=True, partitions=1) as loaded:
        assert loaded.spilled
        yield loaded


@pytest.mark.parametrize("algorithm", [leiden, scc, triangles])
def test_what_needs_the_edges_in_memory_is_refused_with_the_figures(graph, algorithm):
    with pytest.raises(bsp.BspError, match=r"would need at least .* the budget is 220M"):
        algorithm(graph)


def test_components_and_their_modularity_work_from_disk(graph, edges):
    matrix = sparse.coo_array((edges["weight"], (edges["source"], edges["target"])), shape=(VERTICES, VERTICES))
    count, expected = csgraph.connected_components(matrix, directed=False)
    components = wcc(graph)
    assert count == 3
    assert components.to_arrow()["component"].to_pylist() == expected.tolist()
    assert modularity(graph, components) == pytest.approx(2 / 3, abs=1e-4)
