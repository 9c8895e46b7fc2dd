"""Python's side of the inbox: its arrays, and messages on their way out of it or into it between two supersteps."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bsp.errors import BspError
from bsp.graph import arrays
from bsp.graph.edges.host_edges import SlotSpace
from bsp.jit import Routine
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.bitmaps import bits_of
from bsp.vertex.compiled.delivery.accepting import accepter
from bsp.vertex.compiled.delivery.push import PIECES_PER_THREAD
from bsp.vertex.compiled.frame import Binned, Frame
from bsp.vertex.compiled.program import ARRIVED_ITEMS, EXTENT, CompiledProgram
from bsp.vertex.compiled.routines import Routines
from bsp.vertex.compiled.values import aligned

RunTasks = Callable[[Routine, int], None]


class Delivery(NamedTuple):
    """Messages to a host's vertices."""

    indices: np.ndarray
    """The vertices that have messages, ascending."""
    messages: np.ndarray
    runs: np.ndarray | None = None
    """Without a combiner, how many messages each index has, if not one."""
    items: np.ndarray | None = None
    """For vectors of any length, what the messages' extents refer to."""

    @property
    def addressees(self) -> np.ndarray:
        """An index for each message."""
        return self.indices if self.runs is None else self.indices.repeat(self.runs)

    def checked(self, compiled: CompiledProgram) -> "Delivery":
        """For one that came over the network or from a file, since the routines that take it do not test bounds."""
        count = len(self.indices) if self.runs is None else int(self.runs.sum())
        is_sound = self.messages.nbytes == count * compiled.dtype.itemsize
        if self.runs is not None:
            is_sound &= len(self.runs) == len(self.indices) and self.runs.min(initial=0) >= 0
        if is_sound and compiled.is_ragged:
            extents, item_count = raw_bytes(self.messages).view(EXTENT), 0 if self.items is None else len(self.items)
            starts, lengths = extents["start"], extents["length"]
            is_sound = ((starts >= 0) & (lengths >= 0) & (lengths <= item_count - starts)).all()
        if not is_sound:
            raise _damaged()
        return self._replace(messages=raw_bytes(self.messages).view(compiled.dtype))


def checked_indices(indices: np.ndarray, size: int) -> np.ndarray:
    if indices.dtype != np.uint32 or (indices[:-1] > indices[1:]).any() or (len(indices) and indices[-1] >= size):
        raise _damaged()
    return indices


def _damaged() -> BspError:
    return BspError("messages arrived that do not fit the vertices here, so they are damaged")


def bin_shift(space: SlotSpace, slots: int, bins: int) -> int:
    """For at least so many bins of whole blocks, if there are so many blocks."""
    return max((slots // bins).bit_length() - 1, space.block_bits + 6)


class HostInbox:
    def __init__(self, frame: Frame, routines: Routines, space: SlotSpace, run_tasks: RunTasks) -> None:
        self._frame, self._inbox, self._routines, self._compiled = frame, frame.inbox, routines, routines.compiled
        self._space, self._run_tasks = space, run_tasks
        self._inbox.block_bits, self._inbox.own_blocks = space.block_bits, space.stride // space.block_size
        self.slot_room = 0
        self.make_slots(max(space.slot_count, 1))

    def make_slots(self, count: int) -> None:
        """Keep what the inbox holds, and give it room for this many slots."""
        inbox, frontier, compiled = self._inbox, self._frame.frontier, self._compiled
        self.slot_room = room = self._space.in_whole_blocks(count)
        inbox.blocks = room // self._space.block_size
        inbox.present, inbox.summary = _widened(inbox.present, room // 64), _widened(inbox.summary, inbox.blocks)
        frontier.finished = _widened(frontier.finished, max(room // 64, len(frontier.finished)))
        if compiled.is_ordered:
            inbox.seen = _widened(inbox.seen, room // 64)
        if compiled.combiner:
            inbox.values = _extended(inbox.values, aligned(room, compiled.dtype))
        else:
            inbox.ranges = _extended(inbox.ranges, np.empty(2 * room, np.int64))

    def take_over(self, earlier: "HostInbox") -> None:
        """Move here the marks of the vertices that are to run. Their messages stay where they are."""
        inbox, theirs, words = self._inbox, earlier._inbox, self._space.stride // 64
        inbox.present[:words], inbox.summary[: inbox.own_blocks] = (
            theirs.present[:words],
            theirs.summary[: inbox.own_blocks],
        )

    def make_room(self, messages: int) -> None:
        """Without a combiner. What the inbox holds is lost."""
        if messages > self._inbox.capacity:
            self._inbox.values = None  # first, so that its pages serve again
            self._inbox.values, self._inbox.capacity = np.empty(messages, self._compiled.dtype), messages

    def present_slots(self, start: int, stop: int) -> np.ndarray:
        """Those in a range of whole blocks that have messages."""
        return bits_of(self._inbox.present[start // 64 : stop // 64]) + np.uint32(start)

    def clear(self, start: int, stop: int) -> None:
        """Drop the messages of a range of whole blocks."""
        self._inbox.present[start // 64 : stop // 64] = 0

    def messages_of(self, slots: np.ndarray | slice, indices: np.ndarray) -> Delivery:
        """A copy of what these slots hold, which their vertices' host knows by `indices`."""
        values = np.empty(0, self._compiled.dtype) if self._inbox.values is None else self._inbox.values
        if self._compiled.combiner:
            return Delivery(indices, values[slots].copy() if isinstance(slots, slice) else values.take(slots))
        starts, stops = self._inbox.ranges.reshape(-1, 2)[slots].T
        runs = stops - starts
        messages = values.take(arrays.ranges(starts, runs))
        runs = runs.astype(np.uint32 if len(messages) < 2**32 else np.int64)
        if not self._compiled.is_ragged:
            return Delivery(indices, messages, runs)
        return Delivery(indices, messages, runs, self._packed(messages))

    def accept(self, deliveries: Sequence[Delivery]) -> None:
        """Add these to a combined inbox, in turn. They take the place of any other, which must be empty."""
        if self._compiled.combiner:
            for delivery in deliveries:
                self._accept([delivery])
        elif deliveries:
            self._accept(deliveries)

    def _accept(self, deliveries: Sequence[Delivery]) -> None:
        compiled, frame = self._compiled, self._frame
        pieces = [self._unfinished(each.addressees, each.messages) for each in self._with_one_list(deliveries)]
        slots, messages = (_joined(some) for some in zip(*pieces, strict=True))
        if not compiled.combiner:
            self.make_room(len(slots))
        if compiled.array and not compiled.is_ragged:
            frame.item_lists[ARRIVED_ITEMS].lend(messages.view(compiled.array.dtype))
            messages = extents_of_rows(len(slots), compiled.array.size, ARRIVED_ITEMS)
        bins = 1 if len(slots) < frame.rules.least_shared else PIECES_PER_THREAD * frame.team.size
        bounds = np.arange(1, bins) << bin_shift(self._space, self._space.stride, bins)
        cuts: list[int] = []
        first = 0
        for own, _ in pieces:
            cuts += (
                first,
                *(first + np.searchsorted(own, bounds.astype(np.uint32)) if bins > 1 else ()),
                first + len(own),
            )
            first += len(own)
        binned = Binned(slots=slots, messages=messages, cuts=np.array(cuts), pieces=len(pieces), bins=bins)
        for lane in frame.lanes:
            lane.binned = binned
        self._run_tasks(self._routines.of(accepter), bins)
        binned.slots = binned.messages = None

    def _with_one_list(self, deliveries: Sequence[Delivery]) -> Sequence[Delivery]:
        """Vectors are read where they lie, so the frame keeps their items."""
        if not self._compiled.is_ragged:
            return deliveries
        items = [raw_bytes(each.items).view(self._compiled.message.type.dtype) for each in deliveries]  # type: ignore[arg-type]
        self._frame.item_lists[ARRIVED_ITEMS].lend(np.concatenate(items))
        moved, first = [each._replace(messages=each.messages.copy()) for each in deliveries], 0
        for delivery, own in zip(moved, items, strict=True):
            delivery.messages["start"] += first
            delivery.messages["list"] = ARRIVED_ITEMS
            first += len(own)
        return moved

    def _unfinished(self, indices: np.ndarray, messages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._compiled.may_finish:
            return indices, messages
        is_open = self._frame.frontier.finished[indices >> 6] >> (indices & 63) & 1 == 0
        return indices[is_open], messages[is_open]

    def _packed(self, extents: np.ndarray) -> np.ndarray:
        """The items of these vectors, to which the extents are rewritten to refer. Each vector is copied once."""
        keys = np.where(extents["length"] > 0, extents["list"] << 48 | extents["start"], 0)
        _, firsts, copies = np.unique(keys * 2 + (extents["length"] > 0), return_index=True, return_inverse=True)
        distinct, dtype, pieces = extents[firsts], self._compiled.message.type.dtype, []
        for number in np.unique(distinct["list"][distinct["length"] > 0]):
            own = distinct[distinct["list"] == number]
            pieces.append(self._frame.item_lists[number].viewed(dtype)[arrays.ranges(own["start"], own["length"])])
        extents["start"], extents["list"] = (np.cumsum(distinct["length"]) - distinct["length"])[copies], -1
        return np.concatenate([np.empty(0, dtype), *pieces])


def extents_of_rows(count: int, size: int, number: int) -> np.ndarray:
    """For arrays of one size that lie end to end in a list."""
    extents = np.empty(count, EXTENT)
    extents["start"], extents["length"], extents["list"] = size * np.arange(count), size, number
    return extents


def _joined(pieces: Sequence[np.ndarray]) -> np.ndarray:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, dtype=pieces[0].dtype)  # which keeps any padding


def _widened(bitmap: np.ndarray | None, words: int) -> np.ndarray:
    return _extended(bitmap, np.zeros(words, np.int64))


def _extended(old: np.ndarray | None, new: np.ndarray) -> np.ndarray:
    if old is not None:
        new[: len(old)] = old
    return new
