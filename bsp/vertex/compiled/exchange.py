"""Messages between hosts. A host sends another what its slots for that host's vertices hold, as one batch.

So a combined message crosses once for each host that sends to a vertex, however many partitions there are (as in Zhu
and others, "Gemini", 2016). Their indices travel as a list, or as a bitmap if that is smaller, or not at all if they
are those of the last time.
"""

from typing import Any, NamedTuple

import numpy as np

from bsp.graph.arrays import packed_indices, unpacked_indices
from bsp.graph.edges.adjacency import directory_of, position_of
from bsp.graph.edges.host_edges import HostEdges
from bsp.graph.ids.id_index import GOLDEN
from bsp.jit import Routine
from bsp.jit.primitives import compare_and_swap
from bsp.runtime.codec import raw_bytes
from bsp.runtime.host import HostPeer
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.compiled.inbox import Delivery, HostInbox, checked_indices
from bsp.vertex.compiled.program import CompiledProgram

_SPREAD = np.int64(GOLDEN.view(np.int64))


class _Addressed(NamedTuple):
    """The slots that have messages for one host."""

    host: int
    slots: np.ndarray | slice
    indices: np.ndarray


class HostExchange:
    def __init__(
        self, host: HostPeer, frame: Frame, compiled: CompiledProgram, inbox: HostInbox, edges: HostEdges, bounds: Any
    ) -> None:
        """`bounds` are those of all partitions."""
        self._host, self._frame, self._compiled, self._inbox, self._space = host, frame, compiled, inbox, edges.space
        self._edges, self._firsts = edges, bounds[host.layout.bounds]
        self._first_spare = frame.remote.first_spare = inbox.slot_room
        frame.remote.slotless = frame.num_vertices - frame.size - len(edges.space.remote)
        self._taken: list[tuple[int, Delivery]] = []
        self._last_present, self._last_addressed = np.empty(0, np.int64), list[_Addressed]()
        self._last_sent: dict[int, np.ndarray] = {}
        self._last_received: dict[int, np.ndarray] = {}

    def prepare_look_up(self) -> None:
        """For listed messages, which name their targets by number."""
        remote, numbers = self._frame.remote, self._space.remote
        remote.directory_shift, remote.directory = self._edges.cached("directory", [], lambda: directory_of(numbers))
        remote.slot_of, remote.numbers, remote.directory_runs = _slot_of.address, numbers, len(remote.directory) - 1

    def make_spares(self, wanted: int) -> None:
        """Twice as many, so that the hash table stays quick."""
        remote = self._frame.remote
        if 2 * min(remote.spares_wanted + wanted, remote.slotless) > remote.spare_count:
            self._take_spares()
            count = max(2 * min(wanted, remote.slotless), remote.spare_count, self._space.block_size)
            remote.spare_count = 1 << (count - 1).bit_length()
            remote.spares = np.zeros(remote.spare_count, np.int64)
            self._inbox.make_slots(self._first_spare + remote.spare_count)

    def take_outgoing(self) -> list[tuple[int, Delivery]]:
        """Empty the slots of other hosts' vertices."""
        present = self._frame.inbox.present[self._space.stride // 64 : self._first_spare // 64]
        if not np.array_equal(present, self._last_present):
            self._last_present = present.copy()
            slots = self._inbox.present_slots(self._space.stride, self._first_spare)
            self._last_addressed = self._addressed(slots, self._space.remote.take(slots - self._space.stride))
        self._taken += [(host, self._inbox.messages_of(own, at)) for host, own, at in self._last_addressed]
        self._take_spares()
        if self._last_addressed:
            self._inbox.clear(self._space.stride, self._first_spare)
        self._frame.inbox.summary[self._frame.inbox.own_blocks :] = 0
        taken, self._taken = self._taken, []
        return taken

    def send(self, outgoing: list[tuple[int, Delivery]]) -> None:
        for host, (indices, messages, runs, items) in outgoing:
            size = self._firsts[host + 1] - self._firsts[host]
            spelled = None if self._last_sent.get(host) is indices else packed_indices(indices, size)
            self._last_sent[host] = indices
            self._host._give(host, [self._host.index, spelled, raw_bytes(messages), runs, items])

    def receive(self, arrived: list[Any]) -> None:
        """Put what other hosts sent in the inbox. Where the order counts, that of the hosts is that of the senders."""
        earlier: list[Delivery] = []
        later: list[Delivery] = []
        stride = self._space.stride
        for sender, indices, *rest in arrived:
            if indices is not None:
                self._last_received[sender] = checked_indices(unpacked_indices(indices), self._space.size)
            delivery = Delivery(self._last_received[sender], *rest).checked(self._compiled)
            (earlier if sender < self._host.index else later).append(delivery)
        if self._compiled.is_in_order and (earlier or (later and not self._compiled.combiner)):
            own = self._inbox.present_slots(0, stride)
            earlier.append(self._inbox.messages_of(own, own))
            self._inbox.clear(0, stride)
        self._inbox.accept(earlier + later)

    def _take_spares(self) -> None:
        """Free the spare slots, and keep their messages for the barrier."""
        remote, first, end = self._frame.remote, self._first_spare, self._inbox.slot_room
        if not remote.spares_wanted:
            return
        slots = self._inbox.present_slots(first, end)
        numbers = remote.spares[slots - first] - 1
        order = np.argsort(numbers)
        for host, own, indices in self._addressed(slots[order], numbers[order]):
            self._taken.append((host, self._inbox.messages_of(own, indices)))
        self._inbox.clear(first, end)
        remote.spares[:], remote.spares_wanted = 0, 0
        if self._compiled.is_ordered:
            self._frame.inbox.seen[first // 64 :] = 0

    def _addressed(self, slots: np.ndarray, numbers: np.ndarray) -> list[_Addressed]:
        """For slots whose numbers ascend."""
        cuts, addressed = np.searchsorted(numbers, self._firsts).tolist(), []
        for host, first in enumerate(self._firsts[:-1].tolist()):
            if cuts[host] < cuts[host + 1]:
                own = slice(cuts[host], cuts[host + 1])
                addressed.append(_Addressed(host, _as_index(slots[own]), (numbers[own] - first).astype(np.uint32)))
        return addressed


def _as_index(slots: np.ndarray) -> np.ndarray | slice:
    """In a dense superstep they are a range, which is quicker to copy."""
    first, end = int(slots[0]), int(slots[-1]) + 1
    return slice(first, end) if end - first == len(slots) and (slots[:-1] < slots[1:]).all() else slots.astype(np.intp)


@Routine
def _slot_of(frame: Frame, number: int) -> int:
    """Which spare slot a vertex gets may depend on the threads, but nothing follows from that."""
    remote = frame.remote
    position = position_of(remote.numbers, remote.directory_shift, remote.directory, remote.directory_runs, number)
    if position >= 0:
        return frame.stride + position
    position = int(number * _SPREAD >> 24)
    while True:
        position &= remote.spare_count - 1
        holder = remote.spares[position] or compare_and_swap(remote.spares, position, 0, number + 1)
        if holder == 0 or holder == number + 1:
            return remote.first_spare + position
        position += 1
