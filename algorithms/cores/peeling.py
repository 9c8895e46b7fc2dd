"""Removes the vertices of one host that have at most k neighbours left, on all its threads.

Each task has a range of the vertices, with their counts and a queue, and follows the removals as far as they stay in
that range. A lost neighbour of another range goes into a bin, which that range's task empties in the next round. So no
two threads write the same memory: with atomic operations on shared counts, two were slower than one. While fewer than
two tasks have much to do, one thread takes all in turn.
"""

from typing import NamedTuple

import numpy as np

import bsp

NONE_LEFT = 2**31 - 1
BLOCK = 64
"""Counts are surveyed, and dealt to the tasks, in blocks of so many."""
LEAST_SHARED_WORK = 1 << 14
"""The edges that repay waking a thread."""
MOST_WORK = 1 << 19
"""A task's round ends after about so many edges."""
HEAD, TAIL, LIVE = range(3)
"""A task's state: the ends of its queue, and the end of its blocks that still have a vertex."""


class Tasks(NamedTuple):
    offsets: np.ndarray
    slots: np.ndarray
    counts: np.ndarray
    cores: np.ndarray
    cuts: np.ndarray
    """The first block of each task, and the end."""
    owners: np.ndarray
    """The task of each block."""
    states: np.ndarray
    queues: np.ndarray
    blocks: np.ndarray
    leasts: np.ndarray
    """For each of `blocks`, its least count at the last survey."""
    bins: np.ndarray
    """By the round's parity, the task that fills it and the one that empties it; as are their `sizes`."""
    sizes: np.ndarray


class Peeling:
    """For some rows. Any slots past them are other hosts' vertices."""

    def __init__(self, host: bsp.HostPartition, offsets: np.ndarray, slots: np.ndarray, slot_count: int) -> None:
        self._host, self._parity, count, size = host, 0, host.threads, len(offsets) - 1
        block_count = slot_count // BLOCK + 1
        self.counts, self.cores = np.zeros(BLOCK * block_count, np.int32), np.empty(size, np.int64)
        """For each slot, its neighbours less those that have been removed. Another host's starts from 0."""
        np.subtract(offsets[1:], offsets[:-1], out=self.counts[:size], casting="unsafe")
        cuts = np.append(offsets.searchsorted(np.arange(count) * offsets[-1] // count) // BLOCK, block_count)
        states = np.zeros((count, 16), np.int64)  # a cache line or more for each
        states[:, HEAD] = states[:, TAIL] = BLOCK * (cuts[:-1] + np.arange(count))
        states[:, LIVE] = np.maximum(np.minimum(cuts[1:], -(-size // BLOCK)), cuts[:-1])
        longest = min(self.counts.max(), BLOCK * np.diff(cuts).max())
        self._tasks = Tasks(
            offsets,
            slots,
            self.counts,
            self.cores,
            cuts,
            owners=np.repeat(np.arange(count, dtype=np.uint16), np.diff(cuts)),
            states=states,
            queues=np.empty(BLOCK * (block_count + count), np.uint32),
            blocks=np.arange(block_count, dtype=np.uint32),
            leasts=np.empty(block_count, np.int32),
            bins=np.empty((2, count, count, min(MOST_WORK + longest, len(slots))), np.uint32),
            sizes=np.zeros((2, count, count + 16), np.int64),
        )

    def survey(self, k: int) -> tuple[int, int]:
        """The least count that is over k, and the sum of all that are."""
        tasks = self._tasks
        is_long = (tasks.states[:, LIVE] - tasks.cuts[:-1]).sum() > 4 * LEAST_SHARED_WORK
        found = (self._host.parallel if is_long else map)(lambda task: survey(tasks, task, k), range(len(tasks.states)))
        leasts, totals = zip(*found, strict=True)
        return min(leasts), sum(totals)

    def remove(self, k: int) -> None:
        """Those that had k at the last survey, and all that then fall to k."""
        enqueue_least(self._tasks, k)
        self._follow(k)

    def lose(self, k: int, vertices: np.ndarray, losses: np.ndarray) -> None:
        """Take neighbours on other hosts off the counts, and remove all that then fall to k."""
        enqueue_losers(self._tasks, k, vertices, losses)
        self._follow(k)

    def finish(self) -> np.ndarray:
        """Without other hosts. Returns the core numbers."""
        k = -1
        while (k := self.survey(k)[0]) != NONE_LEFT:
            self.remove(k)
        return self.cores

    def _follow(self, k: int) -> None:
        tasks = self._tasks
        while True:
            self._parity, is_over = peel_in_turn(tasks, k, self._parity, LEAST_SHARED_WORK)
            if is_over:
                return
            self._host.parallel(lambda task: peel(tasks, task, k, self._parity, MOST_WORK), range(len(tasks.states)))
            self._parity ^= 1


@bsp.kernel
def peel_in_turn(tasks: Tasks, k: int, parity: int, work: int) -> tuple[int, bool]:
    """Rounds on one thread, until two tasks have about `work` edges waiting. Also returns whether none has any."""
    while True:
        busy = waiting = 0
        for task, state in enumerate(tasks.states):
            edges = (state[TAIL] - state[HEAD]) * (k + 1) + tasks.sizes[parity ^ 1, :, task].sum()
            busy, waiting = busy + (edges >= work), waiting + edges
        if busy > 1 or not waiting:
            return parity, not waiting
        for task in range(len(tasks.states)):
            peel(tasks, task, k, parity, work)
        parity ^= 1


@bsp.kernel
def peel(tasks: Tasks, task: int, k: int, parity: int, work: int) -> None:
    """One round of a task: empty its bins, and then follow its queue for about `work` edges."""
    tasks = bsp.unowned(tasks)
    offsets, slots, counts, queue = tasks.offsets, tasks.slots, tasks.counts, tasks.queues
    head, tail = tasks.states[task, HEAD], tasks.states[task, TAIL]
    for sender in range(len(tasks.states)):
        for slot in tasks.bins[parity ^ 1, sender, task, : tasks.sizes[parity ^ 1, sender, task]]:
            tail = lower(counts, slot, k, queue, tail)
    first, size = np.uint32(BLOCK * tasks.cuts[task]), np.uint32(BLOCK * (tasks.cuts[task + 1] - tasks.cuts[task]))
    bins, sizes = tasks.bins[parity, task], tasks.sizes[parity, task]
    sizes[:] = 0
    while head < tail and work > 0:
        bsp.prefetch(offsets, queue[min(head + 16, tail - 1)])
        for line in range(3):
            bsp.prefetch(slots, offsets[queue[min(head + 6, tail - 1)]] + 16 * line)
        vertex = queue[head]
        tasks.cores[vertex], head, work = k, head + 1, work - (offsets[vertex + 1] - offsets[vertex])
        for edge in bsp.edges_at(offsets, vertex):
            if np.uint32((slot := slots[edge]) - first) < size:
                tail = lower(counts, slot, k, queue, tail)
            else:
                owner = tasks.owners[slot // np.uint32(BLOCK)]
                bins[owner, np.uint64(sizes[owner])] = slot
                sizes[owner] += 1
    tasks.states[task, HEAD], tasks.states[task, TAIL] = head, tail


def lower(counts: np.ndarray, slot: np.uint32, k: int, queue: np.ndarray, tail: int) -> int:
    """Take one off a count, and queue the vertex if that leaves k. It has no branch to mispredict."""
    counts[slot] = left = counts[slot] - 1
    queue[np.uint64(tail)] = slot
    return tail + (left == k)


@bsp.kernel
def survey(tasks: Tasks, task: int, k: int) -> tuple[int, int]:
    """It also drops the blocks that have no vertex left."""
    counts, size = bsp.unowned(tasks.counts), len(tasks.cores)
    least, total, live, above = NONE_LEFT, 0, tasks.cuts[task], np.uint32(k + 1)
    for block in tasks.blocks[tasks.cuts[task] : tasks.states[task, LIVE]]:
        # Without a sign, a count of k or less is very large.
        own, edges, first = np.uint32(NONE_LEFT), 0, np.uint64(block) * np.uint64(BLOCK)
        for slot in range(first, min(first + np.uint64(BLOCK), np.uint64(size))):
            own = min(own, np.uint32(np.uint32(counts[slot]) - above))
            edges += counts[slot] if counts[slot] > k else 0
        if own < NONE_LEFT:
            tasks.blocks[live], tasks.leasts[live] = block, own + above
            least, total, live = min(least, tasks.leasts[live]), total + edges, live + 1
    tasks.states[task, LIVE] = live
    return least, total


@bsp.kernel
def enqueue_least(tasks: Tasks, k: int) -> None:
    for task, state in enumerate(tasks.states):
        tail = state[TAIL]
        for at in range(tasks.cuts[task], state[LIVE]):
            if tasks.leasts[at] == k:
                for slot in range(BLOCK * tasks.blocks[at], min(BLOCK * (tasks.blocks[at] + 1), len(tasks.cores))):
                    tasks.queues[np.uint64(tail)] = slot
                    tail += tasks.counts[np.uint64(slot)] == k
        state[TAIL] = tail


@bsp.kernel
def enqueue_losers(tasks: Tasks, k: int, vertices: np.ndarray, losses: np.ndarray) -> None:
    for at, vertex in enumerate(vertices):
        state = tasks.states[tasks.owners[vertex // BLOCK]]
        tasks.queues[state[TAIL]] = vertex
        state[TAIL] += tasks.counts[vertex] > k >= tasks.counts[vertex] - losses[at]
        tasks.counts[vertex] -= losses[at]
