"""The record of what a command has made in shared folders such as /tmp, so that it can be removed after any ending."""

import os
import stat

SOCKET = 0
"""Stands for the inode of a socket, which is recorded before it exists."""
GONE = -1
"""Stands for the inode of a name that the command has given up."""


def record(ledger: str, path: str, inode: int) -> None:
    """Note that a path is to be removed, if it is still this inode. The last note on a path counts."""
    with open(ledger, "ab") as file:
        file.write(b"%d %s\0" % (inode, os.fsencode(path)))


def clear_ledger(ledger: str) -> None:
    """Remove what a ledger names, and then the ledger."""
    try:
        with open(ledger, "rb") as file:
            entries = file.read().split(b"\0")[:-1]
    except FileNotFoundError:
        return
    inodes = {}
    for entry in entries:
        number, _, path = entry.partition(b" ")
        inodes[path] = int(number)
    for path, inode in inodes.items():
        try:
            status = os.lstat(path)
            if status.st_ino == inode or (inode == SOCKET and stat.S_ISSOCK(status.st_mode)):
                _remove(path)
        except OSError:
            continue
    os.unlink(ledger)


def _remove(path: bytes) -> None:
    """Remove a tree, as `files.remove` would if it were quick enough to import."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        _remove(os.path.join(path, name))
    os.rmdir(path)
