"""Sparse supersteps: the senders push along their edges, at a cost that does not depend on the graph's size.

The messages are cut into pieces of equal size, whatever their senders' degrees. No slot needs an atomic operation,
since only one thread writes it, and each gets its messages in the order sent.

A few threads each follow all the edges, and accept only the messages to their own stripes of slots. Many threads would
waste too much in that way. So they first sort their pieces into bins of consecutive slots, and then each takes whole
bins, piece after piece (Beamer and others, "Reducing PageRank communication via propagation blocking", 2017). Combined
messages go in waves that stay in the cache.
"""

from bsp.jit import Routine
from bsp.jit.primitives import advance, call, pointer_like
from bsp.vertex.compiled.frame import Frame, Lane, TaskCounts
from bsp.vertex.compiled.program import CompiledProgram

_NO_TASK = TaskCounts()
PIECES_PER_THREAD = 4
"""At the least, so that the threads end together."""


@Routine
def push(frame: Frame, with_kept: int, shares: int) -> None:
    """`shares` is a power of two."""
    _number_messages(frame, with_kept)
    frame.pushing.stripe_mask = shares - 1
    call(frame.team.fork, frame.team, frame.pushing.push_share, frame, shares, True)


@Routine
def push_share(frame: Frame, share: int, thread: int) -> None:
    pushing, lane = frame.pushing, frame.lanes[thread]
    lane.share, lane.binned = share, lane.piece
    lane.segment = lane.position = lane.passed = 0
    size = pushing.most_piece if frame.rules.is_combined else pushing.total
    for start in range(0, pushing.total, size):
        lane.crossed.used = 0
        call(pushing.emit_piece, frame, lane, start, min(start + size, pushing.total))
        call(frame.accept, frame, 0, thread)
        if frame.search.is_queued:
            call(frame.search.enqueue, frame)


@Routine
def push_in_bins(frame: Frame, with_kept: int) -> None:
    pushing, team = frame.pushing, frame.team
    _number_messages(frame, with_kept)
    wave, pushing.stripe_mask = pushing.wave, 0
    for thread in range(team.size):
        lane = frame.lanes[thread]
        lane.binned = wave
        lane.share = lane.segment = lane.position = lane.passed = 0
    size = min(max(pushing.total // (PIECES_PER_THREAD * team.size), pushing.least_piece), pushing.most_piece)
    pushing.piece_size, wave_size = size, pushing.wave_capacity // size * size
    for start in range(0, pushing.total, wave_size):
        for thread in range(team.size):
            frame.lanes[thread].crossed.used = 0
        pushing.wave_start, wave.pieces = start, (min(wave_size, pushing.total - start) + size - 1) // size
        call(team.fork, team, pushing.sort_piece, frame, wave.pieces, True)
        call(team.fork, team, frame.accept, frame, wave.bins, True)


def _number_messages(frame: Frame, with_kept: int) -> None:
    starts, total = frame.pushing.segment_starts, 0
    for segment in range(2 * frame.frontier.tasks):
        task, is_listed = _task_of(frame, segment)
        counts = pointer_like(frame.task_counts, _NO_TASK)[task]
        starts[segment] = total
        total += counts.listed if is_listed else (counts.first_edges + counts.second_edges) * with_kept
    starts[2 * frame.frontier.tasks] = frame.pushing.total = total


def _task_of(frame: Frame, segment: int) -> tuple[int, bool]:
    """Unless the order counts, all kept messages come first, as they do if they are pulled."""
    if frame.rules.is_in_order:
        return segment >> 1, segment & 1 == 1
    tasks = frame.frontier.tasks
    return segment - tasks * (segment >= tasks), segment >= tasks


@Routine
def emit_piece(frame: Frame, lane: Lane, start: int, stop: int) -> None:
    """Fill the lane's piece with these messages. A thread's pieces ascend, so it goes on from where it stopped."""
    pushing, starts = frame.pushing, frame.pushing.segment_starts
    lane.piece.cuts[1] = 0
    while start < stop:
        while starts[lane.segment + 1] <= start:
            lane.segment, lane.position, lane.passed = lane.segment + 1, 0, 0
        task, is_listed = _task_of(frame, lane.segment)
        first, end = starts[lane.segment], min(stop, starts[lane.segment + 1])
        call(pushing.emit_listed if is_listed else pushing.emit_kept, frame, lane, task, start - first, end - first)
        start = end
    if frame.is_ordered:
        call(pushing.drop_worse, frame, lane)
    lane.delivered += lane.piece.cuts[1]


def piece_sorter(compiled: CompiledProgram) -> Routine:
    example = compiled.listed

    @Routine
    def sort_piece(frame: Frame, piece: int, thread: int) -> None:
        pushing, wave, lane = frame.pushing, frame.pushing.wave, frame.lanes[thread]
        start = pushing.wave_start + piece * pushing.piece_size
        call(pushing.emit_piece, frame, lane, start, min(start + pushing.piece_size, pushing.total))
        slots, messages, count = lane.piece.slots, pointer_like(lane.piece.messages, example), lane.piece.cuts[1]
        cursors, cuts, shift = lane.cursors, advance(wave.cuts, piece * (wave.bins + 1)), wave.shift
        for number in range(wave.bins):
            cursors[number] = 0
        for position in range(count):
            cursors[slots[position] >> shift] += 1
        cuts[0] = piece * pushing.piece_size
        for number in range(wave.bins):
            cuts[number + 1], cursors[number] = cuts[number] + cursors[number], cuts[number]
        sorted_slots, sorted_messages = wave.slots, pointer_like(wave.messages, example)
        for position in range(count):
            slot = slots[position]
            at = cursors[slot >> shift]
            cursors[slot >> shift], sorted_slots[at], sorted_messages[at] = at + 1, slot, messages[position]

    return sort_piece
