"""Paths, URIs and globs, resolved to the file systems that Arrow opens."""

import fnmatch
import os
import re
import urllib.parse

import pyarrow as pa
from pyarrow.fs import FileSystem, LocalFileSystem

from bsp.errors import InputError

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_URI = re.compile(r"\A([^:]*)(://[^/?]*)([^?]*)(.*)", re.DOTALL)
_WILDCARD = re.compile(r"[*?[]")
_PASSWORD = re.compile(r"(?<=://)[^/@:]*:[^@\s]*@")
_QUERY = re.compile(r"(://[^\s?]*+)(?:\?[^\s']*[^\s':])?")


def locate(path_or_uri: str) -> tuple[FileSystem, str]:
    """The file system that holds a location, and its absolute path there. The location need not exist."""
    if not _SCHEME.match(path_or_uri):
        return LocalFileSystem(), os.path.abspath(os.path.expanduser(path_or_uri))
    try:
        filesystem, path = FileSystem.from_uri(_escaped(path_or_uri))
    except (pa.ArrowException, OSError, ImportError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(without_credentials(f"cannot open {path_or_uri}: {reason}")) from None
    return filesystem, path.rstrip("/") or "/"


def _escaped(uri: str) -> str:
    """A store's own tools take a key literally, while Arrow would decode `%` and cut it at `#`."""
    scheme, host, path, options = next(_URI.finditer(uri)).groups()
    scheme = "s3" if scheme in ("s3a", "s3n") else scheme  # Hadoop's names for it
    return scheme + host + urllib.parse.quote(path, safe="/%" if scheme == "file" else "/") + options


def wildcard_root(path: str) -> str | None:
    """The folder above the first wildcard, if there is one."""
    wildcard = _WILDCARD.search(path)
    return wildcard and (path[: wildcard.start()].rpartition("/")[0] or "/")


def finds(pattern: str, path: str) -> bool:
    """Whether reading the glob `pattern` reads `path`, as a match or from a folder that is one."""
    return _matches(pattern.rstrip("/").split("/"), path.split("/"))


def _matches(patterns: list[str], names: list[str]) -> bool:
    if not patterns or not names:
        return not any(map(_is_hidden, names)) and set(patterns) <= {"**"}
    if patterns[0] == "**":
        return _matches(patterns[1:], names) or (not _is_hidden(names[0]) and _matches(patterns, names[1:]))
    is_asked_for = patterns[0].startswith(("_", ".")) or not _is_hidden(names[0])
    is_match = names[0] == patterns[0] or (is_asked_for and fnmatch.fnmatchcase(names[0], patterns[0]))
    return is_match and _matches(patterns[1:], names[1:])


def _is_hidden(name: str) -> bool:
    """As for Hadoop and Spark, to which `_day=1` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def without_credentials(text: str) -> str:
    """The text without the `key:secret@` and the query of its URIs, which may hold a token, so it can be shown."""
    return _QUERY.sub(r"\1", _PASSWORD.sub("", text))
