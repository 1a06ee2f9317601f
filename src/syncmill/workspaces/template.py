"""The throw-away `.git` that an agent finds in its workspace: the user's history, and no way back to it."""

import hashlib
import os
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from syncmill.snapshots.source import CONVERSIONS
from syncmill.snapshots.store import Store, repository_config
from syncmill.system import files
from syncmill.system.git import Git

_CARRIED = rf"^({CONVERSIONS}|core\.excludesfile|user\.(name|email))$"
_COPIED = ("shallow", "info/exclude", "info/attributes")
_OWN_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "commit.gpgSign": "false",
    "gc.auto": "0",
    # Its own, to write in. Git LFS finds the store's objects through the alternates.
    "lfs.storage": "lfs",
}


def _config_entry(key: str, value: str) -> str:
    """Write one setting in the form of git's `config` file."""
    section, *middle, name = key.split(".")
    if middle:
        section += " " + _quoted(".".join(middle))
    return f"[{section}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def _config(object_format: str, carried: Sequence[bytes]) -> str:
    """Write a workspace's `config` file, given the user's settings as `git config -z` lists them."""
    settings = {"user.name": "syncmill", "user.email": "syncmill@localhost"}
    for entry in carried:
        key, has_value, value = os.fsdecode(entry).partition("\n")
        settings[key] = value if has_value else "true"
    settings |= _OWN_SETTINGS
    entries = [_config_entry(key, value) for key, value in settings.items()]
    return repository_config(object_format) + "".join(entries)


class Template:
    """What every workspace of one run shares, read from the user's repository once."""

    def __init__(self, store: Store, head: str | None) -> None:
        self._store = store
        user = Git(store.checkout.root)
        listed = user.attempt("config", "-z", "--get-regexp", _CARRIED).stdout.split(b"\0")[:-1]
        common = store.checkout.common_dir
        self._files = {name: (common / name).read_bytes() for name in _COPIED if (common / name).is_file()}
        self._files |= {
            "HEAD": b"ref: refs/heads/syncmill\n",
            "config": os.fsencode(_config(store.checkout.object_format, listed)),
            "objects/info/alternates": os.fsencode(store.objects) + b"\n",
            # Builds read their version from tags.
            "packed-refs": user("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"),
        }
        conversions = [entry for entry in listed if not entry.startswith(b"user.")]
        attributes = self._files.get("info/attributes")
        self.conversions = hashlib.sha256(repr((conversions, attributes)).encode()).hexdigest()
        """Changes when files that are already checked out would come out differently."""
        self.fingerprint = hashlib.sha256(repr((head, self._files)).encode()).hexdigest()
        """Changes when git in a workspace would answer differently about the same files."""
        self._head = head
        self._listing = threading.Lock()
        self._head_tree = store.git.resolve(f"{head}^{{tree}}") if head else None
        self._branches: dict[str, str] = {}
        self._directories: dict[str, list[list[bytes]]] = {}

    def _list(self, commit: str) -> list[list[bytes]]:
        """Return git's summary and the path of each directory and submodule in a commit."""
        with self._listing:
            if commit not in self._directories:
                rows = self._store.git.records("ls-tree", "-r", "-d", "-z", commit)
                self._directories[commit] = [row.split(b"\t", 1) for row in rows]
        return self._directories[commit]

    def directories(self, commit: str) -> list[bytes]:
        """List a commit's directories, each before those inside it."""
        return [path for _, path in self._list(commit)]

    def empty_submodules(self, commit: str) -> list[str]:
        """List the submodules of which a commit holds no files."""
        return [os.fsdecode(path) for summary, path in self._list(commit) if summary.startswith(b"160000")]

    def branch(self, commit: str) -> str:
        """Return a commit with the same files on top of the user's history."""
        if commit not in self._branches:
            self._branches[commit] = self._on_top_of_head(commit)
        return self._branches[commit]

    def _on_top_of_head(self, commit: str) -> str:
        if not (self._head and self._head_tree):
            return self._store.commit(commit, "Work so far")
        if self._store.tree(commit) == self._head_tree:
            return self._head
        return self._store.commit(commit, "Work so far", self._head)

    def write(self, git_dir: Path, commit: str, index: Path) -> None:
        """Write a new `.git` whose branch has the commit's files, in place of any that is there."""
        files.remove(git_dir)
        contents = self._files | {"refs/heads/syncmill": f"{self.branch(commit)}\n".encode()}
        for name, content in contents.items():
            (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (git_dir / name).write_bytes(content)
        shutil.copy2(index, git_dir / "index")
