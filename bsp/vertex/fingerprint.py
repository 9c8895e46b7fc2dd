"""What tells one run from another, so that a checkpoint is resumed only by the run that wrote it.

A checkpoint is found by these digests, so that of a user's unchanged program must be the same in every release. It
covers the names and attributes of the declarations' classes; `tests/vertex/test_released.py` holds the known values.
"""

import copyreg
import zlib
from types import FunctionType
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.jit import kernel
from bsp.jit.description import ANNOTATE, Description, UndescribableError, package_of
from bsp.runtime import codec
from bsp.vertex.combiners import And, Combine, Combiner, FieldwiseCombiner, First, Max, Messages, Min, Or, Sum
from bsp.vertex.faults import explained
from bsp.vertex.program import VertexProgram, has_plan
from bsp.vertex.rng import hash_combine
from bsp.vertex.steps import steps_of
from bsp.vertex.worker import Job

# These frozen digests keep checkpoints of format 1 resumable.
# That format names a built-in operation by a digest of the bytecode that it first had, and one on records by a chain of
# such functions, a link for each field.
_OPERATIONS: dict[type, str] = {
    Sum: "1c3e3dbdc14c4af15e809549d7669f03a95222d32d2a8e65676725800485b95f"
    "f73bb2369d64dfc9beb9cc223f91e84974d7a99c1c14b4a1d74d2590247f2254",
    Min: "e83893210d8479a28ab818ec05355d7744961f3f62e8278ce3d28140c5fee325"
    "ba95d9ddee95909b921634d21326c5088026bc9402160d0719101be9bc1ccda0",
    Max: "bd53585967661e6d9a752836abd3866e33554eb110719aa90f48c89694835406"
    "88476e712f22338a328245b0791b2c3c394d74c47ec35e4c668c244c70fa7540",
    And: "6e2721f8a5614dfd39fee92a181592abd775bd06d222891329460bd8be167916"
    "47d3a0f161c7f28c2c94154b733fc9989ed92686e835bdabb9e6464b519f6f14",
    Or: "a6c8a34418a8ad47deda8fa236c213d90d5bae1e23fa9f61e75ef723d62d1cf7"
    "f311cd712bafc82403d57a3ee5443b88faeead415068f36726dd0540057a14bd",
}
_FIRST_FIELD = (
    "be062cf612703f74666b1ac59d46274a58454be1fc13a94e60af784a454ef48e"
    "a325cdf41af5496d7bd6dc036a3eec471206dcb6508dc05c1459297ffb825479"
)
_LATER_FIELD = (
    "34823f20739a7cdb4fee54022bc3f828e9507736db6c55a9d19d78caa976013f"
    "500c489d3443a9c10abad0cf70ac4e1c8069de1cbaec70a497ce96f4e3c1ec6e"
)
_SOME_ARE_ACTIVE = 0x9E3779B97F4A7C15
"""For each vertex, so that a run in which none is active differs from one in which all are."""
_LONGEST_CHAIN = 140
"""A longer one could not be described, so no checkpoint has it."""


def of_program(program: VertexProgram) -> str:
    """A digest of the program's code, declarations and parameters. `UndescribableError` if it would leave one out."""
    sent = {name: step.sends for name, step in steps_of(program).items()}
    return _ProgramDescription((program, sent) if has_plan(program) else program, _packages_of(program)).digest


def with_annotations(program: VertexProgram) -> str | None:
    """The digest by which releases up to 0.2.0 named a program's checkpoints on Python 3.14, if it had one."""
    if has_plan(program):
        return None
    try:
        return _AnnotatedDescription(program, _packages_of(program)).digest
    except UndescribableError:
        return None


def _packages_of(program: VertexProgram) -> set[str]:
    return {package_of(kind) for kind in type(program).__mro__}


class _Operation:
    """Stands for a function with this code and closure, and gets the same digest."""

    def __init__(self, code_digest: str, *closure: Any) -> None:
        self.code_digest, self.closure = bytes.fromhex(code_digest), list(closure)


# Never called. Format 1 knows the part of `bsp.to_arrow` that has this name by this code.
def _buffer(values: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.ascontiguousarray(values))


class _ProgramDescription(Description):
    """Describes combiners and `bsp.to_arrow` as format 1 does, however they are implemented."""

    def _recipe(self, value: Any) -> list[Any]:
        if not isinstance(value, Messages):
            return super()._recipe(value)
        state = {"operation": value.operation, "_empty": value._empty} if isinstance(value, Combine) else {}
        state |= {"type": value.type, "empty": value.empty}
        if isinstance(value, Combiner):
            operation = value.operation if isinstance(value, Combine | First) else _operation_of(value)
            state |= {
                "persistent": value.persistent,
                "operation": operation,
                "empty_is_neutral": value.empty_is_neutral,
            }
        return [copyreg.__newobj__, (type(value),), state, None, None]  # type: ignore[attr-defined]

    def _visit(self, value: Any, names: tuple[str, ...]) -> None:
        if not isinstance(value, _Operation):
            return super()._visit(_buffer if value is arrays._buffer else value, names)
        self._visit_class(FunctionType)
        self._note(FunctionType.__name__)
        if self._first_visit(value):
            self._hash.update(value.code_digest)
            self._visit(({}, value.closure, None, None), ())


class _AnnotatedDescription(_ProgramDescription):
    def _affects_behaviour(self, name: str, item: Any) -> bool:
        return name == ANNOTATE or super()._affects_behaviour(name, item)


def _operation_of(combiner: Combiner) -> _Operation:
    operation = _Operation(next(digest for kind, digest in _OPERATIONS.items() if isinstance(combiner, kind)))
    if not isinstance(combiner, FieldwiseCombiner) or not 0 < len(combiner.type.fields) <= _LONGEST_CHAIN:
        return operation
    chain = _Operation(_FIRST_FIELD, operation)
    for position in range(1, len(combiner.type.fields)):
        chain = _Operation(_LATER_FIELD, chain, position, operation)
    return chain


def of_partition(job: Job) -> int:
    """A checksum of the edges, the columns read, the starting state and the active vertices.

    Its sum is the same for any partition count.
    """
    edges, first = job.partition.edges, job.partition.first
    uses_weights = job.out_edges.weights is not None or job.usage.changes_graph
    weights = edges.weights.view(np.int64) if edges.weights is not None and uses_weights else None
    total = int(_edge_checksum(first, edges.offsets, edges.slots, edges.slot_numbers, weights))
    for column in job.out_edges.graph_columns.values():
        words = column.values.view(f"i{column.values.itemsize}").astype(np.int64)
        if column.texts is not None:
            words = np.array([zlib.crc32(text.encode()) for text in column.texts.objects])[words]
        total = 31 * total + int(_edge_checksum(first, edges.offsets, edges.slots, edges.slot_numbers, words))
    for position, values in enumerate(job.state.values()):
        if values.dtype.hasobject:
            with explained("in state that a checkpoint must hold"):
                values = np.array([zlib.crc32(codec.dumps(value)) for value in values], np.int64)
        if len(values):
            total += int(_row_checksum(first, position, codec.raw_bytes(values).reshape(len(values), -1)))
    if job.active is not None:
        total += int(_number_checksum(first + job.active)) + (job.partition.size * _SOME_ARE_ACTIVE)
    return total % 2**64


@kernel
def _edge_checksum(first: int, offsets: np.ndarray, slots: np.ndarray, numbers: np.ndarray, weights: Any) -> np.uint64:
    total = np.uint64(0)
    for index in range(len(offsets) - 1):
        digest = hash_combine(np.uint64(0), first + index)
        for edge in range(offsets[index], offsets[index + 1]):
            digest = hash_combine(digest, numbers[slots[edge]])
            if weights is not None:
                digest = hash_combine(digest, weights[edge])
        total += digest
    return total


@kernel
def _row_checksum(first: int, column: int, rows: np.ndarray) -> np.uint64:
    total = np.uint64(0)
    for index in range(len(rows)):
        digest = hash_combine(np.uint64(column + 1), first + index)
        for byte in rows[index]:
            digest = hash_combine(digest, byte)
        total += digest
    return total


@kernel
def _number_checksum(numbers: np.ndarray) -> np.uint64:
    total = np.uint64(0)
    for number in numbers:
        total += hash_combine(np.uint64(1), ~number)
    return total
