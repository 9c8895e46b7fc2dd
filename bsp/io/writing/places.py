"""Checks that a place can take an output, made before any work starts."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from typing import NamedTuple

from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem

from bsp.errors import BspError, InputError
from bsp.io.locations import locate, without_credentials
from bsp.runtime.group import Group
from bsp.runtime.peer import Peer

_ELSEWHERE = "give a URI such as s3://bucket/path, or an absolute path on a mount that all nodes share"


class Place(NamedTuple):
    filesystem: FileSystem
    path: str
    name: str
    """What messages call it."""

    @classmethod
    def of(cls, location: str | os.PathLike[str]) -> "Place":
        if not (name := os.fspath(location)):
            raise InputError("an output path cannot be empty")
        place = cls(*locate(name), without_credentials(name))
        if place.is_local and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and "/runtime_resources/" in place.path:
            raise InputError(f"{name} would be stranded in this job's temporary folder: {_ELSEWHERE}")
        return place

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    @property
    def kind(self) -> FileType:
        return self.filesystem.get_file_info(self.path).type

    def entries(self) -> list[FileInfo]:
        """What the folder holds, if it exists."""
        return self.filesystem.get_file_info(FileSelector(self.path, allow_not_found=True))

    def __truediv__(self, child: str) -> "Place":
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


@contextlib.contextmanager
def probe(folder: Place) -> Iterator[Place]:
    """A new hidden file in `folder`, which is made if need be. Both are removed afterwards."""
    missing, file = [], folder / f".probe-{secrets.token_hex(6)}"
    try:
        with folder.writing(InputError):
            path = folder.path
            while folder.is_local and not os.path.lexists(path):
                missing.append(path)
                path = os.path.dirname(path)
            if folder.is_local:
                os.makedirs(folder.path, exist_ok=True)
            folder.filesystem.open_output_stream(file.path, compression=None).close()
        yield file
    finally:
        with contextlib.suppress(OSError):
            folder.filesystem.delete_file(file.path)
        with contextlib.suppress(OSError):
            for path in missing:
                os.rmdir(path)


def require_shared(folder: Place, group: Group) -> None:
    """Refuse a folder that is not one and the same for all peers."""
    with probe(folder) as file:
        if not all(group.run(_sees, file)):
            raise InputError(f"{folder.name} would be scattered over the nodes' own disks: {_ELSEWHERE}")


async def _sees(peer: Peer, file: Place) -> bool:
    with file.writing(InputError):
        return file.kind == FileType.File
