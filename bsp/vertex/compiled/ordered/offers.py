"""What a message does to a vertex in ordered work: if it is the best so far the vertex must run, and else nothing."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bsp.jit import Kernel, kernel
from bsp.jit.primitives import borrow, pointer_like
from bsp.vertex.combiners import Min
from bsp.vertex.compiled.ordered.queue import BucketQueue, insert
from bsp.vertex.compiled.ordered.shards import (
    REPEATS,
    Waiting,
    place_of,
    set_aside,
    waiting_of,
)
from bsp.vertex.compiled.program import CompiledProgram


class MessageOrder(NamedTuple):
    is_better: Callable[[Any, Any], bool]
    key_of: Callable[[Any], float]
    improve: Callable[[Any, int, Any], None]


def message_order(compiled: CompiledProgram) -> MessageOrder:
    empty, is_least = compiled.empty, isinstance(compiled.combiner, Min)
    sign = 1.0 if is_least else -1.0
    is_better = (lambda a, b: a < b) if is_least else (lambda a, b: a > b)
    first_field = (lambda message: message[0]) if isinstance(empty, tuple) else (lambda message: message)

    def key_of(message: Any) -> float:
        return sign * np.float64(first_field(message))

    def improve(waiting: Waiting, index: int, message: Any) -> None:
        best = pointer_like(waiting.best, empty)
        waiting.counts[REPEATS] += (not waiting.present[index]) & (first_field(best[index]) != first_field(empty))
        best[index], waiting.present[index] = message, True

    return MessageOrder(is_better, key_of, improve)


def accepting_kernel(compiled: CompiledProgram) -> Kernel:
    """For the messages that arrive at a barrier."""
    (is_better, _, improve), empty = message_order(compiled), compiled.empty

    @kernel
    def accept(inbox: Waiting, indices: np.ndarray, arrived: np.ndarray) -> None:
        waiting, messages = borrow(inbox), pointer_like(arrived, empty)
        for position, index in enumerate(indices):
            if is_better(messages[position], pointer_like(waiting.best, empty)[index]):
                if not waiting.present[index]:
                    set_aside(waiting, index)
                improve(waiting, index, messages[position])

    return accept


def entry_checker(compiled: CompiledProgram) -> Callable[[BucketQueue, Any, int], bool]:
    empty, key_of = compiled.empty, message_order(compiled).key_of

    def is_current(queue: BucketQueue, shards: Any, at: int) -> bool:
        """A vertex that gets a better key is queued again, and its old entry is left behind."""
        position, index = place_of(queue.items[at])
        return key_of(pointer_like(waiting_of(shards, position).best, empty)[index]) == queue.keys[at]

    return is_current


def offerer(compiled: CompiledProgram) -> Callable[..., None]:
    """For those within a superstep, which queue their vertex if their key is within the bound."""
    (is_better, key_of, improve), empty, is_current = message_order(compiled), compiled.empty, entry_checker(compiled)

    def drop_old_entries(queue: BucketQueue, shards: Any) -> None:
        kept = 0
        for at in range(queue.size[0]):
            queue.keys[kept], queue.items[kept] = queue.keys[at], queue.items[at]
            kept += is_current(queue, shards, at)
        queue.size[0], queue.top[0] = kept, 0

    def offer(queue: BucketQueue, shards: Any, item: int, message: Any, bound: float) -> None:
        position, index = place_of(item)
        waiting = waiting_of(shards, position)
        before, was_present = pointer_like(waiting.best, empty)[index], waiting.present[index]
        if is_better(message, before):
            improve(waiting, index, message)
            if key_of(message) > bound:
                if not was_present:
                    set_aside(waiting, index)
            elif not was_present or key_of(message) != key_of(before):
                if queue.size[0] == queue.capacity:
                    drop_old_entries(queue, shards)
                insert(queue, key_of(message), item)

    return offer
