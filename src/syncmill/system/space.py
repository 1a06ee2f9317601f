"""Measuring the disk space that files take, where hard links and clones share it."""

import fcntl
import os
import stat
import struct
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_BLOCK = 512
_CLONING_FILE_SYSTEMS = ("btrfs", "xfs", "bcachefs", "ocfs2")
# From linux/fiemap.h.
_FIEMAP = 0xC020660B
_MAP_HEADER = struct.Struct("=QQIIII")
_EXTENT = struct.Struct("=QQQ16xI12x")
_LAST_EXTENT = 0x1
_SHARED_EXTENT = 0x2000
_EXTENTS_AT_ONCE = 16


@dataclass
class Space:
    """The bytes that some files take."""

    own: int = 0
    """What deleting them would free."""
    shared: int = 0
    """What other files use too."""


def size_in_words(size: float) -> str:
    """Write a number of bytes as in `1.5 GiB`."""
    if size < 1024:
        return f"{size:.0f} B"
    for unit in ("KiB", "MiB", "GiB", "TiB"):
        size /= 1024
        if size < 1024 or unit == "TiB":
            break
    return f"{size:.1f} {unit}" if size < 10 else f"{size:.0f} {unit}"


class Meter:
    """Measures folders, and counts each block once over all of them. It follows no link."""

    def __init__(self, deadline: float | None = None) -> None:
        self._deadline = deadline
        self.is_cut_short = False
        """True once the deadline, which is by `time.monotonic`, has kept it from counting something."""
        self._links: dict[tuple[int, int], tuple[int, Space]] = {}
        """For a file with hard links: how many of them are still unseen, and where it was counted."""
        self._extents: set[int] = set()

    def add(self, path: Path, space: Space, without: Collection[str] = ()) -> None:
        """Add to `space` what a file or a folder takes, but for the paths within it that are in `without`.

        What cannot be read, or goes meanwhile, counts as nothing.
        """
        may_hold_clones = can_clone(path)
        waiting = [str(path)]
        while waiting:
            if self._deadline is not None and time.monotonic() > self._deadline:
                self.is_cut_short = True
                return
            name = waiting.pop()
            with suppress(OSError):
                status = os.lstat(name)
                size = status.st_blocks * _BLOCK
                if stat.S_ISDIR(status.st_mode):
                    space.own += size
                    children = (f"{name}/{child}" for child in os.listdir(name))
                    waiting += [child for child in children if child not in without]
                elif status.st_nlink > 1:
                    self._add_hard_link(status, space)
                elif may_hold_clones and size and stat.S_ISREG(status.st_mode):
                    self._add_possible_clone(name, size, space)
                else:
                    space.own += size

    def _add_hard_link(self, status: os.stat_result, space: Space) -> None:
        """Count a file as shared until every one of its links has been seen."""
        size = status.st_blocks * _BLOCK
        inode = (status.st_dev, status.st_ino)
        if inode not in self._links:
            self._links[inode] = (status.st_nlink, space)
            space.shared += size
        unseen, counted_in = self._links[inode]
        self._links[inode] = (unseen - 1, counted_in)
        if unseen == 1:
            counted_in.shared -= size
            counted_in.own += size

    def _add_possible_clone(self, name: str, size: int, space: Space) -> None:
        unshared = size
        with suppress(OSError):
            for address, length in _shared_extents(name):
                unshared -= length
                if address not in self._extents:
                    self._extents.add(address)
                    space.shared += length
        space.own += max(unshared, 0)


def has_shared_blocks(file: Path) -> bool:
    return bool(list(_shared_extents(str(file))))


def _shared_extents(name: str) -> Iterator[tuple[int, int]]:
    """Yield the address on the disk and the length of each run of a file's blocks that another file has too."""
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        start = 0
        while True:
            request = _MAP_HEADER.pack(start, 2**64 - 1, 0, 0, _EXTENTS_AT_ONCE, 0)
            answer = fcntl.ioctl(descriptor, _FIEMAP, request + bytes(_EXTENT.size * _EXTENTS_AT_ONCE))
            found = _MAP_HEADER.unpack_from(answer)[3]
            if not found:
                return
            for number in range(found):
                offset, address, length, flags = _EXTENT.unpack_from(answer, _MAP_HEADER.size + number * _EXTENT.size)
                if flags & _SHARED_EXTENT:
                    yield address, length
                if flags & _LAST_EXTENT:
                    return
                start = offset + length
    finally:
        os.close(descriptor)


def can_clone(path: Path) -> bool:
    """True if a real path lies on one of Linux's file systems whose files can share blocks."""
    kinds = _file_systems()
    mount = next((folder for folder in (path, *path.parents) if folder in kinds), None)
    return mount is not None and kinds[mount] in _CLONING_FILE_SYSTEMS


@cache
def _file_systems() -> dict[Path, str]:
    """Map each mount point to its kind of file system. Only Linux has the list."""
    kinds = {}
    with suppress(OSError):
        for line in Path("/proc/self/mounts").read_bytes().splitlines():
            _, mount, kind, *_ = line.split(b" ")
            kinds[Path(os.fsdecode(mount.replace(rb"\040", b" ")))] = os.fsdecode(kind)
    return kinds
