"""Paths and URIs, resolved to the file systems that Arrow opens."""

import os
import re

import pyarrow as pa
from pyarrow.fs import FileSystem, LocalFileSystem

from bsp.errors import InputError

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_PASSWORD = re.compile(r"(?<=://)[^/@:]*:[^@\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s']*[^\s':]")


def locate(path_or_uri: str) -> tuple[FileSystem, str]:
    """The file system that holds a location, and its absolute path there. The location need not exist."""
    if not _SCHEME.match(path_or_uri):
        return LocalFileSystem(), os.path.abspath(os.path.expanduser(path_or_uri))
    try:
        filesystem, path = FileSystem.from_uri(path_or_uri)
    except (pa.ArrowException, OSError, ImportError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(without_credentials(f"cannot open {path_or_uri}: {reason}")) from None
    return filesystem, path.rstrip("/") or "/"


def without_credentials(text: str) -> str:
    """The text without the `key:secret@` and the query of its URIs, which may hold a token, so it can be shown."""
    return _QUERY.sub(r"\1", _PASSWORD.sub("", text))
