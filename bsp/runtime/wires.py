"""The forms in which a parcel passes through the driver: whole if it is small, and else as the place where it lies."""

from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np
import ray

from bsp.runtime.arena import Arena
from bsp.runtime.parcel import Parcel

LEAST_SHARED_BYTES = 2 << 10
LEAST_STORED_BYTES = 32 << 10
"""A smaller parcel rides with the barrier call: a stored object costs as much as a barrier."""


def to_wire(parcel: Parcel, arena: Arena | None = None, run: int = -1) -> Any:
    """Plain lists unless it is stored, because Ray then needs no pickling, and a line can carry it."""
    size = parcel.size
    if arena and size >= LEAST_SHARED_BYTES:
        messages = np.frombuffer(msgpack.packb(parcel.messages), np.uint8)
        if place := arena.put([messages, *parcel.buffers], run):
            return place
    if size >= LEAST_STORED_BYTES:
        return ray.put((parcel.messages, parcel.buffers))
    return [parcel.messages, [buffer.tobytes() for buffer in parcel.buffers]]


def from_wires(wires: Sequence[Any], arena: Arena | None, copy: bool = False) -> list[Parcel]:
    """With `copy`, no parcel holds on to the arena."""
    references = [wire for wire in wires if isinstance(wire, ray.ObjectRef)]
    stored = iter(ray.get(references) if references else ())

    def opened(wire: Any) -> Parcel:
        if isinstance(wire, ray.ObjectRef):
            return Parcel(*next(stored))
        if arena and isinstance(wire[0], int):
            messages, *buffers = arena.get(*wire)
            return Parcel(msgpack.unpackb(messages.data), [buffer.copy() if copy else buffer for buffer in buffers])
        return Parcel(wire[0], [np.frombuffer(buffer, np.uint8) for buffer in wire[1]])

    return [opened(wire) for wire in wires]
