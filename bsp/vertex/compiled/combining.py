"""Combines what the peers of one host send to a peer of another, so that each vertex gets one message over the network.

The bytes between hosts then follow the number of hosts, and not the number of partitions (as in Zhu et al., "Gemini",
2016). The messages are folded into an array with a place for each of the receiver's vertices.
"""

from typing import Any, NamedTuple

import numpy as np

from bsp import thresholds
from bsp.graph.arrays import read_only
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.inboxes import filled, fold_kernel
from bsp.vertex.compiled.program import CompiledProgram


class PeerMessages(NamedTuple):
    """Messages from one peer to another."""

    sender: int
    indices: Any
    """The receivers' local indices: as uint32, or once combined as a bitmap."""
    messages: np.ndarray
    runs: np.ndarray | None = None
    """Without a combiner, how many messages each index has, if not one."""
    direction: int | None = None
    """If given, each slot of this direction has a message. The receiver knows their indices, which need not travel."""
    items: np.ndarray | None = None
    """As in `Delivery`."""


class Combining:
    def __init__(self, compiled: CompiledProgram, bounds: np.ndarray) -> None:
        self._compiled, self._bounds, self._fold_in = compiled, bounds, fold_kernel(compiled)

    def combined(self, owner: int, sent: list[PeerMessages]) -> list[PeerMessages]:
        """What goes over the network in place of `sent`. Several receivers' may be combined at once, on threads."""
        size, count = int(self._bounds[owner + 1] - self._bounds[owner]), sum(len(item.indices) for item in sent)
        if count < max(thresholds.LEAST_COMBINED_MESSAGES, thresholds.SCAN_SHARE * size) or (
            len(sent) == 1 and sent[0].direction is not None
        ):
            return [item if item.direction is None else item._replace(indices=None) for item in sent]
        values, present = filled(size, self._compiled), np.zeros(size, bool)
        for item in sent:
            self._fold_in(read_only(item.indices), read_only(item.messages), raw_bytes(values), present)
        return [PeerMessages(sent[0].sender, np.packbits(present), raw_bytes(values.take(np.flatnonzero(present))))]


def unpacked(indices: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(indices).view(bool)).astype(np.uint32) if indices.itemsize == 1 else indices
