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


class Unreadable(Exception):
    pass


class Disk:
    def __init__(self) -> None:
        self.home = home_directory()
        self.seen: dict[str, Signature] = {}
        self.variables = list(PLACE_VARIABLES)
        self.foreseen: dict[str, bytes | None] = {}
        """By real path, files that are read as they are about to be."""
        self._began = time.time_ns()

    def variable(self, name: str) -> str:
        self.variables.append(name)
        return "" if is_relocated() else os.environ.get(name, "")

    def expand(self, path: str) -> str:
        return os.path.abspath(self.home + path[1:] if path == "~" or path.startswith("~/") else path)

    def short(self, path: str) -> str:
        return "~" + path.removeprefix(self.home) if path.startswith(self.home + "/") else path

    def exists(self, path: str) -> bool:
        return self.seen.setdefault(path, signature(path)) is not None

    def is_directory(self, path: str) -> bool:
        """Only whether it is there matters, and an agent's own directory changes all the time."""
        return self.exists(f"{path}/")

    def read(self, path: str) -> bytes | None:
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
        try:
            return sorted(os.listdir(directory)) if self.exists(directory) else []
        except OSError:
            return []

    def find(self, directory: str, pattern: str, depth: int = _DEPTH_MAX) -> Iterator[str]:
        """A pattern's parts are globs; `**` is any number of directories. Hidden names are passed over."""
        first, _, rest = pattern.partition("/")
        if "*" not in first:
            path = os.path.normpath(os.path.join(directory, first))
            yield from self.find(path, rest) if rest else [path] * self.exists(path)
            return
        paths = {name: f"{directory}/{name}" for name in self.names(directory) if not name.startswith(".")}
        if first == "**":
            yield from self.find(directory, rest)
        for name, path in paths.items():
            if rest and depth and os.path.isdir(path) and fnmatchcase(name, first):
                yield from self.find(path, pattern if first == "**" else rest, depth - 1)
            elif not rest and fnmatchcase(name, first) and not os.path.isdir(path):
                yield path

    @property
    def is_settled(self) -> bool:
        """A file that changed within a tick of the clock could change again with no trace in its times."""
        times = (seen[3] for seen in self.seen.values() if seen)
        return all(changed + (_TICK_NS if changed % 10**9 else 2 * 10**9) < self._began for changed in times)


def decode(content: bytes) -> str:
    """With its BOM and line ends as they are."""
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise Unreadable("it is not UTF-8 text") from None
    if "\0" in text:
        raise Unreadable("it is binary")
    return text


def is_writable(path: os.PathLike[str]) -> bool:
    """A rename would go through a read-only file, and root through anything, but the mode says what is meant."""
    return bool(os.stat(path).st_mode & stat.S_IWUSR) and os.access(path, os.W_OK)
