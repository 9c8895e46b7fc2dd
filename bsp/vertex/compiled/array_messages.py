"""The kernels that move messages which are arrays.

An array fills cache lines by itself, so the tiles of `pull` would gain nothing. A dense superstep instead reads each
slot's senders from a list, as a sparse matrix times a dense one does, and prefetches their rows. A push combines in the
same order, so the two give the same bits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.graph.adjacency import Adjacency, transposed
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import advance, borrow, pointer_like, prefetch, span, unowned
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.array_values import array_crossing, array_folding, checking, copy_items, storing
from bsp.vertex.compiled.lists import USED, RawList, extend, values_in
from bsp.vertex.compiled.program import CompiledProgram, weight_at

_AHEAD, LINE_BYTES, _MOST_PREFETCHED_BYTES = 8, 64, 1024


class SlotSenders(NamedTuple):
    """The edges by slot."""

    offsets: np.ndarray
    senders: np.ndarray
    weights: np.ndarray | None
    edges: np.ndarray | None
    """The position of each among the rows, if `along_edge` reads columns."""


def slot_senders(edges: Adjacency, weighted: bool, with_edges: bool) -> SlotSenders:
    positions = np.arange(len(edges.slots)) if weighted or with_edges else None
    offsets, senders, moved = transposed(edges.offsets, edges.slots, positions, len(edges.slot_numbers))
    weights = edges.weights[moved] if weighted and edges.weights is not None else None
    return SlotSenders(offsets, senders, weights, moved if with_edges else None)


def _prefetching(compiled: CompiledProgram) -> Callable[[Any, int], None]:
    assert compiled.array
    size, itemsize = compiled.array.size, compiled.array.dtype.itemsize
    stop, step = min(size, _MOST_PREFETCHED_BYTES // itemsize), LINE_BYTES // itemsize

    def prefetch_array(arrays: Any, row: int) -> None:
        for position in range(0, stop, step):
            prefetch(arrays, row * size + position)

    return prefetch_array


def array_fold_kernel(compiled: CompiledProgram) -> Kernel:
    assert compiled.array and compiled.combiner
    fold, size, zero = array_folding(compiled.combiner), compiled.array.size, compiled.array.dtype.type(0)

    @kernel
    def fold_in(indices: np.ndarray, arrived: np.ndarray, inbox: np.ndarray, present: np.ndarray) -> None:
        messages, values = pointer_like(arrived, zero), pointer_like(inbox, zero)
        for position, index in enumerate(indices):
            fold(advance(values, index * size), present[index], advance(messages, position * size))
            present[index] = True

    return fold_in


def array_push_kernel(compiled: CompiledProgram) -> Kernel:
    assert compiled.array and compiled.combiner
    fold, size, zero = array_folding(compiled.combiner), compiled.array.size, compiled.array.dtype.type(0)
    cross, prefetch_array, make_program = array_crossing(compiled), _prefetching(compiled), compiled.struct

    @kernel
    def push(arrays: Any, senders: np.ndarray, listing: bool, parameters: Any) -> int:
        """As the kernel in `push`."""
        pushing, program, count = borrow(arrays), make_program(unowned(parameters)), 0
        outgoing, values = pointer_like(pushing.outgoing, zero), pointer_like(pushing.values, zero)
        spare, last = pointer_like(pushing.batch_messages, zero), len(arrays.slots) - 1
        for sender in senders:
            for edge in range(pushing.offsets[sender], pushing.offsets[sender + 1]):
                prefetch_array(values, pushing.slots[min(edge + 2, last)])
                slot, weight = pushing.slots[edge], weight_at(pushing.weights, edge)
                message = cross(program, advance(outgoing, sender * size), spare, weight, pushing.columns, edge)
                fold(advance(values, slot * size), pushing.present[slot], message)
                pushing.touched[count] = slot
                count += not pushing.present[slot]
                pushing.present[slot] = True
        return count

    return push


def _edge_at(edges: Any, position: int) -> int:
    if edges is None:
        return 0
    return edges[position]


def array_pull_kernel(compiled: CompiledProgram) -> Kernel:
    assert compiled.array and compiled.combiner
    fold, size, zero = array_folding(compiled.combiner), compiled.array.size, compiled.array.dtype.type(0)
    cross, prefetch_array, make_program = array_crossing(compiled), _prefetching(compiled), compiled.struct

    @kernel
    def pull(by_slot: SlotSenders, sent: np.ndarray, arrays: Any, blank: np.ndarray, parameters: Any) -> None:
        """Overwrite every slot. If all vertices sent, `sent` is empty and the slots' flags are left alone."""
        (lists, pushing), program = borrow((by_slot, arrays)), make_program(unowned(parameters))
        outgoing, values = pointer_like(pushing.outgoing, zero), pointer_like(pushing.values, zero)
        spare, last, all_sent = pointer_like(pushing.batch_messages, zero), len(by_slot.senders) - 1, not len(sent)
        for slot in range(len(by_slot.offsets) - 1):
            total, is_present = advance(values, slot * size), False
            copy_items(total, pointer_like(blank, zero), size)
            for position in range(lists.offsets[slot], lists.offsets[slot + 1]):
                ahead = min(position + _AHEAD, last)
                if all_sent or sent[lists.senders[ahead]]:
                    prefetch_array(outgoing, lists.senders[ahead])
                sender, edge = lists.senders[position], _edge_at(lists.edges, position)
                if all_sent or sent[sender]:
                    message, weight = advance(outgoing, sender * size), weight_at(lists.weights, position)
                    fold(total, is_present, cross(program, message, spare, weight, pushing.columns, edge))
                    is_present = True
            if not all_sent:
                pushing.present[slot] = is_present

    return pull


class Packer:
    """Collects the arrays of the outbox's messages to one peer, and applies `along_edge`."""

    def __init__(self, compiled: CompiledProgram) -> None:
        self._compiled, self._pack, self._packed = compiled, _packing_kernel(compiled), RawList()

    def __call__(self, extents: np.ndarray, items: RawList, sides: Any) -> tuple[np.ndarray, None, np.ndarray | None]:
        """The messages, runs and items of a `Delivery`."""
        compiled = self._compiled
        assert compiled.array
        self._pack(raw_bytes(extents), len(extents), items.header, self._packed.header, sides, compiled.parameters)
        packed = self._packed.take(compiled.array.dtype)
        return (packed.view(compiled.dtype), None, None) if compiled.combiner else (extents, None, packed)


def _packing_kernel(compiled: CompiledProgram) -> Kernel:
    kind = compiled.array
    assert kind
    function, cross, make_program = compiled.edge_function, array_crossing(compiled), compiled.struct
    checked, store = checking(kind, "what along_edge returns"), storing(kind, "what along_edge returns")
    zero, no_extent, has_edge_function = kind.dtype.type(0), compiled.empty, compiled.has_edge_function
    may_share = not (compiled.combiner or has_edge_function)

    def add_crossed(program: Any, array: Any, length: int, weight: float, columns: Any, edge: int, packed: Any) -> None:
        cross(program, array, extend(packed, length, zero), weight, columns, edge)

    def add_ragged(program: Any, array: Any, length: int, weight: float, columns: Any, edge: int, packed: Any) -> None:
        arriving = checked(function(program, span(array, 0, length).copy(), weight, columns, edge))
        store(extend(packed, len(arriving), zero), arriving)

    add = add_ragged if kind.is_ragged and has_edge_function else add_crossed

    @kernel
    def pack(
        buffer: np.ndarray, count: int, source: np.ndarray, target: np.ndarray, both_sides: Any, parameters: Any
    ) -> None:
        """Rewrite the extents to refer to `target`. A vertex's array for all its neighbours is copied once."""
        extents, items = pointer_like(buffer, no_extent), values_in(source, zero)
        (packed, sides), program, previous = borrow((target, both_sides)), make_program(unowned(parameters)), (-1, 0)
        for position in range(count):
            (start, length, code), first = extents[position], packed[USED]
            if may_share and (start, length) == previous:
                extents[position] = extents[position - 1]
                continue
            if has_edge_function and code >= 0:
                side, edge = sides[code & 1], code >> 1
                weight = side.weights[edge] if side.weighted else 1.0
                add(program, advance(items, start), length, weight, side.values, edge, packed)
            else:
                copy_items(extend(packed, length, zero), advance(items, start), length)
            extents[position], previous = (first, packed[USED] - first, -1), (start, length)

    return pack
