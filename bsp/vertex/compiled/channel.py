"""Turns `send_to_neighbors` in one direction into one combined value for each slot, before anything leaves the peer.

It chooses between the two ways of doing that: a push costs only the senders' edges, and a pull is faster per edge.
"""

import functools
from collections.abc import Iterator

import numpy as np

from bsp.graph.adjacency import Adjacency
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled import tiles
from bsp.vertex.compiled.inboxes import filled
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.compiled.pull import pull_kernel
from bsp.vertex.compiled.push import push_arrays, push_kernel
from bsp.vertex.program import Halting

PULL_SHARE = 0.7
"""A pull reads every edge, more cheaply than a push: it pays once this share of them carry a message."""
DENSE_PUSHES = 12
"""How many dense supersteps push before the layout for pulling is built, which costs about what they would save."""
SCAN_SHARE = 1 / 16
"""Past this share, scanning all flags is quicker than sorting a list."""


class Channel:
    def __init__(self, compiled: CompiledProgram, edges: Adjacency, weighted: bool) -> None:
        assert compiled.combiner
        self.edges = edges
        self.outgoing = np.empty(len(edges.offsets) - 1, compiled.dtype)
        self.senders = np.empty(len(edges.offsets), np.uint32)
        self.values = filled(len(edges.slot_numbers), compiled)
        self.present = np.zeros(len(edges.slot_numbers), bool)
        self._compiled = compiled
        self._weighted = weighted and compiled.has_edge_function and edges.weights is not None
        self._empty = np.array(compiled.empty, compiled.dtype)
        self._empty_is_neutral = compiled.combiner.empty_is_neutral
        # A search has few dense supersteps, so it builds the tiles only after several. A sum of floats builds them
        # at once: pull and push round differently, and a resumed run must make the same choice without that count.
        always = compiled.program.halting is Halting.UNANIMOUS or compiled.combiner.rounds
        self._dense_pushes_left = 0 if always else DENSE_PUSHES
        self.pushing = push_arrays(edges, self._weighted, self.outgoing, self.values, self.present)
        self._stale: list[slice] = []
        self.push, self._pull = push_kernel(compiled), pull_kernel(compiled)

    def combine_into_slots(self, sender_count: int, edge_count: int) -> np.ndarray | None:
        """Combine the messages into their slots. Returns those slots in order, or None for all that are `reached`."""
        senders, dense = self.senders[:sender_count], edge_count > PULL_SHARE * len(self.edges.slots)
        stale, self._stale = self._stale, []
        self._dense_pushes_left -= dense
        if dense and self._dense_pushes_left < 0:
            return self._pulled(None if edge_count == len(self.edges.slots) and self._empty_is_neutral else senders)
        for slots in stale:
            self.values[slots] = self._empty
        listing = edge_count <= SCAN_SHARE * len(self.present)
        count = self.push(self.pushing, senders, listing, self._compiled.parameters)
        return np.sort(self.pushing.touched[:count]) if listing else np.flatnonzero(self.present)

    def _pulled(self, senders: np.ndarray | None) -> np.ndarray | None:
        sent, pushing = None, self.pushing
        if senders is not None:
            sent = np.zeros(len(self.outgoing), bool)
            sent[senders] = True
        self._pull(
            self._layout, sent, pushing.outgoing, pushing.values, self.present, self._scratch, self._compiled.parameters
        )
        return None if sent is None else np.flatnonzero(self.present)

    @property
    def reached(self) -> np.ndarray:
        """Whether each slot has any edge."""
        return self._layout.reached

    @property
    def _layout(self) -> tiles.TiledEdges:
        return self.edges._cached(tiles.tile, self._weighted)

    @functools.cached_property
    def _scratch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Room for the values of a block of slots, for the messages to a hub, and for the block's flags."""
        hubs, dtype = self._layout.hubs, self._compiled.dtype
        block, hub = (np.empty(size, dtype) for size in (tiles.BLOCK, (hubs.ends - hubs.starts).max(initial=0)))
        return raw_bytes(block), raw_bytes(hub), np.empty(tiles.BLOCK, bool)

    def take(self, slots: np.ndarray) -> np.ndarray:
        values = self.values[slots]
        self.values[slots], self.present[slots] = self._empty, False
        return values

    def take_range(self, slots: slice) -> np.ndarray:
        """A copy of these slots' values. They are reset before the next push; a pull overwrites them anyway."""
        self._stale.append(slots)
        return self.values[slots].copy()


def by_owner(edges: Adjacency, slots: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Split ascending slots by the peer that owns their vertices."""
    cuts = np.searchsorted(slots, edges.slot_bounds.astype(slots.dtype)).tolist()
    for owner in range(len(cuts) - 1):
        if cuts[owner] < cuts[owner + 1]:
            yield owner, slots[cuts[owner] : cuts[owner + 1]]
