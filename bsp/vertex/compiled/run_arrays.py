"""What all the frames of a run on one host have in common: the frontier, the totals, the edges and the replica."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bsp import thresholds
from bsp.graph.arrays import read_only
from bsp.graph.edges.host_edges import HostEdges
from bsp.jit import boxes
from bsp.runtime.team import TeamState
from bsp.vertex.compiled import aggregators, frontier, reading
from bsp.vertex.compiled.columns import column_list
from bsp.vertex.compiled.frame import (
    Aggregator,
    HostFrontier,
    LazyState,
    PartEdges,
    PublishedField,
    Readable,
    Side,
    Totals,
)
from bsp.vertex.compiled.ordered import batches
from bsp.vertex.compiled.output import RowLists
from bsp.vertex.compiled.program import BothParameters, CompiledProgram
from bsp.vertex.compiled.routines import Routines
from bsp.vertex.edges import ProgramEdges
from bsp.vertex.program import overrides
from bsp.vertex.replicas import Replica
from bsp.vertex.stats import StepCounts
from bsp.vertex.worker import Job

_MOST_LOG_BYTES = 4 << 20
_MOST_PARTIAL_BYTES = 32 << 20
"""For the tasks' own totals, which are large if an aggregator is an array."""


class RunArrays:
    """What all the frames of a run have in common."""

    def __init__(
        self,
        jobs: Sequence[Job],
        routines: Routines,
        given: BothParameters,
        edges: HostEdges,
        team: TeamState,
        replica: Replica | None,
    ) -> None:
        self._jobs, self._compiled, self._replica = jobs, routines.compiled, replica
        self.given, self.team, stride = given, team, edges.space.stride
        self.parameters = [boxes.box(each.values, each.unboxer) for each in given]
        self.shared, self.lazy = np.zeros(1, self._compiled.shared.dtype), _lazy_state(jobs[0], stride)
        self.totals, self.frontier = _totals(routines, edges.space.size)
        frontier = self.frontier
        frontier.awake, frontier.visited, frontier.removed, frontier.finished = np.zeros((4, stride // 64), np.int64)
        frontier.words = np.empty(max(stride // 64 + 1, _longest_batch(self._compiled, edges.space.size)), np.uint32)
        frontier.due = np.empty(len(frontier.words), np.int64)

        self.out_side = _side(edges, [job.out_edges for job in jobs])
        self.in_side = _side(edges, [job.in_edges for job in jobs]) if jobs[0].in_edges else self.out_side
        self.readable, self.published = Readable(), _published_fields(jobs[0], replica, stride) if replica else {}
        if replica:
            self.readable.columns = list(replica.state.values())
        stores = [job.emitted for job in jobs if job.emitted]
        self.rows = RowLists(self._compiled.emitted_fields, stores, team.size) if stores else None
        self.set_parts()
        self._prepare_log(edges.is_whole_graph)

    def set_parts(self) -> None:
        """Point at the partitions' edges, which move when they are changed."""
        compiled, jobs = self._compiled, self._jobs
        if self._replica and compiled.reads and compiled.reads.edges:
            readable, bounds = self.readable, jobs[0].partition.bounds
            readable.bounds, readable.part_count = bounds, len(bounds) - 1
            readable.parts = [
                _part(compiled.reads.edges, "out", seen, first=first)
                for seen, first in zip(self._replica.edges, bounds[:-1], strict=True)
            ]
        if not (compiled.uses_parts or compiled.columns.crossing or overrides(jobs[0].program, "along_edge")):
            self.out_side.parts = self.in_side.parts = [PartEdges()]
            return
        self.out_side.parts = self._parts("out", [job.out_edges for job in jobs])
        if jobs[0].in_edges:
            self.in_side.parts = self._parts("in", [job.in_edges for job in jobs])

    def publish_after(self, step: str) -> None:
        """Have the fields that this step may write copied to the replica."""
        written = self._jobs[0].usage.written_by[step]
        fields = [field for name, field in self.published.items() if name in written]
        self.readable.published, self.readable.published_count = fields, len(fields)
        if fields:
            self.readable.publish = reading.publish.address

    def _prepare_log(self, is_whole_graph: bool) -> None:
        """Room for the supersteps that may pass without a barrier. Python cannot join in those."""
        compiled, totals = self._compiled, self.totals
        needs_python = any(each.persistent and not each.empty_is_neutral for each in compiled.aggregators.values())
        row = np.dtype([("flags", bool, (totals.flag_bytes,)), ("values", compiled.aggregated.dtype)])
        count = min(thresholds.MOST_STEPS_AT_ONCE, max(_MOST_LOG_BYTES // row.itemsize, 1))
        if not is_whole_graph or compiled.may_change or needs_python:
            count = 1
        self.log, totals.log = np.empty((count, len(StepCounts._fields)), np.int64), np.empty(count, row)

    def _parts(self, prefix: str, all_seen: Sequence[Any]) -> list[PartEdges]:
        parts, first_edge = [], 0
        for job, seen in zip(self._jobs, all_seen, strict=True):
            first = job.partition.first - self._jobs[0].partition.first
            parts.append(_part(self._compiled.names, prefix, seen, first=first, first_edge=first_edge))
            first_edge += seen.adjacency.count
            if job.out_edges.columns:
                parts[-1].columns = column_list(job.out_edges, seen.columns)
        return parts


def _part(names: Collection[str], prefix: str, seen: ProgramEdges, **places: int) -> PartEdges:
    """With the arrays that these names need."""
    part = PartEdges(starts=seen.starts, stops=seen.stops, is_changed=seen.is_changed, **places)
    if seen.is_changed or f"{prefix}_neighbors" in names:
        part.targets = seen.targets
    if seen.weights is not None:
        part.weights, part.has_weights = seen.weights, True
        if prefix == "out" and "weighted_degree" in names:
            part.total_weights = seen.total_weights
    elif f"{prefix}_weights" in names:
        part.weights = read_only(np.ones(seen.greatest_degree))
    return part


def _published_fields(job: Job, replica: Replica, stride: int) -> dict[str, PublishedField]:
    return {
        name: PublishedField(
            source=job.host_state[name],
            target=values[replica.first :],
            item_bytes=values.strides[0],
            changed=np.zeros(stride // 64, np.int64),
        )
        for name, values in replica.state.items()
        if name in job.usage.written
    }


def _side(edges: HostEdges, all_seen: Sequence[Any]) -> Side:
    offsets = edges.offsets([seen.adjacency for seen in all_seen])
    return Side(offsets=offsets, count=int(offsets[-1]))


def _lazy_state(job: Job, stride: int) -> LazyState:
    fields = [job.program.state.fields[name] for name in job.unfilled]
    if not fields:
        return LazyState(is_filled=np.ones(stride // 64, np.uint8))
    return LazyState(
        columns=[job.host_state[name] for name in job.unfilled],
        templates=[field.filled(64) for field in fields],
        item_bytes=np.array([field.type.dtype.itemsize for field in fields]),
        count=len(fields),
        is_filled=np.zeros(stride // 64, np.uint8),
        fill_words=frontier.fill_words.address,
    )


def _totals(routines: Routines, size: int) -> tuple[Totals, HostFrontier]:
    """Also the frontier, whose tasks are fewer if their totals are large."""
    layout, combiners = routines.compiled.aggregated, routines.compiled.aggregators
    totals = Totals(count=len(combiners), merging=-1, aggregated=np.zeros(1, layout.dtype))
    totals.flag_bytes, totals.value_bytes = aggregators.flag_bytes(len(combiners)), layout.dtype.itemsize
    totals.row_bytes = -(-(totals.flag_bytes + 3 * totals.value_bytes) // 64) * 64
    most_tasks = max(_MOST_PARTIAL_BYTES // totals.row_bytes, 16)
    room = min(most_tasks, max(size // thresholds.MOST_TASK_VERTICES, 2 * frontier.WANTED_TASKS), size) + 2
    if combiners:
        totals.partials, totals.merged = (
            np.empty(room * totals.row_bytes, np.uint8),
            np.zeros(totals.row_bytes, np.uint8),
        )
        totals.aggregators = [
            Aggregator(merge=merge.address, offset=layout.offsets[name], is_persistent=each.persistent, empty=empty)
            for (name, each), merge in zip(combiners.items(), routines.merges, strict=True)
            for empty in [np.array(each.empty, each.type.dtype)]
        ]
    tasks = HostFrontier(least_task=thresholds.LEAST_TASK_VERTICES, most_task=thresholds.MOST_TASK_VERTICES)
    tasks.most_tasks, (tasks.cuts, tasks.task_starts) = most_tasks, np.empty((2, room), np.int64)
    return totals, tasks


def _longest_batch(compiled: CompiledProgram, size: int) -> int:
    """That the queue of ordered work gives out."""
    return max(thresholds.THIN_EDGES, size // batches.SCANNED_PER_TAKEN) + 1 if compiled.is_ordered else 0
