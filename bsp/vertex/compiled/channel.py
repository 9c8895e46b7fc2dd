"""Carries `send_to_neighbors` along one direction's edges, combining at the sender into one value per slot."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from bsp.graph.adjacency import Adjacency
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like, prefetch, unowned
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled import tiles
from bsp.vertex.compiled.inboxes import filled
from bsp.vertex.compiled.pull import pull_kernel
from bsp.vertex.compiled.specialisation import Specialisation, folding, weight_at
from bsp.vertex.program import Halting

PULL_SHARE = 0.7
"""A pull reads every edge, more cheaply than a push: it pays once this share of them carry a message."""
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
        # The layout costs a few pushes, so one dense superstep, as in a search, does not build it. But a pull rounds
        # otherwise than a push, and a resumed run must give the same bits, so there the past cannot count.
        self._expects_dense = special.program.halting is Halting.UNANIMOUS or special.combiner.rounds
        self._touched = np.empty(len(edges.slot_numbers) + 1, np.uint32)
        self._stale: list[slice] = []
        self._push, self._pull = _push_kernel(special), pull_kernel(special)

    def carry(self, sender_count: int, edge_count: int) -> np.ndarray | None:
        """Combine the messages into their slots. Returns those slots in order, or None for all that are `reached`."""
        senders, dense = self.senders[:sender_count], edge_count > PULL_SHARE * len(self.edges.slots)
        pulling, self._expects_dense = dense and self._expects_dense, dense or self._expects_dense
        outgoing, values, parameters = raw_bytes(self.outgoing), raw_bytes(self.values), self._special.parameters
        stale, self._stale = self._stale, []
        if pulling:
            everyone, sent = edge_count == len(self.edges.slots) and self._empty_is_neutral, None
            if not everyone:
                sent = np.zeros(len(self.outgoing), bool)
                sent[senders] = True
            self._pull(self._layout, sent, outgoing, values, self.present, self._scratch, parameters)
            return None if everyone else np.flatnonzero(self.present)
        for slots in stale:
            self.values[slots] = self._empty
        edges = self.edges.offsets, self.edges.slots, self.edges.weights if self._weighted else None
        count = self._push(*edges, senders, outgoing, values, self.present, self._touched, parameters)
        return (
            np.flatnonzero(self.present) if count > SCAN_SHARE * len(self.present) else np.sort(self._touched[:count])
        )

    @property
    def reached(self) -> np.ndarray:
        """Whether each slot has any edge."""
        return self._layout.reached

    @property
    def _layout(self) -> tiles.Layout:
        return self.edges.derived(tiles.lay_out, self._weighted)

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
        """A view, to be read by the next barrier. It is cleared only if no pull overwrites it."""
        self._stale.append(slots)
        return self.values[slots]


def _push_kernel(special: Specialisation) -> Kernel:
    assert special.combiner
    fold, arriving, empty, make_program = folding(special.combiner), special.arriving, special.empty, special.struct

    @kernel
    def push(
        offsets: np.ndarray,
        all_slots: np.ndarray,
        weights: Any,
        senders: np.ndarray,
        sent_values: np.ndarray,
        slot_values: np.ndarray,
        slot_present: np.ndarray,
        touched_slots: np.ndarray,
        parameters: Any,
    ) -> int:
        outgoing, values = pointer_like(sent_values, empty), pointer_like(slot_values, empty)
        slots, present, touched = borrow(all_slots), borrow(slot_present), borrow(touched_slots)
        program, count, last = make_program(unowned(parameters)), 0, len(senders) - 1
        for position in range(len(senders)):
            prefetch(offsets, senders[min(position + 16, last)])
            prefetch(all_slots, offsets[senders[min(position + 8, last)]])
            sender = senders[position]
            message = outgoing[sender]
            for edge in range(offsets[sender], offsets[sender + 1]):
                slot = slots[edge]
                touched[count] = slot
                count += not present[slot]
                fold(values, present, slot, arriving(program, message, weight_at(borrow(weights), edge)))
        return count

    return push
