"""Counts the bytes of the large arrays that are alive. A charge ends by itself when its holder is freed."""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

LEAST_CHARGED_BYTES = 64 << 10


class Ledger:
    def __init__(self) -> None:
        self._charges: dict[int, tuple[weakref.ref[Any], dict[int, float]]] = {}
        """By holder, the size of the memory at each address."""
        self._memory: dict[int, tuple[float, int]] = {}
        """By address, its size and how many hold it. It is counted once."""
        self._freed: deque[tuple[int, weakref.ref[Any]]] = deque()
        """A holder may be freed on any thread, and while the lock is held, so it is only noted here."""
        self._total, self._lock = 0.0, threading.Lock()

    @property
    def total(self) -> float:
        with self._lock:
            self._settle()
            return self._total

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
        freed, key = self._freed, id(holder)
        with self._lock:
            self._settle()
            self._release(key)
            if sizes:
                self._charges[key] = weakref.ref(holder, lambda dead: freed.append((key, dead))), sizes
            for address, given in sizes.items():
                size, holders = self._memory.get(address, (given, 0))
                self._memory[address] = size, holders + 1
                self._total += 0 if holders else size

    def _settle(self) -> None:
        while self._freed:
            key, dead = self._freed.popleft()
            if self._charges.get(key, [None])[0] is dead:
                self._release(key)

    def _release(self, key: int) -> None:
        for address in self._charges.pop(key, (None, {}))[1]:
            size, holders = self._memory.pop(address)
            if holders > 1:
                self._memory[address] = size, holders - 1
            else:
                self._total -= size


def _arrays_in(value: Any) -> Iterator[tuple[Any, dict[int, float]]]:
    if isinstance(value, np.ndarray):
        while isinstance(value.base, np.ndarray):
            value = value.base
        is_borrowed = isinstance(value.base, memoryview | pa.Buffer) or type(value.base).__name__ == "PyCapsule"
        if value.nbytes >= LEAST_CHARGED_BYTES and not is_borrowed:  # from a mapped file, or from Arrow
            yield value, {value.__array_interface__["data"][0]: value.nbytes}
    elif isinstance(value, pa.Array | pa.RecordBatch):
        columns = value.columns if isinstance(value, pa.RecordBatch) else [value]
        columns += [column.dictionary for column in columns if isinstance(column, pa.DictionaryArray)]
        buffers = (buffer for column in columns for buffer in column.buffers() if buffer is not None)
        yield value, {buffer.address: buffer.size for buffer in buffers if buffer.size >= LEAST_CHARGED_BYTES}
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays_in(item)
