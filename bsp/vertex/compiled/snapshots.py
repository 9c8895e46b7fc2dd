"""Between a host's frame and the `Snapshot` of each of its partitions, which is what a checkpoint holds."""

import itertools
from collections.abc import Sequence

import numpy as np

from bsp.graph import arrays
from bsp.runtime.codec import raw_bytes
from bsp.vertex.compiled.bitmaps import as_bitmap, as_flags
from bsp.vertex.compiled.frame import Frame
from bsp.vertex.compiled.inbox import Delivery, HostInbox, checked_indices, extents_of_rows
from bsp.vertex.compiled.program import CompiledProgram
from bsp.vertex.worker import Job, PendingMessages, Snapshot


def take(frame: Frame, compiled: CompiledProgram, inbox: HostInbox, last_step: str) -> list[Snapshot]:
    frontier, size, best = frame.frontier, frame.size, None
    awake, finished, visited = (as_flags(bits, size) for bits in (frontier.awake, frontier.finished, frontier.visited))
    if compiled.is_ordered:
        best = frame.inbox.values[:size].copy()
        best[~as_flags(frame.inbox.seen, size)] = compiled.operations.unit
    slots, taken = inbox.present_slots(0, frame.stride), []
    for first, end in itertools.pairwise(frame.bounds.tolist()):
        own, rows = slots[slice(*np.searchsorted(slots, [first, end]))], slice(first, end)
        pending = _as_pending(compiled, inbox.messages_of(own, own.astype(np.int64) - first))
        taken.append(
            Snapshot(
                awake[rows], pending, None if best is None else best[rows], finished[rows], visited[rows], last_step
            )
        )
    return taken


def restore(
    frame: Frame, compiled: CompiledProgram, inbox: HostInbox, jobs: Sequence[Job], saved: Sequence[Snapshot]
) -> None:
    frontier, (awake, pending, best, finished, visited, _) = frame.frontier, zip(*saved, strict=True)
    for bits, flags in (frontier.awake, awake), (frontier.finished, finished), (frontier.visited, visited):
        bits[:] = as_bitmap(np.concatenate(flags), len(bits))
    if compiled.may_remove:
        frontier.removed[:] = as_bitmap(np.concatenate([job.removed_here for job in jobs]), len(frontier.removed))
    moved = [each._replace(indices=each.indices + first) for each, first in zip(pending, frame.bounds, strict=False)]
    delivery = _as_delivery(compiled, PendingMessages.joined(moved))
    inbox.accept([delivery._replace(indices=checked_indices(delivery.indices, frame.size)).checked(compiled)])
    if best[0] is not None:
        values = np.concatenate(best, dtype=compiled.dtype)
        frame.inbox.values[: frame.size] = values
        frame.inbox.seen[:] = as_bitmap(
            values != np.array(compiled.operations.unit, compiled.dtype), len(frame.inbox.seen)
        )


def _as_pending(compiled: CompiledProgram, delivery: Delivery) -> PendingMessages:
    """A checkpoint holds arrays without a combiner by their extents, whatever their shape."""
    if compiled.combiner or not compiled.array or compiled.is_ragged:
        return PendingMessages(delivery.addressees, delivery.messages, delivery.items)
    extents = extents_of_rows(len(delivery.messages), compiled.array.size, -1)
    return PendingMessages(delivery.addressees, extents, delivery.messages.view(compiled.array.dtype))


def _as_delivery(compiled: CompiledProgram, pending: PendingMessages) -> Delivery:
    order = np.argsort(pending.indices, kind="stable")
    indices, messages, items = pending.indices[order].astype(np.uint32), pending.messages[order], pending.items
    if items is None or not compiled.array or compiled.is_ragged:
        return Delivery(indices, messages, None, items)
    return Delivery(indices, raw_bytes(items[arrays.ranges(messages["start"], messages["length"])]))
