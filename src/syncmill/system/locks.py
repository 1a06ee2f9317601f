"""File locks. The kernel frees one when its last holder dies, so none is ever stale."""

import fcntl
import os
from pathlib import Path
from typing import Self


class Lock:
    """A held lock. A child process that inherits `descriptor` holds it too."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def wait(cls, path: Path, *, shared: bool = False) -> Self:
        return cls._take(path, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)

    @classmethod
    def attempt(cls, path: Path, *, shared: bool = False) -> Self | None:
        try:
            return cls._take(path, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return None

    @classmethod
    def _take(cls, path: Path, operation: int) -> Self:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, operation)
        except BaseException:
            os.close(descriptor)
            raise
        return cls(descriptor)

    def release(self) -> None:
        os.close(self.descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
