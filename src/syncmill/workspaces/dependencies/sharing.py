"""Having a workspace's dependencies share blocks with equal files elsewhere, where the file system can.

A copy is a clone from the start. This is for what a set-up has written, and for a copy from another disk. The kernel
compares the content itself, and a later write to either file gives that one blocks of its own.
"""

import fcntl
import os
import stat
import struct
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from syncmill.system.space import can_clone, has_shared_blocks
from syncmill.workspaces.dependencies.listing import FOLDER, Listing, size_of
from syncmill.workspaces.location import recorded_directory
from syncmill.workspaces.workspace import Workspace

# Each file has to be written to the disk first. Small ones would take most of the time, and save little.
_SMALLEST_BYTES = 64 << 10
# From linux/fs.h: a `file_dedupe_range` with one `file_dedupe_range_info`.
_FIDEDUPERANGE = 0xC0189436
_REQUEST = struct.Struct("=QQH6xqQQi4x")
_BYTES_AT_ONCE = 16 << 20


def share_blocks(workspace: Workspace, checkout: Path, made: dict[str, Listing]) -> None:
    """Share each large file of these dependencies with its counterpart in the checkout, or else in the pool."""
    if not made or not can_clone(workspace.directory):
        return
    homes = sorted(home for home in workspace.home.parent.iterdir() if home.name.isdigit() and home != workspace.home)
    others = [checkout]
    for home in homes:
        with suppress(OSError):  # it is being removed
            others += filter(None, [recorded_directory(home)])
    for name, listing in made.items():
        for inner, description in listing.items():
            if description != FOLDER and size_of(description) >= _SMALLEST_BYTES:
                path = Path(name, inner)
                _share_with_any(workspace.directory / path, [other / path for other in others])


def _share_with_any(file: Path, counterparts: Sequence[Path]) -> None:
    for counterpart in counterparts:
        with suppress(OSError):  # it is missing, or on another disk
            ours = file.lstat()
            theirs = counterpart.lstat()
            is_alike = stat.S_ISREG(ours.st_mode) and stat.S_ISREG(theirs.st_mode) and ours.st_size == theirs.st_size
            if is_alike and (has_shared_blocks(file) or _share(counterpart, file, ours.st_size)):
                return


def _share(source: Path, destination: Path, size: int) -> bool:
    """Give `destination` the blocks of `source`, as far as they are equal. Return True if all are."""
    with ExitStack() as opened:
        descriptors = []
        for path in (source, destination):
            # An agent at work may have put a link or a pipe there by now.
            descriptors.append(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))
            opened.callback(os.close, descriptors[-1])
        offset = 0
        while offset < size:
            request = _REQUEST.pack(offset, min(size - offset, _BYTES_AT_ONCE), 1, descriptors[1], offset, 0, 0)
            *_, done, status = _REQUEST.unpack(fcntl.ioctl(descriptors[0], _FIDEDUPERANGE, request))
            if status or not done:
                return False
            offset += done
    return True
