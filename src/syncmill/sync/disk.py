"""Reading the home, and remembering everything that was looked at, for the stamp."""

import os
import stat
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase

from syncmill.system.places import PLACE_VARIABLES, home_directory, is_relocated
from syncmill.system.stamp import Signature, signature

FILE_MAX_BYTES = 64 << 20
_DEPTH_MAX = 6
_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2 * 10**9  # of a file system that keeps no fractions of a second


class Unreadable(Exception):
    """A file cannot be read, or is not what it should be."""


class Disk:
    """Reads files and variables, and notes each so that the stamp can tell when one has changed."""

    def __init__(self) -> None:
        self.home = home_directory()
        self.seen: dict[str, Signature] = {}
        self.variables = list(PLACE_VARIABLES)
        self.foreseen: dict[str, bytes | None] = {}
        """By real path, files that are read as they are about to be."""
        self._began = time.time_ns()

    def variable(self, name: str) -> str:
        """Read a variable that moves a tool. None counts while AGENT_SYNC_HOME stands in for the home."""
        self.variables.append(name)
        return "" if is_relocated() else os.environ.get(name, "")

    def expand(self, path: str) -> str:
        """Make a path absolute, with `~` as the home that is synced."""
        if path == "~" or path.startswith("~/"):
            path = self.home + path[1:]
        return os.path.abspath(path)

    def short(self, path: str) -> str:
        """Write a path as it is shown, with `~` for the home."""
        return "~" + path.removeprefix(self.home) if path.startswith(self.home + "/") else path

    def exists(self, path: str) -> bool:
        """True if the path was there when it was first looked at. It is also called just to have a path watched."""
        return self.seen.setdefault(path, signature(path)) is not None

    def is_directory(self, path: str) -> bool:
        """True if the directory is there. Its times are not watched, since an agent's own changes all the time."""
        return self.exists(f"{path}/")

    def read(self, path: str) -> bytes | None:
        """Read a file, or return None if it is absent. Raises Unreadable."""
        if not self.exists(path) or path in self.foreseen:
            return self.foreseen.get(path)
        if not os.path.isfile(path):
            raise Unreadable("it is not a file")
        try:
            with open(path, "rb") as file:
                content = file.read(FILE_MAX_BYTES + 1) if os.path.getsize(path) > FILE_MAX_BYTES else file.read()
        except OSError as error:
            raise Unreadable(error.strerror) from None
        if len(content) > FILE_MAX_BYTES:
            raise Unreadable("it is over 64 MiB")
        return content

    def names(self, directory: str) -> list[str]:
        """List a directory in order. One that cannot be listed counts as empty."""
        try:
            return sorted(os.listdir(directory)) if self.exists(directory) else []
        except OSError:
            return []

    def find(self, directory: str, pattern: str, depth: int = _DEPTH_MAX) -> Iterator[str]:
        """Yield the paths that fit a glob, in which `**` is any number of directories. Hidden names are passed over."""
        first, _, rest = pattern.partition("/")
        if "*" not in first:
            path = os.path.normpath(os.path.join(directory, first))
            if rest:
                yield from self.find(path, rest)
            elif self.exists(path):
                yield path
            return
        if first == "**":
            yield from self.find(directory, rest)
        below = pattern if first == "**" else rest
        for name in self.names(directory):
            if name.startswith(".") or not fnmatchcase(name, first):
                continue
            path = f"{directory}/{name}"
            if rest and depth and os.path.isdir(path):
                yield from self.find(path, below, depth - 1)
            elif not rest and not os.path.isdir(path):
                yield path

    @property
    def is_settled(self) -> bool:
        """True if nothing that was seen had only just changed.

        A file that changed within a tick of the clock could change again with no trace in its times.
        """
        for _inode, _size, _modified, changed in filter(None, self.seen.values()):
            is_whole_second = changed % 10**9 == 0
            tick = _COARSE_TICK_NS if is_whole_second else _TICK_NS
            if changed + tick >= self._began:
                return False
        return True


def decode(content: bytes) -> str:
    """Decode a text file, with its BOM and line ends as they are. Raises Unreadable."""
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise Unreadable("it is not UTF-8 text") from None
    if "\0" in text:
        raise Unreadable("it is binary")
    return text


def is_writable(path: os.PathLike[str]) -> bool:
    """True if we may write here, and the mode allows it.

    A rename would go through a read-only file, and root through anything, but the mode says what is meant.
    """
    return bool(os.stat(path).st_mode & stat.S_IWUSR) and os.access(path, os.W_OK)
