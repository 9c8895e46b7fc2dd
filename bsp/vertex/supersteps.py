"""The peers' side of a vertex program, which is itself a peer program. `coordinator` is the driver's side.

For each command the worker runs the active vertices and sends their messages. The peer then reports at the barrier,
where it gets the next command and the other peers' messages, and the worker delivers those. If the program may
change the graph, a second barrier follows, at which the changes are made.
"""

import math
import time
import typing
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bsp.graph.partition import GraphPeer, Partition
from bsp.io.writing.locations import Location
from bsp.vertex import changes, checkpoints, state
from bsp.vertex.combiners import Combiner
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.edges import CHANGED_EDGE_BYTES, ProgramEdges
from bsp.vertex.interpreted import InterpretedWorker
from bsp.vertex.outcomes import FinalEdges, final_edges
from bsp.vertex.program import VertexProgram, edge_fields, is_ordered
from bsp.vertex.stats import PeerStats, StepCounts
from bsp.vertex.usage import Usage
from bsp.vertex.worker import ChangingWorker, Job, Worker

_INTERPRETED_VERTEX_BYTES = 200
_HEARTBEAT_SECONDS = 0.2
"""A peer that skips barriers still reports this often, so that progress is shown."""


class Mode(NamedTuple):
    interpreted: bool
    weighted: bool


Arguments = tuple[VertexProgram, Mode, dict[str, Any], Location | None]


async def run_supersteps(peer: GraphPeer, *arguments: *Arguments) -> dict[str, pa.Array]:
    """The result's columns."""
    job = await _run(peer, *arguments)
    return await state.final(job.partition, job.program, job.state)


async def run_with_edges(peer: GraphPeer, *arguments: *Arguments) -> tuple[dict[str, pa.Array], FinalEdges]:
    """The same, for a program that has edge state or may change the graph."""
    job = await _run(peer, *arguments)
    return await state.final(job.partition, job.program, job.state), await final_edges(peer, job)


async def _job(peer: GraphPeer, program: VertexProgram, mode: Mode, start: dict[str, Any]) -> Job:
    partition, usage = peer.partition, Usage(program, mode.interpreted)
    # Plain Python may find a column by `getattr`.
    names = [
        name for name in partition.edges.columns if usage.reads_columns and (name in usage.names or mode.interpreted)
    ]
    _require_memory(partition, program, usage, mode.interpreted)
    out_edges = ProgramEdges(partition.edges, mode.weighted, names, edge_fields(program))
    in_edges = ProgramEdges(await partition.in_edges(), mode.weighted, names, {}) if usage.needs_in_edges else None
    removed = np.zeros(partition.num_vertices * usage.changes_graph, bool)
    return Job(program, partition, usage, out_edges, in_edges, await state.initial(partition, program, start), removed)


def _require_memory(partition: Partition, program: VertexProgram, usage: Usage, interpreted: bool) -> None:
    """For what a run holds throughout, beyond a few numbers for each vertex. Listed messages are counted when sent."""
    edges, kind = partition.edges.count, program.message.type
    fields = program.state.fields.values(), edge_fields(program).values()
    state, edge_state = (sum(field.type.dtype.itemsize * math.prod(field.shape) for field in some) for some in fields)
    combined = isinstance(program.message, Combiner) * kind.dtype.itemsize * abs(getattr(kind, "size", 1))
    needs = {
        "the vertices' state": max(state - 16, 0) * partition.size,
        "the messages": max(combined - 8, 0) * (partition.size + 2 * len(partition.edges.slot_numbers)),
        # The table that comes back has each edge's ends, weight and origin too.
        "the edge state": (edge_state + 40) * edges * bool(edge_state),
        "changing the graph": CHANGED_EDGE_BYTES * edges * usage.changes_graph * (1 + usage.needs_in_edges / 2),
        "running interpreted": _INTERPRETED_VERTEX_BYTES * partition.size * interpreted,
    }
    if any(needs.values()):
        partition.require_memory(sum(needs.values()), max(needs, key=lambda purpose: needs[purpose]))


async def _run(
    peer: GraphPeer, program: VertexProgram, mode: Mode, start: dict[str, Any], checkpoint_dir: Location | None
) -> Job:
    job = await _job(peer, program, mode, start)
    worker = InterpretedWorker(peer, job) if mode.interpreted else _compiled_worker(peer, job)
    changing = typing.cast(ChangingWorker, worker) if job.usage.changes_graph else None
    if checkpoint_dir:
        await checkpoints.restore(peer, job, worker, checkpoint_dir)
        if changing:
            changing.edges_changed()
    _, reply = await peer.consult(None)
    while reply is not None:
        command = SuperstepCommand(*reply)
        if checkpoint_dir and command.save_to:
            checkpoints.save(peer, job, worker, checkpoint_dir._replace(path=command.save_to))
            _, reply = await peer.consult(None)
        else:
            command = command._replace(max_local_steps=0) if changing else command
            inbox, reply = await peer.consult(list(_advance(peer, worker, command)))
            worker.deliver(inbox)
            inbox.clear()  # or it would pin the senders' buffers through the next superstep
            if changing and await changes.apply(peer, job, changing.take_changes()):
                changing.edges_changed()
    peer._host_state.clear()
    return job


def _compiled_worker(peer: GraphPeer, job: Job) -> Worker:
    # These import Numba, which the driver has no use for.
    from bsp.vertex.compiled.ordered.worker import OrderedWorker
    from bsp.vertex.compiled.worker import CompiledWorker

    return (
        OrderedWorker(peer, job)
        if is_ordered(job.program) and not job.usage.changes_graph
        else CompiledWorker(peer, job)
    )


def _advance(peer: GraphPeer, worker: Worker, command: SuperstepCommand) -> PeerStats:
    """Run one superstep; or, if the command allows it, as many as concern no other peer."""
    earlier: list[list[int]] = [[] for _ in StepCounts._fields]
    started = time.perf_counter()
    while True:
        stats = worker.compute(command)
        busy = worker.send_messages() | ({peer.index} if stats.voted < stats.active else set())
        for column, more in zip(earlier, stats.earlier_steps, strict=True):
            column += more
        counts = stats.active, stats.voted, stats.messages
        steps, seconds = stats.supersteps, time.perf_counter() - started
        if steps > command.max_local_steps or busy != {peer.index} or peer.bytes_posted or seconds > _HEARTBEAT_SECONDS:
            return PeerStats(
                *counts,
                stats.contributions,
                earlier,
                stats.backlog,
                worker.paths,
                peer.bytes_posted,
                seconds,
                list(busy),
            )
        for column, count in zip(earlier, counts, strict=True):
            column.append(count)
        command = command._replace(superstep=command.superstep + steps, max_local_steps=command.max_local_steps - steps)
        worker.deliver([])
