"""Peers that share a process."""

import os
import signal
import subprocess
import sys
import threading

import pytest

import bsp
from bsp.algorithms import bfs
from bsp.runtime import inline as inline_hosts

ENDLESS = """
import bsp, os, sys, threading
from bsp.algorithms import bfs
class Endless(bsp.VertexProgram):
    state = bsp.State(x=1.0)
    def compute(self, v, incoming):
        while v.superstep == 1 and v.state.x > 0:
            v.state.x = v.state.x * 0.5 + 1
    def master(self, m):
        threading.Timer(0.3, os.kill, [os.getpid(), 2]).start()
with bsp.read([(1, 2), (2, 3)], inline=True, interpreted=bool(sys.argv[1:])) as graph:
    earlier = bfs(graph, source=1)
    try:
        graph.run(Endless())
    except KeyboardInterrupt:
        print(earlier.to_dict(), bfs(graph, source=2).to_dict())
"""


def test_inline_there_is_a_partition_for_each_cpu_unless_interpreted(interpreted, as_if_large):
    with bsp.read([(1, 2)], inline=True, interpreted=interpreted) as graph:
        assert graph.partitions == (1 if interpreted else inline_hosts.cpu_count())


def test_long_steps_run_side_by_side_even_after_short_ones():
    meeting = threading.Barrier(3, timeout=20)

    async def program(peer):
        for _ in range(5):
            await peer.sync()
        return meeting.wait()

    with bsp.read([(1, 2)], inline=True, partitions=3, threads=3) as graph:
        assert sorted(graph.run_peers(program)) == [0, 1, 2]


def test_ctrl_c_gets_control_back_from_an_endless_compute(tmp_path, interpreted):
    (script := tmp_path / "endless.py").write_text(ENDLESS)
    done = subprocess.run(
        [sys.executable, script, *["interpreted"] * interpreted],
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stdout) == (0, "{1: 0, 2: 1, 3: 2} {1: None, 2: 0, 3: 1}\n"), done.stderr


def test_each_thread_has_its_own_faulty_line():
    class Faulty(bsp.VertexProgram):
        state = bsp.State(x=0, spun=0.0)

        def compute(self, v, incoming):
            for _ in range(1_000_000 * (1 - v.out_degree) + 300_000):
                v.state.spun = v.state.spun * 0.5 + 1
            if v.out_degree == 0:
                v.state.x = 1 // v.out_degree  # the lowest peer's
            v.state.x = v.out_neighbors[5]

    with bsp.read([(2, 1), (3, 1), (4, 1)], inline=True, partitions=4) as graph:
        for _ in range(20):
            with pytest.raises(bsp.ProgramError, match="the lowest peer's"):
                graph.run(Faulty())


def test_a_closed_graph_leaves_no_threads():
    earlier = set(threading.enumerate())
    with bsp.read([(1, 2)], inline=True, partitions=3) as graph:
        bfs(graph, source=1)
        started = set(threading.enumerate()) - earlier
    assert started
    for thread in started:
        thread.join(10)
        assert not thread.is_alive()


def test_on_ray_peers_that_share_an_actor_do_not_share_their_arguments(ray):
    async def program(peer, seen):
        seen.append(peer.index)
        await peer.sync()
        return os.getpid(), seen

    (pid, first), (other_pid, second) = bsp.run_peers(program, [], peers=2, threads=2)
    assert (pid, first, second) == (other_pid, [0], [1])
