"""Counts the bytes of the large arrays that are alive. A charge ends by itself when its holder is freed."""

import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

LEAST_CHARGED_BYTES = 64 << 10


class Ledger:
    def __init__(self) -> None:
        self._charges: dict[int, tuple[weakref.ref[Any], dict[int, float]]] = {}
        """By holder, the size of the memory at each address. Memory that several hold is counted once."""

    @property
    def total(self) -> float:
        by_address: dict[int, float] = {}
        for _, sizes in self._charges.copy().values():
            by_address |= sizes
        return sum(by_address.values())

    def add(self, value: Any, holder: Any = None) -> None:
        """Charge the arrays in a value for as long as each lives; or, in place of its last charge, `holder` does."""
        found = list(_arrays_in(value))
        if holder is None:
            for array, sizes in found:
                self._set(array, sizes)
        else:
            self._set(holder, {address: size for _, sizes in found for address, size in sizes.items()})

    def add_bytes(self, size: float, holder: Any) -> None:
        self._set(holder, {id(holder): size})

    def _set(self, holder: Any, sizes: dict[int, float]) -> None:
        charges, key = self._charges, id(holder)
        if sizes:
            charges[key] = weakref.ref(holder, lambda _: charges.pop(key, None)), sizes
        else:
            charges.pop(key, None)


def _arrays_in(value: Any) -> Iterator[tuple[Any, dict[int, float]]]:
    if isinstance(value, np.ndarray):
        while isinstance(value.base, np.ndarray):
            value = value.base
        is_borrowed = isinstance(value.base, memoryview | pa.Buffer) or type(value.base).__name__ == "PyCapsule"
        if value.nbytes >= LEAST_CHARGED_BYTES and not is_borrowed:  # from a mapped file, or from Arrow
            yield value, {value.ctypes.data: value.nbytes}
    elif isinstance(value, pa.Array | pa.RecordBatch):
        columns = value.columns if isinstance(value, pa.RecordBatch) else [value]
        columns += [column.dictionary for column in columns if isinstance(column, pa.DictionaryArray)]
        buffers = (buffer for column in columns for buffer in column.buffers() if buffer is not None)
        yield value, {buffer.address: buffer.size for buffer in buffers if buffer.size >= LEAST_CHARGED_BYTES}
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays_in(item)
