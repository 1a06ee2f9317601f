"""A throw-away folder that takes the place of an agent's home.

A CLI must be able to make files beside its settings: locks, and the drafts that it renames. In the real folder that
would let it add instructions, hooks or skills. So small files are copied, folders are lent, and logins carried back.
"""

import json
import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from syncmill.system import files
from syncmill.system.sandbox.bounds import Home

_COPY_MAX_BYTES = 1 << 20
_REFRESH_TOKEN = re.compile(rb'"refresh_?token"\s*:\s*"([^"]+)', re.IGNORECASE)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns if "*" in pattern)


def _read(path: Path) -> bytes | None:
    """Only a plain file: the command may have put a link or a pipe in its place."""
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size <= _COPY_MAX_BYTES:
            return file.read()
    return None


class StandIn:
    def __init__(self, home: Home, directory: Path) -> None:
        self._home, self._directory = home, files.private_directory(directory)
        self._real = home.directory.resolve()
        self.logins: dict[str, bytes | None] = {}
        """Each one's content when both sides last agreed."""

    def furnish(self) -> Iterator[tuple[str, Path, Path]]:
        """Fill it, and give the mounts that complete it: bubblewrap's option, the source and the destination."""
        state = [path for name in self._home.state if (path := self._real / name).exists()]
        yield "--bind", self._directory, self._real
        for path in self._real.iterdir():
            if _matches(path.name, self._home.passing) and path not in state:
                continue
            with suppress(FileNotFoundError):  # another session's draft
                if _matches(path.name, self._home.logins):
                    shutil.copy(path, self._directory)
                    self.logins[path.name] = _read(self._directory / path.name)
                elif path.is_symlink():
                    (self._directory / path.name).symlink_to(path.readlink())
                elif path in state:
                    continue
                elif path.is_file() and path.stat().st_size <= _COPY_MAX_BYTES and os.access(path, os.R_OK):
                    shutil.copy2(path, self._directory)
                else:
                    yield "--ro-bind-try", path, path
        yield from (("--bind", path.resolve(), path.resolve()) for path in state)

    def exchange_logins(self) -> None:
        """A refresh spends the old token, so the side that did not make it must get the new one at once."""
        for name, agreed in self.logins.items():
            outside, inside = _read((self._real / name).resolve()), _read(self._directory / name)
            with suppress(OSError):  # it is tried again
                if outside and outside != agreed:
                    draft = self._directory.with_name("draft")
                    draft.touch(0o600)
                    draft.write_bytes(outside)
                    draft.replace(self._directory / name)
                    self.logins[name] = outside
                elif outside and inside and inside != agreed and _is_renewal(outside, inside):
                    files.replace(self._real / name, inside)
                    self.logins[name] = inside


def _is_renewal(old: bytes, new: bytes) -> bool:
    """Not half written, nor the logout of a CLI that lost a race to refresh. One file may hold several logins."""
    with suppress(ValueError):
        had, has = (set(_REFRESH_TOKEN.findall(each)) for each in (old, new))
        return isinstance(json.loads(new), dict) and not has < had
    return False
