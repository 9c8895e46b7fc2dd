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
from bsp.io.networkx_files import networkx
from bsp.io.reading.options import NETWORKX_FORMATS
from bsp.io.writing.folders import Folder
from bsp.io.writing.formats import Format
from bsp.io.writing.places import Place, flush_to_disk, rehearse


class File:
    """Written under a hidden name, and renamed when whole."""

    def __init__(self, place: Place) -> None:
        self._is_device = False
        with place.writing(InputError):
            if place.kind == FileType.Directory:
                raise InputError(f"cannot write {place.name}: it is a folder")
            if place.is_local and os.path.exists(place.path):
                self._is_device = not os.path.isfile(place.path) or place.path.startswith(("/dev/std", "/dev/fd/"))
                if not os.access(place.path, os.W_OK):
                    raise InputError(f"cannot write {place.name}: it is read-only")
        self.place = (
            place._replace(path=os.path.realpath(place.path)) if place.is_local and not self._is_device else place
        )
        self._folder = place._replace(path=posixpath.dirname(self.place.path))
        if place.is_local and not os.path.isdir(self._folder.path):
            raise InputError(f"cannot write {place.name}: there is no folder {self._folder.path}")
        if not self._is_device:
            rehearse(self._folder, in_subfolder=False, copying=True)

    @contextlib.contextmanager
    def open(self) -> Iterator[Any]:
        filesystem, path, _ = self.place
        with self.place.writing():
            if self._is_device:
                with open(path, "ab") as device:
                    yield device
                return
            staged = (self._folder / f".partial-{secrets.token_hex(6)}").path
            try:
                replaces = self.place.is_local and os.path.exists(path)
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


def open_output(location: str | os.PathLike[str], overwrite: bool = False) -> tuple[File | Folder, Format]:
    """Check an output. It is a folder if it is one, ends in a slash, or is new and has no suffix."""
    place = Place.of(location)
    with place.writing(InputError):
        kind = place.kind
    bare = kind == FileType.NotFound and not posixpath.splitext(place.path)[1]
    format = Format.of(place.name.partition("?")[0])
    is_folder = kind == FileType.Directory or place.name.partition("?")[0].endswith("/") or bare
    if format.name in NETWORKX_FORMATS:
        networkx(f"writing {place.name}")
        return File(place), format
    if is_folder:
        return Folder(place, overwrite), format
    return File(place), format
