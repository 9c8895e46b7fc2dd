"""Containers, forks and other systems, as far as their documented behaviour can be played here."""

import multiprocessing
import os
import resource
import socket
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

import bsp
from bsp.algorithms import wcc
from bsp.graph.budget import memory
from bsp.runtime import machine
from tests.graphs import TEN_PAGES
from tests.hosts import OnHosts

GIB = 1 << 30
CGROUP_FILES = {
    2: {
        "self/cgroup": "0::/pod/box\n",
        "pod/cpu.max": "250000 100000\n",
        "pod/box/cpu.max": "max 100000\n",
        "pod/memory.max": "max\n",
        "pod/box/memory.max": f"{4 * GIB}\n",
        "pod/box/memory.current": f"{3 * GIB}\n",
        "pod/box/memory.stat": f"anon {2 * GIB}\nactive_file {GIB // 4}\ninactive_file {3 * GIB // 4}\n",
    },
    1: {
        "self/cgroup": "5:memory:/box\n3:cpu,cpuacct:/box\n1:name=systemd:/box\n",
        "cpu/cpu.cfs_quota_us": "-1\n",
        "cpu/cpu.cfs_period_us": "100000\n",
        "cpu/box/cpu.cfs_quota_us": "250000\n",
        "cpu/box/cpu.cfs_period_us": "100000\n",
        "memory/box/memory.limit_in_bytes": f"{4 * GIB}\n",
        "memory/box/memory.usage_in_bytes": f"{3 * GIB}\n",
        "memory/box/memory.stat": f"inactive_file 5\ntotal_active_file 0\ntotal_inactive_file {GIB}\n",
    },
}


@pytest.fixture
def host(tmp_path, monkeypatch):
    """One of 64 CPUs, whose `/proc` and cgroups hold only the files that are given."""

    def lay_out(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "PROC", tmp_path)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    return lay_out


@pytest.mark.parametrize("version", CGROUP_FILES)
def test_a_container_has_its_quota_of_cpus_and_what_is_left_of_its_memory(host, version, as_if_large):
    host(CGROUP_FILES[version] | {"meminfo": "MemAvailable:   99000000 kB\n"})
    assert (machine.usable_cpus(), machine.free_memory()) == (3, 2 * GIB)
    with bsp.read([(1, 2)], inline=True) as graph:
        assert graph.partitions == 3
    assert memory.default_budget() == int(0.9 * (2 * GIB + memory.PROCESS_BYTES))


def test_a_small_container_on_a_large_host_gets_the_partitions_that_it_has_room_for(host, as_if_large):
    host({"self/cgroup": "0::/\n", "memory.max": f"{GIB}\n", "meminfo": "MemAvailable:   99000000 kB\n"})
    with bsp.read([(1, 2), (2, 3)], inline=True) as graph:
        assert (graph.partitions, wcc(graph).to_dict()) == (8, {1: 1, 2: 1, 3: 1})


def test_on_ray_the_default_partitions_fit_the_budget_too(ray, as_if_large):
    with bsp.read([(1, 2)], memory=memory.overhead(1, 1, on_ray=True) + (20 << 20)) as graph:
        assert graph.partitions == 1


def test_without_proc_the_budget_still_follows_the_free_memory(host, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=GIB))
    assert memory.default_budget() == int(0.9 * (GIB + memory.PROCESS_BYTES))
    with bsp.read(TEN_PAGES, inline=True) as graph:
        assert graph.num_vertices == 10


def test_nodes_with_one_host_name_have_a_budget_each():
    async def neighbors(peer):
        peer._node = f"node {peer.index // 2}"
        return (await memory.Budget.agree(peer, memory.MemoryOptions(GIB))).neighbors

    assert bsp.run_peers(neighbors, peers=OnHosts(2, 1), inline=True) == [[0, 1], [0, 1], [2]]


def test_on_ray_a_node_is_known_by_its_id(ray):
    async def node(peer):
        return peer._node

    assert bsp.run_peers(node, peers=1) == [ray.nodes()[0]["NodeID"]] != [socket.gethostname()]


_inherited = None


def components(_):
    try:
        return wcc(_inherited).to_dict()
    except bsp.BspError as error:
        _inherited.close()
        return str(error)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_use_an_inline_graph_and_leaves_one_on_ray_alone(inline, monkeypatch):
    expected = {1: 1, 2: 1, 3: 3, 4: 3}
    with bsp.read([(1, 2), (3, 4)], inline=inline, partitions=2) as graph:
        assert wcc(graph).to_dict() == expected
        monkeypatch.setitem(globals(), "_inherited", graph)
        reader, writer = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(target=lambda: writer.send(components(0)), daemon=True)
        child.start()
        try:
            assert reader.poll(60), "the child hangs"
        finally:
            child.kill()
        refusal = "a graph on Ray cannot be used in a forked process: read it with inline=True"
        assert reader.recv() == (expected if inline else refusal)
        assert wcc(graph).to_dict() == expected


def python(script, *arguments, **options):
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, **options
    )


WINDOWS = "import sys, runpy, bsp; sys.platform = 'win32'; sys.modules.update(resource=None, fcntl=None)\n"


@pytest.mark.parametrize(
    "use", ["bsp.read", "from bsp.algorithms import wcc", "runpy.run_module('bsp', {}, '__main__')"]
)
def test_on_windows_one_error_names_wsl(use):
    assert python(WINDOWS + use).stderr.endswith("use WSL, the Windows Subsystem for Linux\n")


WITHOUT_FATE_SHARING = """
import os, psutil, ray, bsp
from ray._private import utils
utils.detect_fate_sharing_support = lambda: False
group = os.getpgrp()
bsp.connect("local")
of_children = {os.getpgid(child.pid) for child in psutil.Process().children()}
print(group != os.getpid(), os.getpgrp() == group, of_children == {os.getpid()})
"""


@pytest.mark.usefixtures("ray")
def test_where_ray_makes_a_process_group_this_process_stays_within_reach_of_ctrl_c():
    """The shell stands for `make`, which leads the terminal's group."""
    words = ["sh", "-c", '"$0" -c "$1"; true', sys.executable, WITHOUT_FATE_SHARING]
    done = subprocess.run(words, capture_output=True, text=True, start_new_session=True, timeout=200)
    assert done.stdout == "True True True\n", done.stderr


def test_the_limit_on_open_files_is_raised_for_spilling(monkeypatch):
    monkeypatch.setattr(memory, "ROW_BYTES", 2**50)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 30, limits[1]))
    try:
        with bsp.read([(1, 2, 0.5), (2, 3, 1.0)], inline=True, partitions=2) as graph:
            held = [graph.reverse() for _ in range(20)]
            assert all(each.spilled for each in held)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
