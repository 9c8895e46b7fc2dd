"""Sparse supersteps: the senders push along their edges, at a cost that does not depend on the graph's size."""

from typing import Any, NamedTuple

import numpy as np

from bsp import thresholds
from bsp.graph.adjacency import Adjacency
from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like, prefetch, unowned
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.columns import EdgeValues
from bsp.vertex.compiled.program import CompiledProgram, folding, weight_at


class PushArrays(NamedTuple):
    """The arrays of a push. Those of messages are raw bytes."""

    offsets: np.ndarray
    slots: np.ndarray
    weights: np.ndarray | None
    columns: EdgeValues
    outgoing: np.ndarray
    values: np.ndarray
    present: np.ndarray
    touched: np.ndarray
    batch_slots: np.ndarray
    batch_messages: np.ndarray


def push_arrays(
    edges: Adjacency, weighted: bool, columns: EdgeValues, outgoing: np.ndarray, values: np.ndarray, present: np.ndarray
) -> PushArrays:
    weights, touched = edges.weights if weighted else None, np.empty(len(present) + 1, np.uint32)
    batch = (
        np.empty(thresholds.PUSH_BATCH, np.uint32),
        raw_bytes(
            np.empty(
                1 if values.dtype.fields is None and values.dtype.kind == "V" else thresholds.PUSH_BATCH, values.dtype
            )
        ),
    )
    return PushArrays(
        edges.offsets, edges.slots, weights, columns, raw_bytes(outgoing), raw_bytes(values), present, touched, *batch
    )


def _prefetch_weights(weights: Any, edge: int) -> None:
    if weights is not None:
        prefetch(weights, edge)
        prefetch(weights, edge + 8)


def push_kernel(compiled: CompiledProgram) -> Kernel:
    assert compiled.combiner
    fold, along_edge, empty, make_program = (
        folding(compiled.combiner),
        compiled.along_edge,
        compiled.empty,
        compiled.struct,
    )

    def fold_batch(pushing: Any, size: int, listing: bool, count: int) -> int:
        values, messages = pointer_like(pushing.values, empty), pointer_like(pushing.batch_messages, empty)
        for position in range(size):
            slot = pushing.batch_slots[position]
            if listing:
                pushing.touched[count] = slot
                count += not pushing.present[slot]
            fold(values, pushing.present, slot, messages[position])
        return count

    @kernel
    def push(arrays: PushArrays, all_senders: np.ndarray, listing: bool, parameters: Any) -> int:
        """If `listing`, puts the slots reached in `touched` and returns how many they are."""
        pushing, senders, program = borrow(arrays), borrow(all_senders), make_program(unowned(parameters))
        outgoing, values = pointer_like(pushing.outgoing, empty), pointer_like(pushing.values, empty)
        messages, waiting, count, last = pointer_like(pushing.batch_messages, empty), 0, 0, len(all_senders) - 1
        for position in range(len(all_senders)):
            later, next_row = senders[min(position + 16, last)], pushing.offsets[senders[min(position + 8, last)]]
            prefetch(pushing.offsets, later)
            prefetch(outgoing, later)
            prefetch(pushing.slots, next_row)
            _prefetch_weights(pushing.weights, next_row)
            sender = senders[position]
            message = outgoing[sender]
            for edge in range(pushing.offsets[sender], pushing.offsets[sender + 1]):
                slot = pushing.slots[edge]
                prefetch(values, slot)
                prefetch(pushing.present, slot)
                pushing.batch_slots[waiting] = slot
                messages[waiting] = along_edge(
                    program, message, weight_at(pushing.weights, edge), pushing.columns, edge
                )
                waiting += 1
                if waiting == len(arrays.batch_slots):
                    waiting, count = 0, fold_batch(pushing, waiting, listing, count)
        return fold_batch(pushing, waiting, listing, count)

    return push
