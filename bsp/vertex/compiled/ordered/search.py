"""The kernel of ordered work: one superstep of one or several partitions, best message first.

It takes a batch of the best vertices from the queue, runs them, and relaxes their edges, until the queue is empty or
the budget is spent. Each slot keeps the best message that it has ever had, so most messages are dropped after one
comparison, and those to other partitions before they travel. Batches let cache misses overlap, but a vertex in one may
be improved by another and run again, so their size follows how often that happens (as in Dong and others, "Efficient
stepping algorithms and implementations for parallel shortest paths", 2021).

A partition is given to the kernel as a `Shard` of pointers in a table, so one compilation serves any number of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.graph.splitters import owner_of
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import advance, borrow, member, pointer_like, prefetch, span, trailing_zeros, unowned
from bsp.vertex.combiners import Min
from bsp.vertex.compiled.ordered.queue import BucketQueue, insert, pop_batch
from bsp.vertex.compiled.outbox import ENTRIES, MESSAGES, address_of
from bsp.vertex.compiled.program import CompiledProgram, weight_at

WAITING, REPEATS, BATCH, KEPT_ENTRIES, SENDERS, EDGES, TOUCHED, COUNTS = 0, 1, 2, 3, 4, 6, 8, 10
"""Positions in `Waiting.counts`. `SENDERS`, `EDGES` and `TOUCHED` have one for each direction."""
SCAN_SHARE = 1 / 64
"""A batch with more of the vertices than this is found by scanning them all."""
MARK_SHARE = 1 / 2
"""If more edges than this share of the slots carry one and the same message, they only mark their slots."""
BUFFER = 64
"""Messages are compared with their slots a word of bits at a time, so no branch keeps cache misses from overlapping."""
_FIRST_LIMIT, _SAMPLE = 64, 256
"""The size of a batch at first, and how many vertices run between changes to it."""


class Waiting(NamedTuple):
    """One partition's inbox."""

    best: Any
    """The best message that each vertex has had."""
    present: Any
    """Whether it has yet to run on that message."""
    indices: Any
    """The vertices for which that is so, unless they are in the queue."""
    batch: Any
    counts: Any


class Slots(NamedTuple):
    """One direction's slots."""

    best: Any
    unsent: Any
    """Whether the slot is in `touched`."""
    touched: Any
    marked: Any
    size: int
    bounds: Any
    weights: Any


class Shard(NamedTuple):
    waiting: Waiting
    frame: Any
    slots: tuple[Slots, Slots]


class Team(NamedTuple):
    """The partitions that one call runs, which are those of consecutive peers."""

    table: np.ndarray
    first_peer: int
    size: int
    bounds: np.ndarray
    """The first vertex of each, and the end of the last."""
    queue: BucketQueue
    buffer_slots: Any
    buffer_messages: np.ndarray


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


@kernel
def enter(table: np.ndarray, position: int, shard: Shard) -> None:
    pointers = borrow(shard)
    pointer_like(table, pointers)[position] = pointers


class _Order(NamedTuple):
    is_better: Callable[[Any, Any], bool]
    key_of: Callable[[Any], float]
    improve: Callable[[Any, int, Any], None]


def _order(compiled: CompiledProgram) -> _Order:
    empty, is_least = compiled.empty, isinstance(compiled.combiner, Min)
    sign = 1.0 if is_least else -1.0
    is_better = (lambda a, b: a < b) if is_least else (lambda a, b: a > b)
    first_field = (lambda message: message[0]) if isinstance(empty, tuple) else (lambda message: message)

    def key_of(message: Any) -> float:
        return sign * np.float64(first_field(message))

    def improve(waiting: Waiting, index: int, message: Any) -> None:
        best = pointer_like(waiting.best, empty)
        waiting.counts[REPEATS] += (not waiting.present[index]) & (first_field(best[index]) != first_field(empty))
        best[index], waiting.present[index] = message, True

    return _Order(is_better, key_of, improve)


def _set_aside(waiting: Waiting, index: int) -> None:
    waiting.indices[waiting.counts[WAITING]] = index
    waiting.counts[WAITING] += 1


def accepting_kernel(compiled: CompiledProgram) -> Kernel:
    (is_better, _, improve), empty = _order(compiled), compiled.empty

    @kernel
    def accept(inbox: Waiting, indices: np.ndarray, arrived: np.ndarray) -> None:
        waiting, messages = borrow(inbox), pointer_like(arrived, empty)
        for position, index in enumerate(indices):
            if is_better(messages[position], pointer_like(waiting.best, empty)[index]):
                if not waiting.present[index]:
                    _set_aside(waiting, index)
                improve(waiting, index, messages[position])

    return accept


def _waiting_of(shards: Any, position: int) -> Waiting:
    return member(advance(shards, position), 0)[0]


def _item(position: int, index: int) -> Any:
    return position << 32 | np.int64(index)


def _place(item: int) -> tuple[int, int]:
    return item >> 32, item & 0xFFFFFFFF


def search_kernel(compiled: CompiledProgram, run_vertices: Kernel) -> Kernel:
    empty, make_program, key_of = compiled.empty, compiled.struct, _order(compiled).key_of
    is_current, offer = _entry_checker(compiled), _offerer(compiled)
    relax, drain = _relaxer(compiled, offer), _drainer(compiled, offer)
    low_direction, high_direction = min(compiled.directions, default=0), max(compiled.directions, default=-1)

    def fill_queue(queue: BucketQueue, waiting: Waiting, position: int, bound: float) -> None:
        count, waiting.counts[WAITING] = waiting.counts[WAITING], 0
        for index in span(waiting.indices, 0, count):
            key = key_of(pointer_like(waiting.best, empty)[index])
            if key <= bound:
                insert(queue, key, _item(position, index))
            else:
                _set_aside(waiting, index)

    def take_batch(team: Team, shards: Any, limit: int) -> None:
        queue, (start, end), last_key = team.queue, pop_batch(team.queue, limit), -np.inf
        if end - start <= SCAN_SHARE * (team.bounds[team.size] - team.bounds[0]):
            for at in range(start, end):
                position, index = _place(queue.items[at])
                waiting = _waiting_of(shards, position)
                waiting.batch[waiting.counts[BATCH]] = index
                waiting.counts[BATCH] += is_current(queue, shards, at)
            return
        # A scan finds a large batch in order, so that its edges are read in order too.
        for at in range(start, end):
            last_key = max(last_key, queue.keys[at])
        for position in range(team.size):
            waiting, count = _waiting_of(shards, position), 0
            for index in range(team.bounds[position + 1] - team.bounds[position]):
                waiting.batch[count] = index
                count += waiting.present[index] & (key_of(pointer_like(waiting.best, empty)[index]) <= last_key)
            waiting.counts[BATCH] = count

    def empty_queue(team: Team, shards: Any, bound: float) -> tuple[float, float]:
        """Leave each waiting vertex in its partition's list, once. Returns the least key and the spread."""
        queue, least, low, high = team.queue, np.inf, np.inf, -np.inf
        for position in range(team.size):
            waiting = _waiting_of(shards, position)
            count, waiting.counts[WAITING] = waiting.counts[WAITING], 0
            for index in span(waiting.indices, 0, count):
                key = key_of(pointer_like(waiting.best, empty)[index])
                if key > bound:
                    _set_aside(waiting, index)
                    least, low, high = min(least, key), min(low, key), max(high, key if key < np.inf else high)
        for at in range(queue.size[0]):
            if is_current(queue, shards, at):
                (position, index), key = _place(queue.items[at]), queue.keys[at]
                _set_aside(_waiting_of(shards, position), index)
                least = min(least, key)
                if abs(key) < np.inf:
                    low, high = min(low, key), max(high, key)
        queue.size[0] = queue.top[0] = 0
        return least, max(high - low, 0.0)

    @kernel
    def search(whole_team: Team, example: Shard, limits: Limits, superstep: int, constants: Any) -> Any:
        """Each partition's `batch` holds its vertices that are awake, or is only counted if that is all of them."""
        team, program = borrow(whole_team), make_program(unowned(constants[0]))
        shards, queue, capacity = pointer_like(team.table, borrow(example)), team.queue, len(whole_team.queue.keys)
        for position in range(team.size):
            fill_queue(queue, _waiting_of(shards, position), position, limits.bound)
        active = unfinished = messages = sampled_active = sampled_repeats = 0
        limit, is_first = max(_FIRST_LIMIT, queue.size[0] // 4), True
        while True:
            # All batches run before any message is delivered, so a vertex is never both in a batch and in the queue.
            for position in range(team.size):
                counts = _waiting_of(shards, position).counts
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
                counts = _waiting_of(shards, position).counts
                if counts[BATCH]:
                    counts[BATCH] = 0
                    for direction in range(low_direction, high_direction + 1):
                        relax(program, team, shards, position, direction, limits.bound, capacity)
                    messages += drain(team, shards, position, limits.bound, capacity)
                repeats += counts[REPEATS]
            is_spent = active + messages >= limits.budget or (queue.size[0] > limits.most_queued and not is_first)
            if is_spent or not queue.size[0]:
                break
            if is_first or active - sampled_active >= _SAMPLE:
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


def _entry_checker(compiled: CompiledProgram) -> Callable[[BucketQueue, Any, int], bool]:
    empty, key_of = compiled.empty, _order(compiled).key_of

    def is_current(queue: BucketQueue, shards: Any, at: int) -> bool:
        """A vertex that gets a better key is queued again, and its old entry is left behind."""
        position, index = _place(queue.items[at])
        return key_of(pointer_like(_waiting_of(shards, position).best, empty)[index]) == queue.keys[at]

    return is_current


def _offerer(compiled: CompiledProgram) -> Callable[..., None]:
    (is_better, key_of, improve), empty, is_current = _order(compiled), compiled.empty, _entry_checker(compiled)

    def drop_old_entries(queue: BucketQueue, shards: Any) -> None:
        kept = 0
        for at in range(queue.size[0]):
            queue.keys[kept], queue.items[kept] = queue.keys[at], queue.items[at]
            kept += is_current(queue, shards, at)
        queue.size[0], queue.top[0] = kept, 0

    def offer(
        queue: BucketQueue, shards: Any, position: int, index: int, message: Any, bound: float, capacity: int
    ) -> None:
        waiting = _waiting_of(shards, position)
        before, was_present = pointer_like(waiting.best, empty)[index], waiting.present[index]
        if is_better(message, before):
            improve(waiting, index, message)
            if key_of(message) > bound:
                if not was_present:
                    _set_aside(waiting, index)
            elif not was_present or key_of(message) != key_of(before):
                if queue.size[0] == capacity:
                    drop_old_entries(queue, shards)
                insert(queue, key_of(message), _item(position, index))

    return offer


def _prefetch_weights(weights: Any, edge: int) -> None:
    if weights is not None:
        prefetch(weights, edge)


def _mark(side: Any, count: int, marked: Any) -> None:
    for taken in range(count):
        sender = side.senders[taken]
        prefetch(side.slots, side.starts[side.senders[min(taken + 8, count - 1)]])
        for edge in range(side.starts[sender], side.stops[sender]):
            marked[side.slots[edge]] = True


def _are_equal(outgoing: Any, senders: Any, count: int) -> bool:
    taken = 1
    while taken < count and outgoing[senders[taken]] == outgoing[senders[0]]:
        taken += 1
    return taken == count


def _relaxer(compiled: CompiledProgram, offer: Callable[..., None]) -> Callable[..., None]:
    empty, along_edge, is_better = compiled.empty, compiled.along_edge, _order(compiled).is_better
    may_mark = not compiled.has_edge_function

    def relax(
        program: Any, team: Team, shards: Any, position: int, direction: int, bound: float, capacity: int
    ) -> None:
        """Send the batch's broadcasts along one direction's edges."""
        waiting, frame, both = shards[position]
        side, slots = (frame.in_side, both[1]) if direction else (frame.out_side, both[0])
        outgoing, best = pointer_like(side.outgoing, empty), pointer_like(slots.best, empty)
        buffered, count = pointer_like(team.buffer_messages, empty), waiting.counts[SENDERS + direction]
        bounds = advance(slots.bounds, team.first_peer)
        taken, edge, end, message = 0, 0, 0, empty
        next_slot = slots.size
        # As in a level of a breadth-first search. A byte for each slot stays in the cache, where its message may not.
        is_dense = may_mark and waiting.counts[EDGES + direction] > MARK_SHARE * slots.size
        if is_dense and _are_equal(outgoing, side.senders, count):
            _mark(side, count, slots.marked)
            taken, next_slot, message = count, 0, outgoing[side.senders[0]]
        while taken < count or edge < end or next_slot < slots.size:
            filled, improving = 0, np.uint64(0)
            if may_mark and next_slot < slots.size:
                for at in range(min(BUFFER, slots.size - next_slot)):
                    team.buffer_slots[at], buffered[at] = next_slot + at, message
                    is_new = slots.marked[next_slot + at] & is_better(message, best[next_slot + at])
                    improving |= np.uint64(is_new) << np.uint64(at)
                    slots.marked[next_slot + at] = False
                next_slot += BUFFER
            while filled < BUFFER and (taken < count or edge < end):
                if edge == end:
                    prefetch(side.starts, side.senders[min(taken + 16, count - 1)])
                    ahead = side.starts[side.senders[min(taken + 8, count - 1)]]
                    prefetch(side.slots, ahead)
                    prefetch(side.slots, ahead + 16)
                    _prefetch_weights(slots.weights, ahead)
                    sender, taken = side.senders[taken], taken + 1
                    edge, end, message = side.starts[sender], side.stops[sender], outgoing[sender]
                stop = min(end, edge + BUFFER - filled)
                for at in range(edge, stop):
                    slot = side.slots[at]
                    arriving = along_edge(program, message, weight_at(slots.weights, at), side.values, at)
                    team.buffer_slots[filled], buffered[filled] = slot, arriving
                    improving |= np.uint64(is_better(arriving, best[slot])) << np.uint64(filled)
                    filled += 1
                edge = stop
            while improving:
                bit, improving = trailing_zeros(improving), improving & (improving - np.uint64(1))
                slot, arriving = team.buffer_slots[bit], buffered[bit]
                if bounds[position] <= slot < bounds[position + 1]:
                    owner, index = position, slot - bounds[position]
                elif bounds[0] <= slot < bounds[team.size]:
                    owner = owner_of(advance(bounds, 1), team.size, slot)
                    index = side.slot_numbers[slot] - team.bounds[owner]
                else:
                    if is_better(arriving, best[slot]):
                        slots.touched[waiting.counts[TOUCHED + direction]] = slot
                        waiting.counts[TOUCHED + direction] += not slots.unsent[slot]
                        best[slot], slots.unsent[slot] = arriving, True
                    continue
                offer(team.queue, shards, owner, index, arriving, bound, capacity)
                if is_better(arriving, best[slot]):
                    best[slot] = arriving

    return relax


def _drainer(compiled: CompiledProgram, offer: Callable[..., None]) -> Callable[..., int]:
    empty = compiled.empty

    def drain(team: Team, shards: Any, position: int, bound: float, capacity: int) -> int:
        """Deliver the batch's messages to single vertices of the team, and count them. The rest await the barrier."""
        waiting, frame, _ = shards[position]
        kept, entries = waiting.counts[KEPT_ENTRIES], frame.outbox[ENTRIES]
        for at in range(kept, entries):
            number, message = address_of(frame.outbox, at, (0, empty))[0]
            if team.bounds[0] <= number < team.bounds[team.size]:
                owner = owner_of(advance(team.bounds, 1), team.size, number)
                offer(team.queue, shards, owner, number - team.bounds[owner], message, bound, capacity)
            else:
                address_of(frame.outbox, kept, (0, empty))[0] = number, message
                kept += 1
        frame.outbox[ENTRIES] = kept
        frame.outbox[MESSAGES] -= entries - kept
        return entries - kept

    return drain if "send" in compiled.names else lambda team, shards, position, bound, capacity: 0
