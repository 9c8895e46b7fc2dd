"""A user's own module, which jobs bring along in their working folder."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import ray

import bsp
from bsp.algorithms import pagerank
from bsp.algorithms.pagerank import PageRank


async def _address(peer):
    return ray.util.get_node_ip_address()


def located_pagerank(graph: bsp.Graph) -> bsp.Result:
    print("peers on", json.dumps(graph.run_peers(_address)))
    return pagerank(graph)


@dataclass(frozen=True)
class Pausing(PageRank):
    """Once, after superstep 7, writes its driver's process id to `signal`, and waits until that file is empty."""

    signal: str = ""

    def master(self, m: bsp.Master) -> None:
        signal = Path(self.signal)
        if m.superstep == 7 and not signal.exists():
            signal.with_suffix(".new").write_text(str(os.getpid()))
            signal.with_suffix(".new").rename(signal)
            while signal.read_text():
                time.sleep(0.05)
