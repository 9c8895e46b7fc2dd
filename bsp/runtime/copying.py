"""Gives an inline peer its own copy of the caller's arguments, as pickling gives one to a peer on Ray."""

import io
import pickle
import sys
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from bsp.jit import Kernel
from bsp.jit.dependencies import is_numba_function


def private_copy(value: Any) -> Any:
    """Code, and data that cannot be changed, are shared. So is a value that cannot be copied, such as a lock."""
    if value is None or isinstance(value, int | float | str):
        return value
    pickler = _SharingPickler(file := io.BytesIO())
    try:
        pickler.dump(value)
        return _SharingUnpickler(io.BytesIO(file.getvalue()), pickler.shared).load()
    except MemoryError:
        raise
    except Exception:
        return value


def _is_shared(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return not item.flags.writeable and not item.dtype.hasobject
    arrow = sys.modules.get("pyarrow")
    if arrow and isinstance(item, arrow.Array | arrow.ChunkedArray | arrow.RecordBatch | arrow.Table):
        return True
    return isinstance(item, type | FunctionType | ModuleType | Kernel) or is_numba_function(item)


class _SharingPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.shared: list[Any] = []

    def persistent_id(self, item: Any) -> int | None:
        if not _is_shared(item):
            return None
        self.shared.append(item)
        return len(self.shared) - 1


class _SharingUnpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[Any]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, position: int) -> Any:
        return self._shared[position]
