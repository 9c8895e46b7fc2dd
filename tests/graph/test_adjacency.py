import numpy as np

import bsp

NOTEBOOK = """
import uuid
def build(edges, label):
    return uuid.uuid4().hex, FACTOR * len(edges.slots)
class Label:
    pass
async def program(peer):
    edges = peer.partition.edges
    return edges.derived(build, Label()), len(edges._cache)
"""


def test_a_users_derived_value_is_kept_between_runs_and_replaced_when_a_global_changes(inline):
    exec(NOTEBOOK, scope := {"__name__": "notebook"})
    with bsp.read([(1, 2), (2, 3)], inline=inline, partitions=1) as graph:
        values, counts = zip(*[graph.run_peers(scope["program"])[0] for scope["FACTOR"] in (1, 1, 5)], strict=True)
    assert values[0] == values[1]
    assert [size for _, size in values] == [2, 2, 10]
    assert counts == (1, 1, 1)


def test_each_argument_has_its_own_derived_value():
    def above(edges, limits):
        return edges.targets[edges.targets > limits[0]].tolist()

    async def program(peer):
        return [peer.partition.edges.derived(above, np.array([limit])) for limit in (0, 1, 0)]

    with bsp.read([(0, 1), (1, 2)], inline=True, partitions=1) as graph:
        assert graph.run_peers(program) == [[[1, 2], [2], [1, 2]]]
