"""What tells one run from another, so that a checkpoint is resumed only by the run that wrote it."""

import copyreg
import functools
import sys
import zlib
from collections.abc import Iterator
from types import GetSetDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from bsp.jit import kernel
from bsp.jit.reach import Reach, is_builtin
from bsp.runtime import codec
from bsp.vertex.chance import absorb
from bsp.vertex.faults import explained
from bsp.vertex.program import VertexProgram
from bsp.vertex.worker import Job


def of_program(program: VertexProgram) -> str:
    """A digest of the program's code, declarations and parameters. `UndescribableError` if it would leave one out."""
    try:
        return _Description(program, {_package(kind) for kind in type(program).__mro__}).digest
    except RecursionError:
        raise UndescribableError("a value that contains itself") from None


class UndescribableError(Exception):
    """Names a value, such as an open file, that cannot be compared with one in another process."""


class _Description(Reach):
    """Goes beyond what can be compiled, since an interpreted program or a master step may use any object."""

    def __init__(self, root: Any, own_packages: set[str]) -> None:
        self._own_packages = own_packages
        self._visited: list[Any] = []
        """Keeps temporary objects alive, as they are recognised by address."""
        super().__init__(root)

    def _visit(self, value: Any, names: tuple[str, ...]) -> None:
        if isinstance(value, type):
            self._visit_class(value)
            return
        self._visit_class(type(value))
        if isinstance(value, set | frozenset):
            self._note(sorted(_Description(item, self._own_packages).digest for item in value))
        elif isinstance(value, MethodType):
            self._visit((value.__func__, value.__self__), names)
        elif isinstance(value, functools.cached_property):
            self._visit(value.func, names)
        else:
            if isinstance(value, ModuleType):
                self._note(value.__name__)
            super()._visit(value, names)
            if not self.complete:
                self.complete = True
                self._visit_object(value, names)

    def _visit_class(self, kind: type) -> None:
        """A library's class is known by its name. Of a user's, all that it defines counts."""
        if not self._first_visit(kind):
            return
        self._note(kind.__qualname__)
        if self._is_from_a_library(kind):
            self._note(kind.__module__)
        else:
            defined = {name: item for name, item in vars(kind).items() if _affects_behaviour(name, item)}
            self._visit((kind.__bases__, defined), ())

    def _visit_object(self, value: Any, names: tuple[str, ...]) -> None:
        """Describe an object by what `copy` would make it from."""
        self._visited.append(value)
        if not self._first_visit(id(value)):
            return
        if hasattr(value, "__wrapped__"):
            self._visit(value.__wrapped__, names)
            return
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            raise UndescribableError(f"a {type(value).__name__}") from None
        self._visit([list(part) if isinstance(part, Iterator) else part for part in recipe], names)

    def _is_from_a_library(self, kind: type) -> bool:
        installed = "site-packages" in (getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
        return is_builtin(kind) or _package(kind) == "bsp" or (installed and _package(kind) not in self._own_packages)


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _affects_behaviour(name: str, item: Any) -> bool:
    """False for Python's own records in a class, such as `__doc__` and `__dataclass_fields__`."""
    if name == "_abc_impl" or isinstance(item, GetSetDescriptorType):
        return False
    return callable(item) or not name.startswith("__")


def of_partition(job: Job) -> int:
    """A checksum of the edges and the starting state. Its sum over all partitions is the same for any count of them."""
    edges, first = job.partition.edges, job.partition.first
    weights = edges.weights.view(np.int64) if job.weighted and edges.weights is not None else None
    total = int(_edge_checksum(first, edges.offsets, edges.slots, edges.slot_numbers, weights))
    for position, values in enumerate(job.state.values()):
        if values.dtype.hasobject:
            with explained("in state that a checkpoint must hold"):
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
