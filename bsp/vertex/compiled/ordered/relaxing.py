"""Delivers what a batch of ordered work has sent.

Each slot keeps the best message that it has ever had, so most messages are dropped after one comparison, and those to
other partitions before they travel. Messages pass through a buffer in stages, each of which prefetches for the next:
cross the edges, compare with the slots, find the vertices, and offer. On a graph without locality that halves the time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.splitters import owner_of
from bsp.jit.primitives import advance, pointer_like, prefetch, trailing_zeros
from bsp.vertex.compiled.ordered.offers import message_order, offerer
from bsp.vertex.compiled.ordered.shards import (
    EDGES,
    KEPT_ENTRIES,
    SENDERS,
    TOUCHED,
    Team,
    item_of,
    waiting_of,
)
from bsp.vertex.compiled.outbox import ENTRIES, MESSAGES, address_of
from bsp.vertex.compiled.program import CompiledProgram, weight_at


def relaxer(compiled: CompiledProgram) -> Callable[..., None]:
    empty, along_edge, is_better = compiled.empty, compiled.along_edge, message_order(compiled).is_better
    may_mark, deliver = not compiled.has_edge_function, _deliverer(compiled)
    buffer_size, mark_share = thresholds.RELAXED_AT_ONCE, thresholds.MARK_SHARE

    def cross(program: Any, team: Team, side: Any, slots: Any, count: int, cursor: Any) -> tuple[int, Any]:
        """Fill the buffer. The cursor is how many senders have begun, and the latest one's remaining edges."""
        outgoing, buffered = pointer_like(side.outgoing, empty), pointer_like(team.buffer_messages, empty)
        (taken, edge, end), filled = cursor, 0
        while filled < buffer_size and (taken < count or edge < end):
            if edge == end:
                _prefetch_rows(side, slots.of_edges, slots.weights, taken, count)
                edge, end, taken = side.starts[side.senders[taken]], side.stops[side.senders[taken]], taken + 1
            message, stop = outgoing[taken - 1], min(end, edge + buffer_size - filled)
            for at in range(edge, stop):
                slot = slots.of_edges[at]
                prefetch(pointer_like(slots.best, empty), slot)
                team.buffer_slots[filled] = slot
                buffered[filled] = along_edge(program, message, weight_at(slots.weights, at), side.values, at)
                filled += 1
            edge = stop
        return filled, (taken, edge, end)

    def compare(team: Team, side: Any, slots: Any, filled: int, peer: int) -> Any:
        """A bit for each message in the buffer that improves its slot."""
        best, buffered = pointer_like(slots.best, empty), pointer_like(team.buffer_messages, empty)
        improving, low, high = np.uint64(0), slots.bounds[peer], slots.bounds[peer + 1]
        for at in range(filled):
            slot = team.buffer_slots[at]
            is_new = is_better(buffered[at], best[slot])
            improving |= np.uint64(is_new) << np.uint64(at)
            prefetch(side.slot_numbers, slot * (is_new & ((slot < low) | (slot >= high))))
        return improving

    def take_marked(team: Team, slots: Any, first: int, message: Any) -> Any:
        """`cross` and `compare` for the next slots, if those that are marked all get this message."""
        best, buffered, improving = (
            pointer_like(slots.best, empty),
            pointer_like(team.buffer_messages, empty),
            np.uint64(0),
        )
        for at in range(min(buffer_size, slots.size - first)):
            team.buffer_slots[at], buffered[at] = first + at, message
            improving |= np.uint64(slots.marked[first + at] & is_better(message, best[first + at])) << np.uint64(at)
            slots.marked[first + at] = False
        return improving

    def relax(program: Any, team: Team, shards: Any, position: int, direction: int, bound: float) -> None:
        """Send the batch's broadcasts along one direction's edges."""
        waiting, frame, both = shards[position]
        side, slots = (frame.in_side, both[1]) if direction else (frame.out_side, both[0])
        outgoing, count = pointer_like(side.outgoing, empty), waiting.counts[SENDERS + direction]
        # As in a level of a breadth-first search. A byte for each slot stays in the cache, where its message may not.
        is_marking = (
            may_mark and waiting.counts[EDGES + direction] > mark_share * slots.size and _are_equal(outgoing, count)
        )
        if is_marking:
            _mark(side, slots.of_edges, count, slots.marked)
        cursor, first, is_done = (np.int64(0), np.int64(0), np.int64(0)), 0, count == 0
        while not is_done:
            if is_marking:
                improving = take_marked(team, slots, first, outgoing[0])
                first += buffer_size
                is_done = first >= slots.size
            else:
                filled, cursor = cross(program, team, side, slots, count, cursor)
                improving = compare(team, side, slots, filled, team.first_peer + position)
                is_done = cursor[0] == count and cursor[1] == cursor[2]
            deliver(team, shards, position, direction, side, slots, improving, bound)

    return relax


def _deliverer(compiled: CompiledProgram) -> Callable[..., None]:
    empty, is_better, offer = compiled.empty, message_order(compiled).is_better, offerer(compiled)

    def locate(team: Team, shards: Any, position: int, side: Any, bounds: Any, chosen: np.uint64) -> None:
        """Find the vertices of the chosen slots, or -1 outside the team, and start to fetch their inboxes."""
        while chosen:
            bit, chosen = _pop_bit(chosen)
            slot = team.buffer_slots[bit]
            owner = owner_of(advance(bounds, 1), team.size, slot)
            is_far = owner != position
            far_index = side.slot_numbers[slot * is_far] - team.bounds[owner]
            index, waiting = far_index if is_far else slot - bounds[position], waiting_of(shards, owner)
            prefetch(pointer_like(waiting.best, empty), index)
            prefetch(waiting.present, index)
            team.buffer_items[bit] = item_of(owner, index) if (bounds[0] <= slot) & (slot < bounds[team.size]) else -1

    def deliver(
        team: Team, shards: Any, position: int, direction: int, side: Any, slots: Any, chosen: Any, bound: float
    ) -> None:
        """Offer the chosen messages of the buffer. Those that leave the team stay in their slots until the barrier."""
        best, buffered = pointer_like(slots.best, empty), pointer_like(team.buffer_messages, empty)
        touched = advance(waiting_of(shards, position).counts, TOUCHED + direction)
        locate(team, shards, position, side, advance(slots.bounds, team.first_peer), chosen)
        while chosen:
            bit, chosen = _pop_bit(chosen)
            slot, message, item = team.buffer_slots[bit], buffered[bit], team.buffer_items[bit]
            if item >= 0:
                offer(team.queue, shards, item, message, bound)
            if is_better(message, best[slot]):
                best[slot] = message
                if item < 0:
                    slots.touched[touched[0]] = slot
                    touched[0] += not slots.unsent[slot]
                    slots.unsent[slot] = True

    return deliver


def drainer(compiled: CompiledProgram) -> Callable[..., int]:
    empty, offer = compiled.empty, offerer(compiled)

    def drain(team: Team, shards: Any, position: int, bound: float) -> int:
        """Deliver the batch's messages to single vertices of the team, and count them. The rest await the barrier."""
        waiting, frame, _ = shards[position]
        kept, entries = waiting.counts[KEPT_ENTRIES], frame.outbox[ENTRIES]
        for at in range(kept, entries):
            number, message = address_of(frame.outbox, at, (0, empty))[0]
            if team.bounds[0] <= number < team.bounds[team.size]:
                owner = owner_of(advance(team.bounds, 1), team.size, number)
                offer(team.queue, shards, item_of(owner, number - team.bounds[owner]), message, bound)
            else:
                address_of(frame.outbox, kept, (0, empty))[0] = number, message
                kept += 1
        frame.outbox[ENTRIES] = kept
        frame.outbox[MESSAGES] -= entries - kept
        return entries - kept

    return drain if "send" in compiled.names else lambda team, shards, position, bound: 0


def _prefetch_rows(side: Any, slots: Any, weights: Any, taken: int, count: int) -> None:
    prefetch(side.starts, side.senders[min(taken + 16, count - 1)])
    ahead = side.starts[side.senders[min(taken + 8, count - 1)]]
    prefetch(slots, ahead)
    prefetch(slots, ahead + 16)
    if weights is not None:
        prefetch(weights, ahead)


def _mark(side: Any, slots: Any, count: int, marked: Any) -> None:
    for taken in range(count):
        sender = side.senders[taken]
        prefetch(slots, side.starts[side.senders[min(taken + 8, count - 1)]])
        for edge in range(side.starts[sender], side.stops[sender]):
            marked[slots[edge]] = True


def _are_equal(outgoing: Any, count: int) -> bool:
    taken = 1
    while taken < count and outgoing[taken] == outgoing[0]:
        taken += 1
    return taken == count


def _pop_bit(bits: Any) -> tuple[int, Any]:
    return trailing_zeros(bits), bits & (bits - np.uint64(1))
