"""The throw-away `.git` that an agent finds in its workspace: the user's history, and no way back to it."""

import hashlib
import os
import shutil
import threading
from pathlib import Path

from syncmill.snapshots.source import CONVERSIONS
from syncmill.snapshots.store import Store, repository_config
from syncmill.system import files
from syncmill.system.git import Git

_CARRIED = rf"^({CONVERSIONS}|core\.excludesfile|user\.(name|email))$"
_COPIED = ("shallow", "info/exclude", "info/attributes")


def _config_entry(key: str, value: str) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    section, *middle, name = key.split(".")
    return f"[{section}{' ' + quoted('.'.join(middle)) if middle else ''}]\n{name} = {quoted(value)}\n"


class Template:
    """What every workspace of one run shares, read from the user's repository once."""

    def __init__(self, store: Store, head: str | None) -> None:
        self._store = store
        user = Git(store.checkout.root)
        listed = user.attempt("config", "-z", "--get-regexp", _CARRIED).stdout.split(b"\0")[:-1]
        carried = [os.fsdecode(entry if b"\n" in entry else entry + b"\ntrue").split("\n", 1) for entry in listed]
        own = {
            "core.hooksPath": os.devnull,
            "core.fsmonitor": "false",
            "commit.gpgSign": "false",
            "gc.auto": "0",
            # Its own, to write in. Git LFS finds the store's objects through the alternates.
            "lfs.storage": "lfs",
        }
        entries = {"user.name": "syncmill", "user.email": "syncmill@localhost"} | dict(carried) | own
        config = repository_config(store.checkout.object_format) + "".join(
            _config_entry(*entry) for entry in entries.items()
        )
        common = store.checkout.common_dir
        self._files = {name: (common / name).read_bytes() for name in _COPIED if (common / name).is_file()} | {
            "HEAD": b"ref: refs/heads/syncmill\n",
            "config": os.fsencode(config),
            "objects/info/alternates": os.fsencode(store.objects) + b"\n",
            # Builds read their version from tags.
            "packed-refs": user("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"),
        }
        conversions = [entry for entry in listed if not entry.startswith(b"user.")]
        self.conversions = hashlib.sha256(repr((conversions, self._files.get("info/attributes"))).encode()).hexdigest()
        """Changes when files that are already checked out would come out differently."""
        self._head = head
        self._listing = threading.Lock()
        self._head_tree = store.git.resolve(f"{head}^{{tree}}") if head else None
        self._branches: dict[str, str] = {}
        self._directories: dict[str, list[list[bytes]]] = {}

    def _list(self, commit: str) -> list[list[bytes]]:
        with self._listing:
            if commit not in self._directories:
                rows = self._store.git.records("ls-tree", "-r", "-d", "-z", commit)
                self._directories[commit] = [row.split(b"\t", 1) for row in rows]
        return self._directories[commit]

    def directories(self, commit: str) -> list[bytes]:
        """Each one before those inside it."""
        return [path for _, path in self._list(commit)]

    def empty_submodules(self, commit: str) -> list[str]:
        return [os.fsdecode(path) for summary, path in self._list(commit) if summary.startswith(b"160000")]

    def branch(self, commit: str) -> str:
        """A commit with the same files on top of the user's history."""
        if commit not in self._branches:
            parents = [self._head] if self._head and self._head_tree else []
            unchanged = parents and self._store.tree(commit) == self._head_tree
            self._branches[commit] = parents[0] if unchanged else self._store.commit(commit, "Work so far", *parents)
        return self._branches[commit]

    def write(self, git_dir: Path, commit: str, index: Path) -> None:
        files.remove(git_dir)
        for name, content in {**self._files, "refs/heads/syncmill": f"{self.branch(commit)}\n".encode()}.items():
            (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (git_dir / name).write_bytes(content)
        shutil.copy2(index, git_dir / "index")
