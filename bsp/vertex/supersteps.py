"""The vertex engine, as a peer program."""

import time
from typing import Any, NamedTuple

import pyarrow as pa

from bsp.io.writing.places import Place
from bsp.runtime.peer import Peer
from bsp.vertex import checkpoints, state
from bsp.vertex.compiled.specialisation import needs_in_edges
from bsp.vertex.interpreted import InterpretedWorker
from bsp.vertex.orders import Order
from bsp.vertex.program import VertexProgram
from bsp.vertex.worker import Job, Worker

_LONGEST_SILENCE_SECONDS = 0.2


class Mode(NamedTuple):
    interpreted: bool
    weighted: bool


async def run_supersteps(
    peer: Peer, program: VertexProgram, mode: Mode, start: dict[str, pa.Array], checkpoint_dir: Place | None
) -> dict[str, pa.Array]:
    partition = peer.partition
    in_edges = await partition.in_edges() if mode.interpreted or needs_in_edges(program) else None
    job = Job(program, partition, in_edges, mode.weighted, await state.initial(partition, program, start))
    worker = InterpretedWorker(peer, job) if mode.interpreted else _compiled_worker(peer, job)

    reply = (
        await checkpoints.restore(peer, job, worker, checkpoint_dir)
        if checkpoint_dir
        else (await peer.consult(None))[1]
    )
    while reply is not None:
        order = Order(*reply)
        if checkpoint_dir and order.save_to:
            checkpoints.save(peer, job, worker, checkpoint_dir._replace(path=order.save_to))
            _, reply = await peer.consult(None)
        else:
            inbox, reply = await peer.consult(_advance(peer, worker, order))
            worker.deliver(inbox)
            inbox.clear()  # or it would pin the senders' buffers through the next superstep
    del worker
    return await state.final(partition, program, job.state)


def _compiled_worker(peer: Peer, job: Job) -> Worker:
    from bsp.vertex.compiled.worker import CompiledWorker  # imports Numba, which the driver has no use for

    return CompiledWorker(peer, job)


def _advance(peer: Peer, worker: Worker, order: Order) -> list[list[Any]]:
    """Run one superstep, or more while they concern no other peer. Returns the tally, and who has work next.

    They are lists, which are quicker than tuples to encode.
    """
    lead_in: list[int] = []
    started = time.perf_counter()
    while True:
        tally = worker.compute(order)
        busy = worker.post() | ({peer.index} if tally.voted < tally.active else set())
        lead_in += tally.lead_in
        steps, seconds = len(tally.lead_in) // 3 + 1, time.perf_counter() - started
        if steps > order.run_ahead or busy != {peer.index} or peer.bytes_posted or seconds > _LONGEST_SILENCE_SECONDS:
            return [[*tally[:4], lead_in, peer.bytes_posted, seconds], list(busy)]
        lead_in += tally[:3]
        order = order._replace(superstep=order.superstep + steps, run_ahead=order.run_ahead - steps)
        worker.deliver([])
