"""Paths, globs, folders, URIs and pipes, expanded to files."""

import fnmatch
import os
import posixpath
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import IO

from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

from bsp.errors import InputError
from bsp.io import manifests
from bsp.io.locations import locate, without_credentials
from bsp.io.manifests import PART, Content
from bsp.io.reading.files import InputFile
from bsp.io.reading.messages import printable

_HIDDEN = ("_", ".")
_WILDCARD = re.compile(r"[*?[]")


def list_files(inputs: Sequence[str], encoding: str | None, spools: list[IO[bytes]]) -> list[InputFile]:
    """The files that `inputs` name and that hold anything, in order. Copies of pipes are added to `spools`."""
    files = []
    listed: dict[str, Content] = {}
    checked: set[str] = set()
    for given in inputs:
        name = "standard input" if given == "-" else printable(without_credentials(given))
        try:
            if _can_be_read_only_once(given):
                spools.append(_spool(given))
                given = _path_of(spools[-1])
            filesystem, path = locate(given)
            found = _find(filesystem, path, name)
            for folder in {posixpath.dirname(info.path) for info in found if info.base_name.startswith(PART)} - checked:
                checked.add(folder)
                listed |= _listed_contents(filesystem, folder, _name_of(folder, path, name))
        except (OSError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{name} cannot be read: {printable(without_credentials(str(error)))}") from None
        files += [
            InputFile(
                *(filesystem, info.path, _name_of(info.path, path, name), info.size, info.mtime_ns, encoding),
                listed.get(info.path),
            )
            for info in found
            if info.size
        ]
    _refuse_repeats(files)
    return files


def _refuse_repeats(files: list[InputFile]) -> None:
    """As from overlapping globs, which would double some edges without a word."""
    seen: dict[tuple[str, str], InputFile] = {}
    for file in files:
        kind = file.filesystem.type_name
        earlier = seen.setdefault((kind, os.path.realpath(file.path) if kind == "local" else file.path), file)
        if earlier is not file:
            alias = f", also as {earlier.name}" * (earlier.name != file.name)
            raise file.error(f"is among the inputs twice{alias}; name each file once")


def _can_be_read_only_once(given: str) -> bool:
    # A descriptor's path names something else in every other process.
    return given in ("-", "/dev/stdin") or given.startswith(("/dev/fd/", "/proc/self/fd/")) or Path(given).is_fifo()


def _listed_contents(filesystem: FileSystem, folder: str, name: str) -> dict[str, Content]:
    return {f"{folder}/{part}": content for part, content in manifests.checked(filesystem, folder, name).items()}


def _path_of(spool: IO[bytes]) -> str:
    """On Linux, a path that peers on this machine can open too. Elsewhere the driver reads for them."""
    shared = f"/proc/{os.getpid()}/fd/{spool.fileno()}"
    return shared if os.path.exists(shared) else f"/dev/fd/{spool.fileno()}"


def _spool(given: str) -> IO[bytes]:
    """A copy without a name, which goes with the process however that ends."""
    spool = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the source)
    with nullcontext(sys.stdin.buffer) if given == "-" else open(given, "rb") as pipe:
        shutil.copyfileobj(pipe, spool)
    spool.flush()
    return spool


def _find(filesystem: FileSystem, path: str, name: str) -> list[FileInfo]:
    info = filesystem.get_file_info(path)
    if info.type == FileType.Unknown:
        raise InputError(f"{name} is neither a file nor a folder")
    if info.type != FileType.NotFound:
        matches, lack = [info], "the folder holds no files, apart from any whose names start with _ or ."
    elif wildcard := _WILDCARD.search(path):
        cut = path.rfind("/", 0, wildcard.start()) + 1
        matches = list(_glob(filesystem, filesystem.get_file_info(path[:cut]), path[cut:].split("/")))
        lack = "no file matches"
    else:
        matches, lack = [], "no such file or folder"
    found = {file.path: file for match in matches for file in _walk(filesystem, match)}
    if not found and info.type == FileType.Directory:
        manifests.checked(filesystem, path, name)
    if not found:
        raise InputError(f"{name}: {lack}")
    return list(found.values())


def _children(filesystem: FileSystem, folder: FileInfo, pattern: str = "*") -> list[FileInfo]:
    if folder.type != FileType.Directory:
        return []
    return [
        child
        for child in sorted(filesystem.get_file_info(FileSelector(folder.path)), key=lambda info: info.path)
        if child.base_name == pattern or fnmatch.fnmatchcase(child.base_name, pattern)
        if pattern.startswith(_HIDDEN) or not child.base_name.startswith(_HIDDEN)
    ]


def _glob(filesystem: FileSystem, parent: FileInfo, patterns: list[str]) -> Iterator[FileInfo]:
    if not patterns:
        yield parent
    elif patterns[0] == "**":
        yield from _glob(filesystem, parent, patterns[1:])
        for child in _children(filesystem, parent):
            yield from _glob(filesystem, child, patterns)
    else:
        for child in _children(filesystem, parent, patterns[0]):
            yield from _glob(filesystem, child, patterns[1:])


def _walk(filesystem: FileSystem, entry: FileInfo) -> Iterator[FileInfo]:
    if entry.is_file:
        yield entry
    for child in _children(filesystem, entry):
        yield from _walk(filesystem, child)


def _name_of(path: str, given_path: str, given_name: str) -> str:
    """A found file's name, spelled from where the user's own spelling starts."""
    if path == given_path:
        return given_name
    if path.startswith(given_path + "/"):
        return given_name.rstrip("/") + printable(path[len(given_path) :])
    return printable(path.removeprefix(os.getcwd() + "/"))
