"""`_SUCCESS` in a folder of parts: each part's name, size and CRC-32, as JSON.

Several files cannot be replaced in one step, and an object store has no lock. So writers and readers both check a
folder against this list. While a result is being moved in, a whole copy with its own list lies in `_staging-*`.
"""

import contextlib
import json
import zlib
from typing import Any, NamedTuple, TypeAlias

from pyarrow.fs import FileInfo, FileSelector, FileSystem

from bsp.errors import InputError

SUCCESS, STAGING, PART = "_SUCCESS", "_staging-", "part-"
GRAPH_SUFFIX = ".graph.arrow"
"""That of a saved graph's parts."""
_KEY = "bsp_parts"
_CHUNK_BYTES = 8 << 20


class Content(NamedTuple):
    bytes: int
    crc32: int


Manifest: TypeAlias = dict[str, Content]


class ChecksummedStream:
    """Passes writes on to a stream, and keeps the `content` so far."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.content = stream, Content(0, 0)

    def write(self, data: Any) -> None:
        self.content = Content(self.content.bytes + self._stream.write(data), zlib.crc32(data, self.content.crc32))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def encode(manifest: Manifest) -> bytes:
    parts = {name: content._asdict() for name, content in manifest.items()}
    return f"{json.dumps({_KEY: parts}, indent=1)}\n".encode()


def read(filesystem: FileSystem, folder: str) -> Manifest | None:
    """None if there is no `_SUCCESS`, or it is another program's."""
    with (
        contextlib.suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError),
        filesystem.open_input_stream(f"{folder}/{SUCCESS}") as stream,
    ):
        return {name: Content(**content) for name, content in json.loads(stream.read())[_KEY].items()}
    return None


def content_of(filesystem: FileSystem, path: str) -> Content | None:
    size = checksum = 0
    with contextlib.suppress(FileNotFoundError), filesystem.open_input_stream(path, compression=None) as stream:
        while chunk := stream.read_buffer(_CHUNK_BYTES):
            size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
        return Content(size, checksum)
    return None


def lists_exactly(manifest: Manifest, entries: list[FileInfo]) -> bool:
    """Whether the parts among a folder's entries have the manifest's names and sizes."""
    sizes = {entry.base_name: entry.size for entry in entries if entry.is_file and entry.base_name.startswith(PART)}
    return sizes == {name: content.bytes for name, content in manifest.items()}


def whole_stagings(filesystem: FileSystem, entries: list[FileInfo]) -> list[FileInfo]:
    """The staging folders that hold a whole result."""
    stagings = [entry for entry in entries if entry.base_name.startswith(STAGING) and not entry.is_file]
    return [staging for staging in stagings if read(filesystem, staging.path) is not None]


def checked(filesystem: FileSystem, folder: str, entries: list[FileInfo], name: str) -> Manifest:
    """The manifest of an input folder, which is empty if bsp did not write it. A half-replaced one is refused."""
    has_success = any(entry.base_name == SUCCESS for entry in entries)
    manifest = read(filesystem, folder) if has_success else None
    is_being_replaced = not has_success and whole_stagings(filesystem, entries)
    if is_being_replaced or (manifest and not lists_exactly(manifest, entries)):
        raise mismatch(filesystem, folder, name)
    return manifest or {}


def mismatch(filesystem: FileSystem, folder: str, name: str) -> InputError:
    entries = filesystem.get_file_info(FileSelector(folder))
    if stagings := whole_stagings(filesystem, entries):
        places = " and in ".join(f"{name.rstrip('/')}/{staging.base_name}" for staging in stagings)
        return InputError(f"{name} is half replaced, by a run that has not finished. A whole result is in {places}")
    if any(entry.base_name.endswith(GRAPH_SUFFIX) for entry in entries):
        return InputError(f"{name} is a damaged saved graph: a file is cut short or missing. Copy or save it again")
    return InputError(
        f"the parts in {name} are not those that its {SUCCESS} lists. If you changed them on purpose, delete that file"
    )
