"""The depth-first search on one peer, compiled.

A *task* is a partial match with the sets that it still needs, as words:

    level, least rank to choose, the choices so far, then the size and members of each live set

Only its owner can choose a vertex whose neighbours are needed, so a task goes once to each peer that owns some of the
level's choices. When time or room runs out, the search posts what is left of it to itself, as tasks too.
"""

from typing import NamedTuple

import numpy as np

import bsp
from bsp.algorithms.matching.plan import NO_SET, Plan
from bsp.algorithms.matching.ranking import Ranked
from bsp.algorithms.matching.sets import Sets, holds, intersect, mark, seek, unmark

STEP_COST = 24
"""The work of one choice, where scanning one neighbour is 1."""


class SearchOutputs(NamedTuple):
    outbox: np.ndarray
    """Tasks, in a row for each peer."""
    outbox_sizes: np.ndarray
    """How many words each row holds."""
    matches: np.ndarray
    """A row of ranks for each."""
    choice_counts: np.ndarray
    """When counting: how often the levels from `plan.depth` on had n vertices to choose from."""


class Budget(NamedTuple):
    """What may still be spent before the next barrier."""

    work: int
    words: int
    """For any one peer."""
    matches: int


@bsp.kernel
def run_tasks(
    plan: Plan, graph: Ranked, sets: Sets, out: SearchOutputs, me: int, tasks: np.ndarray, budget: Budget
) -> tuple[int, int, int]:
    """Returns how many words of `tasks` were taken, the work done, and how many matches were written."""
    plan, graph, sets, out = bsp.unowned((plan, graph, sets, out))
    size = len(plan.order)
    chosen, cursors, stops = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.int64)
    wanted = np.zeros(len(out.outbox_sizes), np.bool_)
    taken = work = words = found = 0
    level, base = -1, 0
    while work < budget.work and words < budget.words and found < budget.matches:
        if level < base:
            if taken == len(tasks):
                break
            level = base = tasks[taken]
            end = _unpack(plan, sets, chosen, tasks, taken)
            start, stops[level] = _options(plan, sets, chosen, level)
            cursors[level] = seek(sets.members, start, stops[level], tasks[taken + 1])
            taken, work = end, work + end - taken
        if cursors[level] == stops[level]:
            level -= 1
            continue
        chosen[level] = v = sets.members[cursors[level]]
        cursors[level] += 1
        work += 1
        if (_needs_neighbors(plan, level) and graph.owners[v] != me) or not _is_free(plan, sets, chosen, level, v):
            continue
        viable, cost = _narrow(plan, graph, sets, chosen, level)
        work += cost + STEP_COST
        if not viable:
            continue
        if level + 1 == size:
            for column in range(size):
                out.matches[found, column] = chosen[column]
            found += 1
            continue
        start, stop = _options(plan, sets, chosen, level + 1)
        if level + 1 == plan.depth:
            out.choice_counts[_count_free(plan, sets, chosen, level + 1, start, stop)] += 1
            continue
        level += 1
        cursors[level], stops[level] = start, stop
        if _needs_neighbors(plan, level) and len(wanted) > 1:
            for at in range(start, stop):
                wanted[graph.owners[sets.members[at]]] = True
            for peer in range(len(wanted)):
                if wanted[peer] and peer != me:
                    _send_task(plan, sets, chosen, level, 0, out, peer)
                    words = max(words, out.outbox_sizes[peer])
                wanted[peer] = False
    for unfinished in range(level, base - 1, -1):
        if cursors[unfinished] < stops[unfinished]:
            _send_task(plan, sets, chosen, unfinished, sets.members[cursors[unfinished]], out, me)
    return taken, work, found


def _needs_neighbors(plan: Plan, level: int) -> bool:
    return plan.first_set[level] < plan.first_set[level + 1]


def _window(plan: Plan, chosen: np.ndarray, level: int, known: int) -> tuple[int, int]:
    """The ranks [low, high) that the first `known` choices leave to a level."""
    low, high = 0, 2**31
    for earlier in range(known):
        if plan.bounds[level, earlier]:
            if plan.ascending:
                low = max(low, chosen[earlier] + 1)
            else:
                high = min(high, chosen[earlier])
    return low, high


def _options(plan: Plan, sets: Sets, chosen: np.ndarray, level: int) -> tuple[int, int]:
    """The positions in `sets.members` that a level chooses from."""
    s, (low, high) = plan.choices[level], _window(plan, chosen, level, level)
    start = seek(sets.members, sets.starts[s], sets.ends[s], low)
    return start, seek(sets.members, start, sets.ends[s], high)


def _is_free(plan: Plan, sets: Sets, chosen: np.ndarray, level: int, v: int) -> bool:
    for earlier in range(level):
        anti_edge = plan.anti_edges[level, earlier]
        if chosen[earlier] == v or (anti_edge != NO_SET and holds(sets.bitmaps, anti_edge, v)):
            return False
    return True


def _count_free(plan: Plan, sets: Sets, chosen: np.ndarray, level: int, start: int, stop: int) -> int:
    count = stop - start
    for earlier in range(level):
        if plan.anti_edges[level, earlier] != NO_SET:
            count = 0
            for at in range(start, stop):
                count += _is_free(plan, sets, chosen, level, sets.members[at])
            break
        if plan.may_collide[level, earlier]:
            at = seek(sets.members, start, stop, chosen[earlier])
            count -= at < stop and sets.members[at] == chosen[earlier]
    return count


def _narrow(plan: Plan, graph: Ranked, sets: Sets, chosen: np.ndarray, level: int) -> tuple[bool, int]:
    """Make a level's sets. Returns whether all later levels still have a choice, and the work that it took."""
    work = 0
    for s in range(plan.first_set[level], plan.first_set[level + 1]):
        user = plan.users[s]
        low, high = _window(plan, chosen, user, level + 1 if user >= 0 else 0)
        if plan.marked[s]:
            unmark(sets, s)
        work += intersect(plan, graph, sets, s, chosen[level], low, high)
        if user >= 0 and sets.starts[s] == sets.ends[s]:
            return False, work
        if plan.marked[s]:
            mark(sets, s)
    return True, work


def _send_task(
    plan: Plan, sets: Sets, chosen: np.ndarray, level: int, least: int, out: SearchOutputs, peer: int
) -> None:
    outbox, first = out.outbox[peer], out.outbox_sizes[peer]
    outbox[first], outbox[first + 1] = level, least
    for earlier in range(level):
        outbox[first + 2 + earlier] = chosen[earlier]
    at = first + 2 + level
    for s in range(plan.first_set[0], plan.first_set[level]):
        if plan.last_use[s] >= level:
            outbox[at] = count = sets.ends[s] - sets.starts[s]
            _copy(sets.members, sets.starts[s], outbox, at + 1, count)
            at += 1 + count
    out.outbox_sizes[peer] = at


def _unpack(plan: Plan, sets: Sets, chosen: np.ndarray, tasks: np.ndarray, first: int) -> int:
    """Restore the choices and sets of the task at `first`. Returns where the next one starts."""
    level = tasks[first]
    for earlier in range(level):
        chosen[earlier] = tasks[first + 2 + earlier]
    at = first + 2 + level
    for s in range(plan.first_set[0], plan.first_set[level]):
        if plan.last_use[s] >= level:
            count = tasks[at]
            if plan.marked[s]:
                unmark(sets, s)
            _copy(tasks, at + 1, sets.members, sets.starts[s], count)
            sets.ends[s] = sets.starts[s] + count
            if plan.marked[s]:
                mark(sets, s)
            at += 1 + count
    return at


def _copy(source: np.ndarray, start: int, target: np.ndarray, to: int, count: int) -> None:
    for offset in range(count):
        target[np.uint64(to + offset)] = source[np.uint64(start + offset)]
