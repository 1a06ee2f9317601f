"""What a checkout has that a snapshot does not carry, or carries wrongly."""

import filecmp
import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Blob, Edits, Trees
from syncmill.system.git import Git
from syncmill.workspaces.capture.by_products import is_cache
from syncmill.workspaces.dependencies.relocate import Moves

_MOST_FILES = 5000
_MOST_BYTES = 100 << 20
_LINK = "120000"


class Survey:
    """The ignored files, empty folders and absolute paths of a checkout. A folder's name ends with a slash."""

    def __init__(self, store: Store, commit: str) -> None:
        self._store = store
        self._commit = commit
        self._trees = Trees(store)
        self.root = store.checkout.root
        self._git = Git(self.root)
        rows = self._git.attempt("status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames").stdout
        ignored = [os.fsdecode(row[3:]) for row in rows.split(b"\0") if row.startswith(b"!! ")]
        self.ignored = [name for name in ignored if not is_cache(self.root / name)]
        self.empty_folders = self._empty_folders()
        """Folders that git does not ignore, and in which it holds no file."""

    def _empty_folders(self) -> list[str]:
        untracked = self._git.records("ls-files", "-z", "-o", "--directory", "--exclude-standard")
        outermost = [os.fsdecode(path) for path in untracked if path.endswith(b"/")]
        held = self._trees.files(self._commit)
        found = []
        for name in outermost:
            for parent, folders, names in islice(os.walk(self.root / name), _MOST_FILES):
                folder = os.path.relpath(parent, self.root) + "/"
                folders[:] = [inner for inner in folders if self._may_be_empty(f"{folder}{inner}/")]
                if not folders and not any(folder + file in held for file in names):
                    found.append(folder)
        return found

    def _may_be_empty(self, folder: str) -> bool:
        path = self.root / folder
        return not (path.name == ".git" or folder in self.ignored or is_cache(path))

    def is_small(self, name: str) -> bool:
        """True if an ignored file or folder is quick to copy."""
        found = list(islice(self._files(name), _MOST_FILES + 1))
        return len(found) <= _MOST_FILES and sum(path.stat().st_size for path in found) <= _MOST_BYTES

    def is_lacking(self, name: str, directory: Path) -> bool:
        """True if a workspace lacks an ignored file or folder, or any file in it."""
        copies = (directory / path.relative_to(self.root) for path in islice(self._files(name), _MOST_FILES))
        return not os.path.lexists(directory / name) or not all(map(os.path.lexists, copies))

    def differs(self, name: str, directory: Path) -> bool:
        """True if a file there has other content in a workspace."""
        for path in islice(self._files(name), _MOST_FILES):
            copy = directory / path.relative_to(self.root)
            if copy.is_file() and not filecmp.cmp(path, copy, shallow=False):
                return True
        return False

    def _files(self, name: str) -> Iterator[Path]:
        """Yield the readable files at or under a path, but for caches."""
        paths = [self.root / name]
        while paths:
            path = paths.pop()
            if is_cache(path) or not os.access(path, os.R_OK):
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink():
                paths += path.iterdir()

    @cached_property
    def absolute_paths(self) -> dict[str, str]:
        """Map each file and link of the snapshot that holds the checkout's absolute path to its content."""
        entries = self._trees.files(self._commit)
        listed = self._store.git.attempt("grep", "-z", "-l", "-I", "-F", "-e", str(self.root), self._commit).stdout
        names = [os.fsdecode(row).removeprefix(f"{self._commit}:") for row in listed.split(b"\0")[:-1]]
        # Paths in the gate's own commands are rewritten for a workspace.
        texts = {name: self._trees.text(entries[name]) for name in names if name != "syncmill.toml"}
        for name, blob in entries.items():
            if blob.mode == _LINK and (self.root / name).is_symlink():
                texts[name] = os.readlink(self.root / name)
        whole_path = re.compile(rf"(?<![\w.~-]){re.escape(str(self.root))}(?![\w.-])")
        return {name: text for name, text in texts.items() if whole_path.search(text)}

    def source_of(self, name: str) -> str:
        """Return the text of a file of the snapshot, or nothing if it has none of this name."""
        return self._trees.text(self._trees.files(self._commit).get(name))

    def variant(self, folders: list[str], relocated: list[str], moves: Moves) -> str:
        """Return the snapshot with a file in each of some folders, and with the paths in some files moved."""
        entries = self._trees.files(self._commit)
        edits: Edits = {f"{folder}.gitkeep": Blob("100644", self._store.write_blob(b"")) for folder in folders}
        for name in relocated:
            edits[name] = self._trees.write(moves(self.absolute_paths[name]), entries[name])
        return self._trees.edited(self._commit, edits)

    @property
    def is_sparse(self) -> bool:
        return self._git.attempt("config", "--bool", "core.sparseCheckout").stdout.strip() == b"true"
