"""A path on any file system, and the checks, made before any work starts, that it can take an output."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from typing import NamedTuple

from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem

from bsp.errors import BspError, InputError
from bsp.io.locations import locate, without_credentials
from bsp.runtime import session
from bsp.runtime.group import Group
from bsp.runtime.peer import Peer

PROBE = ".probe-"
_OBJECT_STORES = "s3", "gcs"
_ELSEWHERE = "give a URI such as s3://bucket/path, or an absolute path on a mount that all nodes share"
_NO_MOVES = (
    "Arrow cannot rename a file there, which an output needs in order to appear whole. On Azure, use an account with a"
    " hierarchical namespace (Data Lake Storage); or write elsewhere, and copy the output"
)


class Location(NamedTuple):
    filesystem: FileSystem
    path: str
    name: str
    """What messages call it."""

    @classmethod
    def of(cls, given: str | os.PathLike[str]) -> "Location":
        if not (name := os.fspath(given)):
            raise InputError("an output path cannot be empty")
        location = cls(*locate(name), without_credentials(name))
        if location.is_local and session.is_in_a_job() and "/runtime_resources/" in location.path:
            raise InputError(f"{name} would be stranded in this job's temporary folder: {_ELSEWHERE}")
        return location

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    @property
    def is_object_store(self) -> bool:
        return self.filesystem.type_name in _OBJECT_STORES

    @property
    def kind(self) -> FileType:
        return self.filesystem.get_file_info(self.path).type

    def entries(self) -> list[FileInfo]:
        """What the folder holds, if it exists."""
        return self.filesystem.get_file_info(FileSelector(self.path, allow_not_found=True))

    def make_folder(self) -> None:
        # An object store needs none, and Arrow's call would need permissions on the whole bucket.
        if not self.is_object_store:
            self.filesystem.create_dir(self.path)

    def delete_folder(self) -> None:
        """As far as that is possible."""
        with contextlib.suppress(OSError):
            self.filesystem.delete_dir(self.path)

    def __truediv__(self, child: str) -> "Location":
        return self._replace(path=f"{self.path}/{child}")

    @contextlib.contextmanager
    def writing(self, failure: type[BspError] = BspError) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else str(error).partition("\n")[0]
            raise failure(f"cannot write {self.name}: {without_credentials(reason)}") from error


def flush_to_disk(*paths: str) -> None:
    """Before files replace an earlier result, so that a power cut leaves one or the other."""
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file.fileno())


def rehearse(folder: Location, in_subfolder: bool, copying: bool) -> None:
    """Try each operation that writing in `folder` will need, on a file that is deleted again."""
    with _probe(folder, in_subfolder) as file, folder.writing(InputError):
        filesystem = folder.filesystem
        if in_subfolder:
            folder.entries()
            filesystem.open_input_stream(file.path).close()
        if copying:
            try:
                filesystem.move(file.path, file.path + "-moved")  # on an object store, a copy and a deletion
            except NotImplementedError:
                raise InputError(f"cannot write {folder.name}: {_NO_MOVES}") from None
            filesystem.move(file.path + "-moved", file.path)
        filesystem.delete_file(file.path)


def require_shared(folder: Location, group: Group) -> None:
    """Refuse a folder that is not one and the same for all peers, or that one of them cannot write in."""
    with _probe(folder, in_subfolder=True) as file:
        if not all(group.run(_shares, file)):
            raise InputError(f"{folder.name} would be scattered over the nodes' own disks: {_ELSEWHERE}")


async def _shares(peer: Peer, file: Location) -> bool:
    with file.writing(InputError):
        if is_shared := file.kind == FileType.File:
            file.filesystem.open_output_stream(f"{file.path}-{peer.index}", compression=None).close()
        return is_shared


@contextlib.contextmanager
def _probe(folder: Location, in_subfolder: bool) -> Iterator[Location]:
    """A new hidden file under `folder`, which is made if need be. All of it is removed afterwards."""
    hidden, missing = folder / f"{PROBE}{secrets.token_hex(6)}", []
    file, path = hidden / "file" if in_subfolder else hidden, folder.path
    while folder.is_local and not os.path.lexists(path):
        missing.append(path)
        path = os.path.dirname(path)
    try:
        with folder.writing(InputError):
            if in_subfolder:
                hidden.make_folder()
            with folder.filesystem.open_output_stream(file.path, compression=None) as stream:
                stream.write(b"\n")  # an empty file fits even on a full disk
        yield file
    finally:
        with contextlib.suppress(OSError):
            (folder.filesystem.delete_dir if in_subfolder else folder.filesystem.delete_file)(hidden.path)
        with contextlib.suppress(OSError):
            for path in missing:
                os.rmdir(path)
