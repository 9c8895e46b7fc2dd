"""A host's supersteps as one compiled loop: find the frontier, run it on all threads, and deliver its messages.

It knows nothing of the program, whose parts it calls by address, so it is compiled once for all programs. It returns
to Python when the command's supersteps or its time are used up, or when a delivery needs something that Python has not
yet compiled or built. It can then be entered again.
"""

from bsp.jit import Routine
from bsp.jit.primitives import call, pointer_like
from bsp.runtime.team import nanoseconds
from bsp.vertex.compiled import choice
from bsp.vertex.compiled.aggregators import CARRY_OVER, CONCLUDE, MERGE_TASKS
from bsp.vertex.compiled.choice import KEPT, LAYOUT_SHIFT, LISTED, LISTED_BROADCASTS, MARKS, ROOM
from bsp.vertex.compiled.delivery.pull import CLEARED_AT_ONCE
from bsp.vertex.compiled.frame import Frame, TaskCounts
from bsp.vertex.compiled.frontier import AWAKE, SLOTS_PER_DENSE_MESSAGE, WITH_MESSAGES
from bsp.vertex.compiled.output import hand_over_all
from bsp.vertex.stats import BINS, PULL, TILES, StepCounts

_NO_TASK, _NO_STEP = TaskCounts(), StepCounts()
_LONG_TASK_VERTICES = 1 << 13
"""With so many vertices, the other threads are woken without waiting to see how long the work takes."""


@Routine
def run_supersteps(frame: Frame) -> None:
    step = frame.step
    while True:
        if not step.rounds:
            _begin(frame)
        while step.is_computed or _compute(frame):
            if not _deliver(frame):
                return
        has_work = _record(frame)
        if not has_work or step.number > frame.last_superstep or step.started > frame.deadline:
            return
        _aggregate(frame, CARRY_OVER)


@Routine
def run_tasks(frame: Frame) -> None:
    """For Python's own use of the threads."""
    call(frame.team.fork, frame.team, frame.routine, frame, frame.routine_tasks, False)


def _begin(frame: Frame) -> None:
    step = frame.step
    step.active = step.unvoted = step.messages = step.ways = 0
    for thread in range(frame.team.size):
        lane = frame.lanes[thread]
        lane.delivered = 0
        lane.items, lane.earlier_items = lane.earlier_items, lane.items


def _compute(frame: Frame) -> bool:
    """Run the vertices of the superstep's next round, if it has one."""
    step, team, frontier = frame.step, frame.team, frame.frontier
    if frame.is_ordered:
        count = call(frame.search.next_batch, frame)
    else:
        count = 0 if step.rounds else call(frame.find, frame, WITH_MESSAGES | AWAKE)
    if not count:
        return False
    for thread in range(team.size):
        frame.lanes[thread].outbox.used = frame.lanes[thread].items.used = 0
    call(team.fork, team, frame.run_task, frame, frontier.tasks, count > _LONG_TASK_VERTICES or not step.number)
    if frame.readable.published_count:
        call(team.fork, team, frame.readable.publish, frame, frontier.tasks, False)
    if frame.emits:
        hand_over_all(frame)
    _aggregate(frame, MERGE_TASKS)

    first_edges = second_edges = step.listed = 0
    for task in range(frontier.tasks):
        counts = pointer_like(frame.task_counts, _NO_TASK)[task]
        first_edges, second_edges = first_edges + counts.first_edges, second_edges + counts.second_edges
        step.listed += counts.listed
        step.unvoted += counts.unvoted
    step.kept, step.directions = first_edges + second_edges, (first_edges > 0) + 2 * (second_edges > 0)
    step.active, step.messages = step.active + count, step.messages + step.kept + step.listed
    step.rounds, step.is_computed, step.is_pull_refused = step.rounds + 1, True, False
    # By counts alone, since the queue decides which vertices run next.
    search = frame.search
    search.is_queued = search.is_queued and step.kept + step.listed < max(search.thin_edges, search.waiting // 8)
    return True


def _deliver(frame: Frame) -> bool:
    """Returns false, with nothing delivered, if Python must first provide what is `needed`."""
    step, team, remote = frame.step, frame.team, frame.remote
    dense = choice.way_of_broadcasts(frame)
    needs_marks = dense != 0 and (not step.all_sent or (dense == PULL and frame.rules.may_stop_early))
    frame.needed = (dense << LAYOUT_SHIFT * step.directions | MARKS * needs_marks) & ~frame.ready
    if frame.needed:
        return False
    if needs_marks:
        _mark_senders(frame)
    if dense == PULL and not choice.confirms_pull(frame):
        dense = 0
    kept = 0 if dense else step.kept
    pushing = choice.way_of_pushing(frame, kept + step.listed)

    spares = min(remote.spares_wanted + step.listed, remote.slotless)
    lacks_room = 2 * spares > remote.spare_count
    if not frame.rules.is_combined:
        step.stored = frame.lists[step.directions].count if dense else kept + step.listed
        lacks_room |= step.stored > frame.inbox.capacity
        lacks_room |= pushing == BINS and step.stored + frame.pushing.most_piece > frame.pushing.wave_capacity
    kinds = KEPT * (kept > 0) | LISTED * (step.listed > 0)
    for thread in range(team.size):
        kinds |= LISTED_BROADCASTS * frame.lanes[thread].lists_broadcasts
    frame.needed = (pushing | kinds) & ~frame.ready | ROOM * lacks_room
    if frame.needed:
        frame.needed |= pushing
        return False

    if dense == PULL:
        if frame.clear_unsent and not step.all_sent:
            tasks = frame.direction_count * frame.stride // (64 * CLEARED_AT_ONCE) + 1
            call(team.fork, team, frame.clear_unsent, frame, tasks, False)
        call(team.fork, team, frame.pull, frame, frame.lists[step.directions].tasks, True)
    elif dense == TILES:
        call(team.fork, team, frame.pull_tiles, frame, frame.tiles[step.directions].blocks, True)
    frame.inbox.is_dense = dense != 0 or kept + step.listed > frame.slot_count // SLOTS_PER_DENSE_MESSAGE
    if pushing == BINS:
        call(frame.push_in_bins, frame, kept > 0)
    elif pushing:
        call(frame.push, frame, kept > 0, choice.shares_of_push(frame, kept + step.listed))
    if frame.inbox.is_dense:
        call(frame.summarise_all, frame.inbox, frame.inbox.blocks)
        frame.inbox.is_dense = False
    step.ways, step.is_computed, remote.spares_wanted = step.ways | dense | pushing, False, spares
    return True


def _mark_senders(frame: Frame) -> None:
    sent, frame.step.has_empty_message = frame.sent, False
    for word in range(frame.direction_count * frame.stride // 64):
        sent[word] = 0
    call(frame.team.fork, frame.team, frame.mark, frame, frame.frontier.tasks, False)


def _record(frame: Frame) -> bool:
    """End the superstep. Returns whether the halting rule, as far as this host can tell, calls for another."""
    step, now, delivered = frame.step, nanoseconds(), 0
    _aggregate(frame, CONCLUDE)
    counts = StepCounts(step.active, step.active - step.unvoted, step.messages, step.ways, now - step.started)
    pointer_like(frame.log, _NO_STEP)[frame.logged] = counts
    frame.logged += 1
    step.number, step.started, step.rounds = step.number + 1, now, 0
    for thread in range(frame.team.size):
        delivered += frame.lanes[thread].delivered
    step.has_delivered = delivered > 0
    return step.unvoted > 0 or (step.has_delivered and not frame.is_unanimous)


def _aggregate(frame: Frame, action: int) -> None:
    totals = frame.totals
    for position in range(totals.count):
        totals.merging = position
        call(totals.aggregators[position].merge, frame, position, action)
    totals.merging = -1
