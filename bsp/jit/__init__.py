"""Plain Python to machine code, through Numba. Importing this package does not import Numba."""

from bsp.jit.declarations import RowView, Struct, Switch
from bsp.jit.kernels import Kernel, Routine, kernel
from bsp.jit.primitives import atomic_add, compare_and_swap, count_ones, load_word, prefetch, trailing_zeros, unowned

__all__ = [
    "Kernel",
    "Routine",
    "RowView",
    "Struct",
    "Switch",
    "atomic_add",
    "compare_and_swap",
    "count_ones",
    "kernel",
    "load_word",
    "prefetch",
    "trailing_zeros",
    "unowned",
]
