"""A host combines its messages to a vertex before they leave it."""

import numpy as np
import pytest

import bsp
from bsp.algorithms import pagerank
from bsp.runtime.transport import Transport

COUNT = 20_000
EDGES = np.random.default_rng(0).integers(0, COUNT, (300_000, 2))


class Counting(bsp.VertexProgram):
    """Sends along all edges, then along half of them, and then to a few vertices by number."""

    state = bsp.State(all=0, half=0, direct=0)
    message = bsp.Sum(int)

    def compute(self, v, incoming):
        if v.superstep == 0:
            v.send_to_neighbors(v.number)
        elif v.superstep == 1:
            v.state.all = incoming
            if v.number % 2:
                v.send_to_neighbors(1)
        elif v.superstep == 2:
            v.state.half = incoming
            for target in v.out_neighbors:
                v.send(target // 1000 * 1000, 1)
        else:
            v.state.direct = incoming
            v.vote_to_halt()


@pytest.mark.parametrize("threads", [1, 3])
def test_sums_are_those_of_numpy(ray, threads):
    with bsp.read(EDGES, partitions=6, threads=threads) as graph:
        found = graph.run(Counting()).to_arrow()
    sources, targets = EDGES.T
    assert found["all"].to_pylist() == np.bincount(targets, sources).tolist()
    assert found["half"].to_pylist() == np.bincount(targets, sources % 2).tolist()
    assert found["direct"].to_pylist() == np.bincount(targets // 1000 * 1000, minlength=COUNT).tolist()


def test_a_vertex_gets_one_message_from_another_host(ray):
    sizes = []

    async def sent(peer, sizes):
        """Starts to count what leaves the actor, and returns the sizes so far."""
        if not hasattr(Transport, "sizes"):
            send, Transport.sizes = Transport.send, sizes
            Transport.send = lambda *call: (sizes.append(sum(len(b) for p in call[3] for b in p.buffers)), send(*call))
        return max(Transport.sizes, default=0)

    with bsp.read(EDGES, partitions=6, threads=3) as graph:
        graph.run_peers(sent, sizes)
        graph.run(Counting())
        largest = max(graph.run_peers(sent, sizes))
        graph._runner.group._hosts.close(reusable=False)
    assert 8 * COUNT * 0.45 < largest < 8 * COUNT * 0.55  # the other host has half of the vertices


def test_floats_depend_on_the_hosts_and_not_on_the_partitions_or_the_cores(ray):
    def ranks(**options):
        with bsp.read(EDGES, **options) as graph:
            return pagerank(graph, iterations=3).to_arrow()

    one_host = ranks(inline=True, partitions=4)
    assert one_host == ranks(inline=True, partitions=1, threads=1) == ranks(partitions=3, threads=3)
    two_hosts = ranks(partitions=4, threads=2)
    assert two_hosts == ranks(partitions=4, threads=2)
    assert np.allclose(two_hosts["rank"], one_host["rank"], rtol=1e-13, atol=0)
