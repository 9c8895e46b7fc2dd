"""The search across peers: rounds of bounded work, each ended by one barrier at which tasks move between peers.

A peer first runs the tasks that have made most hops, and holds back those whose new tasks would join a full queue. A
task makes at most two hops at each level, one to its test and one to another peer.
So the queues are bounded, however many matches there are.
"""

import math
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

import bsp
from bsp.algorithms.matching import pruning, tasks
from bsp.algorithms.matching.conditions import Having
from bsp.algorithms.matching.filtering import Filter
from bsp.algorithms.matching.plan import make_plan, overlaps, symmetries
from bsp.algorithms.matching.ranking import Ranked, ranked
from bsp.algorithms.matching.sets import make_sets
from bsp.algorithms.matching.steps import RoundLimits, Workspace, run_tasks
from bsp.algorithms.matching.tables import emptied
from bsp.algorithms.matching.tasks import Batch

ROUND = RoundLimits(work=1 << 25, words=1 << 19, matches=1 << 16)
FULL_QUEUE = 1 << 20
"""In words, for each peer and number of hops."""


class Query(NamedTuple):
    relations: np.ndarray
    labels: tuple[str | None, ...]
    unique: bool
    counting: bool
    """Whether the number of matches may be found without listing them."""
    having: Having


class Candidates(NamedTuple):
    masks: np.ndarray
    """By rank, the pattern vertices that it might stand for."""
    overlaps: np.ndarray
    """Over the whole graph, as is `most_neighbors`."""
    most_neighbors: int


class Outgoing(NamedTuple):
    to: int
    """A peer; or their count, for tasks that are held for a test."""
    hops: int
    words: np.ndarray


class Search:
    def __init__(
        self, peer: bsp.Peer, edges: bsp.Adjacency, graph: Ranked, query: Query, tests: Filter, candidates: Candidates
    ) -> None:
        self._peer, self._edges, self._graph, self._query, self._tests = peer, edges, graph, query, tests
        # A symmetry of the pattern need not be one of the condition, so what that mentions stays in its place.
        mentioned = query.having.mentioned
        labels = [u if u in mentioned else label for u, label in enumerate(query.labels)]
        unique = query.unique or query.counting
        plan, roots = make_plan(query.relations, labels, candidates.overlaps, tests.tested, unique, query.counting)
        size, longest = len(plan.order), candidates.most_neighbors
        # For a slot, a mask, a key, an owner and a bit in each set; for a member, a rank, a key and an owner.
        sets = len(graph.keys) * (18 + np.count_nonzero(plan.marked) / 8) + 14 * len(plan.parents) * longest
        # One queue fills at a time, and only if tasks are many. A word has a slot, and a copy on its way.
        queues = 20 * min(FULL_QUEUE + ROUND.words, size * len(graph.neighbors)) * (peer.count > 1)
        peer.partition.require_memory(tests.nbytes + sets + queues, "the search for matches")
        self._plan, self._sets = plan, make_sets(plan, roots, graph, candidates.masks, longest)

        live = [np.count_nonzero(plan.last_use[len(roots) : plan.first_set[level]] >= level) for level in range(size)]
        one_task_of_each_level = size * (size + 2) + int(sum(live)) * (longest + 1)
        self._budget = ROUND._replace(words=max(ROUND.words // max(peer.count - 1, 1), 1))
        self._out = Workspace(
            outbox=np.empty((peer.count + 1, self._budget.words + one_task_of_each_level), np.int64),
            outbox_sizes=np.zeros(peer.count + 1, np.int64),
            matches=np.empty((ROUND.matches, size), np.uint32),
            choice_counts=np.zeros(longest + 1, np.int64),
            stack=np.zeros((4, size), np.int64),
            wanted=np.zeros(peer.count, bool),
        )
        self._queues: list[list[Batch]] = [[] for _ in range(2 * size + 1)]  # stacks, by hops
        self._enqueue(0, np.zeros(2, np.int64))  # level 0, from the least key
        self._listed = 0

    @classmethod
    async def prepare(cls, peer: bsp.Peer, query: Query, by_label: Any, values: Mapping[str, Any]) -> Self:
        """`values` are the columns of the vertices that the condition mentions."""
        edges, graph = await ranked(peer)
        tests = await Filter.prepare(peer, query.having, values)
        masks = await pruning.candidates(peer, edges, graph, query.relations, by_label.to_numpy() & tests.allowed)
        own = masks[graph.own]
        reports = await peer.all_gather((overlaps(own, len(query.labels)), edges.degrees[own != 0].max(initial=0)))
        shared, degrees = zip(*reports, strict=True)
        return cls(peer, edges, graph, query, tests, Candidates(masks, np.sum(shared, axis=0), int(max(degrees))))

    @property
    def levels(self) -> list[int]:
        """The level of each pattern vertex."""
        return np.argsort(self._plan.order).tolist()

    async def batches(self) -> AsyncIterator[tuple[np.ndarray, dict[str, Any]]]:
        """This peer's matches, as vertex numbers with a column for each level, and any columns of edges.

        All peers yield equally often.
        """
        async for matches in self._rounds():
            async for passing, columns in self._tested(matches):
                self._listed += len(passing)
                yield passing, columns

    def count(self) -> int:
        """The matches that this peer has found so far. The number may need more than 64 bits."""
        choice_counts, equivalent = self._out.choice_counts, len(self._plan.order) - self._plan.depth
        found = self._listed + sum(
            math.comb(n, equivalent) * int(choice_counts[n]) for n in np.flatnonzero(choice_counts).tolist()
        )
        return found if self._query.unique else found * symmetries(self._plan)

    async def _rounds(self) -> AsyncIterator[np.ndarray]:
        fewest_hops, busy = 0, True
        while busy:
            outgoing, matches = self._work(fewest_hops)
            await self._release([batch.words for batch in outgoing if batch.to == self._peer.count])
            waiting = [sum(len(batch.words) for batch in queue) for queue in self._queues]
            full = max((hops for hops, words in enumerate(waiting) if words > FULL_QUEUE), default=0)
            received = await self._sent(
                [batch for batch in outgoing if batch.to < self._peer.count], (full, any(waiting))
            )
            fewest_hops, busy = int(received.notes[:, 0].max()), bool(received.total or received.notes[:, 1].any())
            yield matches

    async def _sent(self, outgoing: list[Outgoing], note: tuple[int, bool]) -> bsp.Requests:
        """Also queues what arrives. The words go by hops, so that each number of hops makes one batch."""
        receivers, hops = (np.array([batch[field] for batch in outgoing], np.int64) for field in range(2))
        words = np.concatenate([hops[:0], *(batch.words for batch in outgoing)])
        lists = bsp.to_lists(words, np.cumsum([0, *(len(batch.words) for batch in outgoing)]))
        received = await self._peer.request(receivers, hops, lists, note=note)
        hops, lists = received.columns
        for count in np.unique(hops).tolist():
            self._enqueue(count, bsp.to_numpy(lists.filter(bsp.to_arrow(hops == count))))
        return received

    def _work(self, fewest_hops: int) -> tuple[list[Outgoing], np.ndarray]:
        """Spend one round's budget. Returns the tasks that leave or are held for a test, and the matches."""
        me, out, left = self._peer.index, self._out, self._budget
        outgoing, matches = list[Outgoing](), [out.matches[:0]]
        for hops in reversed(range(fewest_hops, len(self._queues))):
            queue = self._queues[hops]
            while queue and min(left) > 0:
                batch = queue.pop()
                taken, work, found = run_tasks(self._plan, self._graph, self._sets, out, me, batch, left)
                if taken < len(batch.words):
                    queue.append(Batch(batch.words[taken:], batch.slots[taken:]))
                for to in np.flatnonzero(out.outbox_sizes).tolist():
                    words = out.outbox[to, : out.outbox_sizes[to]].copy()
                    if to == me:
                        self._enqueue(hops, words)
                    else:
                        outgoing.append(Outgoing(to, hops + 1, words))
                matches.append(out.matches[:found].copy())
                left = RoundLimits(left.work - work, left.words - int(out.outbox_sizes.max()), left.matches - found)
                out.outbox_sizes[:] = 0
        return outgoing, np.concatenate(matches, dtype=np.int64)

    def _enqueue(self, hops: int, words: np.ndarray) -> None:
        if len(words):
            self._queues[hops].append(tasks.batch_of(self._edges, words))

    async def _release(self, held: list[np.ndarray]) -> None:
        plan, words = self._plan, np.concatenate([np.empty(0, np.int64), *held])
        for level in np.flatnonzero(plan.tested[:-1]).tolist():
            passes = await self._tests.passing(plan.order, tasks.choices_of(plan, words, level))
            self._enqueue(2 * level - 1, tasks.release(plan, words, level, passes))

    async def _tested(self, matches: np.ndarray) -> AsyncIterator[tuple[np.ndarray, dict[str, Any]]]:
        order = self._plan.order
        if self._query.having.per_edge:
            batches = await self._tests.with_edges(order, matches)
            batch, columns = next(batches)  # there is always one
            nothing = batch[:0], emptied(columns)
            yield batch, columns
            while any(await self._peer.all_gather((following := next(batches, None)) is not None)):
                yield following or nothing
        elif self._plan.tested[-1]:
            yield matches.compress(await self._tests.passing(order, matches), axis=0), {}
        else:
            yield matches, {}
