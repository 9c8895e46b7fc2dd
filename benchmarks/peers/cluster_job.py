"""Times dense and thin supersteps on whichever Ray it finds: cluster_job.py DENSE_GRAPH THIN_GRAPH"""

import json
import statistics
import sys
import time

import psutil
import ray

import bsp
from bsp.algorithms import bfs, pagerank

UPDATES = 40


async def _sent(peer):
    cards = psutil.net_io_counters(pernic=True)
    return ray.util.get_node_ip_address(), sum(card.bytes_sent for name, card in cards.items() if name != "lo")


def _network_bytes(graph):
    return sum(dict(graph.run_peers(_sent)).values())


def main(dense, thin):
    found = {}
    for partitions in 3, 12:
        with bsp.read(dense, partitions=partitions) as graph:
            pagerank(graph, iterations=2)
            before = _network_bytes(graph)
            ranks = pagerank(graph, iterations=UPDATES)
            found[f"bytes {partitions}"] = (_network_bytes(graph) - before) / UPDATES
            found[f"dense {partitions}"] = statistics.median(step.seconds for step in ranks.history)
            found["answer"] = ranks["rank"].summary().max
    with bsp.read(thin, partitions=3, weighted=False) as graph:
        source = graph.ids_of([1])[0]
        bfs(graph, source=source)
        depths = bfs(graph, source=source)
        found["thin"] = statistics.mean(step.seconds for step in depths.history)
        found["answer"] *= depths["depth"].summary().max
    for _ in range(2):
        started = time.perf_counter()
        with bsp.read([(1, 2), (2, 3)], partitions=3):
            found["open"] = time.perf_counter() - started
    print(json.dumps(found))


main(*sys.argv[1:])
