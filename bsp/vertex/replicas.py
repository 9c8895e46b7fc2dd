"""What `v.read` sees on one host: the whole graph's vertices as of the last barrier.

Only the fields that the program reads are copied, and a host that has the whole graph copies only those that it also
writes. The other hosts get the rows that have changed, with the superstep's messages. Their edges are copied once, if
the program reads any, and `changes` then keeps the copies current.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bsp.graph import arrays
from bsp.graph.edges.adjacency import Adjacency
from bsp.runtime.host import HostPeer
from bsp.vertex.edges import PackedEdges, ProgramEdges
from bsp.vertex.faults import explained
from bsp.vertex.fields import Field
from bsp.vertex.worker import Job

_EDGE_BYTES, _WEIGHT_BYTES, _VERTEX_BYTES = 12, 8, 16
"""Of another host's edges: a slot and a target for each edge, and an offset and a slot's number for each vertex."""


class Replica:
    def __init__(self, host: HostPeer, jobs: Sequence[Job]) -> None:
        job, reads = jobs[0], jobs[0].usage.reads
        assert reads
        self._host, self._jobs, self._reads = host, jobs, reads
        self.first = job.partition.first
        """The number of the host's first vertex."""
        self._size = sum(each.partition.size for each in jobs)
        self.state: dict[str, np.ndarray] = {}
        """A row for each of the graph's vertices."""
        self.edges = [each.out_edges for each in jobs]
        """Those of all partitions, if the program reads any."""
        self.unreported_bytes = 0

    @classmethod
    async def build(cls, host: HostPeer, jobs: Sequence[Job], weighted: bool) -> "Replica":
        replica = cls(host, jobs)
        await replica._require_memory()
        await replica._copy_state()
        if replica._reads.edges and host.count > 1:
            await replica._copy_edges(weighted)
        return replica

    def send(self, changed: Mapping[str, np.ndarray]) -> None:
        """Tell the other hosts of these rows of each field, which are counted from this host's first vertex."""
        if notice := self._notice(changed):
            with explained("in state that another host must read"):
                for other in range(self._host.count):
                    if other != self._host.index:
                        self._host._give(other, notice)

    def receive(self, inbox: list[Any]) -> list[Any]:
        """Take in what the other hosts have sent by `send`. Returns the rest."""
        for notice in inbox:
            if isinstance(notice, dict):
                self._apply(notice)
        return [batch for batch in inbox if not isinstance(batch, dict)]

    def _notice(self, changed: Mapping[str, np.ndarray]) -> dict[str, Any]:
        return {
            name: [self.first, arrays.packed_indices(rows, self._size), self.state[name][self.first :][rows]]
            for name, rows in changed.items()
            if len(rows)
        }

    def _apply(self, notice: Mapping[str, Any]) -> None:
        for name, (first, rows, values) in notice.items():
            self.state[name][first:][arrays.unpacked_indices(rows)] = values

    async def _require_memory(self) -> None:
        job = self._jobs[0]
        size = sum(values.nbytes for values in job.host_state.values())
        for name in self._copied_fields():
            field = job.program.state.fields[name]
            size += job.partition.num_vertices * field.type.dtype.itemsize * math.prod(field.shape)
        if self._reads.edges and self._host.count > 1:
            own = sum(each.partition.edges.count for each in self._jobs)
            edge_bytes = _EDGE_BYTES + _WEIGHT_BYTES * self._needs_weights if self._needs_lists else 0
            size += (await self._host.total(own) - own) * edge_bytes + _VERTEX_BYTES * job.partition.num_vertices
        job.partition.require_memory(size / len(self._jobs), "what v.read sees of other vertices")

    def _copied_fields(self) -> list[str]:
        usage = self._jobs[0].usage
        return [name for name in self._reads.fields if self._host.count > 1 or name in usage.written]

    async def _copy_state(self) -> None:
        """Only the rows that do not have their declared values cross the network."""
        job, started = self._jobs[0], {}
        self.state = {name: job.host_state[name] for name in self._reads.fields}
        for name in self._copied_fields():
            field, own = job.program.state.fields[name], job.host_state[name]
            if self._host.count == 1:
                self.state[name] = copy.deepcopy(own)
                continue
            self.state[name] = field.filled(job.partition.num_vertices)
            self.state[name][self.first :][: len(own)] = copy.deepcopy(own) if field.type.is_object else own
            started[name] = _rows_unlike(field, own)
        if started:
            notice = self._notice(started)
            for theirs in await self._gather(notice, [item for _, *items in notice.values() for item in items]):
                if theirs is not notice:
                    self._apply(theirs)

    async def _copy_edges(self, weighted: bool) -> None:
        own = [self._to_send(each.out_edges) for each in self._jobs]
        by_host = await self._gather(own, [array for rows, _ in own for array in rows if array is not None])
        self.edges = []
        for parts in by_host:
            if parts is own:
                self.edges += (each.out_edges for each in self._jobs)
            else:
                self.edges += (self._received(rows, changed, weighted) for rows, changed in parts)

    async def _gather(self, value: Any, its_arrays: Sequence[np.ndarray]) -> list[Any]:
        self.unreported_bytes += sum(array.nbytes for array in its_arrays) * (self._host.count - 1)
        with explained("in state that another host must read"):
            return await self._host.all_gather(value)

    @property
    def _needs_lists(self) -> bool:
        """Or else only the degrees."""
        return self._reads.edges != {"out_degree"} or self._jobs[0].usage.changes_graph

    @property
    def _needs_weights(self) -> bool:
        return "out_weights" in self._reads.edges and self._jobs[0].partition.edges.weights is not None

    def _to_send(self, edges: ProgramEdges) -> tuple[tuple[Any, ...], Any]:
        """The graph's own rows; and the changed ones, if the run has resumed with any."""
        rows, weights = edges.adjacency, edges.adjacency.weights if self._needs_weights else None
        lists = (rows.slots, weights, rows.slot_numbers) if self._needs_lists else (None, None, None)
        return (rows.offsets, *lists), edges.packed()[:2] if edges.is_changed else None

    def _received(self, rows: Sequence[Any], changed: Any, weighted: bool) -> ProgramEdges:
        offsets, slots, weights, numbers = rows
        no_routes = np.empty(0, np.int64)
        adjacency = Adjacency(offsets, slots, weights, numbers, no_routes, [], _is_checked=not self._needs_lists)
        edges = ProgramEdges(adjacency, weighted, (), {})
        if changed:
            degrees, own = changed
            edges.restore(PackedEdges(degrees, own, {}))
        return edges


def _rows_unlike(field: Field, values: np.ndarray) -> np.ndarray:
    """Those that may differ from the declared value. Bytes are compared, since -0.0 equals 0.0."""
    if field.type.is_object or not len(values):
        return np.arange(len(values))
    rows, declared = (some.reshape(len(some), -1).view(np.uint8) for some in (values, field.filled(1)))
    return np.flatnonzero((rows != declared).any(axis=1))
