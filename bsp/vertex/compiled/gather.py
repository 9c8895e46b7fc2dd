"""Dense supersteps without a combiner: each target collects its messages from a list of its in-neighbours here.

Sorting the outbox by owner, and again by vertex at the receiver, writes each message to a random place twice. A gather
reads one value for each sender, and leaves the messages in runs that the receiver only copies.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bsp import thresholds
from bsp.graph.adjacency import Adjacency, counter_type, transposed
from bsp.graph.arrays import distinct, joined
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like, prefetch, unowned
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.inboxes import Delivery
from bsp.vertex.compiled.outbox import Outbox, address_of
from bsp.vertex.compiled.program import CompiledProgram, weight_at


class SenderLists(NamedTuple):
    """For each vertex that this partition can reach, its senders here as `2 * index + direction`, in that order."""

    targets: np.ndarray
    offsets: np.ndarray
    senders: np.ndarray
    weights: np.ndarray | None


class Gather:
    def __init__(
        self, compiled: CompiledProgram, edges: dict[int, Adjacency], weighted: bool, bounds: np.ndarray
    ) -> None:
        self._compiled, self._edges, self._bounds = compiled, edges, bounds
        self._weighted = weighted and compiled.has_edge_function
        self._read_broadcasts, self._gather = _reading_kernel(compiled), _gathering_kernel(compiled)

    def by_owner(self, outbox: Outbox) -> Iterator[tuple[int, Delivery]] | None:
        """Each owner's messages, or None unless the entries are many, all to neighbours, and in order of sender."""
        edge_count = sum(len(edges.slots) for edges in self._edges.values())
        if outbox.messages <= thresholds.GATHER_SHARE * edge_count:
            return None
        any_edges = next(iter(self._edges.values()))
        # The lists are filled in no order, so they cannot be on disk. Without them the result is the same.
        if any_edges._storage.beside(edge_count * (25 if self._weighted else 9)).spills:
            return None
        sent = np.zeros(2 * len(any_edges.degrees), bool)
        outgoing = raw_bytes(np.empty(len(sent), self._compiled.dtype))
        if not self._read_broadcasts(outbox.header, outbox.entries, sent, outgoing):
            return None
        # An adjacency in its own cache's key would outlive its graph, until the next garbage collection.
        others = tuple((direction, None if edges is any_edges else edges) for direction, edges in self._edges.items())
        lists = any_edges._cached(_make_lists, others, self._weighted)
        messages = np.empty(outbox.messages, self._compiled.dtype)
        counts = np.empty(len(lists.targets), counter_type(lists.senders))
        self._gather(
            lists,
            sent,
            outgoing,
            self._compiled.parameters,
            self._compiled.columns.values({}),
            raw_bytes(messages),
            counts,
        )
        return self._split(lists.targets[counts > 0], counts[counts > 0], messages)

    def _split(self, targets: np.ndarray, runs: np.ndarray, messages: np.ndarray) -> Iterator[tuple[int, Delivery]]:
        for owner, (low, high) in enumerate(itertools.pairwise(np.searchsorted(targets, self._bounds))):
            if low < high:
                own, messages = np.split(messages, [runs[low:high].sum()])
                yield owner, Delivery((targets[low:high] - self._bounds[owner]).astype(np.uint32), own, runs[low:high])


def _make_lists(any_edges: Adjacency, others: tuple[tuple[int, Adjacency | None], ...], weighted: bool) -> SenderLists:
    directions = [(direction, edges or any_edges) for direction, edges in others]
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
    return SenderLists(targets, *transposed(offsets, slots, weights, len(targets)))


def _reading_kernel(compiled: CompiledProgram) -> Kernel:
    empty = compiled.empty

    @kernel
    def read_broadcasts(outbox: np.ndarray, count: int, sent: np.ndarray, sent_values: np.ndarray) -> bool:
        outgoing, previous = pointer_like(sent_values, empty), -1
        for position in range(count):
            address, message = address_of(borrow(outbox), position, (0, empty))[0]
            if ~address <= previous:
                return False
            previous = ~address
            sent[previous], outgoing[previous] = True, message
        return True

    return read_broadcasts


def _gathering_kernel(compiled: CompiledProgram) -> Kernel:
    empty, along_edge, make_program = compiled.empty, compiled.along_edge, compiled.struct

    @kernel
    def gather(
        all_lists: SenderLists,
        flags: np.ndarray,
        sent_values: np.ndarray,
        parameters: Any,
        no_columns: Any,
        buffer: np.ndarray,
        counts: Any,
    ) -> None:
        lists, sent, program = borrow(all_lists), borrow(flags), make_program(unowned(parameters))
        outgoing, messages = pointer_like(sent_values, empty), pointer_like(buffer, empty)
        filled, last, columns = 0, len(all_lists.senders) - 1, borrow(no_columns)
        for row in range(len(counts)):
            start = filled
            for edge in range(lists.offsets[row], lists.offsets[row + 1]):
                prefetch(outgoing, lists.senders[min(edge + 48, last)])
                sender = lists.senders[edge]
                if sent[sender]:
                    messages[filled] = along_edge(
                        program, outgoing[sender], weight_at(lists.weights, edge), columns, edge
                    )
                    filled += 1
            counts[row] = filled - start

    return gather
