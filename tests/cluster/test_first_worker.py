import contextlib
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.cluster import hosts
from tests.cluster.harness import Cluster

SCRIPT = """
import bsp, pathlib, ray, sys
async def address(peer): return ray.util.get_node_ip_address()
bsp.connect()
pathlib.Path(sys.argv[1]).touch()
print("peers on", bsp.run_peers(address))
"""


def test_a_job_waits_for_the_first_worker_and_leaves_the_head_alone():
    if reason := hosts.unavailable_because():
        pytest.skip(reason)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, contextlib.closing(Cluster(Path(folder), 0)) as cluster:
        cluster.add_nodes(1)
        (cluster.project / "early.py").write_text(SCRIPT)
        with ThreadPoolExecutor() as pool:
            job = pool.submit(cluster.submit, "python", "early.py", connected := cluster.shared / "connected")
            while not (connected.exists() or job.done()):
                time.sleep(0.1)
            time.sleep(4)
            cluster.cpus = 2
            cluster.add_nodes(1)
    assert "waiting for 1 CPUs; the cluster has 0" in job.result().stdout
    assert f"peers on {[hosts.address(2)] * 2}" in job.result().stdout
