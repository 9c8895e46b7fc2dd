"""Small operations on NumPy and Arrow arrays, and conversions between the two.

Arrow's own conversions import pandas, which takes longer than a small run.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bsp.errors import InputError
from bsp.jit import kernel
from bsp.jit.primitives import borrow


# A checkpoint is named by all the code that its program reaches, and many reach this. Its code must stay as it is.
def to_arrow(values: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    """Wrap a NumPy array for Arrow, without the time that `pyarrow.array` takes to import pandas.

    Args:
        values: Numbers or bools. Further dimensions become fixed-size lists.
        present: A bool for each row, which is false where it is to be null.

    Returns:
        An array that shares the memory of `values` where it can.
    """
    validity = _validity(present)
    if values.ndim > 1:
        items = to_arrow(values.reshape(values.shape[0] * values.shape[1], *values.shape[2:]))
        return pa.Array.from_buffers(pa.list_(items.type, values.shape[1]), len(values), [validity], children=[items])
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, _buffer(data)])


def to_lists(values: Any, offsets: np.ndarray) -> pa.Array:
    """Make a column with a list in each row, so that rows of any length can be exchanged or put in a result.

    Args:
        values: The items of all the lists, end to end, in NumPy or Arrow.
        offsets: Row i is `values[offsets[i]:offsets[i + 1]]`.

    Returns:
        An Arrow array that shares their memory. `to_numpy` of it, and of its `offsets`, gives them back.
    """
    items = to_arrow(values) if isinstance(values, np.ndarray) else values
    buffers = [None, _buffer(offsets.astype(np.int64, copy=False))]
    return pa.Array.from_buffers(pa.large_list(items.type), len(offsets) - 1, buffers, children=[items])


def to_strings(offsets: np.ndarray, data: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    kind = pa.large_string() if offsets.itemsize == 8 else pa.string()
    return pa.Array.from_buffers(kind, len(offsets) - 1, [_validity(present), _buffer(offsets), _buffer(data)])


def from_texts(texts: Sequence[str]) -> pa.Array:
    try:
        encoded = [text.encode() for text in texts]
    except UnicodeEncodeError as error:  # Python keeps an argument's undecodable bytes as lone surrogates.
        raise InputError(f"{error.object!r} is not valid text: is the terminal's encoding the locale's?") from None
    offsets = np.fromiter(itertools.accumulate(map(len, encoded), initial=0), np.int64)
    return to_strings(offsets, np.frombuffer(b"".join(encoded), np.uint8))


def text_scalar(text: str) -> pa.Scalar:
    return from_texts([text])[0]


def text_bytes(texts: pa.Array) -> np.ndarray:
    """The bytes of large strings, end to end."""
    _, offsets, data = texts.buffers()
    if data is None or not len(texts):
        return np.empty(0, np.uint8)
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]


def text_lengths(texts: pa.Array) -> np.ndarray:
    """The length of each string, in bytes."""
    kind = np.dtype(np.int64 if pa.types.is_large_string(texts.type) else np.int32)
    if not len(texts):
        return np.empty(0, kind)
    return np.diff(np.frombuffer(texts.buffers()[1], kind, len(texts) + 1, kind.itemsize * texts.offset))


def as_texts(ids: np.ndarray | pa.Array) -> pa.Array:
    return (to_arrow(ids) if isinstance(ids, np.ndarray) else ids).cast(pa.large_string())


def prefixed(prefix: str, ids: np.ndarray | pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    return pc.binary_join_element_wise(text_scalar(prefix), as_texts(ids), text_scalar(""))


def scattered(values: pa.Array, present: np.ndarray) -> pa.Array:
    """`values` where `present`, in their order, and null elsewhere."""
    return values if present.all() else values.take(to_arrow(np.cumsum(present) - 1, present))


def to_numpy(values: pa.Array) -> np.ndarray:
    """The reverse of `to_arrow`, which does not import pandas either.

    Args:
        values: Numbers, bools, or lists of them.

    Returns:
        A read-only array, in which lists of any size stand end to end. What stands in place of a null is arbitrary.
    """
    if pa.types.is_large_list(values.type):
        offsets = np.frombuffer(values.buffers()[1] or bytes(8), np.int64)[values.offset :]
        return to_numpy(values.values)[offsets[0] : offsets[len(values)]]
    if pa.types.is_fixed_size_list(values.type):
        width = values.type.list_size
        items = to_numpy(values.values.slice(values.offset * width, len(values) * width))
        return items.reshape(len(values), width, *items.shape[1:])
    if pa.types.is_boolean(values.type):
        bits = np.frombuffer(values.buffers()[1] or b"", np.uint8)[values.offset // 8 :]
        flags = np.unpackbits(bits, count=values.offset % 8 + len(values), bitorder="little")
        return read_only(flags[values.offset % 8 :].view(bool))
    data = values.buffers()[1] or pa.py_buffer(b"")
    return np.from_dlpack(pa.Array.from_buffers(values.type, len(values), [None, data], offset=values.offset))


def take(values: Any, rows: np.ndarray, present: np.ndarray | None = None) -> Any:
    """Of NumPy; or of Arrow, with null where not `present`."""
    if isinstance(values, np.ndarray):
        return values.take(rows, axis=0)
    if (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)) and not values.null_count:
        return to_arrow(to_numpy(values)[rows], present)  # Arrow's kernels take longer to import than a search to run
    return values.take(to_arrow(rows, present))


def gathered(table: np.ndarray, indices: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`table[indices]` for vectors and indices that are known to be in range, at about three times NumPy's speed."""
    out = np.empty(len(indices), table.dtype) if out is None else out
    _gather(read_only(table), read_only(indices), out)
    return out


@kernel
def _gather(table: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(indices)):
        out[at] = table[np.uint64(indices[at])]


def concatenated(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    columns = [pa.concat_arrays(pieces) for pieces in zip(*(batch.columns for batch in batches), strict=True)]
    return pa.RecordBatch.from_arrays(columns, schema=pa.Table.from_batches(batches).schema)


def presence(values: pa.Array) -> np.ndarray:
    return to_numpy(values.is_valid()) if values.null_count else np.ones(len(values), bool)


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Arrays from other peers are such, and Numba compiles anew for each kind."""
    view = array.view()
    view.flags.writeable = False
    return view


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Any number of integer vectors, end to end."""
    return np.concatenate([np.empty(0, np.int64), *arrays])


def as_ids(ids: np.ndarray | pa.Array) -> np.ndarray | pa.Array:
    """As batches hold them: 64-bit integers in NumPy, and text in Arrow."""
    if isinstance(ids, np.ndarray) or is_text(ids.type):
        return ids
    return to_numpy(ids).astype(np.uint64 if ids.type == pa.uint64() else np.int64, copy=False)


def joined_ids(pieces: Sequence[np.ndarray | pa.Array]) -> np.ndarray | pa.Array:
    """Ids end to end. If they are of several kinds, all become text."""
    pieces = list(map(as_ids, pieces))
    kinds = {piece.dtype.kind if isinstance(piece, np.ndarray) else "text" for piece in pieces}
    if kinds in (set(), {"i"}, {"u"}):
        return np.concatenate(pieces) if kinds == {"u"} else joined(pieces)
    return pa.concat_arrays(list(map(as_texts, pieces)))


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """List the members of some ranges, such as the edges of some rows.

    Args:
        starts: Shape `(n,)`.
        counts: Shape `(n,)`.

    Returns:
        `range(start, start + count)` for each pair, end to end.
    """
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def packed_indices(indices: np.ndarray, size: int) -> np.ndarray:
    """Ascending indices below `size`, for the network: as a list, or as a bitmap if that is smaller."""
    if 32 * len(indices) <= size:
        return indices.astype(np.uint32, copy=False)
    flags = np.zeros(size, bool)
    flags[indices] = True
    return np.packbits(flags)


def unpacked_indices(packed: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(packed).view(bool)).astype(np.uint32) if packed.itemsize == 1 else packed


def distinct(values: np.ndarray) -> np.ndarray:
    """Sort numbers and drop the repeats, several times as fast as `np.unique`, which hashes before it sorts.

    Args:
        values: Shape `(n,)`.

    Returns:
        Each value once, ascending.
    """
    values = np.sort(values)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def owners(splitters: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which of the ranges between ascending splitters holds each value, as int32."""
    out = np.zeros(len(values), np.int32)
    if len(splitters):
        _search(read_only(splitters), read_only(values), out)
    return out


def owner_of(splitters: Any, count: int, value: int) -> int:
    """For kernels: a binary search of `count` ranges without branches, which shuffled values would mispredict."""
    low, size = 0, count
    while size > 1:
        half = size >> 1
        low += half * (splitters[low + half - 1] <= value)
        size -= half
    return low


@kernel
def _search(splitters: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(values)):
        out[at] = owner_of(borrow(splitters), len(splitters) + 1, values[at])


def _buffer(values: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))


def _validity(present: np.ndarray | None) -> pa.Buffer | None:
    return None if present is None or present.all() else _buffer(np.packbits(present, bitorder="little"))
