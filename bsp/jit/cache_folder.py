"""Where compiled code is kept. Finding that out does not import Numba."""

import contextlib
import functools
import os
import stat
import tempfile
from pathlib import Path

import platformdirs

from bsp.errors import InputError


@functools.cache
def directory() -> Path | None:
    """Where compiled code is kept, or None if no folder is writable. Entries are executed, so it must be private."""
    chosen = os.environ.get("BSP_CACHE_DIR")
    folder = Path(chosen or platformdirs.user_cache_dir("bsp"))
    if _is_writable(folder):
        if not is_private(folder):
            raise InputError(
                f"other users can write to {folder}, so compiled code in it cannot be trusted. Delete it, or set"
                " BSP_CACHE_DIR to a folder that only you can write to"
            )
        return folder
    with contextlib.suppress(OSError):  # containers often have no home folder
        if not chosen and _is_writable(folder := Path(tempfile.gettempdir(), f"bsp-{os.getuid()}")):
            return folder if is_private(folder) else None
    return None


def _is_writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


def is_private(path: Path) -> bool:
    """Whether only this user can change it. The owner of a link could point it elsewhere."""
    status = path.stat()
    return path.lstat().st_uid == status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
