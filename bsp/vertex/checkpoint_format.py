"""The file format of checkpoints.

8 bytes    b"BSPCKPT\\n"
4 + 4      little-endian: the CRC-32 of all that follows these four bytes, and the format's version
8          little-endian: the length of the index
index      msgpack: the value as the codec packs it, and the length of each of its arrays
arrays     their bytes, end to end
"""

import struct
import zlib
from typing import Any

import msgpack
import numpy as np

from bsp.errors import BspError, InputError
from bsp.io.locations import without_credentials
from bsp.io.writing.locations import Location
from bsp.runtime import codec

VERSION = 1
_MAGIC = b"BSPCKPT\n"
_MAGIC_AND_CRC, _HEAD = struct.Struct("<8sI"), struct.Struct("<IQ")


class DamagedError(Exception):
    """A file is cut short, or does not match its checksum."""


def write(file: Location, value: Any) -> None:
    buffers: list[np.ndarray] = []
    index = msgpack.packb([codec.encode(value, buffers), [len(buffer) for buffer in buffers]])
    pieces = [_HEAD.pack(VERSION, len(index)) + index, *(buffer.data for buffer in buffers)]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    with file.writing(), file.filesystem.open_output_stream(file.path, compression=None) as stream:
        for piece in (_MAGIC_AND_CRC.pack(_MAGIC, checksum), *pieces):
            stream.write(piece)


def read(file: Location) -> Any:
    try:
        with file.filesystem.open_input_stream(file.path, compression=None) as stream:
            data = memoryview(stream.read())
    except FileNotFoundError:
        raise
    except OSError as error:  # not damage: to start again from nothing would throw away a checkpoint that may be sound
        raise BspError(f"cannot read a checkpoint in {file.name}: {without_credentials(str(error))}") from error
    body = data[_MAGIC_AND_CRC.size :]
    if len(body) < _HEAD.size or _MAGIC_AND_CRC.unpack_from(data) != (_MAGIC, zlib.crc32(body)):
        raise DamagedError
    version, index_size = _HEAD.unpack_from(body)
    if version > VERSION:
        raise InputError(f"{file.name} holds a checkpoint of format {version}, from a later release: upgrade bsp")
    packed, sizes = msgpack.unpackb(body[_HEAD.size : _HEAD.size + index_size])
    return codec.decode(
        packed, np.split(np.frombuffer(body[_HEAD.size + index_size :], np.uint8), np.cumsum(sizes, dtype=int))
    )
