"""The CPUs and the memory that this process may use, which in a container are less than the machine has."""

import contextlib
import math
import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path

PROC, CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")

_MEMORY_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""By controller, which is blank in version 2 of cgroups: the limit, the use, and the prefix of its statistics."""
_MOST_OPEN_FILES = 10_240
"""macOS refuses more, whatever it gives as the hard limit."""


def usable_cpus() -> int:
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for _, folder in _cgroups("cpu"):
        words = (_text(folder / "cpu.max") or _text(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")).split()
        if len(words) == 2 and words[0].isdecimal():  # no quota is "max" or -1
            counts.append(math.ceil(int(words[0]) / int(words[1])))
    return min(counts)


def memory_limit() -> int:
    """The least of the machine's memory and the caps on this container and this process."""
    caps = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    caps += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    caps += [limit for limit, _ in _container_memory()]
    return min(cap for cap in caps if cap != resource.RLIM_INFINITY)


def free_memory() -> float:
    """What the machine and the container have left. Files in the cache count as free, since they give way."""
    return min([_available_memory(), *(limit - used for limit, used in _container_memory())])


def allow_more_open_files() -> None:
    """Each mapped file holds a descriptor, and macOS starts a process with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _available_memory() -> float:
    if found := re.search(r"MemAvailable:\s+([0-9]+) kB", _text(PROC / "meminfo")):
        return 1024 * int(found[1])
    with contextlib.suppress(ImportError, OSError):  # it is a dependency on macOS alone
        import psutil

        return psutil.virtual_memory().available
    return math.inf


def _container_memory() -> Iterator[tuple[int, int]]:
    """Each limit that applies to this process, with the bytes that are in use under it."""
    for controller, folder in _cgroups("memory"):
        limit_file, use_file, prefix = _MEMORY_FILES[controller]
        if (limit := _text(folder / limit_file).strip()).isdecimal():
            cached = re.findall(rf"(?m)^{prefix}(?:in)?active_file ([0-9]+)", _text(folder / "memory.stat"))
            yield int(limit), max(int(_text(folder / use_file) or 0) - sum(map(int, cached)), 0)


def _cgroups(controller: str) -> Iterator[tuple[str, Path]]:
    """The folders of this process's group and of those above it, each with `controller`, or a blank in version 2."""
    for line in _text(PROC / "self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            name, path = controllers and controller, Path(group.lstrip("/"))
            for level in path, *path.parents:
                yield name, CGROUPS / name / level


def _text(*paths: Path) -> str:
    """Of these files, end to end; or none, if one cannot be read."""
    with contextlib.suppress(OSError):
        return "".join(path.read_text() for path in paths)
    return ""
