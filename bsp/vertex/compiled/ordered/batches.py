"""Chooses the vertices of each round of ordered work: those that wait with the best keys.

Batches let threads share the work and cache misses overlap, but a vertex in one may be improved by another and run
again, so their size follows how often that happens. Taking the best few, rather than a range of keys, is the
rho-stepping of Dong and others (2021).

A large batch is found by all threads, in a scan of the waiting vertices for the keys within a *cut*, which a sample
decides. If batches are small, the scan fills a queue instead, which serves many of them. All of this goes by counts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.jit import Routine
from bsp.jit.primitives import advance, bit_count, call, first_bit, has_bit, pointer_like, prefetch
from bsp.vertex.compiled.frame import Frame, OrderedWork
from bsp.vertex.compiled.frontier import AWAKE, WITH_MESSAGES
from bsp.vertex.compiled.ordered.queue import insert, pop_batch

SAMPLES = 128
SCANNED_PER_TAKEN = 32
"""A scan takes at least one in so many of the waiting vertices, which bounds its cost for each."""


class BatchRoutines(NamedTuple):
    next_batch: Routine
    select: Routine
    enqueue: Routine


def batch_routines(key_type: np.dtype) -> BatchRoutines:
    """For messages that are of this type, or whose first field is."""
    zero = key_type.type(0)

    def key_at(search: OrderedWork, messages: Any, position: int) -> float:
        return search.sign * np.float64(pointer_like(advance(messages, position * search.message_bytes), zero)[0])

    @Routine
    def select(frame: Frame, task: int, thread: int) -> None:
        """Leave in the frontier only the vertices whose keys are within the cut."""
        frontier, search, best, cut = frame.frontier, frame.search, frame.inbox.values, frame.search.cut
        for position in range(frontier.cuts[task], frontier.cuts[task + 1]):
            first, unread, due = 64 * frontier.words[position], frontier.due[position], 0
            while unread:
                bit = first_bit(unread)
                unread &= unread - 1
                due |= (key_at(search, best, first + bit) <= cut) << bit
            frontier.due[position] = due

    @Routine
    def enqueue(frame: Frame) -> None:
        """Queue the vertices that the piece just accepted has improved. Their older entries are left behind."""
        search, piece = frame.search, frame.lanes[0].piece
        if search.queue.size + piece.cuts[1] > search.queue.capacity:
            search.is_queued = False
            return
        for position in range(piece.cuts[1]):
            key = key_at(search, piece.messages, position)
            if key <= search.cut and piece.slots[position] < frame.size:
                insert(search.queue, key, piece.slots[position])

    return BatchRoutines(_batching(key_at), select, enqueue)


def _batching(key_at: Callable[..., float]) -> Routine:
    def take_queued(frame: Frame, start: int, end: int) -> int:
        """Make a frontier of one task from the entries that are current."""
        frontier, queue, best, present = frame.frontier, frame.search.queue, frame.inbox.values, frame.inbox.present
        count = 0
        for at in range(start, end):
            prefetch(best, queue.items[min(at + 16, end - 1)] * frame.search.message_bytes)
            index = queue.items[at]
            is_current = has_bit(present, index) & (key_at(frame.search, best, index) == queue.keys[at])
            frontier.words[count], frontier.due[count] = index >> 6, 1 << (index & 63)
            present[index >> 6] ^= is_current << (index & 63)
            count += is_current
        frontier.cuts[0] = frontier.task_starts[0] = 0
        frontier.cuts[1] = frontier.task_starts[1] = frontier.length = count
        frontier.tasks, frontier.all_have_messages = 1, True
        return count

    def sample(frame: Frame) -> Any:
        """The keys of vertices at even steps through the frontier, ascending."""
        frontier, search, keys = frame.frontier, frame.search, frame.search.queue.keys
        position = passed = 0
        for taken in range(SAMPLES):
            wanted = (2 * taken + 1) * search.waiting // (2 * SAMPLES)
            while passed + bit_count(frontier.due[position]) <= wanted:
                position, passed = position + 1, passed + bit_count(frontier.due[position])
            due = frontier.due[position]
            for _ in range(wanted - passed):
                due &= due - 1
            key, at = key_at(search, frame.inbox.values, 64 * frontier.words[position] + first_bit(due)), taken
            while at and keys[at - 1] > key:
                keys[at], at = keys[at - 1], at - 1
            keys[at] = key
        return keys

    def fill_queue(frame: Frame) -> None:
        frontier, queue, size = frame.frontier, frame.search.queue, 0
        for position in range(frontier.length):
            unread = frontier.due[position]
            while unread:
                index = 64 * frontier.words[position] + first_bit(unread)
                unread &= unread - 1
                queue.keys[size], queue.items[size] = key_at(frame.search, frame.inbox.values, index), index
                size += 1
        queue.size, queue.top, frame.search.is_queued = size, 0, True

    @Routine
    def next_batch(frame: Frame) -> int:
        """Make the frontier, and return its size; or 0 if the superstep is to end."""
        search, queue, team = frame.search, frame.search.queue, frame.team
        if not frame.step.rounds and (count := _take_awake(frame)):
            return count
        if not _goes_on(frame):
            return 0
        while True:
            is_large = False
            if search.is_queued and queue.size:
                start, end = pop_batch(queue, search.limit)
                if end - start <= max(search.thin_vertices, search.waiting // SCANNED_PER_TAKEN):
                    if count := take_queued(frame, start, end):
                        return count
                    continue
                is_large, search.cut = True, queue.keys[start]
                for at in range(start, end):
                    search.cut = max(search.cut, queue.keys[at])
            elif search.is_queued and search.cut >= search.bound:
                return 0

            search.is_queued, search.waiting = False, call(frame.find, frame, WITH_MESSAGES)
            least_taken = max(search.thin_vertices, search.waiting // SCANNED_PER_TAKEN)
            if not is_large:
                search.cut = search.bound
                if search.waiting > 4 * least_taken:
                    keys = sample(frame)
                    key = keys[min(SAMPLES * max(search.limit, least_taken) // search.waiting, SAMPLES - 1)]
                    is_large, search.cut = search.limit >= least_taken or key == keys[0], min(key, search.bound)
            count = search.waiting
            if search.cut < np.inf:
                call(team.fork, team, search.select, frame, frame.frontier.tasks, False)
                count = call(frame.cut_tasks, frame)
            if count and (is_large or 2 * count > queue.capacity):
                return count
            fill_queue(frame)

    return next_batch


def _take_awake(frame: Frame) -> int:
    """A superstep begins with the vertices that did not vote to halt in the last one."""
    search, frontier = frame.search, frame.frontier
    count = call(frame.find, frame, AWAKE) if search.has_awake else 0
    for position in range(frontier.length if count else 0):
        frontier.awake[frontier.words[position]] = 0
    search.is_queued, search.is_awake_batch = False, count > 0
    search.sampled_active, search.sampled_repeats = count, _repeats(frame)
    return count


def _goes_on(frame: Frame) -> bool:
    """Whether the budget allows another batch, whose size is then decided."""
    search, step = frame.search, frame.step
    # However many were awake, a batch follows them, or those with messages might never run.
    follows_awake, search.is_awake_batch = search.is_awake_batch and search.budget > 0, False
    if step.active + step.messages >= search.budget and not follows_awake:
        return False
    if step.active - search.sampled_active >= search.sample_vertices:
        repeats, waiting = _repeats(frame), search.queue.size if search.cut >= search.bound else search.waiting
        waiting = waiting if search.is_queued else search.waiting
        share = (repeats - search.sampled_repeats) / (step.active - search.sampled_active)
        if share > 1 / 6:
            search.limit = max(1, min(search.limit, waiting) * 3 // 4)
        elif share < 1 / 12 and search.limit < waiting:
            search.limit += search.limit // 4 + 1
        search.sampled_active, search.sampled_repeats = step.active, repeats
    return True


def _repeats(frame: Frame) -> int:
    repeats = 0
    for thread in range(frame.team.size):
        repeats += frame.lanes[thread].repeats
    return repeats
