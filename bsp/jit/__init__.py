"""Plain Python to machine code, through Numba. Importing this package does not import Numba."""

from bsp.jit.declarations import Kernel, Row, Struct, Switch, kernel
from bsp.jit.primitives import count_ones, load_word, prefetch, trailing_zeros, unowned

__all__ = [
    "Kernel",
    "Row",
    "Struct",
    "Switch",
    "count_ones",
    "kernel",
    "load_word",
    "prefetch",
    "trailing_zeros",
    "unowned",
]
