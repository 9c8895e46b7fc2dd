"""Compiled code on disk, keyed by all that went into it. Numba's own key covers one source file only."""

import functools
import hashlib
import os
import pickle
import re
import sys
import time
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import caching, compiler, runtime, serialize, types
from numba.core.registry import cpu_target

from bsp.jit.cache_folder import is_private
from bsp.jit.declarations import CHECKS_BOUNDS

_ENTRY = re.compile(r"[0-9a-f]{32}(\.\w+)?")
_KEPT_SECONDS = 30 * 24 * 3600


@functools.cache
def _toolchain() -> str:
    generators = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    machine = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.version, numba.__version__, np.__version__
    checks = numba.config.BOUNDSCHECK, CHECKS_BOUNDS
    return hashlib.sha256(repr((generators, machine, versions, checks)).encode()).hexdigest()


def spelled_out(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):  # Numba's name for a named tuple leaves out its fields
        return str(kind), getattr(kind, "fields", ()), [spelled_out(item) for item in kind]
    return str(kind)


def _is_needed(environment: Any) -> bool:
    """Loading one imports its module. Numba's NumPy functions use no Python objects, and their module loads SciPy."""
    return bool(environment.consts) or not environment.globals["__name__"].startswith("numba.np.")


class DiskCache(caching.NullCache):
    """One file per signature of one function."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name

    def path(self, signature: Any) -> Path:
        key = repr((_toolchain(), self._name, [spelled_out(kind) for kind in signature]))
        return self._folder / hashlib.blake2b(key.encode(), digest_size=16).hexdigest()

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            if not is_private(path := self.path(signature)):  # from a time when the folder was open to others
                return None
            needs_all_of_numba, payload = pickle.loads(path.read_bytes())
        except Exception:  # absent, cut short or naming a class that is gone: compile it again
            return None
        if needs_all_of_numba:
            target_context.refresh()
        runtime.rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *payload)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds addresses of this process
            return
        # Loading Numba's registries takes longer than a small run. Linking needs them for its hash secret alone.
        hashes = any("hashsecret" in variable.name for variable in result.library._final_module.global_variables)
        (name, kind, (object_code, _)), *rest, environments = result._reduce()
        rest.append(tuple(filter(_is_needed, environments)))
        # Numba reads the bitcode only to list its symbols, which is slow. Only these two are looked up.
        symbols = result.fndesc.llvm_cpython_wrapper_name, result.fndesc.llvm_func_name
        outline = "\n".join(f'define void @"{symbol}"() {{ ret void }}' for symbol in symbols)
        payload = (name, kind, (object_code, llvmlite.binding.parse_assembly(outline).as_bitcode())), *rest
        path = self.path(signature)
        staged = path.with_suffix(f".{os.getpid()}")
        try:
            staged.unlink(missing_ok=True)
            staged.touch(mode=0o600)
            staged.write_bytes(serialize.dumps((hashes, payload)))
            staged.replace(path)
            for entry in self._folder.iterdir():  # each edit of a program leaves entries behind
                if _ENTRY.fullmatch(entry.name) and entry.stat().st_atime < time.time() - _KEPT_SECONDS:
                    entry.unlink()
        except OSError:
            staged.unlink(missing_ok=True)
