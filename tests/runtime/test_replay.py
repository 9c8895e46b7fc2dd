"""A finished result never changes: after a loss it is rebuilt as it was, or reading it is an error."""

import os
import signal
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import bsp
from bsp.algorithms import sssp

pytestmark = pytest.mark.usefixtures("ray")

EDGES = [(1, 2), (2, 3), (3, 1)]
NOTEBOOK = """
import bsp
class Program(bsp.VertexProgram):
    state = bsp.State(own=0.0, told=0.0)
    aggregators = bsp.Aggregators(total=bsp.Combine(float, lambda a, b: a + b + 0 * LEVEL))
    shared = bsp.Shared(level=0.0)
    def compute(self, v, incoming):
        v.state.own, v.state.told = LEVEL, v.state.told + v.shared.level
        v.aggregate("total", 1.0)
    def master(self, m):
        calls.append(m.superstep)
        m.shared.level = LEVEL
        if m.superstep == 10 * LEVEL:
            m.halt()
"""


async def process(peer):
    return os.getpid()


def lose_a_peer(graph, sent=signal.SIGKILL):
    victim = psutil.Process(graph.run_peers(process)[-1])
    victim.send_signal(sent)
    psutil.wait_procs([victim], timeout=10)


def interrupt(graph):
    async def press_ctrl_c(peer, driver):
        if peer.index == 0:
            os.kill(driver, signal.SIGINT)
        time.sleep(60)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        graph.run_peers(press_ctrl_c, os.getpid())
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("every", [None, 2])
def test_results_keep_the_globals_that_they_were_run_with(tmp_path, every):
    calls, steps, results = [], [], []
    exec(NOTEBOOK, scope := {"__name__": "notebook", "calls": calls})
    options = {"checkpoint_dir": every and tmp_path, "checkpoint_every": every, "progress": steps.append}
    with bsp.read(EDGES, partitions=2, interpreted=True, **options) as graph:
        for scope["LEVEL"] in (0.1, 0.5, 0.9):
            results.append(graph.run(scope["Program"]()))
        for disturb in (lose_a_peer, interrupt):
            disturb(graph)
            assert [result.to_dict("own")[1] for result in results] == [0.1, 0.5, 0.9]
            assert [result.to_dict("told")[1] for result in results] == pytest.approx([0.1, 2.5, 8.1])
        assert [result.supersteps for result in results] == [2, 6, 10]
        assert len(calls) == len(steps) == 18


def test_a_result_keeps_the_table_and_the_arguments_that_it_was_made_from():
    async def constant(peer, value):
        return {"value": value.repeat(peer.partition.size)}

    weights, argument = np.array([1.0, 2.0]), np.array([7])
    table = pd.DataFrame({"source": [1, 2], "target": [2, 3], "weight": weights}, copy=False)
    with bsp.read(table, partitions=2) as graph:
        distances, sevens = sssp(graph, source=1), graph.compute(constant, argument)
        weights[:], argument[:] = 100, 100
        lose_a_peer(graph)
        assert distances.to_dict() == {1: 0, 2: 1, 3: 3}
        assert sevens.to_dict() == {1: 7, 2: 7, 3: 7}


def test_a_result_that_comes_out_differently_is_an_error_and_the_others_survive():
    async def chance(peer):
        return {"value": np.random.default_rng().random(peer.partition.size)}

    async def steady(peer):
        """What lies under an empty cell, and the order of a set, may differ."""
        size = peer.partition.size
        hidden = np.ma.masked_array(np.random.default_rng().random(size), True)
        return {"value": hidden, "names": np.fromiter([set("abcdefgh")] * size, object)}

    with bsp.read(EDGES, partitions=2) as graph:
        random, fixed = graph.compute(chance), graph.compute(steady)
        lose_a_peer(graph)
        for _ in range(2):
            with pytest.raises(bsp.BspError, match=r"came out differently.*not deterministic"):
                random.to_dict()
        assert fixed.to_dict("names")[1] == set("abcdefgh")


def test_a_file_that_changed_but_kept_its_size_and_time_is_noticed(tmp_path):
    (path := tmp_path / "g.txt").write_text("1 2\n2 3\n")
    with bsp.read(path, partitions=2) as graph:
        distances, status = sssp(graph, source=1), path.stat()
        path.write_text("1 3\n2 3\n")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        lose_a_peer(graph)
        with pytest.raises(bsp.BspError, match=r"the graph was lost.*its input has changed"):
            distances.to_dict()


def test_a_stream_that_restarts_with_other_rows_is_an_error(tmp_path):
    async def chance(peer):
        for turn in range(3):
            if turn == 2 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            yield {"row": np.random.default_rng().random(1)}

    with bsp.read(EDGES, partitions=1) as graph, pytest.raises(bsp.BspError, match="came out differently"):
        graph.stream(chance).to_arrow()


def test_a_long_chain_of_results_is_rebuilt():
    with bsp.read(EDGES, partitions=1) as graph:
        column = sssp(graph, source=1)["distance"]
        for _ in range(1200):
            column = column.map(lambda values: values + 1)
        lose_a_peer(graph)
        assert column.result.to_dict() == {1: 1200, 2: 1201, 3: 1202}
        assert len(graph._runner.group._values.present) == 2  # the graph, and the end of the chain


def test_a_peer_that_is_told_to_terminate_is_lost_like_any_other(tmp_path, caplog):
    async def drained(peer):
        if peer.index and not (tmp_path / "drained").exists():
            (tmp_path / "drained").touch()
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(60)
        return await peer.total(1)

    with bsp.read(EDGES, partitions=2) as graph:
        assert graph.run_peers(drained) == [2, 2]
        lose_a_peer(graph, signal.SIGTERM)
        assert graph.run_peers(drained) == [2, 2]
    assert caplog.text.count("restarting the peers") == 2
