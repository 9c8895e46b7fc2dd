"""Encodes values as msgpack, for messages and checkpoints. Unlike pickle, decoding runs no code.

Arrays are kept beside the msgpack as raw buffers, so that they are neither copied nor parsed.
"""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

_TUPLE, _NUMPY, _ARROW, _OBJECTS, _SET = range(5)
_LARGE_BYTES = 1 << 20
_PLAIN_TYPES: tuple[Any, ...] = (float, int, str, bytes, list, dict)


def encode(value: Any, buffers: list[np.ndarray], copy: bool = False) -> bytes:
    """Pack `value`, appending the bytes of its NumPy and Arrow arrays to `buffers`."""
    # Not closures: a reference cycle through `buffers` would pin them until the next garbage collection.
    packer = msgpack.Packer(default=functools.partial(_extend, buffers, copy), strict_types=True, buf_size=1024)
    return packer.pack(value)


def decode(packed: bytes, buffers: Sequence[np.ndarray]) -> Any:
    """The inverse of `encode`. Arrays are read-only views of `buffers`; named tuples come back plain."""
    return msgpack.unpackb(packed, ext_hook=functools.partial(_restore, buffers), strict_map_key=False)


def _extend(buffers: list[np.ndarray], copy: bool, item: Any) -> Any:
    def extension(code: int, fields: list[Any]) -> msgpack.ExtType:
        return msgpack.ExtType(code, encode(fields, buffers, copy))

    if isinstance(item, tuple | set):
        return extension(_TUPLE if isinstance(item, tuple) else _SET, list(item))
    if isinstance(item, np.ndarray) and (hasattr(item, "mask") or (item.dtype.hasobject and item.ndim != 1)):
        raise TypeError("msgpack cannot carry a masked array, or an array of objects that is not a vector")
    if isinstance(item, np.ndarray) and item.dtype.hasobject:
        return extension(_OBJECTS, item.tolist())
    if isinstance(item, np.ndarray):
        buffers.append(raw_bytes((np.array if copy else np.asarray)(item, order="C")))
        return extension(_NUMPY, [len(buffers) - 1, describe_dtype(item.dtype), list(item.shape)])
    if isinstance(item, np.generic):
        return item.item()
    if (arrow := sys.modules.get("pyarrow")) and isinstance(item, arrow.Array | arrow.RecordBatch):
        buffers.append(_write_arrow(item))
        return extension(_ARROW, [len(buffers) - 1, isinstance(item, arrow.Array)])
    for plain in _PLAIN_TYPES:
        if isinstance(item, plain) and type(item) is not plain:
            return plain(item)
    raise TypeError(f"msgpack cannot carry {type(item).__name__} {item!r:.60}")


def _restore(buffers: Sequence[np.ndarray], code: int, packed_fields: bytes) -> Any:
    fields = decode(packed_fields, buffers)
    if code in (_TUPLE, _SET):
        return tuple(fields) if code == _TUPLE else set(fields)
    if code == _OBJECTS:
        return np.fromiter(fields, object, len(fields))
    if code == _ARROW:
        return _read_arrow(buffers[fields[0]], fields[1])
    array = np.ndarray(fields[2], restore_dtype(fields[1]), buffers[fields[0]])
    array.flags.writeable = False
    return array


def is_unchangeable(decoded: Any) -> bool:
    """Whether several receivers may share what `decode` returned."""
    if isinstance(decoded, tuple):
        return all(map(is_unchangeable, decoded))
    if isinstance(decoded, np.ndarray):
        return not decoded.flags.writeable
    return not isinstance(decoded, list | dict | set)


def dumps(value: Any) -> bytes:
    """`encode`, with the buffers inside."""
    buffers: list[np.ndarray] = []
    return msgpack.packb([encode(value, buffers), *map(memoryview, buffers)])  # type: ignore[arg-type]


def loads(data: bytes) -> Any:
    packed, *buffers = msgpack.unpackb(data)
    return decode(packed, [np.frombuffer(buffer, np.uint8) for buffer in buffers])


def raw_bytes(contiguous: np.ndarray) -> np.ndarray:
    return contiguous.reshape(-1).view(np.uint8)


def describe_dtype(dtype: np.dtype) -> Any:
    return dtype.descr if dtype.names else dtype.str


def restore_dtype(description: Any) -> np.dtype:
    return np.lib.format.descr_to_dtype(description)


def _write_arrow(item: Any) -> np.ndarray:
    import pyarrow as pa

    batch = item if isinstance(item, pa.RecordBatch) else pa.RecordBatch.from_arrays([item], ["values"])

    def write(sink: Any) -> Any:
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return sink

    if batch.get_total_buffer_size() < _LARGE_BYTES:
        return np.frombuffer(write(pa.BufferOutputStream()).getvalue(), np.uint8)
    buffer = pa.allocate_buffer(write(pa.MockOutputStream()).size())  # a growing one would be copied again
    write(pa.FixedSizeBufferWriter(buffer))
    return np.frombuffer(buffer, np.uint8)


def _read_arrow(buffer: np.ndarray, single_array: bool) -> Any:
    import pyarrow as pa

    batch = pa.ipc.open_stream(pa.py_buffer(buffer)).read_next_batch()
    return batch.column(0) if single_array else batch
