"""Sizes past which an input is taken to be damaged, and refused before it exhausts memory."""

import os

MAX_ID_BYTES = 64 << 10
MAX_ROW_BYTES = 128 << 20

LONG_ID = f"an id is longer than the limit of {MAX_ID_BYTES >> 10} KiB"
LONG_ROW = f"the row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB"

_BYTES_PER_VERTEX = 64


def max_declared_vertices() -> int:
    """How many vertices this machine's memory could hold, if they had no edges."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _BYTES_PER_VERTEX
