"""The peers' side of a vertex program, which is itself a peer program. `coordinator` is the driver's side.

Each peer prepares its partition, and then they join: one coroutine on each host runs the supersteps for all its
partitions. For each command its worker runs the active vertices and delivers their messages. The host then reports at
the barrier, where it gets the next command and the other hosts' messages. If the program may change the graph, a second
barrier follows, at which the changes are made. At the end each peer makes its own rows of the result.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.graph.partition import GraphPeer, Partition
from bsp.io.writing.locations import Location
from bsp.runtime.copying import private_copy
from bsp.runtime.host import HostPeer
from bsp.vertex import changes, checkpoints, state
from bsp.vertex.combiners import Combiner
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.edges import CHANGED_EDGE_BYTES, ProgramEdges
from bsp.vertex.emitted import EmittedRows, SortedRows
from bsp.vertex.interpreted import InterpretedWorker
from bsp.vertex.outcomes import FinalEdges, final_edges
from bsp.vertex.program import VertexProgram, edge_fields, emitted_fields, overrides
from bsp.vertex.replicas import Replica
from bsp.vertex.usage import Usage
from bsp.vertex.worker import Job, Snapshot, Worker

_INTERPRETED_VERTEX_BYTES = 200
_EDGE_ROW_BYTES = 40
"""The table of edge state that comes back has each edge's ends, weight and origin too."""
_FEW_ROWS = 1 << 14
"""They are made sooner on one thread than on several."""


class Mode(NamedTuple):
    interpreted: bool
    weighted: bool


class RunOutcome(NamedTuple):
    """What a run leaves on a peer, if that is more than a row for each vertex."""

    vertices: pa.RecordBatch
    edges: FinalEdges | None
    emitted: SortedRows | None


class RunSettings(NamedTuple):
    program: VertexProgram
    usage: Usage
    mode: Mode
    checkpoint_dir: Location | None
    only_visited: bool
    has_edges: bool
    """Whether the program has edge state or may change the graph."""
    sparse_starts: list[tuple[str, str]]
    """Each field that starts from a table with rows for only some vertices, and its column there."""


Active: TypeAlias = np.ndarray | pa.Array | None
"""The ascending numbers of the vertices that run first; or this partition's column, which has a value for each."""


def starts_briefly(settings: RunSettings, start: Mapping[str, Any], graph_size: int) -> bool:
    """Whether the peers have next to nothing to prepare. The size is that of the vertices and the edges together."""
    usage, has_arrays = settings.usage, any(field.shape for field in settings.program.state.fields.values())
    needs_work = start or has_arrays or settings.has_edges or usage.needs_in_edges or usage.reads_columns
    return not settings.checkpoint_dir and (graph_size < _FEW_ROWS or not needs_work)


async def run_supersteps(
    peer: GraphPeer, settings: RunSettings, start: dict[str, Any], active: Active, *tables: pa.RecordBatch
) -> dict[str, pa.Array]:
    """The result's columns, with `id`."""
    return await _rows(*await _run(peer, settings, start, active, *tables))


async def run_to_outcome(
    peer: GraphPeer, settings: RunSettings, start: dict[str, Any], active: Active, *tables: pa.RecordBatch
) -> RunOutcome:
    """The same, for a program that has edge state, may change the graph or emits rows."""
    job, visited = await _run(peer, settings, start, active, *tables)
    columns = await _rows(job, visited)
    edges = await final_edges(peer, job) if settings.has_edges else None
    return RunOutcome(
        pa.RecordBatch.from_arrays(list(columns.values()), list(columns)),
        edges,
        job.emitted.sorted() if job.emitted else None,
    )


async def _run(
    peer: GraphPeer, settings: RunSettings, start: dict[str, Any], active: Active, *tables: pa.RecordBatch
) -> tuple[Job, np.ndarray | None]:
    """Also returns the host's vertices that have run, if only their rows are wanted."""
    job = await _job(peer, settings, start, active, *tables)
    snapshot = await checkpoints.restore(peer, job, settings.checkpoint_dir) if settings.checkpoint_dir else None
    visited = await peer._jointly(functools.partial(_run_on_host, settings), (job, snapshot))
    peer._run_state.clear()
    return job, visited


async def _run_on_host(
    settings: RunSettings, host: HostPeer, prepared: Sequence[tuple[Job, Snapshot | None]]
) -> np.ndarray | None:
    jobs, snapshots = [job for job, _ in prepared], [snapshot for _, snapshot in prepared if snapshot]
    replica = await Replica.build(host, jobs, settings.mode.weighted) if settings.usage.reads else None
    worker = (InterpretedWorker if settings.mode.interpreted else _compiled_worker)(host, jobs, replica)
    out_edges = replica.edges if replica else [job.out_edges for job in jobs]
    if snapshots:
        worker.restore(snapshots)
    _, reply = await host.consult(None)
    while reply is not None:
        command = SuperstepCommand(*reply)
        if settings.checkpoint_dir and command.save_to:
            _save(host, jobs, worker, settings.checkpoint_dir._replace(path=command.save_to))
            _, reply = await host.consult(None)
            continue
        stats, size = worker.run(command), 0
        if replica and host.count > 1:
            replica.send(worker.take_published())
            size, replica.unreported_bytes = replica.unreported_bytes, 0
        inbox, reply = await host.consult(list(stats._replace(bytes=size + host.bytes_posted)))
        worker.deliver(replica.receive(inbox) if replica else inbox)
        inbox.clear()  # or it would pin the senders' buffers through the next superstep
        if settings.usage.changes_graph and await changes.apply(host, jobs, out_edges, worker.take_changes()):
            worker.edges_changed()
    has_outcome = settings.has_edges or jobs[0].emitted
    if settings.only_visited:
        visited = jobs[0].partition.first + worker.visited()
        host.rest_is_brief = len(visited) < _FEW_ROWS and not has_outcome
        return visited
    worker.fill_state()
    has_work = overrides(settings.program, "output") or any(
        f.type.is_id for f in settings.program.state.fields.values()
    )
    is_large = sum(job.partition.size for job in jobs) >= _FEW_ROWS
    host.rest_is_brief = not (has_outcome or (has_work and is_large))
    return None


def _compiled_worker(host: HostPeer, jobs: Sequence[Job], replica: Replica | None) -> Worker:
    from bsp.vertex.compiled.worker import CompiledWorker  # It imports Numba, which the driver has no use for.

    return CompiledWorker(host, jobs, replica)


def _save(host: HostPeer, jobs: Sequence[Job], worker: Worker, checkpoint: Location) -> None:
    parts = zip(host.layout.peers_of(host.index), jobs, worker.snapshots(), strict=True)
    host.threads.run([functools.partial(checkpoints.save, *part, checkpoint) for part in parts], is_step=False)


async def _rows(job: Job, visited: np.ndarray | None) -> dict[str, pa.Array]:
    partition, ids, rows = job.partition, job.partition.ids, job.state
    if visited is not None:
        own = _own(partition, visited)
        ids, rows = arrays.take(ids, own), {name: values[own] for name, values in rows.items()}
    return {"id": ids, **await state.final(partition, job.program, rows, len(ids))}


def _own(partition: Partition, numbers: np.ndarray) -> np.ndarray:
    """The local indices of those of these ascending numbers that are here."""
    low, high = numbers.searchsorted((partition.first, partition.first + partition.size))
    return numbers[low:high] - partition.first


async def _job(
    peer: GraphPeer, settings: RunSettings, start: dict[str, Any], active: Active, *tables: pa.RecordBatch
) -> Job:
    partition, (program, usage, mode, checkpoint_dir, *_) = peer.partition, settings
    if mode.interpreted:  # which may change `self`, and inline the peers share their arguments
        program = private_copy(program)
    # Plain Python may find a column by `getattr`.
    names = [
        name for name in partition.edges.columns if usage.reads_columns and (name in usage.names or mode.interpreted)
    ]
    _require_memory(partition, program, usage, mode.interpreted)
    out_edges = ProgramEdges(partition.edges, mode.weighted, names, edge_fields(program))
    in_edges = ProgramEdges(await partition.in_edges(), mode.weighted, names, {}) if usage.needs_in_edges else None

    # A checkpoint's name is made from the whole state, so only a run without any can leave some of it unwritten.
    fields, is_lazy = program.state.fields, not (mode.interpreted or checkpoint_dir)
    filled = {*start, *(usage.reads.fields if usage.reads else ())}
    unfilled = tuple(name for name, field in fields.items() if is_lazy and not field.shape and name not in filled)
    first, end = (int(partition.bounds[at]) for at in (peer._host_peers.start, peer._host_peers.stop))
    if (shared := peer._run_state.get(Job)) is None:
        removed = np.zeros(partition.num_vertices if usage.changes_graph else 0, bool)
        shared = peer._run_state.setdefault(Job, (state.of_host(program, end - first, unfilled), removed))
    host_state, removed = shared
    own = {name: values[partition.first - first :][: partition.size] for name, values in host_state.items()}
    await state.initialise(partition, {name: fields[name] for name in fields if name not in unfilled}, start, own)
    late_starts = {}
    for (name, column), table in zip(settings.sparse_starts, tables, strict=True):
        indices, values = await state.sparse_start(partition, name, fields[name], table, column)
        if name in unfilled:
            late_starts[name] = indices, values
        else:
            own[name][indices] = values

    if active is not None:
        active = _own(partition, active) if isinstance(active, np.ndarray) else np.flatnonzero(arrays.presence(active))
    columns = emitted_fields(program)
    rows = None if columns is None else EmittedRows(partition, columns)
    return Job(
        program, partition, usage, out_edges, in_edges, own, host_state, unfilled, late_starts, removed, active, rows
    )


def _require_memory(partition: Partition, program: VertexProgram, usage: Usage, interpreted: bool) -> None:
    """For what a run holds throughout, beyond a few numbers for each vertex. Listed messages are counted when sent."""
    edges, kinds = (
        partition.edges.count,
        {step.sends.type for step in usage.steps.values() if isinstance(step.sends, Combiner)},
    )
    fields = program.state.fields.values(), edge_fields(program).values()
    state, edge_state = (sum(field.type.dtype.itemsize * math.prod(field.shape) for field in some) for some in fields)
    combined = sum(kind.dtype.itemsize * getattr(kind, "size", 1) for kind in kinds)
    needs: dict[str, float] = {
        "the vertices' state": max(state - 16, 0) * partition.size,
        "the messages": max(combined - 8, 0) * (partition.size + 2 * len(partition.edges.slot_numbers)),
    }
    if edge_state:
        needs["the edge state"] = (edge_state + _EDGE_ROW_BYTES) * edges
    if usage.changes_graph:
        needs["changing the graph"] = CHANGED_EDGE_BYTES * edges * (1.5 if usage.needs_in_edges else 1)
    if interpreted:
        needs["running interpreted"] = _INTERPRETED_VERTEX_BYTES * partition.size
    if any(needs.values()):
        partition.require_memory(sum(needs.values()), max(needs, key=lambda purpose: needs[purpose]))
