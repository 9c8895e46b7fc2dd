"""One input file: what its first bytes say that it is, and its content as UTF-8."""

import codecs
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
from pyarrow.fs import FileSystem, LocalFileSystem

from bsp.errors import InputError
from bsp.io import manifests
from bsp.io.locations import without_credentials
from bsp.lazy import cached_property
from bsp.messages import printable

_CHUNK_BYTES = 1 << 20
_MAGIC = re.compile(
    rb"(?P<parquet>PAR1[\x00-\x08\x15])|(?P<gzip>\x1f\x8b|\x78[\x01\x9c\xda])|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<lz4>\x04\x22\x4d\x18)"
)
"""Arrow's gzip also reads zlib, which is Hadoop's `.deflate`. `pzstd` starts with a skippable frame."""
_OR_ELSE = {"gzip": ", or is padded after its end", "zstd": ", or was made with --long"}


@dataclass(frozen=True)
class InputFile:
    filesystem: FileSystem
    path: str
    name: str
    """What messages call it."""
    size: int
    modified: int | None
    encoding: str | None
    listed: manifests.Content | None = None
    """What its folder's `_SUCCESS` says that it holds."""

    @cached_property
    def kind(self) -> str | None:
        with self.open_raw() as file:
            return (found := _MAGIC.match(file.read(16))) and found.lastgroup

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    @property
    def is_parquet(self) -> bool:
        return self.kind == "parquet"

    @property
    def is_transcoded(self) -> bool:
        return self.encoding is not None and codecs.lookup(self.encoding).name not in ("utf-8", "utf-8-sig")

    @property
    def is_seekable(self) -> bool:
        """Whether offsets in its text are offsets in the file."""
        return self.kind in (None, "parquet") and not self.is_transcoded

    def is_unchanged(self) -> bool:
        """Whether this process sees the file that was listed. A store may give a time more exactly in a listing."""
        try:
            info = self.filesystem.get_file_info(self.path)
        except OSError:
            return False
        return info.size == self.size and (info.mtime_ns == self.modified or not self.is_local)

    def require_listed_content(self) -> None:
        if self.listed and manifests.content_of(self.filesystem, self.path) != self.listed:
            raise manifests.mismatch(self.filesystem, posixpath.dirname(self.path), posixpath.dirname(self.name) or ".")

    @contextmanager
    def open_raw(self, fault: str = "cannot be read") -> Iterator[pa.NativeFile]:
        """The stored bytes. A failure of Arrow's while they are open becomes an `InputError` that states `fault`."""
        try:
            with self.filesystem.open_input_file(self.path) as file:
                if file.size() != self.size:
                    raise self.error("has changed since the run first saw it")
                yield file
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            reason = without_credentials(str(error).strip().partition("\n")[0])
            raise self.error(f"{fault}: {printable(reason)}") from None

    @contextmanager
    def open_text(self, start: int = 0, request_bytes: int = _CHUNK_BYTES) -> Iterator[pa.NativeFile]:
        """The content from `start` on, decompressed and in UTF-8. `request_bytes` sizes reads from remote storage."""
        codec = None if self.is_parquet else self.kind
        damaged = f"is a damaged {codec} archive{_OR_ELSE.get(codec or '', '')} (if so, unpack it first)"
        with self.open_raw(damaged if codec else "cannot be read") as stream:
            if self.is_seekable:
                stream.seek(start)
            if not self.is_local:
                stream = pa.BufferedInputStream(stream, request_bytes)
            if codec:
                stream = pa.CompressedInputStream(stream, codec)
            if self.is_transcoded:
                stream = pa.transcoding_input_stream(stream, self.encoding, "utf-8")
            try:
                while not self.is_seekable and start and (skipped := len(stream.read(start))):
                    start -= skipped
                yield stream
            except UnicodeError:
                raise self.error(f"is not in {self.encoding}; give its real encoding with --encoding") from None

    def where(self, offset: int) -> str:
        """Where an offset in the text is, or a row of Parquet. Lines are counted only here, so reading need not."""
        if self.is_parquet:
            return f"{self.name}, row {offset + 1}"
        line, last = 1, b""
        with self.open_text() as stream:
            while offset > 0 and (chunk := stream.read(min(offset, _CHUNK_BYTES))):
                line += chunk.count(b"\n") + chunk.count(b"\r") - (last + chunk).count(b"\r\n")
                offset, last = offset - len(chunk), chunk[-1:]
        return f"{self.name}, line {line}"

    def error(self, problem: str, offset: int | None = None) -> InputError:
        """An error about the file ("is damaged"), or about the line at `offset`."""
        return InputError(f"{self.name} {problem}" if offset is None else f"{self.where(offset)}: {problem}")
