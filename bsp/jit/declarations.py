"""What can be compiled: kernels, and the structs that give a kernel's values attributes and methods."""

import functools
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

_users_kernels: "weakref.WeakSet[Kernel]" = weakref.WeakSet()


class Kernel:
    """A function that is compiled at its first call."""

    def __init__(self, function: Callable[..., Any], checked: bool) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.checked = checked
        if not function.__module__ or function.__module__.partition(".")[0] != "bsp":
            _users_kernels.add(self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self.function, self.checked)

    @functools.cached_property
    def _compiled(self) -> Callable[..., Any]:
        from bsp.jit.compiler import entry_point

        return entry_point(self)


def refresh_kernels() -> None:
    """Make users' kernels read their globals again at their next call, as they would in a new process."""
    for each in list(_users_kernels):
        vars(each).pop("_compiled", None)


def kernel(function: Callable[..., Any], *, checked: bool = False) -> Kernel:
    """Compile `function` with Numba at its first call, and keep the code on disk.

    It may call plain Python functions, which are compiled along with it. The cache is keyed by all
    the code and globals that it reaches. Indices, divisors and overflow are checked only if `checked`.
    """
    return Kernel(function, checked)


@dataclass(frozen=True, eq=False)
class Struct:
    """An immutable object for compiled code. A kernel builds one by calling this with a tuple of its members."""

    name: str
    members: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Methods, properties and switches."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """Why each of these other names cannot be used."""

    def __call__(self, members: tuple[Any, ...]) -> Any:
        raise TypeError("a Struct exists only in compiled code")


@dataclass(frozen=True, eq=False)
class Switch:
    """A method `(self, key, value)` whose constant `key` selects a function `(self, value)` at compile time."""

    noun: str
    cases: Mapping[str, Callable[..., Any]]


@dataclass(frozen=True, eq=False)
class Row:
    """One row of several columns, as assignable attributes. A kernel calls this with their pointers and an index."""

    noun: str
    columns: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    def __call__(self, pointers: tuple[Any, ...], index: int) -> Any:
        raise TypeError("a Row exists only in compiled code")


def no_such(noun: str, name: str, known: Any) -> str:
    """The complaint about an unknown name, in the same words whether code is compiled or interpreted."""
    return f"there is no {noun} {name!r}; declared: {', '.join(known) or 'none'}"
