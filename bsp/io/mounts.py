"""Tells a path on this machine's own disk from one on a mount that other machines may change, such as NFS."""

import hashlib
import os
import socket
from pathlib import Path

MOUNTS = Path("/proc/self/mountinfo")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_OWN_DISKS = "bcachefs", "btrfs", "erofs", "ext2", "ext3", "ext4", "f2fs", "overlay", "squashfs", "tmpfs", "xfs", "zfs"


def is_on_own_disk(path: str) -> bool:
    """Whether a file there outlives its name for as long as it is mapped.

    An NFS server does not know what a client has open. If another machine replaces a mapped file, the next page that
    is touched ends the process with SIGBUS.
    """
    if not MOUNTS.exists():  # as on macOS, where this folder shares a volume with the users' own
        return os.stat(path).st_dev == os.stat("/var/tmp").st_dev
    inside = os.fsencode(os.path.realpath(path)) + b"/"
    kind, depth = "", 0
    for line in MOUNTS.read_bytes().splitlines():
        mount, _, filesystem = line.partition(b" - ")
        point = mount.split(b" ")[4].replace(rb"\040", b" ").rstrip(b"/") + b"/"
        if inside.startswith(point) and len(point) >= depth:  # a later mount hides an earlier one
            kind, depth = os.fsdecode(filesystem.split(b" ")[0]), len(point)
    return kind in _OWN_DISKS


def lock_domain(folder: str) -> str:
    """A word that processes share only if they see each other's locks in a folder.

    On NFS a lock on a folder reaches no further than one mount of one running kernel.
    """
    boot = BOOT_ID.read_text() if BOOT_ID.exists() else socket.gethostname()
    return hashlib.sha256(f"{boot} {os.stat(folder).st_dev}".encode()).hexdigest()[:8]
