"""Finding what a workspace holds that its captured tree does not, so that nothing is dropped unnamed."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from syncmill.snapshots.store import Store
from syncmill.system.git import Git, joined
from syncmill.workspaces.capture.by_products import is_by_product
from syncmill.workspaces.workspace import Workspace

# File times can lag the clock by a tick, or be rounded to whole seconds.
_CLOCK_SLACK_NS = 2 * 10**9


class Omissions:
    """Names what a capture left out. A folder's name ends with a slash, and stands for all that is in it."""

    def __init__(self, store: Store, workspace: Workspace, git: Git) -> None:
        self._store = store
        self._workspace = workspace
        self._git = git
        marked = (*workspace.marked("dependencies"), *workspace.marked("included"))
        self._furnished = {os.fsencode(path).rstrip(b"/") for path in marked}

    def find(self, untracked: Sequence[bytes], tree: str) -> list[bytes]:
        """Name what is left out, given the outermost paths that git lists as untracked after the capture."""
        found = [*self._narrowed(untracked), *self._unlisted(tree)]
        for submodule in self._workspace.empty_submodules():
            if any((self._workspace.directory / submodule).glob("*")):
                found.append(os.fsencode(submodule + "/"))
        return found

    def _on_disk(self, path: bytes) -> Path:
        return self._workspace.directory / os.fsdecode(path)

    def _is_noise(self, path: bytes) -> bool:
        return path.rstrip(b"/") in self._furnished or is_by_product(self._on_disk(path))

    def _children(self, folder: bytes) -> list[bytes]:
        try:
            with os.scandir(os.fsencode(self._on_disk(folder))) as entries:
                names = [entry.name + b"/" if entry.is_dir(follow_symlinks=False) else entry.name for entry in entries]
        except PermissionError:
            return []
        return [folder + name for name in names]

    def _narrowed(self, untracked: Sequence[bytes]) -> Iterator[bytes]:
        """Go down into untracked folders as far as the file or the folder that git ignores, or an empty folder."""
        empty = []
        level = list(untracked)
        while level := [path for path in level if not self._is_noise(path)]:
            folders = [path for path in level if path.endswith(b"/")]
            yield from (path for path in level if not path.endswith(b"/"))
            ignored = self._ignored(folders)
            level = []
            for folder in folders:
                if folder in ignored or folder.endswith(b"/.git/"):
                    if self._holds_a_file(folder):
                        yield folder
                elif children := self._children(folder):
                    level += children
                else:
                    empty.append(folder)
        yield from self._new_folders(empty)

    def _ignored(self, folders: Collection[bytes]) -> set[bytes]:
        if not folders:
            return set()
        # With its slash, a folder would also match `folder/*`, which ignores only what is in it.
        asked = joined(b"./" + folder.rstrip(b"/") for folder in folders)
        matched = self._git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked).stdout
        return {path.removeprefix(b"./") + b"/" for path in matched.split(b"\0")[:-1]}

    def _holds_a_file(self, folder: bytes) -> bool:
        """True if there is anything in a folder but more folders, by-products and the user's own files."""
        paths = self._children(folder)
        while paths:
            path = paths.pop()
            if self._is_noise(path):
                continue
            if not path.endswith(b"/"):
                return True
            paths += self._children(path)
        return False

    def _new_folders(self, empty: Sequence[bytes]) -> list[bytes]:
        """Leave out the folders that deletions have emptied, and the hidden ones that agents' CLIs make unasked."""
        visible = [folder for folder in empty if not folder.startswith(b".")]
        if not visible:
            return []
        before = self._workspace.git(self._workspace.index).records("ls-files", "-z")
        former = set()
        for path in before:
            while (path := os.path.dirname(path)) and path not in former:
                former.add(path)
        return [folder for folder in visible if folder.rstrip(b"/") not in former]

    def _unlisted(self, tree: str) -> Iterator[bytes]:
        """Yield what git never lists in a tree's own folders: pipes, and the history of nested repositories."""
        since = self._workspace.index.stat().st_mtime_ns - _CLOCK_SLACK_NS
        root = os.fsencode(self._workspace.directory) + b"/"
        folders = [path + b"/" for path, is_submodule in self._store.directories(tree) if not is_submodule]
        for folder in (b"", *folders):
            with suppress(OSError):
                if os.lstat(root + folder).st_ctime_ns >= since:
                    with os.scandir(root + folder) as entries:
                        yield from (folder + name for name in _overlooked(entries, is_root=not folder))


def _overlooked(entries: Iterator[os.DirEntry[bytes]], *, is_root: bool) -> Iterator[bytes]:
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if entry.name == b".git" and not is_root:
                yield b".git/"
        elif not entry.is_file(follow_symlinks=False) and stat.S_ISFIFO(entry.stat(follow_symlinks=False).st_mode):
            yield entry.name
