"""A digest of any Python value, with the code that it reaches, that is the same in every process.

`Dependencies` covers only what can be compiled, while interpreted code and a master step may use any object.
"""

import copyreg
import functools
import sys
from collections.abc import Collection, Iterator
from types import FunctionType, GetSetDescriptorType, MethodType, ModuleType
from typing import Any

from bsp.jit.dependencies import Dependencies, is_builtin, names_in

_RELEASED_MODULES = {
    "bsp.api.conditions.condition": "bsp.api.conditions",
    "bsp.api.graphs.graph": "bsp.api.graph",
    "bsp.api.tables.result": "bsp.api.result",
    "bsp.graph.edges.adjacency": "bsp.graph.adjacency",
    "bsp.jit.kernels": "bsp.jit.declarations",
    "bsp.vertex.fields": "bsp.vertex.program",
}
"""Checkpoints are named by these digests, so a class of ours that has moved is described by its first module."""

ANNOTATE = "__annotate_func__"


class UndescribableError(Exception):
    """Names a value, such as an open file, that cannot be compared with one in another process."""


class Description(Dependencies):
    """The classes of installed packages are known by name, except those of `own_packages`."""

    def __init__(self, root: Any, own_packages: Collection[str] = ()) -> None:
        self._own_packages = own_packages
        self._visited: list[Any] = []
        """Keeps temporary objects alive, as they are recognised by address."""
        try:
            super().__init__(root)
        except RecursionError:
            raise UndescribableError("a value that contains itself") from None

    def _visit(self, value: Any, names: tuple[str, ...]) -> None:
        if isinstance(value, type):
            self._visit_class(value)
            return
        self._visit_class(type(value))
        if isinstance(value, set | frozenset):
            self._note(sorted(type(self)(item, self._own_packages).digest for item in value))
        elif isinstance(value, MethodType):
            self._visit((value.__func__, value.__self__), names)
        elif isinstance(value, functools.cached_property):  # noqa: TID251
            self._visit(value.func, names)
        else:
            if isinstance(value, ModuleType):
                self._note(value.__name__)
            super()._visit(value, names)
            if not self.complete:
                self.complete = True
                self._visit_object(value, names)

    def _visit_class(self, kind: type) -> None:
        """A library's class is known by its name. Of a user's or an algorithm's, all that it defines counts."""
        if not self._first_visit(kind):
            return
        self._note(kind.__qualname__)
        if package_of(kind) == "bsp" or self._is_from_a_library(kind):
            self._note(_RELEASED_MODULES.get(kind.__module__, kind.__module__))
        if not self._is_from_a_library(kind):
            defined = {name: item for name, item in vars(kind).items() if self._affects_behaviour(name, item)}
            self._visit((kind.__bases__, defined), ())

    def _affects_behaviour(self, name: str, item: Any) -> bool:
        """False for Python's own records in a class, such as `__doc__` and `__dataclass_fields__`."""
        # Python 3.14's function for annotations reaches all of those records, some of which appear at first use.
        if name in ("_abc_impl", ANNOTATE) or isinstance(item, GetSetDescriptorType):
            return False
        return callable(item) or not name.startswith("__")

    def _visit_object(self, value: Any, names: tuple[str, ...]) -> None:
        self._visited.append(value)
        if self._first_visit(id(value)):
            self._visit(value.__wrapped__ if hasattr(value, "__wrapped__") else self._recipe(value), names)

    def _recipe(self, value: Any) -> list[Any]:
        """What `copy` would make an object from."""
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            raise UndescribableError(f"a {type(value).__name__}") from None
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _note_declared_types(self, function: Any) -> None:
        """Left out, as it was when checkpoints were first named by this digest."""

    def _attribute_names(self, function: FunctionType) -> tuple[str, ...]:
        """All that it mentions, as when checkpoints were first named by this digest."""
        return names_in(function.__code__)

    def _is_from_a_library(self, kind: type) -> bool:
        if package_of(kind) == "bsp":
            return not kind.__module__.startswith("bsp.algorithms")
        installed = "site-packages" in (getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
        return is_builtin(kind) or (installed and package_of(kind) not in self._own_packages)


def package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]
