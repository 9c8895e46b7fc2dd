"""Carries `send_to_neighbors` along one direction's edges, combining at the sender into one value per slot."""

import functools
from collections.abc import Iterator

import numpy as np

from bsp.graph.adjacency import Adjacency
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled import tiles
from bsp.vertex.compiled.inboxes import filled
from bsp.vertex.compiled.pull import pull_kernel
from bsp.vertex.compiled.push import make_route, push_kernel
from bsp.vertex.compiled.specialisation import Specialisation
from bsp.vertex.program import Halting

PULL_SHARE = 0.7
"""A pull reads every edge, more cheaply than a push: it pays once this share of them carry a message."""
DENSE_PUSHES = 12
"""How many dense supersteps push before the layout for pulling is built, which costs about what they would save."""
SCAN_SHARE = 1 / 16
"""Past this share, scanning all flags is quicker than sorting a list."""


class Channel:
    def __init__(self, special: Specialisation, edges: Adjacency, weighted: bool) -> None:
        assert special.combiner
        self.edges = edges
        self.outgoing = np.empty(len(edges.offsets) - 1, special.dtype)
        self.senders = np.empty(len(edges.offsets), np.uint32)
        self.values = filled(len(edges.slot_numbers), special)
        self.present = np.zeros(len(edges.slot_numbers), bool)
        self._special = special
        self._weighted = weighted and special.has_hook and edges.weights is not None
        self._empty = np.array(special.empty, special.dtype)
        self._empty_is_neutral = special.combiner.empty_is_neutral
        # A search has too few dense supersteps to repay the layout. But a pull rounds otherwise than a push, and a
        # resumed run must give the same bits, so where that matters the past cannot count.
        always = special.program.halting is Halting.UNANIMOUS or special.combiner.rounds
        self._dense_pushes_left = 0 if always else DENSE_PUSHES
        self.route = make_route(edges, self._weighted, self.outgoing, self.values, self.present)
        self._stale: list[slice] = []
        self.push, self._pull = push_kernel(special), pull_kernel(special)

    def carry(self, sender_count: int, edge_count: int) -> np.ndarray | None:
        """Combine the messages into their slots. Returns those slots in order, or None for all that are `reached`."""
        senders, dense = self.senders[:sender_count], edge_count > PULL_SHARE * len(self.edges.slots)
        stale, self._stale = self._stale, []
        self._dense_pushes_left -= dense
        if dense and self._dense_pushes_left < 0:
            return self._pulled(None if edge_count == len(self.edges.slots) and self._empty_is_neutral else senders)
        for slots in stale:
            self.values[slots] = self._empty
        listing = edge_count <= SCAN_SHARE * len(self.present)
        count = self.push(self.route, senders, listing, self._special.parameters)
        return np.sort(self.route.touched[:count]) if listing else np.flatnonzero(self.present)

    def _pulled(self, senders: np.ndarray | None) -> np.ndarray | None:
        sent, route = None, self.route
        if senders is not None:
            sent = np.zeros(len(self.outgoing), bool)
            sent[senders] = True
        self._pull(
            self._layout, sent, route.outgoing, route.values, self.present, self._scratch, self._special.parameters
        )
        return None if sent is None else np.flatnonzero(self.present)

    @property
    def reached(self) -> np.ndarray:
        """Whether each slot has any edge."""
        return self._layout.reached

    @property
    def _layout(self) -> tiles.Layout:
        return self.edges._cached(tiles.lay_out, self._weighted)

    @functools.cached_property
    def _scratch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Room for the values of a block of slots, for the messages to a hub, and for the block's flags."""
        hubs, dtype = self._layout.hubs, self._special.dtype
        block, hub = (np.empty(size, dtype) for size in (tiles.BLOCK, (hubs.ends - hubs.starts).max(initial=0)))
        return raw_bytes(block), raw_bytes(hub), np.empty(tiles.BLOCK, bool)

    def by_owner(self, slots: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        cuts = np.searchsorted(slots, self.edges.slot_bounds.astype(slots.dtype)).tolist()
        for owner in range(len(cuts) - 1):
            if cuts[owner] < cuts[owner + 1]:
                yield owner, slots[cuts[owner] : cuts[owner + 1]]

    def take(self, slots: np.ndarray) -> np.ndarray:
        values = self.values[slots]
        self.values[slots], self.present[slots] = self._empty, False
        return values

    def take_range(self, slots: slice) -> np.ndarray:
        """The slots are cleared only if no pull overwrites them."""
        self._stale.append(slots)
        return self.values[slots].copy()
