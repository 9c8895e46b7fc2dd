"""Lets compiled code call Python, for what is rare and needs the interpreter. Its thread takes the GIL meanwhile."""

import ctypes
import weakref
from collections.abc import Callable

from bsp.jit.primitives import call_c

_callbacks: "weakref.WeakValueDictionary[int, Callback]" = weakref.WeakValueDictionary()


class CallbackError(Exception):
    """Leaves compiled code in place of the exception that a `Callback` has kept."""


class Callback:
    def __init__(self, function: Callable[[int], None]) -> None:
        self.function, self.token = function, id(self)
        self.error: BaseException | None = None
        _callbacks[self.token] = self


def call_back(token: int, argument: int) -> None:
    """In compiled code, call the Python function that has this token."""
    if call_c("bsp_call_back", token, argument):
        raise CallbackError


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
def entry(token: int, argument: int) -> int:
    """What `lowering` gives that name."""
    callback = _callbacks[token]
    try:
        callback.function(argument)
    except BaseException as error:
        callback.error = callback.error or error
        return 1
    return 0
