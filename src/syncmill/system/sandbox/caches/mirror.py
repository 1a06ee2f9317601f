"""Making one of our caches hold what the user's does.

Ours gets real folders, so that a tool can add to them. Small files are copied, and the rest are symbolic links, through
which the sandbox allows no write. Nothing is ever hard-linked.
"""

import os
import re
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from syncmill.system import debug
from syncmill.system.regex import regex
from syncmill.system.sandbox.caches.layout import Layout
from syncmill.system.sandbox.caches.own_folder import OwnFolder, make_folder

# The limits for a cache of unknown layout. Its two outer levels are where a tool is likeliest to write.
_OUTER_ENTRIES_MAX = 10_000
_ENTRIES_MAX = 1_000
_COPIES_MAX_BYTES = 8 << 20
_DATABASE_MAX_BYTES = 256 << 20

_DATABASE = regex(r".+\.(db|sqlite3?)")
_BESIDE_A_DATABASE = regex(r"(.+\.(?:db|sqlite3?))-(wal|shm|journal)")
_LOGIN = regex(r"(?i)token(?!iz)|credential|secret|passw|cookie|\bauth\b")
# A program that is half copied and half linked would find two of each of its modules.
_SIGNS_OF_AN_INSTALL = ("pyvenv.cfg", "package.json", "conda-meta", "INSTALLATION_COMPLETE")
# A folder such as `3f` holds entries by their hashes. A tool has to add to it, and can do without what it held.
_SHARD = regex(r"[0-9a-f]{1,2}")


class Mirror(NamedTuple):
    """One of the user's caches, and ours for it."""

    original: Path
    root: Path
    """The writable folder that holds ours."""
    name: str
    """The path of ours within `root`."""
    layout: Layout
    alias: Path | None = None
    """The path by which links reach the original, if a mount may put ours in its place."""

    @property
    def path(self) -> Path:
        return self.root / self.name


class Update:
    """Brings a mirror in line with its original, and keeps what commands have added to it."""

    def __init__(self, mirror: Mirror, uncopied: Collection[str], since_ns: int, earlier: Collection[str]) -> None:
        """Prepare an update.

        `uncopied` are the paths within the original that may only be linked. The last update began at `since_ns`, and
        filled the `earlier` folders.
        """
        self._mirror = mirror
        self._layout = mirror.layout
        self._linked = re.compile(mirror.layout.linked)
        self._skipped = re.compile(mirror.layout.skipped)
        self._copied = re.compile(mirror.layout.copied)
        self._links_lead_to = f"{mirror.alias or mirror.original}/"
        self._uncopied = uncopied
        self._since_ns = since_ns
        self._earlier = set(earlier)
        self._entries = 0
        self._copied_bytes = 0
        self.folders: list[str] = []
        """Those that this update has filled, the outer ones first."""

    def take_all(self, start: str = "") -> None:
        """Go through the original, or a folder of it, level by level."""
        waiting = deque([start])
        while waiting:
            folder = waiting.popleft()
            with debug.ignoring("mirroring a folder of a cache", OSError):
                waiting += self._take_folder(folder)

    def take(self, paths: Iterable[str]) -> None:
        """Take these files and folders, though the layout skips them or the limits are reached."""
        for path in paths:
            source = self._mirror.original / path
            if not source.exists() or any(f"{path}/".startswith(f"{name}/") for name in self._uncopied):
                continue
            with debug.ignoring("mirroring an entry of a cache", OSError):
                if source.is_dir():
                    self.take_all(path)
                    continue
                folder, name = os.path.split(path)
                with self._open(folder) as ours:
                    if not (self._mirror.path / path).exists():
                        self._take_file(ours, name, path, source.stat(), is_there=False)

    def _open(self, folder: str) -> AbstractContextManager[OwnFolder]:
        return OwnFolder.opened(self._mirror.root, f"{self._mirror.name}/{folder}")

    def _take_folder(self, folder: str) -> list[str]:
        """Mirror one folder, or link it if it is too much. Return the folders in it that are still to be taken."""
        room = self._room_for(folder)
        with os.scandir(self._mirror.original / folder) as found:
            entries = list(islice(found, None if room is None else room + 1))
        is_too_much = room is not None and len(entries) > room
        is_install = self._layout.is_limited and any(entry.name in _SIGNS_OF_AN_INSTALL for entry in entries)
        if not folder or not (is_too_much or is_install):
            self._entries += len(entries)
            return self._fill(folder, entries)

        parent, name = os.path.split(folder)
        if _SHARD.fullmatch(name) and not is_install:
            make_folder(self._mirror.root, f"{self._mirror.name}/{folder}")
        elif not os.path.lexists(self._mirror.path / folder):
            with self._open(parent) as ours:
                ours.link(name, self._links_lead_to + folder)
        return []

    def _room_for(self, folder: str) -> int | None:
        """Return how many entries a folder may have, to be mirrored. One that is a real folder already stays one."""
        if not self._layout.is_limited:
            return None
        is_outer = "/" not in folder and not _SHARD.fullmatch(folder)
        limit = _OUTER_ENTRIES_MAX if is_outer or folder in self._earlier else _ENTRIES_MAX
        return max(0, limit - self._entries)

    def _fill(self, folder: str, entries: list[os.DirEntry[str]]) -> list[str]:
        """Give our folder the files and links among these entries, and return the folders among them."""
        inner = []
        prefix = f"{folder}/" if folder else ""
        with self._open(folder) as ours:
            self.folders.append(folder)
            present = ours.entries()
            for name in present.keys() - {entry.name for entry in entries}:
                self._drop(ours, name, prefix + name)
            for entry in entries:
                path = prefix + entry.name
                if self._skipped.fullmatch(path) or _BESIDE_A_DATABASE.fullmatch(entry.name):
                    continue
                is_folder = entry.is_dir(follow_symlinks=False)
                if path in self._uncopied or (is_folder and self._is_linked(path)):
                    if entry.name not in present:
                        ours.link(entry.name, self._links_lead_to + path)
                elif is_folder:
                    inner.append(path)
                else:
                    with debug.ignoring("mirroring a file of a cache", OSError):
                        self._take_entry(ours, entry, path, present.get(entry.name))
        return sorted(inner)

    def _is_linked(self, folder: str) -> bool:
        is_unknown_clone = self._layout.is_limited and folder.endswith("/.git")
        return is_unknown_clone or bool(self._linked.fullmatch(folder))

    def _drop(self, ours: OwnFolder, name: str, path: str) -> None:
        """Remove what came from the user's cache and is gone there. A tool would trip over a link to nothing."""
        if path in self._earlier or ours.target(name) == self._links_lead_to + path:
            ours.remove(name)

    def _take_entry(self, ours: OwnFolder, entry: os.DirEntry[str], path: str, old: os.DirEntry[str] | None) -> None:
        if entry.is_symlink():
            if old is None or entry.stat(follow_symlinks=False).st_ctime_ns >= self._since_ns:
                ours.link(entry.name, self._target_for(entry, path))
        elif entry.is_file() and not (old and old.is_symlink()):
            self._take_file(ours, entry.name, path, entry.stat(), is_there=old is not None)

    def _target_for(self, link: os.DirEntry[str], path: str) -> str:
        """Return where ours leads for a link of the user's. One to what we mirror stays within ours."""
        target = os.readlink(link)
        within_cache = os.path.normpath(os.path.join(os.path.dirname(path), target))
        leads_out = within_cache.startswith("..") or self._skipped.fullmatch(within_cache)
        return os.path.realpath(link) if leads_out else target

    def _take_file(self, ours: OwnFolder, name: str, path: str, status: os.stat_result, *, is_there: bool) -> None:
        """Copy or link a file, unless we have it and the user's has not changed since."""
        source = f"{self._mirror.original}/{path}"
        if _DATABASE.fullmatch(name) and self._may_copy_database(name, status.st_size):
            self._take_database(ours, name, source, is_there=is_there)
        elif is_there and status.st_ctime_ns < self._since_ns:
            return
        elif self._may_copy(path, status.st_size):
            self._copied_bytes += status.st_size
            ours.copy(name, source)
        else:
            ours.link(name, self._links_lead_to + path)

    def _may_copy(self, path: str, size: int) -> bool:
        if self._copied.fullmatch(path) or not size:
            return True
        # The sandbox decides for each command whether a login can be read, which it cannot do for a copy.
        if self._layout.is_limited and (_LOGIN.search(path) or self._copied_bytes + size > _COPIES_MAX_BYTES):
            return False
        return size <= self._layout.copy_max_bytes

    def _may_copy_database(self, name: str, size: int) -> bool:
        return not self._layout.is_limited or (size <= _DATABASE_MAX_BYTES and not _LOGIN.search(name))

    def _take_database(self, ours: OwnFolder, name: str, source: str, *, is_there: bool) -> None:
        """Copy an SQLite file with its log. The log of our earlier copy would ruin it."""
        sources = [path for path in (f"{source}-wal", source) if os.path.isfile(path)]
        if is_there and all(os.stat(path).st_mtime_ns < self._since_ns for path in sources):
            return
        for ending in ("", "-wal", "-shm", "-journal"):
            ours.unlink(name + ending)
        for path in sources:
            ours.copy(os.path.basename(path), path)
