"""The depth-first search on one peer, compiled.

Only its owner can choose a vertex whose neighbours are needed, so a task goes once to each peer that owns some of the
level's choices. When time or room runs out, the search posts what is left of it to itself, as tasks too. At a
level that the condition tests, the task is held until the end of the round, and comes back with the choices that pass.
"""

from typing import NamedTuple

import numpy as np

import bsp
from bsp.algorithms.matching.plan import NO_SET, Plan
from bsp.algorithms.matching.ranking import NUMBER, Ranked
from bsp.algorithms.matching.sets import LEAST_KEY, NO_KEY, Sets, has_key, holds, intersect, mark, seek_key, unmark
from bsp.algorithms.matching.tasks import ANY_OWNER, RELEASED, Batch, Chosen, choose, pack, unpack

STEP_COST = 24
"""The work of one choice, where scanning one neighbour is 1."""


class Workspace(NamedTuple):
    outbox: np.ndarray
    """Tasks, in a row for each peer, and a last row for those that are held."""
    outbox_sizes: np.ndarray
    """How many words each row holds."""
    matches: np.ndarray
    """A row of vertex numbers for each."""
    choice_counts: np.ndarray
    """When counting: how often the levels from `plan.depth` on had n vertices to choose from."""
    stack: np.ndarray
    """Four rows of scratch space, with an entry for each level."""
    wanted: np.ndarray
    """Scratch space, with a false entry for each peer."""


class RoundLimits(NamedTuple):
    """What may still be spent before the next barrier."""

    work: int
    words: int
    """For any one peer."""
    matches: int


@bsp.kernel
def run_tasks(
    plan: Plan, graph: Ranked, sets: Sets, out: Workspace, me: int, tasks: Batch, budget: RoundLimits
) -> tuple[int, int, int]:
    """Returns how many words of `tasks` were taken, the work done, and how many matches were written."""
    size, held = len(plan.order), len(out.outbox) - 1
    plan, graph, sets, out, tasks = bsp.unowned((plan, graph, sets, out, tasks))
    chosen, cursors, stops = Chosen(out.stack[0], out.stack[1]), out.stack[2], out.stack[3]
    taken = work = words = found = 0
    level, base = -1, 0
    while work < budget.work and words < budget.words and found < budget.matches:
        if level < base:
            if taken == len(tasks.words):
                break
            level = base = tasks.words[taken]
            end, least = unpack(plan, graph, sets, chosen, tasks, taken), tasks.words[taken + 1]
            start, stops[level] = _options(plan, sets, chosen, level)
            cursors[level] = seek_key(sets, start, stops[level], least)
            taken, work = end, work + end - taken
            if least == RELEASED:
                words = max(words, _share(plan, sets, chosen, level, start, stops[level], out, me))
                continue
        if cursors[level] == stops[level]:
            level -= 1
            continue
        v = sets.members[cursors[level]]
        cursors[level] += 1
        work += 1
        if (_needs_neighbors(plan, level) and sets.owners[v] != me) or not _is_free(plan, sets, chosen, level, v):
            continue
        if level + 1 == size:
            for column in range(level):
                out.matches[found, column] = chosen.keys[column] & NUMBER
            out.matches[found, level] = sets.keys[v] & NUMBER
            found += 1
            continue
        choose(graph, chosen, level, sets.keys[v], v)
        viable, cost = _narrow(plan, graph, sets, chosen, level)
        work += cost + STEP_COST
        if not viable:
            continue
        following = plan.choices[level + 1]
        if level + 1 == plan.depth and plan.counted[following]:
            out.choice_counts[sets.ends[following] - sets.starts[following]] += 1
            continue
        start, stop = _options(plan, sets, chosen, level + 1)
        if level + 1 == plan.depth:
            out.choice_counts[_count_free(plan, sets, chosen, level + 1, start, stop)] += 1
        elif plan.tested[level + 1] and level + 2 < size:
            words = max(words, _post(plan, sets, chosen, level + 1, LEAST_KEY, out, held))
        else:
            level += 1
            cursors[level], stops[level] = start, stop
            words = max(words, _share(plan, sets, chosen, level, start, stop, out, me))
    for unfinished in range(level, base - 1, -1):
        if cursors[unfinished] < stops[unfinished]:
            _post(plan, sets, chosen, unfinished, sets.keys[sets.members[cursors[unfinished]]], out, me)
    return taken, work, found


def _needs_neighbors(plan: Plan, level: int) -> bool:
    return plan.first_set[level] < plan.first_set[level + 1]


def _window(plan: Plan, chosen: np.ndarray, level: int, known: int) -> tuple[int, int]:
    """The greatest floor and the least ceiling that the first `known` choices, as keys or as ranks, give a level."""
    floor, ceiling = -1, NO_KEY
    for earlier in range(known):
        if plan.bounds[level, earlier]:
            if plan.ascending:
                floor = max(floor, chosen[earlier])
            else:
                ceiling = min(ceiling, chosen[earlier])
    return floor, ceiling


def _options(plan: Plan, sets: Sets, chosen: Chosen, level: int) -> tuple[int, int]:
    """The positions in `sets.members` that a level chooses from."""
    s, (floor, ceiling) = plan.choices[level], _window(plan, chosen.keys, level, level)
    start = seek_key(sets, sets.starts[s], sets.ends[s], floor + 1)
    return start, seek_key(sets, start, sets.ends[s], ceiling)


def _is_free(plan: Plan, sets: Sets, chosen: Chosen, level: int, v: int) -> bool:
    for earlier in range(level):
        if plan.may_collide[level, earlier] and chosen.keys[earlier] == sets.keys[v]:
            return False
        s = plan.anti_edges[level, earlier]
        if s != NO_SET:
            is_guest = v >= sets.first_guest
            if (
                has_key(sets, sets.starts[s], sets.ends[s], sets.keys[v])
                if is_guest
                else holds(sets.bitmaps, s, v) != 0
            ):
                return False
    return True


def _count_free(plan: Plan, sets: Sets, chosen: Chosen, level: int, start: int, stop: int) -> int:
    count = stop - start
    for earlier in range(level):
        if plan.anti_edges[level, earlier] != NO_SET:
            count = 0
            for at in range(start, stop):
                count += _is_free(plan, sets, chosen, level, sets.members[at])
            break
        if plan.may_collide[level, earlier] and start < stop:
            s, key, rank = plan.choices[level], chosen.keys[earlier], chosen.ranks[earlier]
            is_whole_set = stop - start == sets.ends[s] - sets.starts[s]
            if plan.marked[s] and is_whole_set and rank < sets.first_guest and sets.keys[rank] == key:
                count -= bool(holds(sets.bitmaps, s, rank))
            else:
                count -= has_key(sets, start, stop, key)
    return count


def _narrow(plan: Plan, graph: Ranked, sets: Sets, chosen: Chosen, level: int) -> tuple[bool, int]:
    """Make a level's sets. Returns whether all later levels still have a choice, and the work that it took."""
    work = 0
    for s in range(plan.first_set[level], plan.first_set[level + 1]):
        user = plan.users[s]
        # A guest's rank is that of the next vertex, so the floor is let in. Only cliques have floors, and there no
        # chosen vertex is in a later set.
        low, high = _window(plan, chosen.ranks, user, level + 1 if user >= 0 else 0)
        if plan.marked[s]:
            unmark(sets, s)
        work += intersect(plan, graph, sets, s, chosen.ranks[level], low, high)
        if user >= 0 and sets.starts[s] == sets.ends[s]:
            return False, work
        if plan.marked[s]:
            mark(sets, s)
    return True, work


def _share(plan: Plan, sets: Sets, chosen: Chosen, level: int, start: int, stop: int, out: Workspace, me: int) -> int:
    """Send a task to the other peers that own some of its choices. Returns the size of the fullest of their rows."""
    fullest = 0
    if _needs_neighbors(plan, level) and len(out.wanted) > 1:
        for at in range(np.uint64(start), np.uint64(stop)):
            out.wanted[np.uint16(sets.owners[sets.members[at]])] = True
        for peer in range(len(out.wanted)):
            if out.wanted[peer] and peer != me:
                fullest = max(fullest, _post(plan, sets, chosen, level, LEAST_KEY, out, peer))
            out.wanted[peer] = False
    return fullest


def _post(plan: Plan, sets: Sets, chosen: Chosen, level: int, least: int, out: Workspace, row: int) -> int:
    owner = row if row < len(out.wanted) and _needs_neighbors(plan, level) else ANY_OWNER
    out.outbox_sizes[row] = pack(plan, sets, chosen, level, least, owner, out.outbox[row], out.outbox_sizes[row])
    return out.outbox_sizes[row]
