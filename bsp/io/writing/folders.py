"""A folder with a part from each peer. At every moment the old result or the new one is whole on disk.

Peers write into a staging folder, which gets its own `_SUCCESS` before the old result is touched. The parts are then
linked or copied into place, and checked there. Only after that is the staging folder deleted.

On one machine, writers take turns under a lock on the folder. No lock joins the writers to an object store, or those on
two machines that share a mount, so they may mix their parts. One whose check fails then keeps its staging folder, and
readers refuse the mixture.
"""

import collections
import contextlib
import fcntl
import functools
import logging
import os
import re
import secrets
import shutil
import time
import weakref
from collections.abc import Callable, Iterator

from pyarrow.fs import FileInfo, FileType

from bsp.errors import BspError, InputError
from bsp.io import manifests, mounts
from bsp.io.manifests import PART, STAGING, SUCCESS, Manifest
from bsp.io.writing.locations import PROBE, Location, flush_to_disk, rehearse

_OF_A_RESULT = re.compile(rf"{PART}.*|\..*\.crc|{SUCCESS}")
_ABANDONED_AFTER_SECONDS = 24 * 3600
"""Without a lock that we can see, only its age shows that no writer is using a staging folder."""
_LARGEST_S3_COPY = 5 << 30

log = logging.getLogger(__name__)


class Folder:
    def __init__(self, location: Location, overwrite: bool) -> None:
        self.location, self._overwrite = location, overwrite
        self._is_committing = False
        with location.writing(InputError):
            entries = [entry for entry in location.entries() if not entry.base_name.startswith((STAGING, PROBE))]
        if entries and not overwrite:
            raise InputError(f"{location.name} is not empty: name another folder, or pass --overwrite")
        if foreign := [e.base_name for e in entries if e.base_name[0] not in "._" and not _is_of_a_result(e)]:
            raise InputError(f"{location.name} holds {foreign[0]!r}, which is no part of a result: name another folder")
        rehearse(location, in_subfolder=True, copying=True)

    @contextlib.contextmanager
    def staging(self) -> Iterator[Location]:
        """A new staging folder. It is deleted afterwards, unless it holds the only whole result."""
        with self.location.writing():
            existed = self.location.kind == FileType.Directory
            self.location.make_folder()
            name = self._staging_prefix() + secrets.token_hex(6)
        staging = self.location / name
        note = f"The new result is whole in {self.location.name.rstrip('/')}/{name}"
        try:
            with self.location.writing(), contextlib.ExitStack() as held:
                with _Lock(self.location):  # or a commit could find the new folder unlocked, and delete it
                    staging.make_folder()
                    held.enter_context(_Lock(staging))
                yield staging
        except BaseException as error:
            if self._is_committing and isinstance(error, BspError):
                raise BspError(f"{error._for_command()}. {note}") from error
            if self._is_committing:
                log.warning("%s may be half replaced. %s", self.location.name, note)
            raise
        finally:
            if not self._is_committing:
                staging.delete_folder()
                if not existed and self.location.is_local:
                    with contextlib.suppress(OSError):
                        os.rmdir(self.location.path)

    def commit(self, staging: Location, staged: Manifest, suffix: str, holds: Callable[[Manifest], bool]) -> None:
        """Make the `staged` parts the folder's result. `holds` reads the folder's parts, to compare them."""
        names = {name: f"{PART}{index:05}{suffix}" for index, name in enumerate(staged)}
        manifest = {names[name]: content for name, content in staged.items()}

        def begin() -> None:
            self._is_committing = True
            if self.location.filesystem.type_name == "s3" and max(staged.values()).bytes > _LARGEST_S3_COPY:
                raise BspError(f"cannot write {self.location.name}: S3 copies no part over 5 GB; raise --partitions")

        def check() -> None:
            are_links = all(_same_file(staging / name, self.location / final) for name, final in names.items())
            if not ((are_links or holds(manifest)) and self._lists(manifest)):
                raise BspError(f"another run wrote to {self.location.name} at the same time")
            self._is_committing = False

        with _Lock(self.location):
            self._seal(staging, staged)
            entries = self.location.entries()
            earlier = list(filter(_is_of_a_result, entries))
            others = [e for e in entries if e.base_name.startswith(STAGING) and e.path != staging.path]
            sealed = manifests.whole_stagings(self.location.filesystem, others)
            if not self._overwrite and (earlier or any(self._in_use(other, staging) for other in sealed)):
                raise BspError(f"another run has written to {self.location.name} meanwhile, and its result stands")
            if earlier and self.location.is_local:
                flush_to_disk(*((staging / name).path for name in staged))

            self._see_through(
                begin,
                lambda: self._delete([entry for entry in earlier if entry.base_name == SUCCESS]),
                *(functools.partial(self._publish, staging, name, final) for name, final in names.items()),
                lambda: self._delete([entry for entry in earlier if entry.base_name not in (*manifest, SUCCESS)]),
                lambda: _write_manifest(staging, self.location, manifest),
                check,
            )
            for other in others:
                if not self._in_use(other, staging):
                    (self.location / other.base_name).delete_folder()

    def _see_through(self, *steps: Callable[[], None]) -> None:
        """Take all the steps even after a first Ctrl-C. The one that it interrupts is taken again."""
        remaining = collections.deque(steps)

        def take_remaining() -> None:
            while remaining:
                remaining[0]()
                remaining.popleft()

        try:
            take_remaining()
        except KeyboardInterrupt:
            log.warning("finishing %s, so that it is whole. Another Ctrl-C stops at once", self.location.name)
            take_remaining()
            raise

    def _seal(self, staging: Location, staged: Manifest) -> None:
        """Make the staging folder a result that can be read in its own right."""
        self._delete([entry for entry in staging.entries() if entry.base_name not in staged])  # from lost peers
        if not manifests.lists_exactly(staged, staging.entries()):
            raise BspError(f"cannot write {self.location.name}: its staged parts have been deleted or changed")
        _write_manifest(staging, staging, staged)

    def _publish(self, staging: Location, name: str, final: str) -> None:
        """Put a part in place, and keep the staged one."""
        source, target, hidden = (staging / name).path, (self.location / final).path, (staging / f".{final}").path
        if not self.location.is_local:
            return self.location.filesystem.copy_file(source, target)
        with contextlib.suppress(FileNotFoundError):
            os.remove(hidden)  # from an attempt that was interrupted
        try:
            os.link(source, hidden)
        except OSError:  # the file system has no hard links
            shutil.copyfile(source, hidden)
        os.replace(hidden, target)

    def _lists(self, manifest: Manifest) -> bool:
        is_ours = manifests.read(self.location.filesystem, self.location.path) == manifest
        return is_ours and manifests.lists_exactly(manifest, self.location.entries())

    def _delete(self, files: list[FileInfo]) -> None:
        for file in files:
            with contextlib.suppress(FileNotFoundError):
                self.location.filesystem.delete_file(file.path)

    def _staging_prefix(self) -> str:
        """That of the staging folders whose locks this process can see."""
        return f"{STAGING}{mounts.lock_domain(self.location.path)}_" if self.location.is_local else STAGING

    def _in_use(self, entry: FileInfo, own: Location) -> bool:
        """Whether the writer of another staging folder may be alive. Our `own` shows whether locks work here."""
        staging = self.location / entry.base_name
        try:
            if entry.base_name.startswith(self._staging_prefix()) and _is_locked(own):
                return _is_locked(staging)
            times = [file.mtime_ns / 1e9 for file in (entry, *staging.entries()) if file.mtime_ns]
        except OSError:
            return True
        return max(times, default=time.time()) > time.time() - _ABANDONED_AFTER_SECONDS


def _is_of_a_result(entry: FileInfo) -> bool:
    return entry.is_file and bool(_OF_A_RESULT.fullmatch(entry.base_name))


def _same_file(one: Location, other: Location) -> bool:
    return one.is_local and os.path.samefile(one.path, other.path)


def _write_manifest(staging: Location, folder: Location, manifest: Manifest) -> None:
    """In one step: an object appears only when it is whole, and a file is renamed into place."""
    first = (folder / SUCCESS if folder.is_object_store else staging / f".{SUCCESS}").path
    with folder.filesystem.open_output_stream(first) as stream:
        stream.write(manifests.encode(manifest))
    if not folder.is_object_store:
        folder.filesystem.move(first, (folder / SUCCESS).path)


def _is_locked(folder: Location) -> bool:
    try:
        _Lock(folder, wait=False).close()
    except BlockingIOError:
        return True
    return False


class _Lock(contextlib.AbstractContextManager[None]):
    """On a local folder, if its file system has locks. If a Ctrl-C skips `close`, it ends when it is dropped."""

    def __init__(self, folder: Location, wait: bool = True) -> None:
        self.close: Callable[[], object] = lambda: None
        if not folder.is_local:
            return
        descriptor = os.open(folder.path, os.O_RDONLY)
        self.close = weakref.finalize(self, os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:
            pass

    def __exit__(self, *_: object) -> None:
        self.close()
