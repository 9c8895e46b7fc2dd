"""Dense supersteps without a combiner: each target gathers its messages from the senders on its mailing list.

Dealing letters out edge by edge, and sorting them at the receiver, writes each message to a random place twice. A
gather reads one value per sender, and leaves the messages in runs that the receiver only copies.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bsp.graph.adjacency import Adjacency, counter_type, transposed
from bsp.graph.vectors import distinct, joined
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like, prefetch, unowned
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.inboxes import Delivery
from bsp.vertex.compiled.outbox import Outbox, place_of
from bsp.vertex.compiled.specialisation import Specialisation, weight_at

GATHER_SHARE = 0.2
"""A gather reads every list: it pays once this share of the edges carry a message."""


class Lists(NamedTuple):
    """For each vertex that this partition can reach, its senders here as `2 * index + direction`, in that order."""

    targets: np.ndarray
    offsets: np.ndarray
    senders: np.ndarray
    weights: np.ndarray | None


class MailingLists:
    def __init__(
        self, special: Specialisation, edges: dict[int, Adjacency], weighted: bool, bounds: np.ndarray
    ) -> None:
        self._special, self._edges, self._bounds = special, edges, bounds
        self._weighted = weighted and special.has_hook
        self._open_letters, self._gather = _opening_kernel(special), _gathering_kernel(special)

    def by_owner(self, outbox: Outbox) -> Iterator[tuple[int, Delivery]] | None:
        """Each owner's messages, or None unless the letters are many, all to neighbours, and in the lists' order."""
        if outbox.messages <= GATHER_SHARE * sum(len(edges.slots) for edges in self._edges.values()):
            return None
        any_edges = next(iter(self._edges.values()))
        sent = np.zeros(2 * len(any_edges.degrees), bool)
        outgoing = raw_bytes(np.empty(len(sent), self._special.dtype))
        if not self._open_letters(outbox.header, outbox.letters, sent, outgoing):
            return None
        lists = any_edges._cached(_make_lists, tuple(self._edges.items()), self._weighted)
        messages = np.empty(outbox.messages, self._special.dtype)
        counts = np.empty(len(lists.targets), counter_type(lists.senders))
        self._gather(lists, sent, outgoing, self._special.parameters, raw_bytes(messages), counts)
        return self._split(lists.targets[counts > 0], counts[counts > 0], messages)

    def _split(self, targets: np.ndarray, runs: np.ndarray, messages: np.ndarray) -> Iterator[tuple[int, Delivery]]:
        for owner, (low, high) in enumerate(itertools.pairwise(np.searchsorted(targets, self._bounds))):
            if low < high:
                own, messages = np.split(messages, [runs[low:high].sum()])
                yield owner, Delivery((targets[low:high] - self._bounds[owner]).astype(np.uint32), own, runs[low:high])


def _make_lists(any_edges: Adjacency, directions: tuple[tuple[int, Adjacency], ...], weighted: bool) -> Lists:
    targets = distinct(joined([edges.slot_numbers for _, edges in directions]))
    degrees = np.zeros((len(any_edges.degrees), 2), np.int64)
    for direction, edges in directions:
        degrees[:, direction] = edges.degrees
    offsets = np.append(0, np.cumsum(degrees))
    slots, weights = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1]) if weighted else None
    for direction, edges in directions:
        places = np.repeat(np.tile(np.arange(2) == direction, len(degrees)), degrees.ravel())
        slots[places] = np.searchsorted(targets, edges.slot_numbers).astype(np.uint32)[edges.slots]
        if weights is not None:
            weights[places] = edges.weights
    return Lists(targets, *transposed(offsets, slots, weights, len(targets)))


def _opening_kernel(special: Specialisation) -> Kernel:
    empty = special.empty

    @kernel
    def open_letters(outbox: np.ndarray, count: int, sent: np.ndarray, sent_values: np.ndarray) -> bool:
        outgoing, previous = pointer_like(sent_values, empty), -1
        for position in range(count):
            address, message = place_of(borrow(outbox), position, (0, empty))[0]
            if ~address <= previous:
                return False
            previous = ~address
            sent[previous], outgoing[previous] = True, message
        return True

    return open_letters


def _gathering_kernel(special: Specialisation) -> Kernel:
    empty, arriving, make_program = special.empty, special.arriving, special.struct

    @kernel
    def gather(
        all_lists: Lists, flags: np.ndarray, sent_values: np.ndarray, parameters: Any, room: np.ndarray, counts: Any
    ) -> None:
        lists, sent, program = borrow(all_lists), borrow(flags), make_program(unowned(parameters))
        outgoing, messages = pointer_like(sent_values, empty), pointer_like(room, empty)
        filled, last = 0, len(all_lists.senders) - 1
        for row in range(len(counts)):
            start = filled
            for edge in range(lists.offsets[row], lists.offsets[row + 1]):
                prefetch(outgoing, lists.senders[min(edge + 48, last)])
                sender = lists.senders[edge]
                if sent[sender]:
                    messages[filled] = arriving(program, outgoing[sender], weight_at(lists.weights, edge))
                    filled += 1
            counts[row] = filled - start

    return gather
