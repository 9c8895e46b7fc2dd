"""Sizes past which an input is taken to be damaged, and refused before it exhausts memory."""

import contextlib
import os
import resource
from pathlib import Path

MAX_ID_BYTES, MAX_ROW_BYTES, _BYTES_PER_VERTEX = 64 << 10, 128 << 20, 64

LONG_ID = f"an id is longer than the limit of {MAX_ID_BYTES >> 10} KiB"
LONG_ROW = f"the row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB"
NOT_UTF8 = "the text is not UTF-8; name its encoding with --encoding, such as cp1252, gbk or utf-16"


def max_declared_vertices() -> int:
    """How many vertices would fit, if they had no edges, in the memory of the machine, container and process."""
    caps = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    caps += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with contextlib.suppress(OSError, ValueError):  # no container, or "max"
        caps.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(cap for cap in caps if cap != resource.RLIM_INFINITY) // _BYTES_PER_VERTEX
