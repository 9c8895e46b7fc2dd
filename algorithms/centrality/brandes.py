"""Brandes' algorithm (2001) for a batch of sources: count the shortest paths outwards, then share them out inwards.

The way out goes in *waves*. A lane of a cell joins a wave once all its predecessors on shortest paths have been in one,
so that its count is final. Without weights the waves are the levels of a breadth-first search. With them the distances
come first, and each lane counts down its predecessors. A slot for another peer's vertex sends its count to the owner
once for each lane.

The way back undoes the waves in reverse. It needs no in-edges: a vertex pulls from its successors, and an owner answers
each message of the way out, so the answers carry no ids. One table serves both ways, as each count of paths is replaced
by its *share*, (1 + dependency) / count, which is 1 / count plus the successors' shares.

On a large grid the counts outgrow a float. From then on the table holds logarithms.
"""

import math
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.centrality.batch import (
    NONE,
    ONE,
    CellLayout,
    Footprint,
    Lanes,
    Links,
    Touched,
    add_lanes,
    count_lanes,
    edges_at,
    far_cell,
    lanes_in,
    prefetch_edges,
    prefetch_lanes,
)
from bsp.algorithms.centrality.tight import Tight, find_tight_edges

MOST_PATHS = 1e300
"""Beyond this, a share would lose digits."""
RUN = 1024
"""About how many edges are listed at a time."""
AHEAD = 16
"""How many edges ahead the table is prefetched."""


class Onward(NamedTuple):
    """The edges on shortest paths from a run of a frontier's cells. Listing them first lets the table be prefetched."""

    offsets: np.ndarray
    """Where each cell's edges start."""
    targets: np.ndarray
    masks: np.ndarray


class Paths(NamedTuple):
    """The state of a batch on one peer."""

    table: np.ndarray
    """Shape `(cells, lanes)`: counts of shortest paths, then shares."""
    seen: np.ndarray
    """For each cell, the lanes that have been in a wave, and not yet on the way back."""
    ready: np.ndarray
    """For each cell, the lanes that will be in the next wave."""
    listed: np.ndarray
    """The cells that have such lanes."""
    onward: Onward
    logarithms: bool


class Frontier(NamedTuple):
    cells: np.ndarray
    masks: np.ndarray
    leads_on: np.ndarray
    """Whether a cell may have successors. Those that have none are not scanned again on the way back."""


class Wave(NamedTuple):
    frontier: Frontier
    sent: Lanes
    """What the frontier made ready among other peers' slots."""
    arrived: Lanes
    requests: bsp.Requests


def footprint(edges: bsp.Adjacency, weighted: bool) -> Footprint:
    """A vertex here has a place in a wave; another peer's has one at each end of a message, and a value in flight."""
    slots, rows = len(edges.slot_numbers), len(edges.degrees)
    waves = 13 * rows + 36 * (slots - rows)
    if weighted:
        return Footprint(12 * slots + len(edges.slots) / 8, 28 * slots + waves, 8 * len(edges.slots))
    return Footprint(8 * slots, 8 * slots + waves)


async def dependencies(layout: CellLayout, weighted: bool, endpoints: bool) -> np.ndarray:
    """For each vertex here, the sum of the sources' dependencies on it."""
    room = int(layout.edges.degrees.max(initial=0)) + RUN + AHEAD
    onward = Onward(np.zeros(RUN + 1, np.int64), np.zeros(room, np.uint64), np.zeros(room, np.uint64))
    seen, ready = np.zeros((2, layout.size), np.uint64)
    paths = Paths(np.zeros((layout.size, layout.width)), seen, ready, layout.cell_list(), onward, False)
    scores, touched = np.zeros(layout.size), Touched(paths.table)
    for starts in layout.batches():
        waves = list[Wave]()
        while not waves:
            tight = await find_tight_edges(layout, starts, paths.table) if weighted else None
            if weighted or paths.logarithms:
                paths.table.fill(nothing(paths))
            else:
                touched.clear()
            if not (waves := await count_paths(layout, starts, paths, tight, touched)):
                paths, seen[:], ready[:] = paths._replace(logarithms=True), 0, 0
        await share_paths(layout, waves, paths, tight, endpoints, scores)
        del tight
    return layout.by_vertex(scores)


async def count_paths(
    layout: CellLayout, starts: Lanes, paths: Paths, tight: Tight | None, touched: Touched
) -> list[Wave]:
    """The way out. Returns its waves, or none if a count grew too large."""
    waves = []
    count = receive(starts, np.full(len(starts.cells), 0.0 if paths.logarithms else 1.0), paths, None, 0)
    while True:
        cells = np.sort(paths.listed[:count])
        frontier = Frontier(cells, take_ready(cells, paths), np.ones(count, bool))
        count, largest = spread(layout.links, frontier, paths, tight)
        exchanged = await layout.to_owners(paths.listed, count, paths.ready, paths.table, largest)
        if exchanged.notes.max() >= MOST_PATHS and not paths.logarithms:
            return []
        waves.append(Wave(frontier, exchanged.sent, exchanged.arrived, exchanged.requests))
        touched.add(cells, exchanged.sent)
        if not exchanged.anywhere:
            return waves
        paths.seen[exchanged.sent.cells] |= exchanged.sent.masks
        count = receive(exchanged.arrived, exchanged.values, paths, tight, exchanged.remaining)


async def share_paths(
    layout: CellLayout, waves: list[Wave], paths: Paths, tight: Tight | None, endpoints: bool, scores: np.ndarray
) -> None:
    for number, (frontier, sent, arrived, requests) in reversed(list(enumerate(waves))):
        if requests.total:
            shares, ends = shares_of(arrived, paths)
            (answers,) = await requests.reply(bsp.to_lists(shares, ends))
            set_shares(sent, bsp.to_numpy(answers), paths)
        # A dependency counts the paths that go on from a vertex. For a source, those are the ones that it is an end of.
        counted, ends = endpoints or number > 0, endpoints and number > 0
        pull_shares(layout.links, frontier, paths, tight, float(counted), float(ends), scores)


def nothing(paths: Paths) -> float:
    return -np.inf if paths.logarithms else 0.0


def plus(one: float, other: float, logarithms: bool) -> float:
    return np.logaddexp(one, other) if logarithms else one + other


def list_onward(links: Links, frontier: Frontier, start: int, paths: Paths, tight: Tight | None) -> int:
    """Fill `paths.onward` for a run of the frontier's cells from `start` on. Returns where the run ends."""
    (offsets, targets, masks), count, index = paths.onward, NONE, start
    while index < min(len(frontier.cells), start + RUN) and count < RUN:
        prefetch_edges(links, frontier.cells, index)
        first, end, word = edges_at(links, frontier.cells[index])
        mask, before = frontier.masks[index], count
        for edge in range(first, end if frontier.leads_on[index] else first):  # without a branch to mispredict
            target = far_cell(links, edge, word)
            lanes = mask & (~paths.seen[target] if tight is None else tight.masks[edge, word])
            targets[count], masks[count] = target, lanes
            count += np.uint64(lanes != NONE)
        frontier.leads_on[index] = count > before
        index += 1
        offsets[index - start] = count
    return index


def arrive(paths: Paths, tight: Tight | None, cell: Any, lanes: np.uint64, count: int) -> int:
    """Note that a predecessor has brought its count to these lanes, and list the cell if that makes it ready."""
    if tight is not None:
        mask, lanes = lanes, NONE
        for lane in lanes_in(mask):
            tight.waiting[cell, lane] -= 1
            lanes |= np.uint64(tight.waiting[cell, lane] == 0) << lane
    return add_lanes(paths.ready, cell, lanes, paths.listed, count)


@bsp.kernel
def take_ready(cells: np.ndarray, paths: Paths) -> np.ndarray:
    """Mark the ready lanes of these cells as seen, and return them."""
    masks = np.empty(len(cells), np.uint64)
    for index, cell in enumerate(cells):
        masks[index], paths.ready[cell] = paths.ready[cell], NONE
        paths.seen[cell] |= masks[index]
    return masks


@bsp.kernel
def spread(links: Links, frontier: Frontier, paths: Paths, tight: Tight | None) -> tuple[int, float]:
    """Add the frontier's counts to its successors'. Returns how many cells become ready, and the largest count."""
    links, paths = bsp.unowned((links, paths))
    table, (offsets, targets, masks), count, largest, stop = paths.table, paths.onward, 0, 0.0, 0
    while stop < len(frontier.cells):
        start, stop = stop, list_onward(links, frontier, stop, paths, tight)
        for index in range(stop - start):
            cell = frontier.cells[start + index]
            for step in range(offsets[index], offsets[index + 1]):
                prefetch_lanes(table, targets[step + AHEAD], masks[step + AHEAD])
                target = targets[step]
                count = arrive(paths, tight, target, masks[step], count)
                for lane in lanes_in(masks[step]):
                    table[target, lane] = total = plus(table[target, lane], table[cell, lane], paths.logarithms)
                    largest = max(largest, total)
    return count, largest


@bsp.kernel
def receive(arrived: Lanes, counts: np.ndarray, paths: Paths, tight: Tight | None, count: int) -> int:
    """Add other peers' counts, except in the lanes in which a shorter path has come first."""
    paths, at = bsp.unowned(paths), 0
    for index, cell in enumerate(arrived.cells):
        mask, seen = arrived.masks[index], paths.seen[cell]
        count = arrive(paths, tight, cell, mask & ~seen, count)
        for lane in lanes_in(mask):
            if not seen >> lane & ONE:
                paths.table[cell, lane] = plus(paths.table[cell, lane], counts[at], paths.logarithms)
            at += 1
    return count


@bsp.kernel
def shares_of(arrived: Lanes, paths: Paths) -> tuple[np.ndarray, np.ndarray]:
    """The answer to other peers' counts, as lists. Lanes that refused them are of earlier waves, and share nothing."""
    shares, ends, at = np.empty(count_lanes(arrived.masks)), np.zeros(len(arrived.cells) + 1, np.int64), 0
    for index, cell in enumerate(arrived.cells):
        for lane in lanes_in(arrived.masks[index]):
            shares[at] = nothing(paths) if paths.seen[cell] >> lane & ONE else paths.table[cell, lane]
            at += 1
        ends[index + 1] = at
    return shares, ends


@bsp.kernel
def set_shares(sent: Lanes, shares: np.ndarray, paths: Paths) -> None:
    at = 0
    for index, cell in enumerate(sent.cells):
        paths.seen[cell] &= ~sent.masks[index]
        for lane in lanes_in(sent.masks[index]):
            paths.table[cell, lane] = shares[at]
            at += 1


@bsp.kernel
def pull_shares(
    links: Links, frontier: Frontier, paths: Paths, tight: Tight | None, counted: float, ends: float, scores: np.ndarray
) -> None:
    """Replace the frontier's counts by shares. Each lane scores `counted` times its dependency, plus `ends`."""
    links, paths = bsp.unowned((links, paths))
    table, logarithms = paths.table, paths.logarithms
    sums = np.full(64, nothing(paths))
    (offsets, targets, masks), stop = paths.onward, 0
    while stop < len(frontier.cells):
        start, stop = stop, list_onward(links, frontier, stop, paths, tight)
        for index in range(start, stop):
            ahead = min(index + AHEAD, len(frontier.cells) - 1)
            prefetch_lanes(table, frontier.cells[ahead], frontier.masks[ahead])
            bsp.prefetch(scores, frontier.cells[ahead])
            cell, score = frontier.cells[index], 0.0
            for step in range(offsets[index - start], offsets[index - start + 1]):
                prefetch_lanes(table, targets[step + AHEAD], masks[step + AHEAD])
                for lane in lanes_in(masks[step]):
                    sums[lane] = plus(sums[lane], table[targets[step], lane], logarithms)
            for lane in lanes_in(frontier.masks[index]):
                count, later, sums[lane] = table[cell, lane], sums[lane], nothing(paths)
                score += counted * (math.exp(count + later) if logarithms else count * later) + ends
                table[cell, lane] = plus(-count if logarithms else 1 / count, later, logarithms)
            scores[cell] += score
    for index, cell in enumerate(frontier.cells):  # only now, or an edge within the wave would seem to lead onward
        paths.seen[cell] &= ~frontier.masks[index]
