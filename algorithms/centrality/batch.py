"""The layout of a batch of searches, after the multi-source breadth-first search of Then and others (2014).

Each search has a *lane*: one bit of a 64-bit mask, and one column of a table of values. So one look at an edge serves
all the searches that are at its source, and all of them share each barrier. Where memory allows, a batch has several
*words* of lanes. A *cell* is one word of one slot, numbered `slot * words + word`, so each peer's cells are a range.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import bsp
from bsp.algorithms.centrality.sources import Sources

CACHED_BYTES = 16 << 20
"""A batch takes more than one word only while a peer's tables stay this small."""
MOST_BYTES = 256 << 20
"""A word has fewer than 64 lanes if a peer's tables would be larger than this."""
FEWEST_LANES = 8
"""Unless the memory budget allows no more."""
WORD_BYTES = 64
"""For each cell: its masks, its sums, and its places in lists and messages."""
NONE, ONE = np.uint64(0), np.uint64(1)


class Links(NamedTuple):
    """A partition's edges, as the kernels see them."""

    offsets: np.ndarray
    slots: np.ndarray
    words: int
    first_own: int
    """The first cell of the vertices here."""
    end_own: int


class Lanes(NamedTuple):
    """Some lanes of some cells."""

    cells: np.ndarray
    masks: np.ndarray


class Exchanged(NamedTuple):
    """The outcome of `CellLayout.to_owners` on one peer."""

    remaining: int
    """How many cells are still listed: those of the vertices here."""
    anywhere: bool
    """Whether any peer had listed a cell."""
    notes: np.ndarray
    sent: Lanes
    arrived: Lanes
    """In order of sender. A cell may come from several."""
    values: np.ndarray
    """One for each lane that arrived."""
    requests: bsp.Requests


class Footprint(NamedTuple):
    """The bytes that searches take on one peer."""

    table: float
    """For each search, in the table that it reads at random."""
    search: float
    """For each search, in all, if it shares nothing with the others."""
    word: float = 0
    """For each word, besides `WORD_BYTES`."""


def batch_size(graph: bsp.Graph, sources: Sources, footprint: Callable[[bsp.Adjacency], Footprint]) -> int:
    """The most searches that suit every peer and its memory budget.

    It sets the order in which floats are added, so it is decided before the run, and a replay after a loss keeps it.
    """
    return min(graph.run_peers(_batch_size_here, sources.total, footprint))


async def _batch_size_here(peer: bsp.Peer, total: int, footprint_of: Callable[[bsp.Adjacency], Footprint]) -> int:
    edges = peer.partition.edges
    footprint = footprint_of(edges)
    table, word = max(footprint.table, 1), footprint.word + WORD_BYTES * len(edges.slot_numbers)
    searches = 64 * max(min(int(CACHED_BYTES // (64 * table)), -(-total // 64)), 1)
    while 64 >= searches > FEWEST_LANES and (searches * table > MOST_BYTES or searches >= 2 * total):
        searches //= 2
    while True:
        try:
            size = searches * footprint.search + max(searches // 64, 1) * word
            peer.partition.require_memory(size, "even one search at a time")
            return searches
        except bsp.BspError:
            if searches == 1:
                raise
            searches = searches // 128 * 64 or searches // 2


class CellLayout:
    """The cells of one peer, which serve each batch in turn."""

    def __init__(self, peer: bsp.Peer, edges: bsp.Adjacency, sources: Sources, searches: int) -> None:
        self.peer, self.edges, self.sources = peer, edges, sources
        words, self.width = max(searches // 64, 1), min(searches, 64)
        """How many lanes a word has."""
        self.size = len(edges.slot_numbers) * words
        own, self._mirrors = peer.partition.own_slots(edges), edges.mirrors(peer)
        self.own = slice(own.start * words, own.stop * words)
        self.links = Links(edges.offsets, edges.slots, words, self.own.start, self.own.stop)

    def batches(self) -> Iterator[Lanes]:
        """For each batch, the lanes that start at vertices here. It reports the progress."""
        partition, words = self.peer.partition, self.links.words
        for start in range(0, self.sources.total, words * self.width):
            self.peer.report_progress(start / self.sources.total)
            rows = self.sources.between(start, start + words * self.width) - partition.first
            searches = np.flatnonzero((rows >= 0) & (rows < partition.size))
            word, lane = np.divmod(searches, self.width)
            yield Lanes(
                (self.own.start + rows[searches] * words + word).astype(np.uint32), ONE << lane.astype(np.uint64)
            )

    def cell_list(self) -> np.ndarray:
        """Room for each cell once, and for a kernel to write one more before it knows whether to keep it."""
        return np.empty(self.size + 1, np.uint32)

    def by_vertex(self, values: np.ndarray) -> np.ndarray:
        """From a value for each cell, the sum for each vertex here."""
        return values[self.own].reshape(-1, self.links.words).sum(axis=1)

    async def to_owners(
        self, listed: np.ndarray, count: int, masks: np.ndarray, table: np.ndarray | None = None, note: float = 0.0
    ) -> Exchanged:
        """Of the cells `listed[:count]`, move other peers' to them, with their `masks` and those lanes of `table`.

        Every peer also gets `note`, which saves a barrier.
        """
        remaining, cells = take_others(self.links, listed[:count])
        cells.sort()
        sent, slots, words, values, ends = pack(self.links, cells, masks, table)
        lists = [] if table is None else [bsp.to_lists(values, ends)]
        requests = await self._mirrors.send(slots, words, sent, *lists, note=(count, note))
        (rows, words, arrived, *lists), requests.columns = requests.columns, []
        values, (counts, notes) = bsp.to_numpy(lists[0]) if lists else values, requests.notes.T
        lanes = Lanes(cells_of(self.links, rows, words), arrived)
        return Exchanged(remaining, counts.any(), notes, Lanes(cells, sent), lanes, values, requests)


class Touched:
    """The cells that a batch has written, so that clearing a table takes a time that follows how far it reached."""

    def __init__(self, table: np.ndarray) -> None:
        self._table, self._lists, self._count = table, list[np.ndarray](), 0

    def add(self, own: np.ndarray, sent: Lanes) -> None:
        for cells in own, sent.cells:
            self._count += len(cells)
            if self._are_few():
                self._lists.append(cells)

    def clear(self) -> None:
        if not self._are_few():
            self._table.fill(0)
        elif self._lists:
            self._table[np.concatenate(self._lists)] = 0
        self._lists, self._count = [], 0

    def _are_few(self) -> bool:
        return self._count <= len(self._table) // 4


def lanes_in(mask: np.uint64) -> Iterator[np.uint64]:
    while mask:
        yield bsp.trailing_zeros(mask)
        mask &= mask - ONE


def edges_at(links: Links, cell: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """For a cell of a vertex here: its first edge, the end of its edges, and its word."""
    row, word = divmod(np.uint32(cell - links.first_own), np.uint32(links.words))
    return np.uint64(links.offsets[row]), np.uint64(links.offsets[row + ONE]), np.uint64(word)


def prefetch_edges(links: Links, cells: np.ndarray, index: int) -> None:
    """Start loading the edges of cells that come after `index`. A thin frontier is scattered over memory."""
    last = len(cells) - 1
    bsp.prefetch(links.offsets, np.uint32(cells[min(index + 24, last)] - links.first_own) // np.uint32(links.words))
    bsp.prefetch(links.slots, edges_at(links, cells[min(index + 12, last)])[0])


def prefetch_lanes(table: np.ndarray, cell: Any, mask: np.uint64) -> None:
    bsp.prefetch(table, np.uint64(cell) * np.uint64(table.shape[1]) + bsp.trailing_zeros(mask))


def far_cell(links: Links, edge: Any, word: Any) -> np.uint64:
    return np.uint64(links.slots[edge]) * np.uint64(links.words) + word


def add_lanes(masks: np.ndarray, cell: Any, lanes: np.uint64, listed: np.ndarray, count: int) -> int:
    """Set these lanes of a cell, and list it after `count` others if it had none. Returns the new count."""
    listed[np.uint64(count)], before = cell, masks[cell]
    masks[cell] = before | lanes
    return count + ((before == NONE) & (lanes != NONE))


def count_lanes(masks: np.ndarray) -> int:
    total: Any = 0
    for mask in masks:
        total += np.int64(bsp.count_ones(mask))
    return total


@bsp.kernel
def take_others(links: Links, listed: np.ndarray) -> tuple[int, np.ndarray]:
    """Leave the cells of the vertices here at the start of the list. Returns their count, and the others."""
    others, own, count = np.empty(len(listed), np.uint32), 0, 0
    for cell in listed:
        listed[own] = others[count] = cell
        is_own = links.first_own <= cell < links.end_own
        own, count = own + is_own, count + (not is_own)
    return own, others[:count].copy()


@bsp.kernel
def pack(links: Links, cells: np.ndarray, masks: np.ndarray, table: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Take the cells' masks. Returns those, the cells' slots and words, and the lists of those lanes of `table`."""
    taken, slots, words = np.empty(len(cells), np.uint64), np.empty_like(cells), np.empty_like(cells)
    for index, cell in enumerate(cells):
        taken[index], masks[cell] = masks[cell], NONE
        slots[index], words[index] = divmod(cell, np.uint32(links.words))
    values, ends, at = np.empty(0 if table is None else count_lanes(taken)), np.zeros(len(cells) + 1, np.int64), 0
    if table is not None:
        for index, cell in enumerate(cells):
            for lane in lanes_in(taken[index]):
                values[at] = table[cell, lane]
                at += 1
            ends[index + 1] = at
    return taken, slots, words, values, ends


@bsp.kernel
def cells_of(links: Links, rows: np.ndarray, words: np.ndarray) -> np.ndarray:
    """In place of `words`."""
    for index, row in enumerate(rows):
        words[index] += links.first_own + row * links.words
    return words
