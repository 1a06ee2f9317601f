"""The `.git` of a workspace: the user's history and branches, and no way to push.

A gate finds the files as uncommitted work, as it would in the checkout. An agent finds what it starts from
committed, so that its `git stash` or `git checkout .` cannot drop the user's own edits from the result.
"""

import hashlib
import os
import shutil
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from syncmill.snapshots.store import Store
from syncmill.system import files
from syncmill.system.checkout import find_checkout
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.workspaces.git.repository import Repository
from syncmill.workspaces.git.setup_changes import lay_setup_changes


class Index(NamedTuple):
    """One of a workspace's index files, and the tree that it holds."""

    path: Path
    tree: str


class Template:
    """What every workspace of one run shares, read from the user's repository once."""

    def __init__(self, store: Store, head: str | None, *, with_staged: bool = True) -> None:
        self._store = store
        self._user = user = Repository(store, store.checkout, head, with_staged=with_staged)
        attributes = user.files.get("info/attributes")
        self.conversions = _digest(user.config.conversions, attributes and attributes.content)
        """Changes when files that are already checked out would come out differently."""
        config = user.config.text(with_hooks=True)
        self.fingerprint = _digest(head, user.branch, user.staged_tree, user.files, user.hooks, config)
        """Changes when git in a workspace would answer differently about the same files."""
        self._listing = threading.Lock()
        self._on_top_of_head = cache(self._commit_on_top_of_head)
        self._nested = cache(self._read_nested)

    def directories(self, commit: str) -> list[bytes]:
        """List a commit's directories, each before those inside it."""
        with self._listing:  # the workspaces of a run ask at once
            return [directory.path for directory in self._store.directories(commit)]

    def empty_submodules(self, commit: str) -> list[str]:
        """List the submodules of which a commit holds no files."""
        return [os.fsdecode(path) for path, is_submodule in self._store.directories(commit) if is_submodule]

    def write(self, directory: Path, commit: str, indexes: Sequence[Index], committed: str | None) -> None:
        """Write a new `.git` for a directory that has a commit's files. The first of the `indexes` has those.

        The branch has the files of `committed` on top of the user's history. With None, it is as the user has it.
        """
        git_dir = directory / ".git"
        files.remove(git_dir)
        if committed:
            self._user.write(git_dir, self._on_top_of_head(committed), with_hooks=False)
            staged = self._store.tree(committed)
        else:
            self._user.write(git_dir, self._user.head, with_hooks=True)
            staged = self._user.staged_tree
            self._write_nested(directory, commit)
        # From ours, so that git need not read every file to see which have changed.
        # That of the last reset is often right as it is: a gate follows an agent that began with the user's files.
        ready = [index for index in indexes if index.tree == staged]
        shutil.copy2((ready or indexes)[0].path, git_dir / "index")
        if not ready:
            _stage(git_dir, staged)

    def add_setup_changes(self, directory: Path, saved: Path, committed: str | None) -> None:
        """Give a `.git` that was just written what the set-up had done to an earlier one."""
        lay_setup_changes(saved, directory / ".git", self._user.config, with_hooks=not committed)

    def _commit_on_top_of_head(self, commit: str) -> str:
        head = self._user.head
        if not (head and self._user.head_tree):
            return self._store.commit(commit, "Work so far")
        if self._store.tree(commit) == self._user.head_tree:
            return head
        return self._store.commit(commit, "Work so far", head)

    def _write_nested(self, directory: Path, commit: str) -> None:
        """Give each submodule and nested repository a `.git` of its own."""
        for path, is_submodule in self._store.directories(commit):
            nested = None if is_submodule else self._nested(path)
            if nested:
                git_dir = directory / os.fsdecode(path) / ".git"
                files.remove(git_dir)
                nested.write(git_dir, nested.head, with_hooks=True)
                _stage(git_dir, nested.staged_tree)

    def _read_nested(self, path: bytes) -> Repository | None:
        """Read the repository that the user has in a folder of the checkout, if there is one."""
        outer = self._store.checkout
        if not os.path.exists(b"%s/%s/.git" % (bytes(outer.root), path)):
            return None
        folder = outer.root / os.fsdecode(path)
        try:
            inner = find_checkout(folder)
        except Problem:
            return None
        if inner.root != folder or inner.object_format != outer.object_format:
            return None
        return Repository(self._store, inner, Git(folder).resolve("HEAD"))


def _stage(git_dir: Path, tree: str) -> None:
    """Make an index hold a tree. Entries that stay the same keep their file times."""
    Git(git_dir.parent, {"GIT_DIR": git_dir})("read-tree", "--reset", "-i", tree)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
