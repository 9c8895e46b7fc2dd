"""What the compiler can be given besides plain functions: kernels, and structs with attributes and methods."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

CHECKS_BOUNDS = os.environ.get("BSP_CHECK_BOUNDS", "") not in ("", "0")
"""The checked mode: in every kernel, an index outside its array or a pointer outside its memory is an `IndexError`."""


class KernelSource:
    """What the compiler needs to know of a `Kernel`."""

    def __init__(self, function: Callable[..., Any], checked: bool) -> None:
        self.function, self.checked = function, checked


@dataclass(frozen=True, eq=False)
class Struct:
    """An immutable object for compiled code. A kernel builds one by calling this with a tuple of its members."""

    name: str
    members: tuple[str, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Methods, properties and switches."""
    unavailable: Mapping[str, str] = field(default_factory=dict)
    """Why each of these other names cannot be used."""
    uncompilable: Mapping[str, str] = field(default_factory=dict)
    """The same, for names that plain Python could use."""
    is_mutable_in_python: bool = False

    def __call__(self, members: tuple[Any, ...]) -> Any:
        raise TypeError("a Struct exists only in compiled code")


@dataclass(frozen=True, eq=False)
class Switch:
    """A method `(self, key, value)` whose constant `key` selects a function `(self, value)` at compile time."""

    label: str
    cases: Mapping[str, Callable[..., Any]]


@dataclass(frozen=True, eq=False)
class RowView:
    """One row of several columns, as assignable attributes. A kernel calls this with their pointers and an index."""

    label: str
    columns: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    refusal: str = ""
    """If given, the row is read-only, and this ends the message about an assignment."""

    def __call__(self, pointers: tuple[Any, ...], index: int) -> Any:
        raise TypeError("a RowView exists only in compiled code")


@dataclass(frozen=True, eq=False)
class Unboxer:
    """Reads what `boxes.box` has written. A kernel calls this with a pointer to that memory."""

    kind: Any
    """The value's type in Numba."""
    spelling: str
    size: int

    def __call__(self, memory: Any) -> Any:
        raise TypeError("an Unboxer exists only in compiled code")
