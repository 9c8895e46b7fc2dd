"""The search across peers: rounds of bounded work, each ended by one barrier at which tasks move between peers.

A peer first runs the tasks that have made most hops, and holds back those whose new tasks would join a full queue. A
task makes fewer hops than the pattern has vertices, so the queues are bounded however many matches there are.
"""

import math
from collections.abc import AsyncIterator
from typing import Any, NamedTuple, Self

import numpy as np

import bsp
from bsp.algorithms.matching import pruning
from bsp.algorithms.matching.pattern import BITS
from bsp.algorithms.matching.plan import make_plan, symmetries
from bsp.algorithms.matching.ranking import Ranked, ranked
from bsp.algorithms.matching.sets import make_sets
from bsp.algorithms.matching.steps import Budget, SearchOutputs, run_tasks

ROUND = Budget(work=1 << 25, words=1 << 20, matches=1 << 16)
FULL_QUEUE = 1 << 21
"""In words, for each peer and number of hops."""


class Query(NamedTuple):
    relations: np.ndarray
    labels: tuple[str | None, ...]
    unique: bool
    counting: bool


class Search:
    def __init__(self, peer: bsp.Peer, graph: Ranked, query: Query, possible: np.ndarray) -> None:
        self._peer, self._graph, self._query = peer, graph, query
        plan, roots = make_plan(query.relations, query.labels, possible, query.unique or query.counting, query.counting)
        size, longest = len(plan.order), int(graph.degrees[possible != 0].max(initial=0))
        seeds = np.flatnonzero((possible & BITS[plan.order[0]] != 0) & (graph.owners == peer.index))
        self._plan, self._sets = plan, make_sets(plan, roots, possible, seeds, longest)

        live = [np.count_nonzero(plan.last_use[len(roots) : plan.first_set[level]] >= level) for level in range(size)]
        one_task_of_each_level = size * (size + 2) + int(sum(live)) * (longest + 1)
        self._budget = ROUND._replace(words=max(ROUND.words // max(peer.count - 1, 1), 1))
        self._out = SearchOutputs(
            outbox=np.empty((peer.count, self._budget.words + one_task_of_each_level), np.uint32),
            outbox_sizes=np.zeros(peer.count, np.int64),
            matches=np.empty((ROUND.matches, size), np.uint32),
            choice_counts=np.zeros(longest + 1, np.int64),
        )
        self._queues: list[list[np.ndarray]] = [[] for _ in range(size + 1)]  # stacks of batches, by hops
        self._queues[0].append(np.zeros(2, np.uint32))  # level 0, from rank 0
        self._listed = 0

    @classmethod
    async def prepare(cls, peer: bsp.Peer, query: Query, by_label: Any) -> Self:
        graph = await ranked(peer)
        return cls(peer, graph, query, await pruning.candidates(peer, graph, query.relations, by_label.to_numpy()))

    async def rounds(self) -> AsyncIterator[np.ndarray]:
        """Each round's matches on this peer, as vertex numbers with a column for each pattern vertex."""
        fewest_hops, busy = 0, True
        while busy:
            outgoing, matches = self._work(fewest_hops)
            waiting = [sum(map(len, queue)) for queue in self._queues]
            full = max((hops for hops, words in enumerate(waiting) if words > FULL_QUEUE), default=0)
            unfinished = any(waiting) or any(outgoing)
            reports = await self._peer.all_to_all([(full, unfinished, batches_of_one) for batches_of_one in outgoing])
            fulls, unfinisheds, received = zip(*reports, strict=True)
            for batches_of_one in received:
                for hops, tasks in batches_of_one:
                    self._queues[hops].append(tasks.copy())  # what arrives is read-only
            fewest_hops, busy = max(fulls), any(unfinisheds)
            self._listed += len(matches)
            yield self._graph.numbers[matches[:, np.argsort(self._plan.order)]]

    def count(self) -> int:
        """The matches that this peer has found so far. The number may need more than 64 bits."""
        choice_counts, equivalent = self._out.choice_counts, len(self._plan.order) - self._plan.depth
        found = self._listed + sum(
            math.comb(n, equivalent) * int(choice_counts[n]) for n in np.flatnonzero(choice_counts).tolist()
        )
        return found if self._query.unique else found * symmetries(self._plan)

    def _work(self, fewest_hops: int) -> tuple[list[list[tuple[int, np.ndarray]]], np.ndarray]:
        """Spend one round's budget. Returns each peer's batches of tasks, with their hops, and the matches."""
        me, out, left = self._peer.index, self._out, self._budget
        outgoing: list[list[tuple[int, np.ndarray]]] = [[] for _ in range(self._peer.count)]
        matches = [out.matches[:0]]
        for hops in reversed(range(fewest_hops, len(self._queues))):
            queue = self._queues[hops]
            while queue and min(left) > 0:
                tasks = queue.pop()
                taken, work, found = run_tasks(self._plan, self._graph, self._sets, out, me, tasks, left)
                batches = [row[:words].copy() for row, words in zip(out.outbox, out.outbox_sizes, strict=True)]
                queue += [batch for batch in (tasks[taken:], batches[me]) if len(batch)]
                for to in np.flatnonzero(out.outbox_sizes):
                    if to != me:
                        outgoing[to].append((hops + 1, batches[to]))
                matches.append(out.matches[:found].copy())
                left = Budget(left.work - work, left.words - int(out.outbox_sizes.max()), left.matches - found)
                out.outbox_sizes[:] = 0
        return outgoing, np.concatenate(matches)
