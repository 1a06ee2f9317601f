"""Files that would take a result over its limit. They are told by their size alone, and kept outside the store."""

import os
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path


class Allowance:
    """The bytes that the changed files of one capture may still take."""

    def __init__(self, directory: Path, most_bytes: int) -> None:
        self._directory = directory.resolve()
        self._left = most_bytes
        self._is_real = cache(lambda folder: folder.resolve() == folder)

    def fits(self, paths: Collection[bytes]) -> bool:
        return sum(map(self._size, paths)) <= self._left

    def spend_on(self, paths: Collection[bytes]) -> list[bytes]:
        """Take the smallest first, and return those for which nothing is left, the largest first."""
        refused = []
        for size, path in sorted((self._size(path), path) for path in paths):
            if size <= self._left:
                self._left -= size
            else:
                refused.append(path)
        return refused[::-1]

    def _size(self, path: bytes) -> int:
        """Return a file's size. A link, a file behind one, or a file that is gone takes no room."""
        file = self._directory / os.fsdecode(path)
        with suppress(OSError):
            status = file.lstat()
            if stat.S_ISREG(status.st_mode) and self._is_real(file.parent):
                return status.st_size
        return 0


def set_aside(directory: Path, paths: Collection[bytes], destination: Path) -> None:
    """Keep files in another directory. They also stay where they are, so a capture after a crash finds the same."""
    for name in map(os.fsdecode, paths):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (destination / name).unlink(missing_ok=True)
        try:
            os.link(directory / name, destination / name)
        except OSError:  # another file system
            shutil.copy2(directory / name, destination / name)
