"""Taking a snapshot of the user's checkout: tracked, dirty and untracked files, and nested repositories."""

import os
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from syncmill.snapshots.pin import pin
from syncmill.snapshots.spelling import Spellings
from syncmill.snapshots.store import Store
from syncmill.snapshots.untracked import UntrackedFiles
from syncmill.system import debug
from syncmill.system.checkout import Checkout, NotACheckout, find_checkout
from syncmill.system.git import Git, GitFailed, joined
from syncmill.system.problem import Problem
from syncmill.system.regex import regex
from syncmill.system.text import name_some

# What testing and installing leave behind, in a project that does not ignore it.
SKIP_CACHES = tuple(
    f"--exclude={name}" for name in ["__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"]
)
SKIP_BY_PRODUCTS = (*SKIP_CACHES, "--exclude=/.venv", "--exclude=/node_modules")

CONVERSIONS = r"filter\..*|core\.(autocrlf|eol|symlinks|filemode|ignorecase|precomposeunicode|attributesfile)"
_TRIES = 4

# Every row of `ls-files -v -s -o` but that of an ordinary tracked file.
_UNUSUAL = regex(rb"\0(?!H 1[02]0\d{3} \w+ 0\t)(.) ([^\0]*)")
_CLOSED_FOLDER = regex(rb"could not open directory '(.*)': Permission denied")


class Snapshot(NamedTuple):
    """The checkout's files as a commit in the store, and the user's HEAD at that time."""

    commit: str
    head: str | None
    unreadable: tuple[bytes, ...] = ()
    """What the user may not read. An untracked path is left out, and a tracked one is as git last saw it."""


def snapshot(store: Store, *, is_limited: bool = True) -> Snapshot:
    """Commit the checkout's files, as they are now, to the store. Nothing of the user's is written.

    If it `is_limited`, too many bytes of untracked files are refused. A result that exists can always be applied.
    """
    store.checkout.require_no_operation()
    head = Git(store.checkout.root).resolve("HEAD")

    def take(scratch: Path) -> Snapshot:
        untracked = UntrackedFiles(store.checkout.root, store.max_untracked_bytes) if is_limited else None
        tree, unreadable = _tree(store, store.checkout, scratch, untracked)
        return Snapshot(store.commit(tree, "Snapshot"), head, tuple(sorted(unreadable)))

    with store.scratch() as scratch:
        for _ in range(_TRIES - 1):
            # Git gives up on a file that shrinks while it is read.
            with debug.ignoring("taking a snapshot, which is tried again", GitFailed):
                return take(scratch)
        return take(scratch)


def untracked_notices(checkout: Checkout, most_bytes: int) -> list[str]:
    """Return what a snapshot would say of large untracked files, a refusal included, and copy nothing."""
    untracked = UntrackedFiles(checkout.root, most_bytes)
    notices = []
    waiting = [checkout]
    while waiting:
        source = waiting.pop()
        unusual = _unusual_paths(Git(source.root), source.root)
        try:
            notices.append(untracked.admit(source.root, unusual.untracked))
        except Problem as refusal:
            return [f"the run would be refused, since {refusal.cause}. {refusal.hint}"]
        waiting += filter(None, (_nested_checkout(source, path) for path in unusual.nested_repositories))
    return list(filter(None, notices))


def hidden_from_status(checkout: Checkout) -> set[bytes]:
    """List the files whose edits `git status` does not show: those marked skip-worktree or assume-unchanged."""
    rows = Git(checkout.root).records("ls-files", "-z", "-v")
    return {row[2:] for row in rows if row[:1].islower() or row.startswith(b"S")}


def lfs_storage(checkout: Checkout) -> str:
    """Return where a repository keeps its Git LFS objects, from its git directory."""
    if not (checkout.root / ".gitattributes").exists():
        return "lfs"
    configured = Git(checkout.root).attempt("config", "--path", "lfs.storage").stdout
    return os.fsdecode(configured).strip() or "lfs"


@dataclass
class _UnusualPaths:
    """The paths of a checkout that `git add -u` alone would not get right."""

    untracked: list[bytes] = field(default_factory=list)
    assumed_unchanged: list[bytes] = field(default_factory=list)
    skipped_but_present: list[bytes] = field(default_factory=list)
    unmerged: list[bytes] = field(default_factory=list)
    nested_repositories: list[bytes] = field(default_factory=list)
    unreadable: list[bytes] = field(default_factory=list)


def _unusual_paths(git: Git, root: Path) -> _UnusualPaths:
    listed = git.attempt("ls-files", "-z", "-v", "-s", "-o", "--exclude-standard", *SKIP_BY_PRODUCTS)
    if listed.returncode:
        raise GitFailed("ls-files", listed.stderr.decode(errors="replace"))
    found = _UnusualPaths(unreadable=_CLOSED_FOLDER.findall(listed.stderr))
    for tag, row in _UNUSUAL.findall(b"\0" + listed.stdout):
        if tag == b"?":
            if row.endswith(b"/"):
                found.nested_repositories.append(row[:-1])
            elif _is_unreadable(root, row):
                found.unreadable.append(row)
            else:
                found.untracked.append(row)
            continue
        summary, path = row.split(b"\t", 1)
        on_disk = root / os.fsdecode(path)
        if not summary.endswith(b" 0"):
            found.unmerged.append(path)
        elif summary.startswith(b"160000") and (on_disk / ".git").exists():
            found.nested_repositories.append(path)
        else:
            if tag.islower():
                found.assumed_unchanged.append(path)
            if tag in b"Ss" and os.path.lexists(on_disk):
                found.skipped_but_present.append(path)
    return found


def _is_unreadable(root: Path, path: bytes) -> bool:
    """True for a file that the user may not read, such as one that a container has left."""
    file = os.path.join(bytes(root), path)
    if os.access(file, os.R_OK):
        return False
    try:
        return not stat.S_ISLNK(os.lstat(file).st_mode)
    except OSError as error:
        return isinstance(error, PermissionError)


def _add_tracked(git: Git, root: Path) -> list[bytes]:
    """Add the changes to tracked files to the index, and return the files that cannot be read."""
    try:
        git("add", "-u")
        return []
    except GitFailed:
        unreadable = [path for path in git.records("diff-files", "-z", "--name-only") if _is_unreadable(root, path)]
        if not unreadable:
            raise
    git("update-index", "--assume-unchanged", "-z", "--stdin", stdin=joined(unreadable))
    git("add", "-u")
    return unreadable


def _tree(store: Store, source: Checkout, scratch: Path, untracked: UntrackedFiles | None) -> tuple[str, list[bytes]]:
    """Write a checkout's files as a tree, and return it with the paths that cannot be read.

    This works on a copy of the index. Nested repositories become folders.
    """
    index = scratch / os.urandom(6).hex()
    with suppress(FileNotFoundError):
        # With its mtime, or git would trust an entry whose file was edited within the same second.
        shutil.copy2(source.git_dir / "index", index)
    pin(store, source, lfs_storage(source))
    git = store.as_user(source.root, index, source)
    if store.ignores_case(source.root):
        Spellings(git).update_index()
    unusual = _unusual_paths(git, source.root)
    if unusual.unmerged:
        raise Problem(
            f"{source.root} has unresolved conflicts: {name_some(dict.fromkeys(unusual.unmerged))}",
            "Resolve them and `git add` the files.",
        )
    if untracked and (notice := untracked.admit(source.root, unusual.untracked)):
        store.tell(notice)

    for flag, paths in (
        ("--no-assume-unchanged", unusual.assumed_unchanged),
        ("--no-skip-worktree", unusual.skipped_but_present),
        ("--force-remove", unusual.nested_repositories),
    ):
        if paths:
            git("update-index", flag, "-z", "--stdin", stdin=joined(paths))
    unreadable = unusual.unreadable + _add_tracked(git, source.root)
    if unusual.untracked:
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(unusual.untracked))
    for path in unusual.nested_repositories:
        inner = _nested_checkout(source, path)
        if inner is None:
            continue
        inner_tree, unreadable_inside = _tree(store, inner, scratch, untracked)
        unreadable += [path + b"/" + name for name in unreadable_inside]
        git("read-tree", b"--prefix=" + path + b"/", inner_tree)
        if _conversions(inner) != _conversions(source):
            # Its files are written with the outer repository's filters, so they must be read with those.
            grafted = git.records("ls-files", "-z", "--", b":(literal)" + path)
            git("update-index", "--remove", "-z", "--stdin", stdin=joined(grafted))
    # A sparse, partial clone has not fetched every file.
    return store.write_tree(git, "--missing-ok"), unreadable


def _conversions(checkout: Checkout) -> bytes:
    """Return the settings by which git converts a checkout's files."""
    return Git(checkout.root).attempt("config", "--get-regexp", f"^({CONVERSIONS})$").stdout


def _nested_checkout(outer: Checkout, path: bytes) -> Checkout | None:
    """Return the repository at a path, unless it is broken or only another worktree of the outer one."""
    directory = outer.root / os.fsdecode(path)
    try:
        inner = find_checkout(directory)
    except NotACheckout:
        return None
    if inner.root != directory or inner.common_dir == outer.common_dir:
        return None
    if inner.object_format != outer.object_format:
        raise Problem(
            f"{directory} uses {inner.object_format} inside a {outer.object_format} repository",
            "List it in .gitignore or .git/info/exclude to leave it out.",
        )
    return inner
