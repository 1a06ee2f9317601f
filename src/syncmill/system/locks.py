"""File locks. The kernel frees one when its last holder dies, so none is ever stale."""

import fcntl
import os
from pathlib import Path
from typing import Self

from syncmill.system import debug


class Lock:
    """A held lock. A child process that inherits `descriptor` holds it too."""

    def __init__(self, descriptor: int, path: Path) -> None:
        self.descriptor = descriptor
        self._path = path

    @classmethod
    def wait(cls, path: Path, *, shared: bool = False) -> Self:
        """Take a lock, however long that takes."""
        debug.log("lock", "waiting for %s", path)
        return cls._take(path, shared=shared, blocking=True)

    @classmethod
    def attempt(cls, path: Path, *, shared: bool = False) -> Self | None:
        """Take a lock if it is free now."""
        try:
            return cls._take(path, shared=shared, blocking=False)
        except BlockingIOError:
            debug.log("lock", "found busy %s", path)
            return None

    @classmethod
    def _take(cls, path: Path, *, shared: bool, blocking: bool) -> Self:
        operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if not blocking:
            operation |= fcntl.LOCK_NB
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, operation)
        except BaseException:
            os.close(descriptor)
            raise
        debug.log("lock", "took %s (%s)", path, "shared" if shared else "exclusive")
        return cls(descriptor, path)

    def release(self) -> None:
        os.close(self.descriptor)
        debug.log("lock", "released %s", self._path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
