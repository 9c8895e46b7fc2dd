"""Pickles programs for the actors. Users' own code goes by value, so actors need no copy and never run an old one."""

import functools
import io
import pickle
import site
import sys
import sysconfig
from types import FunctionType, ModuleType
from typing import Any

from ray import ObjectRef, cloudpickle

from bsp.jit.dependencies import is_numba_function, reduced_without_identity


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    return (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


def _is_users_own(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None) or ""
    installed = file.startswith(_installed_folders()) or "site-packages" in file
    return file.endswith(".py") and not installed and module.__name__.partition(".")[0] != "bsp"


class _Pickler(cloudpickle.CloudPickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.registered: list[ModuleType] = []
        self.references: list[ObjectRef] = []

    def persistent_id(self, item: Any) -> int | None:
        """References travel beside the pickle. Inside it Ray could not count them, and so never free them."""
        if isinstance(item, ObjectRef):
            self.references.append(item)
            return len(self.references) - 1
        return None

    def reducer_override(self, item: Any) -> Any:
        if is_numba_function(item):
            return reduced_without_identity(item)
        if isinstance(item, ModuleType | FunctionType | type):
            module = sys.modules.get(item.__name__ if isinstance(item, ModuleType) else item.__module__)
            if module and _is_users_own(module) and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                self.registered.append(module)
        return super().reducer_override(item)


def dumps(value: Any) -> tuple[bytes, list[ObjectRef]]:
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(value)
    finally:
        for module in pickler.registered:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue(), pickler.references


def loads(pickled: bytes, references: list[ObjectRef]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> ObjectRef:
            return references[position]

    return Unpickler(io.BytesIO(pickled)).load()
