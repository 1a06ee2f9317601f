"""A workspace: a directory at a stable path, which is reset to a commit.

Its index is ours and lies outside it, so an agent may commit, switch branch or delete `.git`.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from syncmill.snapshots.source import SKIP_CACHES
from syncmill.snapshots.spelling import Spellings
from syncmill.snapshots.store import Store
from syncmill.system import debug, files
from syncmill.system.git import Git, GitFailed, joined
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem
from syncmill.workspaces.git.setup_changes import SAVED
from syncmill.workspaces.git.template import Index, Template
from syncmill.workspaces.location import place_of, record_directory, remove_workspace
from syncmill.workspaces.surroundings import Surroundings
from syncmill.workspaces.sweep import sweep

Mark = Literal["dependencies", "included", "submodules", "siblings"]
"""Paths that are never captured. These submodules are those that the user has not initialised.

Only dependencies survive a reset, and the siblings, which are what the set-up made beside the directory.
"""
_MARK_FILES: dict[Mark, str] = {"dependencies": "furnishings"}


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
        self.setup_git = self.state / SAVED
        """Holds what the set-up did to `.git`."""
        self.lock = lock
        self._store = store
        self._tree: str | None = None
        """What the index holds, once this lease has reset it."""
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
        listing = self.state / _MARK_FILES.get(mark, mark)
        if not listing.exists():
            return []
        return os.fsdecode(listing.read_bytes()).split("\0")[:-1]

    def mark(self, mark: Mark, paths: list[str]) -> None:
        """Give a mark to these paths and no others."""
        if paths != self.marked(mark):
            files.replace(self.state / _MARK_FILES.get(mark, mark), joined(map(os.fsencode, paths)))

    def empty_submodules(self) -> list[str]:
        """List the submodules that neither the user nor the set-up has initialised."""
        fetched = self.marked("dependencies")
        return [name for name in self.marked("submodules") if name not in fetched]

    def untracked(self) -> list[str]:
        """List the untracked paths, ignored or not. A directory that is wholly untracked stands for its files."""
        listed = self.git(self.index).records("ls-files", "-z", "-o", "--directory", *SKIP_CACHES)
        return [os.fsdecode(path).rstrip("/") for path in listed]

    def modified(self) -> list[str]:
        """List the tracked files that were changed or deleted since the last reset."""
        listed = self.git(self.index).records("ls-files", "-z", "--modified")
        return [os.fsdecode(path) for path in listed]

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
        layout_file = self.state / "layout"
        layout = hashlib.sha256(ascii((template.directories(commit), keep)).encode()).hexdigest()
        warm = stamp.exists() and stamp.read_text() == template.conversions and self._is_at_its_path()
        indexes = [Index(self.index, self._store.tree(commit))]
        try:
            if warm:
                suspects = sweep(self.directory, template.directories(commit), stamp.stat(), keep)
                if not (layout_file.exists() and layout_file.read_text() == layout):
                    suspects = None
                stamp.unlink()
                files.remove(self.stash)
                earlier = self._keep_index()
                self._check_out(commit, keep, suspects)
                indexes += earlier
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
        for name in self.empty_submodules():  # git never looks inside one
            for path in (self.directory / name).glob("*"):
                files.remove(path)
        template.write(self.directory, commit, indexes, committed)
        template.add_setup_changes(self.directory, self.setup_git, committed)
        self._tree = indexes[0].tree
        self._surroundings.mirror(self.place, self.directory, self.marked("siblings"))
        layout_file.write_text(layout)
        stamp.write_text(template.conversions)

    def _keep_index(self) -> list[Index]:
        """Copy the index before it changes, if its tree is known."""
        tree = self._tree
        self._tree = None
        if tree is None:
            return []
        return [Index(Path(shutil.copy2(self.index, self.state / "earlier-index")), tree)]

    def _check_out(self, commit: str, keep: Sequence[str], suspects: Sequence[bytes] | None) -> None:
        """Check a commit out, and remove what is untracked: everywhere, or only within the `suspects`."""
        git = self.git(self.index)
        git("read-tree", "--reset", "-u", commit)
        if self._store.ignores_case(self.directory):
            Spellings(git).restore_working_tree()
            suspects = None  # they may be spelled as they no longer are
        excluded = [f"--exclude={anchored(path)}" for path in keep]
        if suspects is None:
            git("clean", "-ffdxq", *excluded)
        elif suspects:
            git("clean", "-ffdxq", *excluded, "--", *(b":(literal)" + path for path in suspects))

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
