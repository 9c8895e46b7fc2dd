"""Finds all the code and values that a function depends on, and makes a digest of them.

Numba freezes globals and closures when it compiles, so this digest is the key under which compiled code is cached.
"""

import dataclasses
import dis
import enum
import functools
import hashlib
import secrets
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from bsp.jit.declarations import KernelSource, RowView, Struct, Switch, Unboxer
from bsp.jit.primitives import Primitive

_KNOWN_TO_NUMBA = sys.stdlib_module_names | {"numpy", "numba", "scipy"}


def is_builtin(value: Any) -> bool:
    """Whether a module, class or function belongs to a library that Numba implements itself."""
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return (module or "").partition(".")[0] in _KNOWN_TO_NUMBA


def is_numba_function(value: Any) -> bool:
    return type(value).__name__.endswith("Dispatcher") and hasattr(value, "py_func")


def fixed_signatures(function: Any) -> list[Any]:
    """The signatures that were given to `numba.njit`, if `function` is of that kind."""
    return function.nopython_signatures if is_numba_function(function) and not function._can_compile else []


def reduced_without_identity(function: Any) -> tuple[Any, ...]:
    """For pickling a Numba function. By default a process that has it already keeps its copy, with old globals."""
    return functools.partial(type(function)._rebuild, **function._reduce_states() | {"uuid": secrets.token_hex()}), ()


def is_namespace(value: Any) -> bool:
    """Whether compiled code can use `value` only through its attributes: a user's module or plain class."""
    plain_class = isinstance(value, type) and not issubclass(value, tuple | enum.Enum | BaseException)
    return (plain_class or isinstance(value, ModuleType)) and not is_builtin(value)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[str, ...]:
    """The global and attribute names that `code` mentions."""
    return tuple(dict.fromkeys(name for part in nested_code(code) for name in part.co_names))


@functools.lru_cache(maxsize=4096)
def _global_names(code: CodeType) -> tuple[str, ...]:
    # Decoded by hand because `dis.get_instructions` would be most of a cached kernel's start-up time.
    names, load_global = [], dis.opmap["LOAD_GLOBAL"]
    for part in nested_code(code):
        high = 0
        for operation, low in zip(part.co_code[::2], part.co_code[1::2], strict=True):
            if operation == load_global:
                names.append(part.co_names[(high | low) >> 1])
            high = (high | low) << 8 if operation == dis.EXTENDED_ARG else 0
    return tuple(dict.fromkeys(names))


@functools.lru_cache(maxsize=4096)
def _code_digest(code: CodeType) -> bytes:
    facts = []
    for part in nested_code(code):
        # A frozenset's order differs between processes.
        constants = [
            sorted(map(repr, c)) if isinstance(c, frozenset) else c
            for c in part.co_consts
            if not isinstance(c, CodeType)
        ]
        names = part.co_names, part.co_varnames, part.co_freevars, part.co_argcount
        facts.append((part.co_code, constants, names, part.co_linetable, part.co_exceptiontable))
    return hashlib.blake2b(repr(facts).encode()).digest()


def globals_of(function: FunctionType) -> dict[str, Any]:
    scope = function.__globals__
    return {name: scope[name] for name in _global_names(function.__code__) if name in scope}


def attributes_of(namespace: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(namespace, name) for name in names if hasattr(namespace, name)}


def namespace_attributes(function: FunctionType) -> tuple[str, ...]:
    """The names that `function` may look up in users' modules and classes.

    Those of other objects are left out, or `v.state` would count as a use of `Parent.state` too. But a namespace that
    is stored or passed on could be asked for any name in the code.
    """
    code = function.__code__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    variables = globals_of(function) | {name: cell.cell_contents for name, cell in cells}
    others = [value for value in variables.values() if isinstance(value, tuple)]
    if _holds_namespace((*others, function.__defaults__, *(function.__kwdefaults__ or {}).values())):
        return names_in(code)
    used: list[str] = []
    if any(map(is_namespace, variables.values())):
        for variable, *attributes in _attribute_chains(code):
            value = variables.get(variable)
            while is_namespace(value) and attributes:
                used.append(attributes.pop(0))
                value = getattr(value, used[-1], None)
            if _holds_namespace(value):
                return names_in(code)
    return tuple(dict.fromkeys(used))


def _holds_namespace(value: Any) -> bool:
    return any(map(_holds_namespace, value)) if isinstance(value, tuple) else is_namespace(value)


@functools.lru_cache(maxsize=4096)
def _attribute_chains(code: CodeType) -> list[list[str]]:
    """Each load of a global or a closure variable, with the attributes that follow it: `a.b.c` gives a, b and c."""
    chains: list[list[str]] = []
    for part in nested_code(code):
        chain: list[str] = []
        for step in dis.get_instructions(part):
            if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
                chain = [step.argval]
                chains.append(chain)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chain.append(step.argval)
            elif step.opname != "EXTENDED_ARG":
                chain = []
    return chains


class Dependencies:
    """A walk from `root` through globals, closures and the attributes of users' modules."""

    def __init__(self, root: Any) -> None:
        self.functions: list[FunctionType] = []
        self.complete = True
        """False if something reached has no stable description. The digest is then random, so no cache matches it."""
        self._seen: dict[Any, int] = {}
        self._hash = hashlib.blake2b(digest_size=12)
        self._visit(root, ())
        self.digest = self._hash.hexdigest() if self.complete else secrets.token_hex(12)

    @property
    def names(self) -> set[str]:
        return {name for function in self.functions for name in names_in(function.__code__)}

    def _note(self, *facts: Any) -> None:
        self._hash.update(repr(facts).encode())

    def _first_visit(self, key: Any) -> bool:
        known = key in self._seen
        self._note(self._seen.setdefault(key, len(self._seen)))
        return not known

    def _visit(self, value: Any, names: tuple[str, ...]) -> None:
        self._note(type(value).__name__)
        if isinstance(value, FunctionType) and not is_builtin(value):
            if self._first_visit(value):
                self._visit_function(value)
        elif is_namespace(value):
            if self._first_visit((id(value), names)):
                self._visit(attributes_of(value, names), names)
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._note(value.dtype, value.shape, value.flags.f_contiguous)
            self._hash.update(value.tobytes())
        elif isinstance(value, None | int | float | complex | str | bytes | np.generic | np.dtype):
            self._note(value)
        elif (parts := _parts(value)) is not None:
            self._note(len(parts))
            if is_numba_function(value):
                self._note_declared_types(value)
            for part in parts:
                self._visit(part, names)
        else:
            self.complete = False

    def _note_declared_types(self, function: Any) -> None:
        self._note(function.locals, fixed_signatures(function))

    def _visit_function(self, function: FunctionType) -> None:
        self.functions.append(function)
        self._hash.update(_code_digest(function.__code__))
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        reached = globals_of(function), closure, function.__defaults__, function.__kwdefaults__
        self._visit(reached, self._attribute_names(function))

    def _attribute_names(self, function: FunctionType) -> tuple[str, ...]:
        return namespace_attributes(function)


def _parts(value: Any) -> list[Any] | None:
    """The values that define `value`, or None if it is of no known kind."""
    if is_numba_function(value):
        return [value.py_func, repr(value.targetoptions)]
    match value:
        case KernelSource():
            return [value.function, value.checked]
        case Primitive():
            return [value.name]
        case Struct() | Switch() | RowView():
            return [getattr(value, field.name) for field in dataclasses.fields(value)]
        case Unboxer():
            return [value.spelling]
        case property():
            return [value.fget]
        case Mapping():
            return list(value.items())
        case tuple() | list():
            return [*getattr(value, "_fields", ()), *value]
        case enum.Enum():
            return [value.name, value.value]
        case enum.EnumType():
            return list(value)
        case type() if issubclass(value, tuple | BaseException):
            return [
                value.__module__,
                value.__name__,
                *(getattr(value, n, None) for n in ("_fields", "_field_defaults")),
            ]
        case np.ufunc() if value.__name__.endswith("(vectorized)"):  # from `np.frompyfunc`, which hides the function
            return None
        case np.ufunc() | ModuleType():
            return [value.__name__]
        case _ if hasattr(value, "__qualname__") and hasattr(value, "__module__") and is_builtin(value):
            return [value.__module__, value.__qualname__]
        case _ if type(value).__module__.startswith("numba.core.types"):
            return [str(value)]
    return None
