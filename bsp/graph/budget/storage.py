"""Where the arrays with a value for each edge live: in memory, or in mapped files if the graph is too large for that.

A kernel cannot tell the two apart, so results are the same bytes. The system reads pages in as they are used and drops
them when it needs the memory, which is quick as long as they are used in order. The files have no name, so no other
user can open them, and they go when their arrays do, or with the process, however that ends.
"""

import contextlib
import errno
import math
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any, TypeVar

import numpy as np
import pyarrow as pa

from bsp import thresholds
from bsp.errors import BspError
from bsp.graph.budget import memory
from bsp.graph.budget.cache import Cache
from bsp.graph.budget.ledger import LEAST_CHARGED_BYTES
from bsp.graph.budget.memory import Budget, spelled
from bsp.graph.building.batches import EdgeBatch
from bsp.runtime import machine
from bsp.runtime.codec import raw_bytes
from bsp.runtime.peer import Peer

T = TypeVar("T")
_ALIGNMENT, _ZEROS_AT_ONCE = 64, 1 << 20


class _Mapping(mmap.mmap):
    """A spill file in the address space. The class tells its arrays from those of any other mapping."""


class Storage:
    """For one graph on one peer."""

    def __init__(self, budget: Budget | None = None, spills: bool = False) -> None:
        self._budget, self.spills = budget, spills
        self._batch_bytes = self._written = self._filled = 0
        self._file: tuple[IO[bytes], _Mapping] | None = None

    @classmethod
    def of(cls, peer: Peer) -> "Storage":
        """In memory, within the budget of the peer's graphs if it has any."""
        return cls(peer._host_state.get(Budget))

    @property
    def budget(self) -> Budget:
        assert self._budget
        return self._budget

    def beside(self, size: float) -> "Storage":
        """For `size` bytes of edges that are made from these: on disk if these are, or if memory is running out."""
        return Storage(self._budget, self.spills or size > self._budget.room / 2) if self._budget else self

    def empty(self, count: int, kind: Any) -> np.ndarray:
        """To be filled in order, or in a few hundred places at once."""
        if not self.spills or not (size := int(count) * np.dtype(kind).itemsize):
            return np.empty(count, kind)
        with self._writing(size), tempfile.TemporaryFile(dir=self.budget.spill_dir) as file:
            _reserve(file, size)
            return np.frombuffer(_Mapping(file.fileno(), size), kind)

    def in_memory(self, shape: int | tuple[int, ...], kind: Any, purpose: str) -> np.ndarray:
        """For an array that cannot be on disk, as it is used in no order."""
        size = math.prod(shape if isinstance(shape, tuple) else [shape]) * np.dtype(kind).itemsize
        return self.made(size, purpose, lambda: np.empty(shape, kind))

    def made(self, size: float, purpose: str, make: Callable[[], T]) -> T:
        """Call `make` if there is room for the `size` bytes that it takes, and charge the arrays that it returns."""
        if not self._budget or size < LEAST_CHARGED_BYTES:
            return make()
        charge = self._budget.charge(size, purpose)
        self._budget.ledger.add(value := make())
        del charge
        return value

    def charge(self, value: Any, holder: Any = None) -> None:
        """Count these arrays against the budget, as `Ledger.add` does."""
        if self._budget:
            self._budget.ledger.add(value, holder)

    def new_cache(self) -> Cache:
        return self._budget.new_cache() if self._budget else Cache(self.charge)

    def stored(self, values: Any) -> Any:
        """A vector of NumPy's or Arrow's, or None: itself, or a read-only copy on disk."""
        if not self.spills or values is None or not len(values):
            return values
        if isinstance(values, np.ndarray):
            return (
                values
                if _is_spilled(values)
                else self._appended(raw_bytes(np.ascontiguousarray(values))).view(values.dtype)
            )
        if pa.types.is_dictionary(values.type):
            return pa.DictionaryArray.from_arrays(self.stored(values.indices), values.dictionary, safe=False)
        values = pa.concat_arrays([values])  # a slice has the buffers of the whole
        buffers = [
            buffer and pa.py_buffer(self._appended(np.frombuffer(buffer, np.uint8))) for buffer in values.buffers()
        ]
        return pa.Array.from_buffers(values.type, len(values), buffers, values.null_count)

    def stored_batch(self, batch: EdgeBatch) -> EdgeBatch:
        if not self.spills:
            return batch
        return EdgeBatch(
            *map(self.stored, batch[:4]), {name: self.stored(column) for name, column in batch.columns.items()}
        )  # type: ignore[call-arg]

    def add(self, batches: list[EdgeBatch], batch: EdgeBatch) -> None:
        """Append a batch. Once they take too much memory, it and all later ones go to disk."""
        self._batch_bytes += _size_of(batch)
        self.spills = self.spills or self._batch_bytes > thresholds.BATCHES_SHARE * self.budget.room
        batches.append(self.stored_batch(batch))

    async def plan(self, peer: Peer, vertices: int, slots: int, edge_bytes: int, id_bytes: int = 0) -> None:
        """Decide where a graph goes, together with all peers. `edge_bytes` is the size of its rows' edges."""
        needed, optional = memory.needs(vertices, slots, edge_bytes)
        # Until the edges are placed, their batches are held where the second layout will be.
        optional += 0 if self.spills else max(self._batch_bytes - edge_bytes, 0)
        needed += id_bytes - int(self.budget.working.get(peer.index, 0))
        self.budget.has_room(needed + optional)  # what is cached goes before a graph goes to disk
        least, rest, room = await self.budget.mean(peer, needed, optional, self.budget.room)
        if least > room:
            raise memory.too_little(
                "the vertices alone", self.budget.total + (least - room) * len(self.budget.neighbors), self.budget.total
            )
        self.spills = any(await peer.all_gather(least + rest > room))

    def require(self, size: float, purpose: str) -> None:
        if self._budget:
            self._budget.require(size, purpose)

    def require_disk(self, size: float) -> None:
        """Refuse unless each peer on this node can spill `size` bytes."""
        with self._writing(0):
            needed, free = size * len(self.budget.neighbors), shutil.disk_usage(self.budget.spill_dir).free
        if needed > free:
            raise self._failure(f"they need at least {spelled(needed)}, and it has {spelled(free)} free")

    def close_file(self) -> None:
        """Start another for what is kept next, so that this one can go with its arrays."""
        if self._file:
            self._file[0].close()
        self._file, self._written = None, 0

    def _appended(self, data: np.ndarray) -> np.ndarray:
        with self._writing(len(data)):
            if not self._file or self._filled + len(data) > len(self._file[1]):
                # Each mapping holds a descriptor, so the files grow with the total.
                written, size = self._written, max(len(data), thresholds.LEAST_SPILL_FILE_BYTES, self._written // 8)
                self.close_file()
                (new := tempfile.TemporaryFile(dir=self.budget.spill_dir)).truncate(size)  # noqa: SIM115
                self._file = new, _Mapping(new.fileno(), size, access=mmap.ACCESS_READ)
                self._written, self._filled = written, 0
            (file, mapping), start = self._file, self._filled
            file.seek(start)
            file.write(data.data)
            file.flush()
        self._filled, self._written = start - len(data) // -_ALIGNMENT * _ALIGNMENT, self._written + len(data)
        return np.frombuffer(mapping, np.uint8, len(data), start)

    @contextlib.contextmanager
    def _writing(self, size: int) -> Iterator[None]:
        machine.allow_more_open_files()
        try:
            yield
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise BspError(
                    f"the edges do not fit in {spelled(self.budget.total)} of memory, and their files cannot be mapped,"
                    " since those count against the limit on this process's address space. Raise `ulimit -v`"
                ) from None
            more = f", for {spelled(size)} more" if size else ""
            raise self._failure(f"{error.strerror}{more}") from None

    def _failure(self, reason: str) -> BspError:
        return BspError(
            f"the edges do not fit in {spelled(self.budget.total)} of memory, and cannot be kept in"
            f" {self.budget.spill_dir}: {reason}. Name another folder with --spill-dir"
        )


IN_MEMORY = Storage()


def _reserve(file: IO[bytes], size: int) -> None:
    """Take the disk's blocks now. If it fills up during a write to a mapping, the process is killed."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
        return
    zeros = memoryview(bytes(min(size, _ZEROS_AT_ONCE)))
    for start in range(0, size, len(zeros)):
        file.write(zeros[: size - start])
    file.flush()


def _is_spilled(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), _Mapping)


def _size_of(batch: EdgeBatch) -> int:
    return sum(
        values.nbytes
        for values in (*batch[:4], *(getattr(c, "indices", c) for c in batch.columns.values()))
        if values is not None
    )
