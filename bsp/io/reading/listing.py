"""Paths, globs, folders, URIs and pipes, expanded to files."""

import contextlib
import glob
import os
import posixpath
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem

from bsp.errors import InputError
from bsp.io import manifests
from bsp.io.locations import finds, locate, wildcard_root, without_credentials
from bsp.io.reading.files import InputFile
from bsp.messages import printable

_TABLES = {"_delta_log": "a Delta", ".hoodie": "a Hudi"}
_EMPTY_FOLDER = "the folder holds no files, apart from any whose names start with _ or ."
_DESCRIPTOR = re.compile(r"-|/dev/stdin|(/dev|/proc/self)/fd/.*")  # it names something else in every other process
_PART = re.compile(rf"{manifests.PART}|.*\.parquet$")


def list_files(inputs: Sequence[str], encoding: str | None, spools: list[IO[bytes]]) -> list[InputFile]:
    """The files that `inputs` name and that hold anything, in order. Copies of pipes are added to `spools`."""
    files: dict[tuple[str, str], InputFile] = {}
    listed: dict[str, manifests.Manifest] = {}
    for given in inputs:
        name = "standard input" if given == "-" else printable(without_credentials(given))
        try:
            is_pipe = _DESCRIPTOR.fullmatch(given) or Path(given).is_fifo()
            filesystem, path = locate(_spool(given, spools) if is_pipe else given)
            found, folders = _find(filesystem, path, name)
            for folder in sorted(folders - listed.keys()):
                listed[folder] = _check_folder(filesystem, folder, _name_of(folder, path, name))
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(f"{name} cannot be read: {printable(without_credentials(str(error)))}") from None
        if not found:
            lack = "no file matches" if wildcard_root(path) else "no such file or folder"
            raise InputError(f"{name}: {_EMPTY_FOLDER if path in folders else lack}")
        for info in found:
            content = listed.get(posixpath.dirname(info.path), {}).get(info.base_name)
            own_name = _name_of(info.path, path, name)
            file = InputFile(filesystem, info.path, own_name, info.size, info.mtime_ns, encoding, content)
            key = filesystem.type_name, os.path.realpath(file.path) if file.is_local else file.path
            if (earlier := files.setdefault(key, file)) is not file:  # overlapping globs would double some edges
                alias = f", also as {earlier.name}" if earlier.name != file.name else ""
                raise file.error(f"is among the inputs twice{alias}; name each file once")
            if info.base_name.endswith("._COPYING_"):
                raise file.error("is a copy that Hadoop has not finished; wait for it, or delete it")
    return [file for file in files.values() if file.size]


def _spool(given: str, spools: list[IO[bytes]]) -> str:
    """Copy a pipe to a temporary file, which lasts as long as the source. Returns a path to it.

    Through /proc the file needs no name, and so goes with the process however that ends. `/dev/fd` is no substitute:
    on macOS, all who open a file through it share one offset.
    """
    descriptors = f"/proc/{os.getpid()}/fd"
    has_proc = os.path.exists(descriptors)
    spool = tempfile.TemporaryFile() if has_proc else tempfile.NamedTemporaryFile(prefix="bsp-")  # noqa: SIM115
    spools.append(spool)
    with contextlib.nullcontext(sys.stdin.buffer) if given == "-" else open(given, "rb") as pipe:
        shutil.copyfileobj(pipe, spool)
    spool.flush()
    return f"{descriptors}/{spool.fileno()}" if has_proc else spool.name


def _find(filesystem: FileSystem, path: str, name: str) -> tuple[list[FileInfo], set[str]]:
    """The files, and the folders that must be checked. Listings are recursive: on GCS no others show sub-folders."""
    info, root = filesystem.get_file_info(path), wildcard_root(path)
    if info.type == FileType.Unknown:
        raise InputError(f"{name} is neither a file nor a folder")
    if info.is_file:  # perhaps from a glob that the shell expanded
        return [info], {posixpath.dirname(path)} if _PART.match(info.base_name) else set()
    if info.type == FileType.Directory or not root:
        pattern, tops, root = glob.escape(path), [info], path
    elif isinstance(filesystem, LocalFileSystem):  # a whole local tree may be far larger than what matches
        pattern, tops = path, filesystem.get_file_info(glob.glob(path, recursive=True))
    else:
        pattern, tops = path, [FileInfo(root, FileType.Directory)]
    entries = list(tops)
    for top in (top for top in tops if top.type == FileType.Directory):
        entries += filesystem.get_file_info(FileSelector(top.path, allow_not_found=True, recursive=True))
    found = {entry.path: entry for entry in entries if entry.is_file and finds(pattern, entry.path)}
    folders = {root} if found or info.type == FileType.Directory else set()
    for folder in set(map(posixpath.dirname, found)):
        while len(folder) > len(root):
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return [found[key] for key in sorted(found, key=lambda key: key.split("/"))], folders


def _check_folder(filesystem: FileSystem, folder: str, name: str) -> manifests.Manifest:
    """Refuse a folder whose files are not one whole data set. Returns what its `_SUCCESS` lists."""
    try:
        entries = filesystem.get_file_info(FileSelector(folder))
    except OSError:  # a file that was named outright may be readable where its folder is not
        return {}
    names = {entry.base_name for entry in entries}
    if filesystem.type_name == "gcs":  # this listing leaves out folders that have no marker object
        hidden = filesystem.get_file_info([f"{folder}/{child}" for child in (*_TABLES, "_temporary")])
        names |= {entry.base_name for entry in hidden if entry.type != FileType.NotFound}
    kinds = [_TABLES[key] for key in names & _TABLES.keys()]
    if kinds := kinds + ["an Iceberg"] * any(key.endswith(".metadata.json") for key in names):
        advice = "open it with its own library, and pass the table to bsp.read or export it"
        raise InputError(f"{name} belongs to {kinds[0]} table, whose files include rows that were deleted; {advice}")
    if "_temporary" in names and manifests.SUCCESS not in names:
        raise InputError(f"{name} holds _temporary and no _SUCCESS: the job that writes it has failed or not finished")
    return manifests.checked(filesystem, folder, entries, name)


def _name_of(path: str, given_path: str, given_name: str) -> str:
    """A found file's name, spelled from where the user's own spelling starts."""
    if path == given_path or path.startswith(given_path + "/"):
        return given_name.rstrip("/") + printable(path[len(given_path) :])
    return printable(path.removeprefix(os.getcwd() + "/"))
