"""Shortens the first command after installing, most of which is compiling, by compiling on a second core.

Numba compiles one function at a time in a process. So while the command compiles what reads its input, another process
runs the same algorithm on a graph of three vertices. The two share the cache, whose locks keep them from compiling
anything twice. The command never depends on that process, and ends it when it ends itself.
"""

import contextlib
import gc
import inspect
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import bsp
from bsp.cli import catalog
from bsp.jit.cache_folder import directory
from bsp.runtime.machine import memory_limit, usable_cpus

LEAST_MEMORY = 2 << 30
"""A second compiler takes about 250 MB."""


@contextlib.contextmanager
def compiling_ahead(
    name: str, algorithm: catalog.Algorithm, arguments: Mapping[str, Any], options: Mapping[str, Any]
) -> Iterator[None]:
    """A user's own code is never run in this way, since it may have effects."""
    is_ours = algorithm.module.startswith("bsp.algorithms.")
    with contextlib.ExitStack() as stack:
        if is_ours and not any(map(options.get, ("interpreted", "memory", "address"))) and _is_first_and_has_room():
            flags = [flag for flag, value in arguments.items() if value is True]
            command = [sys.executable, "-P", "-m", __name__, name, str(options["weighted"] is not False), *flags]
            with contextlib.suppress(OSError):
                silent = subprocess.DEVNULL
                process = stack.enter_context(subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent))
                stack.callback(process.kill)
        yield


def _is_first_and_has_room() -> bool:
    folder = directory()
    return bool(folder and not any(folder.iterdir()) and usable_cpus() > 1 and memory_limit() >= LEAST_MEMORY)


def _rehearse(name: str, weighted: str, *flags: str) -> None:
    """With one partition, which leaves the kernels of the exchange to the command."""
    algorithm, edges = catalog.find(name), np.array([[0, 1], [1, 2], [2, 0]], np.int32)
    vertices = {each.name: 0 for each in algorithm.parameters if each.default is inspect.Parameter.empty}
    rows = [(*edge, 1.0) for edge in edges.tolist()] if weighted == "True" else edges
    with bsp.read(rows, inline=True, partitions=1) as graph:
        result = algorithm.function(graph, **vertices, **dict.fromkeys(flags, True))
        if isinstance(result, bsp.Result):
            len(result)


if __name__ == "__main__":
    gc.disable()
    _rehearse(*sys.argv[1:])
