"""Where a result goes: one file, which the driver writes, or a folder with a part from each peer."""

import contextlib
import os
import posixpath
import secrets
import shutil
from collections.abc import Iterator
from typing import Any

from pyarrow.fs import FileType

from bsp.errors import InputError
from bsp.io.writing.folders import Folder
from bsp.io.writing.formats import GRAPH_FORMATS, Format
from bsp.io.writing.locations import Location, flush_to_disk, rehearse


class File:
    """Written under a hidden name, and renamed when whole."""

    def __init__(self, location: Location) -> None:
        self._is_device = False
        with location.writing(InputError):
            if location.kind == FileType.Directory:
                raise InputError(f"cannot write {location.name}: it is a folder")
            if location.is_local and os.path.exists(location.path):
                self._is_device = not os.path.isfile(location.path) or location.path.startswith(
                    ("/dev/std", "/dev/fd/")
                )
                if not os.access(location.path, os.W_OK):
                    raise InputError(f"cannot write {location.name}: it is read-only")
        self.location = (
            location._replace(path=os.path.realpath(location.path))
            if location.is_local and not self._is_device
            else location
        )
        self._folder = location._replace(path=posixpath.dirname(self.location.path))
        if location.is_local and not os.path.isdir(self._folder.path):
            raise InputError(f"cannot write {location.name}: there is no folder {self._folder.path}")
        if not self._is_device:
            rehearse(self._folder, in_subfolder=False, copying=True)

    @contextlib.contextmanager
    def open(self) -> Iterator[Any]:
        filesystem, path, _ = self.location
        with self.location.writing():
            if self._is_device:
                with open(path, "ab") as device:
                    yield device
                return
            staged = (self._folder / f".partial-{secrets.token_hex(6)}").path
            try:
                replaces = self.location.is_local and os.path.exists(path)
                with filesystem.open_output_stream(staged, compression=None) as stream:
                    if replaces:
                        shutil.copymode(path, staged)
                    yield stream
                if replaces:
                    flush_to_disk(staged)
                filesystem.move(staged, path)
            except BaseException:
                with contextlib.suppress(OSError):
                    filesystem.delete_file(staged)
                raise


def open_output(given: str | os.PathLike[str], overwrite: bool = False) -> tuple[File | Folder, Format]:
    """Check an output. It is a folder if it is one, ends in a slash, or is new and has no suffix."""
    location = Location.of(given)
    with location.writing(InputError):
        kind = location.kind
    bare = kind == FileType.NotFound and not posixpath.splitext(location.path)[1]
    format = Format.of(location.name.partition("?")[0])
    is_folder = kind == FileType.Directory or location.name.partition("?")[0].endswith("/") or bare
    if is_folder and format.name in GRAPH_FORMATS:
        raise InputError(f"cannot write {location.name}: a graph in {format.name} is one file, not a folder")
    if is_folder:
        return Folder(location, overwrite), format
    return File(location), format
