"""What git in a workspace is told of one of the user's repositories: its branches, settings, hooks and keys."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from syncmill.snapshots.pin import pin
from syncmill.snapshots.source import lfs_storage
from syncmill.snapshots.store import Store
from syncmill.system.checkout import Checkout
from syncmill.system.git import Git, GitFailed
from syncmill.system.regex import regex
from syncmill.workspaces.git.config import GitConfig

_REFS = [f"refs/{kind}" for kind in "heads remotes tags notes replace pull merge-requests changes".split()]
_OWN_BRANCH = "refs/heads/syncmill"
_COPIED = ("shallow", "description", "info/exclude", "info/attributes", "info/grafts")
_FOLDERS = ("hooks", "info", "objects/info", "refs/heads", "refs/tags")
# What git itself keeps in `.git`, what large-file tools keep there, and logins.
_NO_FILTERS_FILE = regex(
    r"[A-Z_]+|(shared)?index.*|config.*|packed-refs|shallow|description|commondir|gitdir|locked|gc\..*|.*\.lock"
    r"|refs|reftable|logs|objects|hooks|info|branches|worktrees|modules|rr-cache|sequencer|rebase-.*|fsmonitor.*"
    r"|lfs|annex|svn|.*credential.*"
)
_ENTRY_MAX_BYTES = 4 << 20


class GitFile(NamedTuple):
    """A file in `.git`."""

    content: bytes
    mode: int = 0o666


class _Ref(NamedTuple):
    commit: str
    name: str
    target: str
    """The ref that it stands for, if it is symbolic."""


class Repository:
    """One of the user's repositories, read once, as it was with `head` checked out."""

    def __init__(self, store: Store, checkout: Checkout, head: str | None, *, with_staged: bool = True) -> None:
        self.head = head
        self.config = GitConfig(checkout)
        self._store = store
        self._checkout = checkout
        self._git = Git(checkout.root)
        listed = self._git("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *_REFS)
        self._refs = [_Ref(*os.fsdecode(row).split(" ")) for row in listed.splitlines()]
        self.branch, self._is_at_head = self._find_branch()
        """The full name of the branch that `head` is on. None if it is detached."""
        self.files = self._ref_files() | self._copied_files()
        self.staged_tree = self._find_staged_tree(with_staged)
        """What the user's index holds."""
        # After the reading, since the user may have fetched or staged more since the snapshot.
        pin(store, checkout, lfs_storage(checkout))

    def _find_branch(self) -> tuple[str | None, bool]:
        """Name the branch for `head`, and say whether the user is still there. They may have moved on since."""
        current = os.fsdecode(self._git.attempt("symbolic-ref", "-q", "HEAD").stdout).strip() or None
        tips = {ref.name: ref.commit for ref in self._refs if ref.name.startswith("refs/heads/")}
        now = tips.get(current) if current else self._git.resolve("HEAD")
        if now == self.head:
            return current, True
        if self.head is None:
            return _OWN_BRANCH, False
        for name, tip in tips.items():
            if tip == self.head:
                return name, False
        has_grown = self._git.attempt("merge-base", "--is-ancestor", self.head, "HEAD").returncode == 0
        return current if has_grown else _OWN_BRANCH, False

    def _find_staged_tree(self, with_staged: bool) -> str:
        if self._is_at_head and with_staged:
            with self._store.scratch() as scratch, suppress(FileNotFoundError, GitFailed):  # no index, or conflicts
                shutil.copy2(self._checkout.git_dir / "index", scratch / "index")
                git = self._store.as_user(self._checkout.root, scratch / "index", self._checkout)
                return self._store.write_tree(git, "--missing-ok")
        return self.head_tree or self._store.git.line("mktree")

    @cached_property
    def head_tree(self) -> str | None:
        return self._store.git.resolve(f"{self.head}^{{tree}}") if self.head else None

    def _ref_files(self) -> dict[str, GitFile]:
        packed = "".join(f"{ref.commit} {ref.name}\n" for ref in self._refs if not ref.target)
        texts = {ref.name: f"ref: {ref.target}\n" for ref in self._refs if ref.target}
        texts["packed-refs"] = packed
        texts["objects/info/alternates"] = f"{self._store.objects}\n"
        return {name: GitFile(os.fsencode(text)) for name, text in texts.items()}

    def _copied_files(self) -> dict[str, GitFile]:
        """Read the files that are copied as they are. A filter may keep a key or a program anywhere in `.git`."""
        common = self._checkout.common_dir
        copied = {name: GitFile((common / name).read_bytes()) for name in _COPIED if (common / name).is_file()}
        if self.config.has_filters:
            for git_dir in dict.fromkeys([common, self._checkout.git_dir]):
                for entry in git_dir.iterdir():
                    if not _NO_FILTERS_FILE.fullmatch(entry.name):
                        copied |= _read_small(entry)
        return copied

    @cached_property
    def hooks(self) -> dict[str, GitFile]:
        """The user's hooks, which a gate may run."""
        found = _read_small(self._checkout.common_dir / "hooks")
        return {name: file for name, file in found.items() if not name.endswith(".sample")}

    def write(self, git_dir: Path, tip: str | None, *, with_hooks: bool) -> None:
        """Write a `.git` that has no index yet, with the user's branch at `tip`."""
        texts = {"config": self.config.text(with_hooks=with_hooks), "HEAD": f"{tip}\n"}
        branch = self.branch
        if branch:
            texts["HEAD"] = f"ref: {branch}\n"
        if branch and tip:
            texts[branch] = f"{tip}\n"
        contents = self.files | {name: GitFile(os.fsencode(text)) for name, text in texts.items()}
        if with_hooks:
            contents |= self.hooks
        for folder in {*_FOLDERS, *map(os.path.dirname, contents)}:
            (git_dir / folder).mkdir(parents=True, exist_ok=True)
        for name, file in contents.items():
            with open(os.open(git_dir / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, file.mode), "wb") as written:
                written.write(file.content)


def _read_small(entry: Path) -> dict[str, GitFile]:
    """Read a file or a whole folder, by paths from its parent. One that is large or unreadable gives nothing."""
    found = {}
    left = _ENTRY_MAX_BYTES
    try:
        for path in _files_in(entry):
            status = path.stat()
            left -= max(status.st_size, 4096)
            if left < 0:
                return {}
            found[str(path.relative_to(entry.parent))] = GitFile(path.read_bytes(), status.st_mode & 0o777)
    except OSError:
        return {}
    return found


def _files_in(entry: Path) -> Iterator[Path]:
    paths = entry.rglob("*") if entry.is_dir() else [entry]
    return (path for path in paths if path.is_file())
