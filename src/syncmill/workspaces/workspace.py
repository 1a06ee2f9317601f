"""A workspace: a directory at a stable path, which is reset to a commit.

Its index is ours and lies outside it, so an agent may commit, switch branch or delete `.git`.
"""

import os
import re
import stat
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from syncmill.snapshots.source import SKIP_CACHES
from syncmill.snapshots.store import Store
from syncmill.system import debug, files
from syncmill.system.git import Git, GitFailed, joined
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem
from syncmill.workspaces.location import place_of, record_directory, remove_workspace
from syncmill.workspaces.surroundings import Surroundings
from syncmill.workspaces.template import Template

# File times can lag the clock by a tick, or be rounded to whole seconds.
_CLOCK_SLACK_NS = 2 * 10**9

# Threads that take turns at each `lstat` spend longer handing over the interpreter than working.
_SWEEPING = threading.Lock()

Mark = Literal["dependencies", "included", "submodules"]
"""Paths that are never captured. Only dependencies survive a reset; these submodules are the uninitialised ones."""
_MARK_FILES: dict[Mark, str] = {"dependencies": "furnishings", "included": "included", "submodules": "submodules"}


def anchored(path: str) -> str:
    """Return an ignore pattern that matches this path and no other."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


class Workspace:
    """A directory to work in, and in its home `state`, which holds what we know of it."""

    def __init__(self, store: Store, home: Path, directory: Path, lock: Lock, surroundings: Surroundings) -> None:
        self.number = int(home.name)
        self.home = home
        self.directory = directory
        self.state = home / ".state"
        self.stash = self.state / "shelf"
        """Holds files that an agent's CLI must not see while it starts."""
        self.lock = lock
        self._store = store
        self._surroundings = surroundings
        self.index = self.state / "index"

    @property
    def place(self) -> Path:
        """The folder that holds the directory, with the mirror of the checkout's surroundings."""
        return place_of(self.home, self.directory)

    @property
    def folders(self) -> list[Path]:
        """The folders that hold all that belongs to this workspace."""
        return list(dict.fromkeys([self.home, self.place]))

    def holds(self, path: Path) -> bool:
        """True if a path really is in the directory: a candidate may have made a link of one of its parents."""
        return path.parent.resolve().is_relative_to(self.directory)

    def git(self, index: Path) -> Git:
        """Return a git for this directory, with the given index."""
        return self._store.as_user(self.directory, index, locks=[self.lock.descriptor])

    def marked(self, mark: Mark) -> list[str]:
        """List the paths that have this mark."""
        listing = self.state / _MARK_FILES[mark]
        if not listing.exists():
            return []
        return os.fsdecode(listing.read_bytes()).split("\0")[:-1]

    def mark(self, mark: Mark, paths: list[str]) -> None:
        """Give a mark to these paths and no others."""
        if paths != self.marked(mark):
            files.replace(self.state / _MARK_FILES[mark], joined(map(os.fsencode, paths)))

    def untracked(self) -> list[str]:
        """List the untracked paths, ignored or not. A directory that is wholly untracked stands for its files."""
        listed = self.git(self.index).records("ls-files", "-z", "-o", "--directory", *SKIP_CACHES)
        return [os.fsdecode(path).rstrip("/") for path in listed]

    def modified(self) -> list[str]:
        """List the tracked files that were changed or deleted since the last reset."""
        listed = self.git(self.index).records("ls-files", "-z", "--modified")
        return [os.fsdecode(path) for path in listed]

    def describe(self, patterns: Sequence[str]) -> bytes:
        """Return a listing that changes whenever a tracked file that matches a pattern does."""
        return self.git(self.index)("ls-files", "-z", "-s", "--", *patterns)

    def clear(self) -> None:
        """Have the next reset start from nothing."""
        (self.state / "conversions").unlink(missing_ok=True)

    def move_to(self, directory: Path) -> None:
        """Put the workspace at another path. If its files cannot be renamed there, the next reset makes them anew."""
        if directory == self.directory:
            return
        if not self.state.exists():  # it has never been used
            self.directory = directory
            return
        in_transit = self.state / "moving"
        files.remove(in_transit)
        with debug.ignoring("taking a workspace's files along", OSError):
            if self._is_at_its_path():
                self.directory.rename(in_transit)
        for path in self.place.glob("*"):
            if path != self.state:
                files.remove(path)
        self.directory = directory
        record_directory(self.home, directory)
        with debug.ignoring("taking a workspace's files along", OSError):
            files.private_directory(self.place)
            directory.parent.mkdir(parents=True, exist_ok=True)
            in_transit.rename(directory)

    def _is_at_its_path(self) -> bool:
        """True unless the directory is gone, or an agent has made a link of it or of a folder above it."""
        return self.directory.is_dir() and self.directory.resolve() == self.directory

    def reset(self, commit: str, template: Template, committed: str | None = None) -> None:
        """Make the files exactly those of the commit, plus the dependencies.

        Git there shows them as uncommitted work: on top of the files of `committed`, or else on the user's branch.
        A warm workspace is cleaned in place. Any other, or one that cannot be cleaned, is checked out anew.
        """
        keep = self.marked("dependencies")
        stamp = self.state / "conversions"
        warm = stamp.exists() and stamp.read_text() == template.conversions and self._is_at_its_path()
        try:
            if warm:
                with _SWEEPING:
                    self._sweep(template.directories(commit), stamp.stat(), keep)
                stamp.unlink()
                files.remove(self.stash)
                self._check_out(commit, keep)
        except (GitFailed, OSError) as error:  # such as a directory that an agent made read-only
            debug.log("workspace", "checking out %s anew, since it cannot be cleaned: %s", self.directory, error)
            warm = False
        if not warm:
            remove_workspace(self.home)
            files.remove(self.place)
            files.private_directory(self.home)
            record_directory(self.home, self.directory)
            files.private_directory(self.place)
            self.directory.mkdir(parents=True)
            self._check_out_first(commit)
        self.mark("submodules", template.empty_submodules(commit))
        for name in self.marked("submodules"):  # git never looks inside one
            for path in (self.directory / name).glob("*"):
                files.remove(path)
        template.write(self.directory, commit, self.index, committed)
        self._surroundings.mirror(self.place, self.directory)
        stamp.write_text(template.conversions)

    def _check_out(self, commit: str, keep: Sequence[str]) -> None:
        git = self.git(self.index)
        git("read-tree", "--reset", "-u", commit)
        git("clean", "-ffdxq", *(f"--exclude={anchored(path)}" for path in keep))

    def _check_out_first(self, commit: str) -> None:
        try:
            self.git(self.index)("read-tree", "--reset", "-u", commit)
        except GitFailed as error:
            if "promisor" not in error.complaint:
                raise
            raise Problem(
                "this partial clone lacks files that its remote did not supply",
                "A workspace holds every file: try again when the remote can be reached.",
            ) from None

    def _sweep(self, directories: Sequence[bytes], stamp: os.stat_result, keep: Sequence[str]) -> None:
        """Clear what git overlooks in tracked directories: a nested `.git`, a pipe, a lost permission."""
        root = os.fsencode(self.directory)
        kept = {os.fsencode(self.directory / path) for path in keep}
        real = {b""}
        for directory in (b"", *directories):
            path = root + b"/" + directory if directory else root
            try:
                status = os.lstat(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            # Never look through a directory that became a link.
            parent = directory.rpartition(b"/")[0]
            if not stat.S_ISDIR(status.st_mode) or parent not in real:
                continue
            real.add(directory)
            is_untouched = status.st_ctime_ns < stamp.st_mtime_ns - _CLOCK_SLACK_NS
            if is_untouched:
                continue
            if status.st_mode & 0o700 != 0o700:
                os.chmod(path, status.st_mode | 0o700)
            for entry in list(os.scandir(path)):
                if entry.path not in kept and _is_stray(entry, stamp.st_mode):
                    files.remove(Path(os.fsdecode(entry.path)))


def _is_stray(entry: os.DirEntry[bytes], new_file_mode: int) -> bool:
    """True for what a checkout would not have made, and `git clean` would leave."""
    if entry.name == b".git":
        return True
    if entry.is_file(follow_symlinks=False):
        # Git misses a chmod made within the second of the checkout.
        return bool((entry.stat().st_mode ^ new_file_mode) & 0o666)
    return not (entry.is_symlink() or entry.is_dir())
