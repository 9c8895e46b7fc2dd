"""The distinct texts of an edge column, in the forms that plain Python and compiled code read.

For compiled code they are one array of bytes: a table with an entry for each text, and then the texts' code points.
Each text has the width that Python would give it, so a `str` can point at it, and it costs only its own length.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from bsp.graph import arrays
from bsp.jit import kernel
from bsp.jit.primitives import advance, pointer_like, text_at
from bsp.lazy import cached_property

_ENTRY = 0, 0, 0, 0
"""Where a text starts, its length, the bytes of each of its code points, and whether all of them are ASCII."""


class Texts:
    """By code. The last is the empty text, which stands for an empty cell."""

    def __init__(self, dictionary: pa.Array) -> None:
        self._texts = pa.concat_arrays([dictionary.cast(pa.large_string()), arrays.from_texts([""])])
        self.blank = len(dictionary)

    @cached_property
    def objects(self) -> np.ndarray:
        return arrays.read_only(np.fromiter(self._texts.to_pylist(), object, len(self._texts)))

    @cached_property
    def packed(self) -> np.ndarray:
        import pyarrow.compute as pc

        points = np.frombuffer(str(arrays.text_bytes(self._texts).data, "utf-8").encode("utf-32-le"), np.uint32)
        table = np.empty((len(self._texts), len(_ENTRY)), np.int64)
        packed = np.empty(_lay_out(points, arrays.to_numpy(pc.utf8_length(self._texts)), table), np.uint8)
        packed[: table.nbytes] = table.view(np.uint8).ravel()
        _narrow(points, table, packed)
        return arrays.read_only(packed)


def text_of(packed: Any, code: int) -> str:
    """For compiled code, with a pointer to `Texts.packed`."""
    start, length, width, is_ascii = pointer_like(packed, _ENTRY)[code]
    return text_at(advance(packed, start), length, width, is_ascii != 0)


@kernel
def _lay_out(points: np.ndarray, lengths: np.ndarray, table: np.ndarray) -> int:
    """Fill the table. Returns the size of it and the texts together."""
    end, read = table.nbytes, 0
    for code, length in enumerate(lengths):
        highest = 0
        for point in points[read : read + length]:
            highest = max(highest, point)
        width = 1 if highest < 1 << 8 else 2 if highest < 1 << 16 else 4
        start = end + -end % width
        table[code, 0], table[code, 1], table[code, 2], table[code, 3] = start, length, width, highest < 128
        end, read = start + length * width, read + length
    return end


@kernel
def _narrow(points: np.ndarray, table: np.ndarray, packed: np.ndarray) -> None:
    read = 0
    for code in range(len(table)):
        start, length, width = table[code, 0], table[code, 1], table[code, 2]
        for at in range(length):
            for byte in range(width):
                packed[start + at * width + byte] = points[read + at] >> 8 * byte
        read += length
