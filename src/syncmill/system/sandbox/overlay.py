"""A throw-away folder that bubblewrap mounts in place of an agent's home.

A CLI must be able to make files beside its settings: locks, and the drafts that it renames. In the real folder that
would let it add instructions, hooks or skills. So small files are copied, folders are mounted, and logins carried back.
"""

import asyncio
import json
import os
import re
import shutil
import stat
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Self

from syncmill.system import debug, files
from syncmill.system.sandbox.home import Home

_COPY_MAX_BYTES = 1 << 20
_LOGIN_EXCHANGE_SECONDS = 0.2
_REFRESH_TOKEN = re.compile(rb'"refresh_?token"\s*:\s*"([^"]+)', re.IGNORECASE)


class Mount(NamedTuple):
    """One of bubblewrap's mount options, with its two paths."""

    option: str
    source: Path
    destination: Path

    @classmethod
    def in_place(cls, option: str, path: Path) -> Self:
        return cls(option, path, path)


class HomeOverlay:
    """The folder that one command sees as an agent's home."""

    def __init__(self, home: Home, directory: Path) -> None:
        self._home = home
        self._directory = files.private_directory(directory)
        self._real = home.directory.resolve()
        self.logins: dict[str, bytes | None] = {}
        """Each login's content when the overlay and the real home last agreed."""

    def fill(self) -> list[Mount]:
        """Copy in what is small, and return the mounts that complete the overlay."""
        state = [self._real / name for name in self._home.state]
        state = [path for path in state if path.exists()]
        mounts = [Mount("--bind", self._directory, self._real)]
        for path in self._real.iterdir():
            if _matches(path.name, self._home.temporary) and path not in state:
                continue
            with suppress(FileNotFoundError):  # another session's draft
                if _matches(path.name, self._home.logins):
                    shutil.copy(path, self._directory)
                    self.logins[path.name] = _read_plain_file(self._directory / path.name)
                elif path.is_symlink():
                    (self._directory / path.name).symlink_to(path.readlink())
                elif path in state:
                    continue
                elif path.is_file() and path.stat().st_size <= _COPY_MAX_BYTES and os.access(path, os.R_OK):
                    shutil.copy2(path, self._directory)
                else:
                    mounts.append(Mount.in_place("--ro-bind-try", path))
        mounts += [Mount.in_place("--bind", path.resolve()) for path in state]
        return mounts

    def exchange_logins(self) -> None:
        """Copy each login that was renewed on one side to the other.

        A refresh spends the old token, so the side that did not make it must get the new one at once.
        """
        for name, agreed in self.logins.items():
            outside = _read_plain_file((self._real / name).resolve())
            inside = _read_plain_file(self._directory / name)
            with debug.ignoring("exchanging a login", OSError):  # it is tried again
                if outside and outside != agreed:
                    draft = self._directory.with_name("draft")
                    draft.touch(0o600)
                    draft.write_bytes(outside)
                    draft.replace(self._directory / name)
                    self.logins[name] = outside
                elif outside and inside and inside != agreed and _is_renewal(outside, inside):
                    files.replace(self._real / name, inside)
                    self.logins[name] = inside


@asynccontextmanager
async def mounted_homes(homes: Sequence[Home], scratch: Path) -> AsyncIterator[list[Mount]]:
    """Yield the mounts that give one command these homes. `scratch` is a folder to work in."""
    overlays = [HomeOverlay(home, scratch / f"home-{number}") for number, home in enumerate(homes)]
    exchanging = asyncio.create_task(_keep_exchanging_logins(overlays))
    try:
        yield [mount for overlay in overlays for mount in overlay.fill()]
    finally:
        exchanging.cancel()
        for overlay in overlays:
            overlay.exchange_logins()


async def _keep_exchanging_logins(overlays: Sequence[HomeOverlay]) -> None:
    """Exchange the overlays' logins again and again, until this is cancelled."""
    while any(overlay.logins for overlay in overlays):
        await asyncio.sleep(_LOGIN_EXCHANGE_SECONDS)
        for overlay in overlays:
            overlay.exchange_logins()


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns if "*" in pattern)


def _read_plain_file(path: Path) -> bytes | None:
    """Read a small regular file, and nothing else: the command may have put a link or a pipe in its place."""
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size <= _COPY_MAX_BYTES:
            return file.read()
    return None


def _is_renewal(old: bytes, new: bytes) -> bool:
    """True if `new` is a whole login file: not half written, nor the logout of a CLI that lost a race to refresh."""
    try:
        document = json.loads(new)
    except ValueError:
        return False
    # One file may hold several logins.
    old_tokens = set(_REFRESH_TOKEN.findall(old))
    new_tokens = set(_REFRESH_TOKEN.findall(new))
    is_logout = new_tokens < old_tokens
    return isinstance(document, dict) and not is_logout
