"""Core numbers, by peeling (Batagelj and Zaversnik, 2003), on the simple undirected graph.

For k = 0, 1, ... remove vertices with at most k neighbours left until there are none. A host does that on all its
threads: see `cores/peeling.py`. Hosts tell each other which vertices lost neighbours, and one finishes a small
remainder, which has many values of k and little work for each.
"""

from typing import Any

import numpy as np

import bsp
from bsp.algorithms.cores.peeling import NONE_LEFT, Peeling

EDGES_THAT_FIT = 1 << 22
"""One host finishes once this many are left, counting both directions."""


@bsp.algorithm(weights=False)
def kcore(graph: bsp.Graph) -> bsp.Result:
    """Find for each vertex the greatest k such that it lies in a subgraph where all have k neighbours or more.

    Returns:
        The column `core`.

    Example:
        >>> kcore(graph).to_dict()
        {'a': 2, 'b': 2, 'c': 2, 'd': 1}
    """
    return graph.compute(core_numbers)


async def core_numbers(peer: bsp.Peer) -> dict[str, Any]:
    partition = peer.partition
    cores = await partition.on_host(cores_on_host, await partition.simple_edges(), EDGES_THAT_FIT)
    return {"core": cores[partition.host_rows]}


async def cores_on_host(host: bsp.HostPartition, edges_that_fit: int) -> np.ndarray:
    peeling, k = Peeling(host, host.offsets, host.slots, host.slot_count), -1
    if host.peer.count == 1:
        return peeling.finish()
    mirrors, losses = await host.mirrors(), peeling.counts[host.first_mirror : host.slot_count]
    while True:
        # If no host has anything to tell, k is done with; so each says at once what the next could be.
        touched = np.flatnonzero(losses != 0)
        least, size = (k, 0) if len(touched) else peeling.survey(k)
        told = await mirrors.send(touched, -losses[touched], note=(least, size))
        losses[touched], (leasts, sizes) = 0, told.notes.T
        if told.total:
            peeling.lose(k, *told.columns)
        elif leasts.min() == NONE_LEFT:
            return peeling.cores
        elif sizes.sum() <= edges_that_fit:
            return await finish_on_one_host(host, mirrors, peeling, k)
        else:
            peeling.remove(k := int(leasts.min()))


async def finish_on_one_host(host: bsp.HostPartition, mirrors: bsp.Mirrors, peeling: Peeling, k: int) -> np.ndarray:
    remaining, places = np.flatnonzero(peeling.counts[: host.size] > k), np.full(host.slot_count, -1, np.int32)
    before = sum((await host.peer.all_gather(len(remaining)))[: host.peer.index])
    places[remaining] = before + np.arange(len(remaining))
    places[host.first_mirror :] = await mirrors.broadcast(places[: host.size])
    offsets = np.append(0, np.cumsum(peeling.counts[remaining]))
    neighbors = among(host.offsets, host.slots, remaining, places, np.empty(offsets[-1] + 1, np.uint32))
    gathered = await host.peer.request(np.zeros(len(remaining), int), bsp.to_lists(neighbors, offsets))
    (rows,) = gathered.columns
    rest = Peeling(host, bsp.to_numpy(rows.offsets), bsp.to_numpy(rows), len(rows))
    (peeling.cores[remaining],) = await gathered.reply(rest.finish())
    return peeling.cores


@bsp.kernel
def among(offsets: np.ndarray, slots: np.ndarray, rows: np.ndarray, places: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The places of these rows' neighbours, where they have one."""
    count = np.uint64(0)
    for row in rows:
        for edge in bsp.edges_at(offsets, row):
            out[count] = place = places[slots[edge]]
            count += np.uint64(place >= 0)
    return out[:count]
