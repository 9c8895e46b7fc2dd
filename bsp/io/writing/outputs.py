"""Where a result goes: one file, which the driver writes, or a folder with a part from each peer."""

import contextlib
import os
import posixpath
import re
import secrets
import shutil
from collections.abc import Iterator
from typing import Any

from pyarrow.fs import FileInfo, FileType

from bsp.errors import BspError, InputError
from bsp.io.writing.formats import Format
from bsp.io.writing.places import Place, probe

SUCCESS = "_SUCCESS"
_STAGING = "_staging-"
_OF_AN_EARLIER_RESULT = re.compile(rf"part-.*|\..*\.crc|{SUCCESS}")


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
            with probe(self._folder):
                pass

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
                with filesystem.open_output_stream(staged, compression=None) as stream:
                    if self.place.is_local and os.path.exists(path):
                        shutil.copymode(path, staged)
                    yield stream
                filesystem.move(staged, path)
            except BaseException:
                with contextlib.suppress(OSError):
                    filesystem.delete_file(staged)
                raise


class Folder:
    """Parts are staged out of readers' sight. `_SUCCESS` is there only while the folder holds one whole result."""

    def __init__(self, place: Place, overwrite: bool) -> None:
        self.place, self._overwrite = place, overwrite
        with place.writing(InputError):
            entries = [entry for entry in place.entries() if not entry.base_name.startswith((_STAGING, ".probe-"))]
        if entries and not overwrite:
            raise InputError(f"{place.name} is not empty: name another folder, or pass --overwrite")
        if foreign := [e.base_name for e in entries if e.base_name[0] not in "._" and not _is_of_a_result(e)]:
            raise InputError(f"{place.name} holds {foreign[0]!r}, which is no part of a result: name another folder")
        with probe(place):
            pass

    @contextlib.contextmanager
    def staging(self) -> Iterator[Place]:
        staging = self.place / f"{_STAGING}{secrets.token_hex(6)}"
        with self.place.writing():
            existed = self.place.kind == FileType.Directory
            try:
                staging.filesystem.create_dir(staging.path)
                yield staging
            finally:
                with contextlib.suppress(OSError):
                    staging.filesystem.delete_dir(staging.path)
                    if not existed and not self.place.entries():
                        staging.filesystem.delete_dir(self.place.path)

    def commit(self, staged_parts: list[str], format: Format) -> None:
        filesystem = self.place.filesystem
        earlier = list(filter(_is_of_a_result, self.place.entries()))
        if earlier and not self._overwrite:
            raise BspError(f"another run has written to {self.place.name} since this one began, and its result stands")
        for entry in sorted(earlier, key=lambda entry: entry.base_name != SUCCESS):
            filesystem.delete_file(entry.path)
        for index, staged in enumerate(staged_parts):
            filesystem.move(staged, (self.place / f"part-{index:05}{format.suffix}").path)
        for entry in self.place.entries():
            if entry.base_name.startswith(_STAGING):  # ours, and any that a killed run left
                filesystem.delete_dir(entry.path)
        filesystem.open_output_stream((self.place / SUCCESS).path).close()


def _is_of_a_result(entry: FileInfo) -> bool:
    return entry.is_file and bool(_OF_AN_EARLIER_RESULT.fullmatch(entry.base_name))


def open_output(location: str | os.PathLike[str], overwrite: bool = False) -> tuple[File | Folder, Format]:
    """Check an output. It is a folder if it is one, ends in a slash, or is new and has no suffix."""
    place = Place.of(location)
    with place.writing(InputError):
        kind = place.kind
    bare = kind == FileType.NotFound and not posixpath.splitext(place.path)[1]
    format = Format.of(place.name.partition("?")[0])
    if kind == FileType.Directory or place.name.partition("?")[0].endswith("/") or bare:
        return Folder(place, overwrite), format
    return File(place), format
