"""Sizes past which an input is taken to be damaged, and refused before it exhausts memory."""

from bsp.runtime.machine import memory_limit

MAX_ID_BYTES, MAX_ROW_BYTES, _BYTES_PER_VERTEX = 64 << 10, 128 << 20, 64

LONG_ID = f"an id is longer than the limit of {MAX_ID_BYTES >> 10} KiB"
LONG_ROW = f"the row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB"
NOT_UTF8 = "the text is not UTF-8; name its encoding with --encoding, such as cp1252, gbk or utf-16"


def max_declared_vertices() -> int:
    """How many vertices would fit, if they had no edges, in the memory of the machine, container and process."""
    return memory_limit() // _BYTES_PER_VERTEX
