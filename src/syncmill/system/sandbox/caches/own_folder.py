"""Writing into a folder that a sandboxed command can write too.

That command may have put a link in the place of anything, even while we work. So every step is taken from an open
folder, and none follows a link.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class OwnFolder:
    """An open folder within one of our caches."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @classmethod
    @contextmanager
    def opened(cls, root: Path, path: str = "") -> Iterator[Self]:
        """Open a folder within `root`, which no command can replace. Whatever is in the way gives way to a folder."""
        folder = cls(os.open(root, _OPEN_FOLDER))
        try:
            for name in filter(None, path.split("/")):
                inner = folder._enter(name)
                os.close(folder._descriptor)
                folder._descriptor = inner
            yield folder
        finally:
            os.close(folder._descriptor)

    def _enter(self, name: str) -> int:
        with suppress(OSError):
            return os.open(name, _OPEN_FOLDER, dir_fd=self._descriptor)
        self.unlink(name)
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=self._descriptor)
        return os.open(name, _OPEN_FOLDER, dir_fd=self._descriptor)

    def entries(self) -> dict[str, os.DirEntry[str]]:
        with os.scandir(self._descriptor) as entries:
            return {entry.name: entry for entry in entries}

    def target(self, name: str) -> str:
        """Return what a link leads to, or nothing if there is no such link."""
        try:
            return os.readlink(name, dir_fd=self._descriptor)
        except OSError:
            return ""

    def unlink(self, name: str) -> None:
        """Remove a file or a link, if there is one."""
        with suppress(OSError):
            os.unlink(name, dir_fd=self._descriptor)

    def remove(self, name: str) -> None:
        """Remove whatever is there, as far as that can be done."""
        self.unlink(name)
        shutil.rmtree(name, ignore_errors=True, dir_fd=self._descriptor)

    def link(self, name: str, target: str) -> None:
        self.unlink(name)
        os.symlink(target, name, dir_fd=self._descriptor)

    def copy(self, name: str, source: str) -> None:
        """Put the copy of a file in place at once, with its times. It shares no inode with the original."""
        draft = f".syncmill-{os.urandom(6).hex()}.tmp"
        try:
            with open(source, "rb") as original:
                status = os.fstat(original.fileno())
                mode = stat.S_IMODE(status.st_mode) & 0o777 | 0o600
                descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=self._descriptor)
                with open(descriptor, "wb") as copy:
                    shutil.copyfileobj(original, copy)
                    copy.flush()
                    os.utime(descriptor, ns=(status.st_atime_ns, status.st_mtime_ns))
            os.rename(draft, name, src_dir_fd=self._descriptor, dst_dir_fd=self._descriptor)
        except OSError:
            self.unlink(draft)
            raise


def make_folder(root: Path, path: str) -> None:
    """See that there is a real folder at a path within `root`."""
    with OwnFolder.opened(root, path):
        pass
