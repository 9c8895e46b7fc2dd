"""The peers' side of a vertex program, which is itself a peer program. `coordinator` is the driver's side.

For each command the worker runs the active vertices and sends their messages. The peer then reports at the barrier,
where it gets the next command and the other peers' messages, and the worker delivers those.
"""

import time
from typing import NamedTuple

import pyarrow as pa

from bsp.graph.partition import GraphPeer
from bsp.io.writing.locations import Location
from bsp.vertex import checkpoints, state
from bsp.vertex.commands import SuperstepCommand
from bsp.vertex.compiled.program import needs_in_edges
from bsp.vertex.interpreted import InterpretedWorker
from bsp.vertex.program import VertexProgram, is_ordered
from bsp.vertex.stats import PeerStats, StepCounts
from bsp.vertex.worker import Job, Worker

_HEARTBEAT_SECONDS = 0.2
"""A peer that skips barriers still reports this often, so that progress is shown."""


class Mode(NamedTuple):
    interpreted: bool
    weighted: bool


async def run_supersteps(
    peer: GraphPeer, program: VertexProgram, mode: Mode, start: dict[str, pa.Array], checkpoint_dir: Location | None
) -> dict[str, pa.Array]:
    partition = peer.partition
    in_edges = await partition.in_edges() if mode.interpreted or needs_in_edges(program) else None
    job = Job(program, partition, in_edges, mode.weighted, await state.initial(partition, program, start))
    worker = InterpretedWorker(peer, job) if mode.interpreted else _compiled_worker(peer, job)

    if checkpoint_dir:
        await checkpoints.restore(peer, job, worker, checkpoint_dir)
    _, reply = await peer.consult(None)
    while reply is not None:
        command = SuperstepCommand(*reply)
        if checkpoint_dir and command.save_to:
            checkpoints.save(peer, job, worker, checkpoint_dir._replace(path=command.save_to))
            _, reply = await peer.consult(None)
        else:
            inbox, reply = await peer.consult(list(_advance(peer, worker, command)))
            worker.deliver(inbox)
            inbox.clear()  # or it would pin the senders' buffers through the next superstep
    del worker
    return await state.final(partition, program, job.state)


def _compiled_worker(peer: GraphPeer, job: Job) -> Worker:
    # These import Numba, which the driver has no use for.
    from bsp.vertex.compiled.ordered.worker import OrderedWorker
    from bsp.vertex.compiled.worker import CompiledWorker

    return OrderedWorker(peer, job) if is_ordered(job.program) else CompiledWorker(peer, job)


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
                *counts, stats.contributions, earlier, stats.backlog, peer.bytes_posted, seconds, list(busy)
            )
        for column, count in zip(earlier, counts, strict=True):
            column.append(count)
        command = command._replace(superstep=command.superstep + steps, max_local_steps=command.max_local_steps - steps)
        worker.deliver([])
