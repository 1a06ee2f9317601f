"""A workspace: a directory at a stable path, which is reset to a commit and captured as one.

Its index is ours and lies outside it, so an agent may commit, switch branch or delete `.git`.
"""

import os
import re
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from syncmill.snapshots.source import SKIP_BY_PRODUCTS, SKIP_CACHES
from syncmill.snapshots.store import Store
from syncmill.snapshots.template import Template
from syncmill.system import files
from syncmill.system.git import Git, GitFailed, joined
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem
from syncmill.system.shelf import put_back

# File times can lag the clock by a tick, or be rounded to whole seconds.
_CLOCK_SLACK_NS = 2 * 10**9

Mark = Literal["furnishings", "included"]
"""Untracked paths that are there for the tests, and are never captured. Furnishings survive a reset."""


def anchored(path: str) -> str:
    """An ignore pattern that matches this path and no other."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


class Workspace:
    def __init__(self, store: Store, number: int, home: Path, name: str, lock: Lock) -> None:
        self.number = number
        self.directory = home / name
        self.state = home / ".state"
        self.shelf = self.state / "shelf"
        """Holds files that an agent's CLI must not see while it starts."""
        self.lock = lock
        self._store = store
        self._index = self.state / "index"

    def _git(self, index: Path) -> Git:
        return self._store.as_user(self.directory, index, locks=[self.lock.descriptor])

    def marked(self, mark: Mark) -> list[str]:
        listing = self.state / mark
        return os.fsdecode(listing.read_bytes()).split("\0")[:-1] if listing.exists() else []

    def mark(self, mark: Mark, paths: list[str]) -> None:
        if paths != self.marked(mark):
            files.replace(self.state / mark, joined(map(os.fsencode, paths)))

    def untracked(self) -> list[str]:
        """Ignored or not, and a directory that is wholly untracked in place of its files."""
        listed = self._git(self._index).records("ls-files", "-z", "-o", "--directory", *SKIP_CACHES)
        return [os.fsdecode(path).rstrip("/") for path in listed]

    def describe(self, patterns: Sequence[str]) -> bytes:
        """Changes whenever a tracked file that matches a pattern does."""
        return self._git(self._index)("ls-files", "-z", "-s", "--", *patterns)

    def reset(self, commit: str, template: Template) -> None:
        """Make the files exactly those of the commit, plus the furnishings."""
        keep = self.marked("furnishings")
        stamp = self.state / "conversions"
        warm = stamp.exists() and stamp.read_text() == template.conversions and not self.directory.is_symlink()
        try:
            if warm:
                self._sweep(template.directories(commit), stamp.stat(), keep)
                stamp.unlink()
                files.remove(self.shelf)
                self._check_out(commit, keep)
        except (GitFailed, OSError):  # such as a directory that an agent made read-only
            warm = False
        if not warm:
            files.remove(self.directory.parent)
            files.private_directory(self.state)
            self.directory.mkdir()
            self._check_out_first(commit)
        template.write(self.directory / ".git", commit, self._index)
        stamp.write_text(template.conversions)

    def _check_out(self, commit: str, keep: Sequence[str]) -> None:
        git = self._git(self._index)
        git("read-tree", "--reset", "-u", commit)
        git("clean", "-ffdxq", *(f"--exclude={anchored(path)}" for path in keep))

    def _check_out_first(self, commit: str) -> None:
        try:
            self._git(self._index)("read-tree", "--reset", "-u", commit)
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
        real, kept = {b""}, {os.fsencode(self.directory / path) for path in keep}
        for directory in (b"", *directories):
            path = root + b"/" + directory if directory else root
            try:
                status = os.lstat(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            # Never look through a directory that became a link.
            if not stat.S_ISDIR(status.st_mode) or directory.rpartition(b"/")[0] not in real:
                continue
            real.add(directory)
            if status.st_ctime_ns < stamp.st_mtime_ns - _CLOCK_SLACK_NS:
                continue
            if status.st_mode & 0o700 != 0o700:
                os.chmod(path, status.st_mode | 0o700)
            for entry in list(os.scandir(path)):
                if entry.path not in kept and _is_stray(entry, stamp.st_mode):
                    files.remove(Path(os.fsdecode(entry.path)))

    def capture(self) -> str:
        """The tree of the files as they are now, less ignored and marked ones."""
        put_back(self.directory, self.shelf)
        # On a copy, so that the next reset still sees which files were touched.
        index = self.state / "capture"
        index.with_suffix(".lock").unlink(missing_ok=True)
        shutil.copy2(self._index, index)
        git = self._git(index)
        skipped = [
            *SKIP_BY_PRODUCTS,
            *(f"--exclude={anchored(path)}" for path in (*self.marked("furnishings"), *self.marked("included"))),
        ]
        while True:
            new = git.records("ls-files", "-z", "-o", "--exclude-standard", *skipped)
            repositories = [path for path in new if path.endswith(b"/")]
            if not repositories:
                break
            # Git looks inside a nested repository once the index has a path in it. `add -u` drops it again.
            empty = self._store.write_blob(b"").encode()
            rows = (b"100644 " + empty + b"\t" + path + b".syncmill-absent" for path in repositories)
            git("update-index", "-z", "--index-info", stdin=joined(rows))
        git("add", "-u")
        if new := new + self._force_added(skipped):
            git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(new))
        return git.line("write-tree")

    def _force_added(self, skipped: Sequence[str]) -> list[bytes]:
        """Ignored files that the agent put in its own index."""
        theirs = self.directory / ".git/index"
        if not theirs.is_file() or theirs.stat().st_mtime_ns == self._index.stat().st_mtime_ns:
            return []

        def matching(*patterns: str) -> set[bytes]:
            return set(self._git(theirs).attempt("ls-files", "-z", "-c", "-i", *patterns).stdout.split(b"\0"))

        paths = matching("--exclude-standard") - matching(*skipped)
        on_disk = {path: self.directory / os.fsdecode(path) for path in paths}
        return [path for path, file in on_disk.items() if file.is_file() and file.parent.resolve() == file.parent]


def _is_stray(entry: os.DirEntry[bytes], new_file_mode: int) -> bool:
    if entry.name == b".git":
        return True
    if entry.is_file(follow_symlinks=False):
        # Git misses a chmod made within the second of the checkout.
        return bool((entry.stat().st_mode ^ new_file_mode) & 0o666)
    return not (entry.is_symlink() or entry.is_dir())
