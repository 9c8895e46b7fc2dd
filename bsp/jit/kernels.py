"""The `kernel` decorator: a function that is compiled when it is first called."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

from bsp.jit.declarations import KernelSource
from bsp.lazy import cached_property

_users_kernels: "weakref.WeakSet[Kernel]" = weakref.WeakSet()


def is_ours(function: Callable[..., Any]) -> bool:
    """Whether it is part of the installed package, and so stays as it is while the process lasts."""
    return (getattr(function, "__module__", None) or "").partition(".")[0] == "bsp"


class Kernel(KernelSource):
    """A function that is compiled at its first call."""

    def __init__(self, function: Callable[..., Any], checked: bool) -> None:
        functools.update_wrapper(self, function)
        super().__init__(function, checked)
        if not is_ours(function):
            _users_kernels.add(self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self.function, self.checked)

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        from bsp.jit.compiler import entry_point  # imports Numba, which a driver may never need

        return entry_point(self)


class Routine(KernelSource):
    """A kernel that other kernels call by its address, so that each is compiled and cached by itself.

    Its parameters are annotated, as `int` or as a `Record`, and it returns an integer or nothing.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, checked=False)
        self._entry: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled()[0](*arguments)

    @property
    def address(self) -> int:
        return self.compiled()[1]

    def compiled(self, waits: bool = True) -> Any:
        """Its callable and its address. Unless it `waits`, None while another process is compiling it."""
        if self._entry is None:
            from bsp.jit.compiler import routine_entry

            self._entry = routine_entry(self, waits)
        return self._entry


def refresh_kernels() -> None:
    """Make users' kernels read their globals again at their next call, as they would in a new process."""
    for each in list(_users_kernels):
        vars(each).pop("_compiled", None)


def kernel(function: Callable[..., Any], *, checked: bool = False) -> Kernel:
    """Compile a function with Numba at its first call, and keep the machine code on disk.

    It may call plain Python functions, which are compiled along with it. The cache is keyed by all the code and globals
    that it depends on. It runs without the GIL.

    Args:
        function: A function that Numba can compile.
        checked: Whether to check indices, divisors and overflow. As with `numba.njit`, by default they are not.

    Returns:
        A callable that takes the same arguments.

    Example:
        >>> @bsp.kernel
        ... def total(values):
        ...     return values.sum()
        >>> total(np.arange(4))
        6
    """
    return Kernel(function, checked)
