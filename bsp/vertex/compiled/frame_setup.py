"""Fills a frame with what every run needs. What only some ways of delivery need is left to `needs`."""

from collections.abc import Sequence

import numpy as np

from bsp import thresholds
from bsp.graph.edges.host_edges import HostEdges
from bsp.vertex.changes import CHANGE
from bsp.vertex.combiners import First, Min
from bsp.vertex.compiled import frontier
from bsp.vertex.compiled.frame import (
    Binned,
    DeliveryRules,
    Frame,
    Inbox,
    Lane,
    OrderedWork,
    Pushing,
    RemoteSlots,
    Step,
    TaskCounts,
)
from bsp.vertex.compiled.lists import RawList
from bsp.vertex.compiled.ordered import batches
from bsp.vertex.compiled.ordered.queue import empty_queue
from bsp.vertex.compiled.program import KEPT_ITEMS, OUT, CompiledProgram
from bsp.vertex.compiled.routines import Routines
from bsp.vertex.compiled.run_arrays import RunArrays
from bsp.vertex.compiled.values import aligned
from bsp.vertex.worker import Job


def new_frame(jobs: Sequence[Job], routines: Routines, edges: HostEdges, common: RunArrays) -> Frame:
    compiled, space = routines.compiled, edges.space
    frame = Frame(team=common.team, step=Step(), inbox=Inbox(), remote=RemoteSlots(), pushing=Pushing())
    cost = _cost_of_a_message(compiled) if compiled.has_edge_function else 1
    frame.pushing.least_piece = max(thresholds.LEAST_PIECE_MESSAGES // cost, 1)
    frame.pushing.most_piece = max(thresholds.MOST_PIECE_MESSAGES // cost, 1)
    frame.first, frame.size, frame.slot_count, frame.stride = space.first, space.size, space.slot_count, space.stride
    frame.num_vertices, frame.bounds, frame.part_count = jobs[0].partition.num_vertices, edges.bounds, len(jobs)
    frame.is_unanimous, frame.is_ordered = compiled.is_unanimous, compiled.is_ordered
    frame.may_remove, frame.direction_count = compiled.may_remove, len(compiled.directions)

    frame.run_task, frame.find = frontier.run_task.address, frontier.find.address
    frame.cut_tasks, frame.summarise_all = frontier.cut_tasks.address, frontier.summarise_all.address
    frame.parameters, frame.edge_parameters = common.parameters
    frame.keep(common.given, jobs)
    frame.shared, frame.state, frame.lazy = common.shared, list(jobs[0].host_state.values()), common.lazy
    frame.totals, frame.frontier, frame.log = common.totals, common.frontier, common.log
    frame.readable, frame.emits = common.readable, bool(common.rows)
    frame.task_counts = np.empty((len(frame.frontier.cuts), len(TaskCounts._fields)), np.int64)

    _add_broadcasts(frame, compiled)
    _add_lanes(frame, compiled, sum(job.room for job in jobs))
    for lane, emitting in zip(frame.lanes, common.rows.of_threads if common.rows else (), strict=False):
        lane.emitting = emitting
    frame.out_side, frame.in_side = common.out_side, common.in_side
    frame.broadcasts = [frame.out_side if each == OUT else frame.in_side for each in compiled.directions or [OUT]]
    for side, parts in zip(frame.broadcasts, edges.broadcasts if compiled.may_finish else (), strict=False):
        side.ends = edges.ends(parts)
    frame.rules, frame.search = _rules(compiled), _search(frame, routines)
    return frame


def _add_broadcasts(frame: Frame, compiled: CompiledProgram) -> None:
    keys = len(compiled.directions) * frame.stride
    if keys and not compiled.is_ragged:
        frame.outgoing, frame.senders = aligned(keys, compiled.dtype), np.empty(keys, np.uint32)


def _add_lanes(frame: Frame, compiled: CompiledProgram, room: float) -> None:
    allowance, kind = np.array([min(room, 2**62)], np.int64), compiled.message.type
    entry = np.dtype([("address", np.int64), ("message", compiled.listed_dtype)], align=True)
    item_lists = [RawList(), RawList()] if compiled.array else []

    def item_list() -> RawList:
        item_lists.append(RawList.growing(kind.dtype.itemsize, allowance, len(item_lists)))
        return item_lists[-1]

    lanes, unused = [], RawList()
    for _ in range(frame.team.size):
        lane = Lane(vertex=-1, outbox=RawList.growing(entry.itemsize, allowance), piece=Binned(pieces=1, bins=1))
        lane.changes = RawList.growing(CHANGE.itemsize, allowance) if compiled.may_change else unused
        lane.items, lane.crossed = (item_list(), item_list()) if compiled.array else (unused, unused)
        lane.earlier_items = item_list() if compiled.is_ragged else lane.items
        lanes.append(lane)
    frame.lanes = lanes
    if compiled.array:
        frame.item_lists = item_lists
        if frame.outgoing is not None:
            item_lists[KEPT_ITEMS].lend(frame.outgoing.view(kind.dtype))


def _rules(compiled: CompiledProgram) -> DeliveryRules:
    """A search has few dense supersteps, which would not repay the tiles. A sum of floats needs them for its hubs."""
    combiner = compiled.combiner
    suits_tiles = not (compiled.is_in_order or compiled.array or compiled.may_finish or compiled.columns.reads_state)
    return DeliveryRules(
        is_combined=bool(combiner),
        is_in_order=compiled.is_in_order,
        may_tile=bool(combiner and suits_tiles and (compiled.is_unanimous or combiner.rounds)),
        may_pull=True,
        may_finish=compiled.may_finish,
        may_stop_early=isinstance(combiner, First) or compiled.may_saturate,
        tile_share=thresholds.TILE_SHARE,
        pull_share=thresholds.PULL_SHARE,
        bottom_up_share=min(thresholds.BOTTOM_UP_SHARE, thresholds.PULL_SHARE),
        most_striped=1 if compiled.array and compiled.has_edge_function else thresholds.MOST_STRIPED_THREADS,
        least_shared=max(thresholds.LEAST_SHARED_MESSAGES // _cost_of_a_message(compiled), 1),
    )


def _cost_of_a_message(compiled: CompiledProgram) -> int:
    """In numbers. An array costs about as much for each of its cache lines."""
    return max(compiled.dtype.itemsize // 64, 1)


def _search(frame: Frame, routines: Routines) -> OrderedWork:
    compiled = routines.compiled
    if not compiled.is_ordered:
        return OrderedWork()
    search = OrderedWork(
        message_bytes=compiled.dtype.itemsize, sign=1.0 if isinstance(compiled.combiner, Min) else -1.0
    )
    search.next_batch, search.select, search.enqueue = (routine.address for routine in routines.batches)
    degree = sum(side.count for side in frame.broadcasts) / max(frame.size, 1)
    search.thin_edges, search.thin_vertices = (
        thresholds.THIN_EDGES,
        max(int(thresholds.THIN_EDGES / (2 * degree + 2)), 1),
    )
    search.sample_vertices = thresholds.BATCH_SAMPLE_VERTICES
    taken = max(search.thin_vertices, frame.size // batches.SCANNED_PER_TAKEN)
    search.queue = empty_queue(8 * taken + batches.SAMPLES + 2 * thresholds.MOST_PIECE_MESSAGES)
    return search
