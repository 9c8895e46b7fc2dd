"""The kernel of ordered work: one superstep of one or several partitions, best message first.

It takes a batch of the best vertices from the queue, runs them, and relaxes their edges, until the queue is empty or
the budget is spent. Batches let cache misses overlap, but a vertex in one may be improved by another and run again, so
their size follows how often that happens. Taking the best few, rather than a range of keys, is the rho-stepping of
Dong and others (2021).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp import thresholds
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like, span, unowned
from bsp.vertex.compiled.ordered.offers import entry_checker, message_order
from bsp.vertex.compiled.ordered.queue import BucketQueue, insert, pop_batch
from bsp.vertex.compiled.ordered.relaxing import drainer, relaxer
from bsp.vertex.compiled.ordered.shards import (
    BATCH,
    EDGES,
    KEPT_ENTRIES,
    REPEATS,
    SENDERS,
    WAITING,
    Shard,
    Team,
    Waiting,
    item_of,
    place_of,
    set_aside,
    waiting_of,
)
from bsp.vertex.compiled.outbox import ENTRIES
from bsp.vertex.compiled.program import CompiledProgram


class Limits(NamedTuple):
    bound: float
    budget: int
    most_queued: int
    """Beyond this many entries the work is better shared among threads."""


class SearchOutcome(NamedTuple):
    """What the kernel returns, as a plain tuple."""

    active: int
    unfinished: int
    messages: int
    least: float
    spread: float


def _queueing(compiled: CompiledProgram) -> tuple[Callable[..., Any], ...]:
    empty, key_of, is_current = compiled.empty, message_order(compiled).key_of, entry_checker(compiled)
    scan_share = thresholds.BATCH_SCAN_SHARE

    def fill_queue(queue: BucketQueue, waiting: Waiting, position: int, bound: float) -> None:
        count, waiting.counts[WAITING] = waiting.counts[WAITING], 0
        for index in span(waiting.indices, 0, count):
            key = key_of(pointer_like(waiting.best, empty)[index])
            if key <= bound:
                insert(queue, key, item_of(position, index))
            else:
                set_aside(waiting, index)

    def take_batch(team: Team, shards: Any, limit: int) -> None:
        queue, (start, end), last_key = team.queue, pop_batch(team.queue, limit), -np.inf
        if end - start <= scan_share * (team.bounds[team.size] - team.bounds[0]):
            for at in range(start, end):
                position, index = place_of(queue.items[at])
                waiting = waiting_of(shards, position)
                waiting.batch[waiting.counts[BATCH]] = index
                waiting.counts[BATCH] += is_current(queue, shards, at)
            return
        # A scan finds a large batch in order, so that its edges are read in order too.
        for at in range(start, end):
            last_key = max(last_key, queue.keys[at])
        for position in range(team.size):
            waiting, count = waiting_of(shards, position), 0
            for index in range(team.bounds[position + 1] - team.bounds[position]):
                waiting.batch[count] = index
                count += waiting.present[index] & (key_of(pointer_like(waiting.best, empty)[index]) <= last_key)
            waiting.counts[BATCH] = count

    def empty_queue(team: Team, shards: Any, bound: float) -> tuple[float, float]:
        """Leave each waiting vertex in its partition's list, once. Returns the least key and the spread."""
        queue, least, low, high = team.queue, np.inf, np.inf, -np.inf
        for position in range(team.size):
            waiting = waiting_of(shards, position)
            count, waiting.counts[WAITING] = waiting.counts[WAITING], 0
            for index in span(waiting.indices, 0, count):
                key = key_of(pointer_like(waiting.best, empty)[index])
                if key > bound:
                    set_aside(waiting, index)
                    least, low, high = min(least, key), min(low, key), max(high, key if key < np.inf else high)
        for at in range(queue.size[0]):
            if is_current(queue, shards, at):
                (position, index), key = place_of(queue.items[at]), queue.keys[at]
                set_aside(waiting_of(shards, position), index)
                least = min(least, key)
                if abs(key) < np.inf:
                    low, high = min(low, key), max(high, key)
        queue.size[0] = queue.top[0] = 0
        return least, max(high - low, 0.0)

    return fill_queue, take_batch, empty_queue


def search_kernel(compiled: CompiledProgram, run_vertices: Kernel) -> Kernel:
    fill_queue, take_batch, empty_queue = _queueing(compiled)
    make_program, relax, drain = compiled.struct, relaxer(compiled), drainer(compiled)
    low_direction, high_direction = min(compiled.directions, default=0), max(compiled.directions, default=-1)
    first_limit, sample = thresholds.FIRST_BATCH_VERTICES, thresholds.BATCH_SAMPLE_VERTICES

    @kernel
    def search(whole_team: Team, example: Shard, limits: Limits, superstep: int, constants: Any) -> Any:
        """Each partition's `batch` holds its vertices that are awake, or is only counted if that is all of them."""
        team, program = borrow(whole_team), make_program(unowned(constants[0]))
        shards, queue = pointer_like(team.table, borrow(example)), team.queue
        for position in range(team.size):
            fill_queue(queue, waiting_of(shards, position), position, limits.bound)
        active = unfinished = messages = sampled_active = sampled_repeats = 0
        limit, is_first = max(first_limit, queue.size[0] // 4), True
        while True:
            # All batches run before any message is delivered, so a vertex is never both in a batch and in the queue.
            for position in range(team.size):
                counts = waiting_of(shards, position).counts
                if counts[BATCH]:
                    (waiting, frame, _), count = shards[position], counts[BATCH]
                    is_all = is_first and count == team.bounds[position + 1] - team.bounds[position]
                    batch, counts[KEPT_ENTRIES] = span(waiting.batch, 0, 0 if is_all else count), frame.outbox[ENTRIES]
                    outcome = run_vertices(frame, waiting.best, batch, count, superstep, unowned(constants))
                    _, counts[SENDERS], counts[EDGES], counts[SENDERS + 1], counts[EDGES + 1] = outcome
                    active, unfinished = active + count, unfinished + outcome[0]
                    messages += outcome[2] + outcome[4]
            repeats = 0
            for position in range(team.size):
                counts = waiting_of(shards, position).counts
                if counts[BATCH]:
                    counts[BATCH] = 0
                    for direction in range(low_direction, high_direction + 1):
                        relax(program, team, shards, position, direction, limits.bound)
                    messages += drain(team, shards, position, limits.bound)
                repeats += counts[REPEATS]
            # However many are awake, a batch follows them, or those with messages might never run.
            is_spent = active + messages >= limits.budget or queue.size[0] > limits.most_queued
            if not queue.size[0] or (is_spent and not (is_first and limits.budget)):
                break
            if is_first or active - sampled_active >= sample:
                if not is_first:
                    limit = _next_limit(limit, queue.size[0], (repeats - sampled_repeats) / (active - sampled_active))
                sampled_active, sampled_repeats, is_first = active, repeats, False
            take_batch(team, shards, limit)
        least, spread = empty_queue(team, shards, limits.bound)
        return active, unfinished, messages, least, spread

    return search


def _next_limit(limit: int, queued: int, repeat_share: float) -> int:
    if repeat_share > 1 / 6:
        return max(1, min(limit, queued) * 3 // 4)
    return limit + limit // 4 + 1 if repeat_share < 1 / 12 and limit < queued else limit
