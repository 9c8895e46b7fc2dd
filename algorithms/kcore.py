"""Core numbers, by peeling (Batagelj and Zaversnik, 2003), on the simple undirected graph.

For k = 0, 1, ... remove vertices with at most k neighbours left until there are none. A host's threads share the counts
and each follows its own queue of removals, as in PKC (Kabir and Madduri, 2017). Hosts tell each other which vertices
lost neighbours, and one finishes a small remainder, which has many values of k and little work for each.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import bsp

EDGES_THAT_FIT = 1 << 22
"""One host finishes once this many are left, counting both directions."""
SHARED_QUEUE = 512
"""A queue of so many vertices is divided among the threads."""
EDGES_IN_A_TASK = 1 << 18
"""After so many a thread gives back its queue, since the others' may have run out."""
NONE_LEFT = 2**31 - 1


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


class Peeling:
    """The removals from some rows, whose slots past the rows are other hosts' vertices."""

    def __init__(
        self, offsets: np.ndarray, slots: np.ndarray, slot_count: int, threads: int, parallel: Callable
    ) -> None:
        self._rows, self._threads, self._parallel, size = (offsets, slots), threads, parallel, len(offsets) - 1
        self.counts = np.zeros(slot_count, np.int32)
        """For each slot, its neighbours less those that have been removed. Another host's starts from 0."""
        self.counts[:size], self.cores = np.diff(offsets), np.empty(size, np.int64)
        self.remaining = np.array_split(np.arange(size, dtype=np.uint32), threads)
        self._queues = np.empty((threads, size + 1), np.uint32)

    def survey(self, k: int) -> tuple[int, np.ndarray, int]:
        """Of the vertices with more than k neighbours: the least count, those that have it, and the sum of all."""
        is_long = sum(map(len, self.remaining)) > 256 * SHARED_QUEUE
        found = (self._parallel if is_long else map)(lambda some: survivors(some, self.counts, k), self.remaining)
        remaining, leasts, lowest, totals = zip(*found, strict=True)
        self.remaining, least = list(remaining), min(leasts)
        lowest = tuple(some for own, some in zip(leasts, lowest, strict=True) if own == least)
        return least, np.concatenate(lowest), sum(totals)

    def remove(self, vertices: np.ndarray, k: int) -> None:
        """These, and all that then fall to k."""

        def peeled(some: np.ndarray, queue: np.ndarray, is_shared: bool = True) -> np.ndarray:
            queue[: len(some)] = some
            stop_at = SHARED_QUEUE if self._threads > 1 and not is_shared else len(queue)
            return peel(self._rows, k, self.counts, self.cores, queue, len(some), is_shared, stop_at)

        while len(vertices):
            if len(vertices) >= SHARED_QUEUE and self._threads > 1:
                vertices = np.concatenate(self._parallel(peeled, np.array_split(vertices, self._threads), self._queues))
            else:
                vertices = peeled(vertices, self._queues[0], is_shared=False).copy()

    def finish(self) -> np.ndarray:
        """Without other hosts. Returns the core numbers."""
        k, lowest, _ = self.survey(-1)
        while k != NONE_LEFT:
            self.remove(lowest, k)
            k, lowest, _ = self.survey(k)
        return self.cores


async def cores_on_host(host: bsp.HostPartition, edges_that_fit: int) -> np.ndarray:
    peeling, k = Peeling(host.offsets, host.slots, host.slot_count, host.threads, host.parallel), -1
    if host.peer.count == 1:
        return peeling.finish()
    mirrors, losses = await host.mirrors(), peeling.counts[host.first_mirror :]
    while True:
        # If no host has anything to tell, k is done with; so each says at once what the next could be.
        touched = np.flatnonzero(losses != 0)
        least, lowest, size = (k, touched[:0], 0) if len(touched) else peeling.survey(k)
        told = await mirrors.send(touched, losses[touched], note=(least, size))
        losses[touched], (leasts, sizes) = 0, told.notes.T
        if told.total:
            peeling.remove(lose(peeling.counts, k, *told.columns), k)
        elif sizes.sum() <= edges_that_fit:
            return await finish_on_one_host(host, mirrors, peeling)
        elif (k := int(leasts.min())) == least:
            peeling.remove(lowest, k)


async def finish_on_one_host(host: bsp.HostPartition, mirrors: bsp.Mirrors, peeling: Peeling) -> np.ndarray:
    remaining, places = np.concatenate(peeling.remaining), np.full(host.slot_count, -1, np.int32)
    before = sum((await host.peer.all_gather(len(remaining)))[: host.peer.index])
    places[remaining] = before + np.arange(len(remaining))
    places[host.first_mirror :] = await mirrors.broadcast(places[: host.size])
    offsets = np.append(0, np.cumsum(peeling.counts[remaining]))
    neighbors = among(host.offsets, host.slots, remaining, places, np.empty(offsets[-1] + 1, np.uint32))
    gathered = await host.peer.request(np.zeros(len(remaining), int), bsp.to_arrow(neighbors, offsets=offsets))
    (rows,) = gathered.columns
    rest = Peeling(bsp.to_numpy(rows.offsets), bsp.to_numpy(rows), len(rows), host.threads, host.parallel)
    (peeling.cores[remaining],) = await gathered.reply(rest.finish())
    return peeling.cores


@bsp.kernel
def peel(
    rows: tuple[np.ndarray, np.ndarray],
    k: int,
    counts: np.ndarray,
    cores: np.ndarray,
    queue: np.ndarray,
    length: int,
    is_shared: bool,
    stop_at: int,
) -> np.ndarray:
    """Remove the vertices in the queue, and add those that fall to k. Returns what is left of it if it stops early."""
    (offsets, slots), head, tail, work = rows, 0, length, 0
    while head < tail and tail - head < stop_at and (work < EDGES_IN_A_TASK or not is_shared):
        bsp.prefetch(offsets, queue[min(head + 8, tail - 1)])
        bsp.prefetch(slots, offsets[queue[min(head + 4, tail - 1)]])
        vertex = queue[head]
        cores[vertex], head, work = k, head + 1, work + offsets[vertex + 1] - offsets[vertex]
        for edge in bsp.edges_at(offsets, vertex):  # without a branch to mispredict
            queue[np.uint64(tail)] = slot = slots[edge]
            if is_shared:
                count = bsp.atomic_add(counts, slot, -1)
            else:
                count = counts[slot]
                counts[slot] = count - 1
            tail += count == k + 1
    return queue[head:tail]


@bsp.kernel
def survivors(vertices: np.ndarray, counts: np.ndarray, k: int) -> tuple[np.ndarray, int, np.ndarray, int]:
    """Those with more than k neighbours, in place of `vertices`; their least count, who has it, and their sum."""
    lowest, kept, tied, least, total = np.empty(len(vertices) + 1, np.uint32), np.uint64(0), np.uint64(0), NONE_LEFT, 0
    for vertex in vertices:
        count = counts[vertex] if counts[vertex] > k else NONE_LEFT
        if count < least:
            least, tied = count, np.uint64(0)
        vertices[kept] = lowest[tied] = vertex
        kept, tied = kept + np.uint64(count != NONE_LEFT), tied + np.uint64(count == least)
        total += count * (count != NONE_LEFT)
    return vertices[:kept], least, lowest[:tied], total


@bsp.kernel
def lose(counts: np.ndarray, k: int, vertices: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Add the changes, which are negative, to the counts. Returns the vertices that fall to k or below."""
    fallen, count = np.empty(len(vertices), np.uint32), 0
    for at, vertex in enumerate(vertices):
        fallen[count] = vertex
        count += counts[vertex] > k >= counts[vertex] + changes[at]
        counts[vertex] += changes[at]
    return fallen[:count]


@bsp.kernel
def among(offsets: np.ndarray, slots: np.ndarray, rows: np.ndarray, places: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The places of these rows' neighbours, where they have one."""
    count = np.uint64(0)
    for row in rows:
        for edge in bsp.edges_at(offsets, row):
            out[count] = place = places[slots[edge]]
            count += np.uint64(place >= 0)
    return out[:count]
