"""Passes values of any type that Numba knows, such as a program's parameters, to a `Routine` through plain memory."""

import functools
from typing import Any

import numba
import numpy as np
from numba.core.registry import cpu_target

from bsp.jit import cache, pointers
from bsp.jit.declarations import Unboxer
from bsp.jit.kernels import kernel
from bsp.jit.primitives import pointer_like, unowned

_NOTHING = numba.typeof(())


def unboxer_for(values: tuple[Any, ...]) -> Unboxer:
    return _unboxer(numba.typeof(values) if values else _NOTHING)


@functools.cache
def _unboxer(kind: Any) -> Unboxer:
    return Unboxer(kind, repr(cache.spelled_out(kind)), pointers.size_of(cpu_target.target_context, kind).constant)


def box(values: tuple[Any, ...], unboxer: Unboxer) -> np.ndarray:
    """The memory refers to the arrays and texts among `values`, so the caller must keep them."""
    memory = np.empty(unboxer.size // 8 + 1, np.int64)
    if values:
        _write(memory, values)
    return memory


@kernel
def _write(memory: np.ndarray, values: Any) -> None:
    unowned_values = unowned(values)
    pointer_like(memory, unowned_values)[0] = unowned_values
