"""Turns `send_to_neighbors` in one direction into one combined value for each slot, before anything leaves the peer.

It chooses between the two ways of doing that: a push costs only the senders' edges, and a pull is faster per edge.
"""

from collections.abc import Iterator

import numpy as np

from bsp import thresholds
from bsp.graph.adjacency import Adjacency
from bsp.jit import Kernel
from bsp.lazy import cached_property
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled import array_messages, single_layout, tiles
from bsp.vertex.compiled.columns import EdgeValues
from bsp.vertex.compiled.inboxes import aligned, filled
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.compiled.pull import pull_kernel
from bsp.vertex.compiled.push import PushArrays, push_arrays, push_kernel
from bsp.vertex.edges import ProgramEdges, column_of
from bsp.vertex.program import Halting


class Channel:
    def __init__(self, compiled: CompiledProgram, seen: ProgramEdges) -> None:
        assert compiled.combiner
        self.edges = edges = seen.adjacency
        self.outgoing = aligned(len(edges.offsets) - 1, compiled.dtype)
        self.senders = np.empty(len(edges.offsets), np.uint32)
        self.values = filled(len(edges.slot_numbers), compiled)
        self.present = np.zeros(len(edges.slot_numbers), bool)
        self._compiled = compiled
        self._weighted = compiled.has_edge_function and seen.weights is not None
        self._empty = compiled.blank
        self._empty_is_neutral = compiled.combiner.empty_is_neutral
        # A search has few dense supersteps, so it builds the tiles only after several. A sum of floats builds them
        # at once: pull and push round differently, and a resumed run must make the same choice without that count.
        always = compiled.program.halting is Halting.UNANIMOUS or compiled.combiner.rounds
        self._dense_pushes_left = 0 if always else thresholds.DENSE_PUSHES
        self._stale: list[slice] = []
        self._columns = compiled.columns.values(seen.columns)
        self.push, self._pull = self._kernels()

    @cached_property
    def pushing(self) -> PushArrays:
        return push_arrays(self.edges, self._weighted, self._columns, self.outgoing, self.values, self.present)

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return push_kernel(self._compiled), pull_kernel(self._compiled)

    def _is_dense(self, edge_count: int) -> bool:
        """Edge state that `along_edge` reads would have to be put in the tiles' order in each superstep."""
        return edge_count > thresholds.PULL_SHARE * self.edges.count and not self._compiled.columns.reads_state

    def combine_into_slots(self, sender_count: int, edge_count: int) -> np.ndarray | None:
        """Combine the messages into their slots. Returns those slots in order, or None for all that are `reached`."""
        senders, dense = self.senders[:sender_count], self._is_dense(edge_count)
        stale, self._stale = self._stale, []
        self._dense_pushes_left -= dense
        self.path = "pull" if dense and self._dense_pushes_left < 0 else "push"
        if self.path == "pull":
            return self._pulled(None if edge_count == self.edges.count and self._empty_is_neutral else senders)
        for slots in stale:
            self.values[slots] = self._empty
        listing = edge_count <= thresholds.SCAN_SHARE * len(self.present)
        count = self.push(self.pushing, senders, listing, self._compiled.parameters)
        return np.sort(self.pushing.touched[:count]) if listing else np.flatnonzero(self.present)

    def _pulled(self, senders: np.ndarray | None) -> np.ndarray | None:
        sent = None
        if senders is not None:
            sent = np.zeros(len(self.outgoing), bool)
            sent[senders] = True
        self._pull_from(sent)
        return None if sent is None else np.flatnonzero(self.present)

    def _pull_from(self, sent: np.ndarray | None) -> None:
        arrays = raw_bytes(self.outgoing), raw_bytes(self.values), self.present, self._scratch
        self._pull(self._layout, sent, *arrays, self._compiled.parameters, self._tiled_columns)

    @cached_property
    def _tiled_columns(self) -> tuple[EdgeValues, ...]:
        """The columns that `along_edge` reads, in the order of the tiles and of the hubs."""
        columns = self._compiled.columns
        both = {name: self.edges._cached(_tiled_column, self._weighted, name) for name in columns.crossing}
        return tuple(columns.values({name: pair[side] for name, pair in both.items()}) for side in (0, 1))

    @property
    def reached(self) -> np.ndarray:
        """Whether each slot has any edge."""
        return self._layout.reached

    @cached_property
    def _layout(self) -> tiles.TiledEdges:
        if self._compiled.mostly_pulls and "pushing" not in vars(self):
            return single_layout.tiles_in_place_of_rows(self.edges, self._weighted)
        return self.edges._cached(tiles.tile, self._weighted)

    @cached_property
    def _scratch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Room for the values of a block of slots, for the messages to a hub, and for the block's flags."""
        hubs, block_size, dtype = self._layout.hubs, 1 << self._layout.block_bits, self._compiled.dtype
        block, hub = (np.empty(size, dtype) for size in (block_size, (hubs.ends - hubs.starts).max(initial=0)))
        return raw_bytes(block), raw_bytes(hub), np.empty(block_size, bool)

    def take(self, slots: np.ndarray) -> np.ndarray:
        values = self.values[slots]
        self.values[slots], self.present[slots] = self._empty, False
        return values

    def take_range(self, slots: slice) -> np.ndarray:
        """A copy of these slots' values. They are reset before the next push; a pull overwrites them anyway."""
        self._stale.append(slots)
        return self.values[slots].copy()


class ArrayChannel(Channel):
    """For messages that are arrays, whose kernels are in `array_messages`."""

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return array_messages.array_push_kernel(self._compiled), array_messages.array_pull_kernel(self._compiled)

    def _is_dense(self, edge_count: int) -> bool:
        self._dense_pushes_left = 0  # the lists cost less than one dense push
        return edge_count > thresholds.PULL_SHARE / 2 * self.edges.count and self._lists_fit

    @cached_property
    def _lists_fit(self) -> bool:
        """They are filled in no order, so they cannot be on disk. A push gives the same bits."""
        size = self.edges.count * (28 if self._compiled.has_edge_function else 4)
        return not self.edges._storage.beside(size).spills

    def _pull_from(self, sent: np.ndarray | None) -> None:
        flags, blank = np.empty(0, bool) if sent is None else sent, raw_bytes(self._empty)
        self._pull(self._lists, flags, self.pushing, blank, self._compiled.parameters)

    @cached_property
    def reached(self) -> np.ndarray:
        return np.diff(self._lists.offsets) > 0

    @property
    def _lists(self) -> array_messages.SlotSenders:
        return self.edges._cached(array_messages.slot_senders, self._weighted, bool(self._compiled.columns.crossing))


def _tiled_column(edges: Adjacency, weighted: bool, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Two layouts of the same edges may have their tiles in different places, so each has its own columns."""
    return tiles.reordered(edges, edges._cached(tiles.tile, weighted), column_of(edges, name).values)


def by_owner(edges: Adjacency, slots: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Split ascending slots by the peer that owns their vertices."""
    cuts = np.searchsorted(slots, edges.slot_bounds.astype(slots.dtype)).tolist()
    for owner in range(len(cuts) - 1):
        if cuts[owner] < cuts[owner + 1]:
            yield owner, slots[cuts[owner] : cuts[owner + 1]]
