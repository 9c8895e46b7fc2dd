"""What tells one run from another, so that a checkpoint is resumed only by the run that wrote it."""

import inspect
import zlib
from types import FunctionType
from typing import Any

import numpy as np

from bsp.jit import kernel
from bsp.jit.reach import Reach
from bsp.runtime import codec
from bsp.vertex.chance import absorb
from bsp.vertex.program import VertexProgram
from bsp.vertex.worker import Job


def of_program(program: VertexProgram) -> str:
    """A digest of the program's code, declarations and parameters."""
    hidden = {"state", "shared", "message", "aggregators", "output"}
    names = [name for name in dir(program) if not name.startswith("__") and name not in hidden]
    static = {name: inspect.getattr_static(program, name) for name in names}
    own = {n: item if isinstance(item, FunctionType | property) else getattr(program, n) for n, item in static.items()}
    combiners = {"": program.message, **program.aggregators.combiners}
    declared = [
        {name: (field.type.dtype, field.initial) for name, field in fields.items()}
        for fields in (program.state.fields, program.shared.fields)
    ]
    combining = {
        name: (type(c).__name__, c.type.dtype, c.empty, getattr(c, "operation", None), getattr(c, "persistent", None))
        for name, c in combiners.items()
    }
    return Reach((own, declared, combining)).digest


def of_partition(job: Job) -> int:
    """A checksum of the edges and the starting state. Its sum over all partitions is the same for any count of them."""
    edges, first = job.partition.edges, job.partition.first
    weights = edges.weights.view(np.int64) if job.weighted and edges.weights is not None else None
    total = int(_edge_checksum(first, edges.offsets, edges.slots, edges.slot_numbers, weights))
    for position, values in enumerate(job.state.values()):
        if values.dtype.hasobject:
            values = np.array([zlib.crc32(codec.dumps(value)) for value in values], np.int64)
        if len(values):
            total += int(_row_checksum(first, position, codec.raw_bytes(values).reshape(len(values), -1)))
    return total % 2**64


@kernel
def _edge_checksum(first: int, offsets: np.ndarray, slots: np.ndarray, numbers: np.ndarray, weights: Any) -> np.uint64:
    total = np.uint64(0)
    for index in range(len(offsets) - 1):
        digest = absorb(np.uint64(0), first + index)
        for edge in range(offsets[index], offsets[index + 1]):
            digest = absorb(digest, numbers[slots[edge]])
            if weights is not None:
                digest = absorb(digest, weights[edge])
        total += digest
    return total


@kernel
def _row_checksum(first: int, column: int, rows: np.ndarray) -> np.uint64:
    total = np.uint64(0)
    for index in range(len(rows)):
        digest = absorb(np.uint64(column + 1), first + index)
        for byte in rows[index]:
            digest = absorb(digest, byte)
        total += digest
    return total
