"""The orders of a run, kept so that it can be replayed without calling the user's `master` or combiners again."""

import io
import tempfile
import weakref

from bsp.runtime import codec
from bsp.vertex.orders import Order

_BYTES_IN_MEMORY = 8 << 20
"""A master may share large arrays in each of many supersteps. Beyond this size the log moves to an unnamed file."""


class OrderLog:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (closed with the log)
        self._ranges: dict[int, tuple[int, int]] = {}
        weakref.finalize(self, self._file.close)

    def add(self, order: Order) -> None:
        self._ranges[order.superstep] = self._file.seek(0, io.SEEK_END), self._file.write(codec.dumps(order))

    def get(self, superstep: int) -> Order | None:
        if superstep not in self._ranges:
            return None
        start, size = self._ranges[superstep]
        self._file.seek(start)
        return Order(*codec.loads(self._file.read(size)))
