"""Taking a snapshot of the user's checkout: tracked, dirty and untracked files, and nested repositories."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from syncmill.snapshots.pin import pin
from syncmill.snapshots.store import Store
from syncmill.system.checkout import Checkout, NotACheckout, find_checkout
from syncmill.system.git import Git, GitFailed, joined
from syncmill.system.problem import Problem
from syncmill.system.text import name_some

# What testing and installing leave behind, in a project that does not ignore it.
SKIP_CACHES = tuple(
    f"--exclude={name}" for name in ["__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"]
)
SKIP_BY_PRODUCTS = (*SKIP_CACHES, "--exclude=/.venv", "--exclude=/node_modules")

CONVERSIONS = r"filter\..*|core\.(autocrlf|eol|symlinks|filemode|ignorecase|precomposeunicode|attributesfile)"
_TRIES = 4

# Every row of `ls-files -v -s -o` but that of an ordinary tracked file.
_UNUSUAL = re.compile(rb"\0(?!H 1[02]0\d{3} \w+ 0\t)(.) ([^\0]*)")


class Snapshot(NamedTuple):
    commit: str
    head: str | None


def snapshot(store: Store) -> Snapshot:
    store.checkout.require_no_operation()
    head = Git(store.checkout.root).resolve("HEAD")
    with store.scratch() as scratch:
        for _ in range(_TRIES - 1):
            with suppress(GitFailed):  # git gives up on a file that shrinks while it is read
                return Snapshot(store.commit(_tree(store, store.checkout, scratch), "Snapshot"), head)
        return Snapshot(store.commit(_tree(store, store.checkout, scratch), "Snapshot"), head)


def lfs_storage(checkout: Checkout) -> str:
    if not (checkout.root / ".gitattributes").exists():
        return "lfs"
    return os.fsdecode(Git(checkout.root).attempt("config", "--path", "lfs.storage").stdout).strip() or "lfs"


def _tree(store: Store, source: Checkout, scratch: Path) -> str:
    index = scratch / os.urandom(6).hex()
    with suppress(FileNotFoundError):
        # With its mtime, or git would trust an entry whose file was edited within the same second.
        shutil.copy2(source.git_dir / "index", index)
    pin(store, source, lfs_storage(source))
    git = store.as_user(source.root, index, source)
    listing = git("ls-files", "-z", "-v", "-s", "-o", "--exclude-standard", *SKIP_BY_PRODUCTS)

    untracked, assumed, present, unmerged, nested = [], [], [], [], []
    for tag, row in _UNUSUAL.findall(b"\0" + listing):
        if tag == b"?":
            if row.endswith(b"/"):
                nested.append(row[:-1])
            else:
                untracked.append(row)
            continue
        summary, path = row.split(b"\t", 1)
        on_disk = source.root / os.fsdecode(path)
        if not summary.endswith(b" 0"):
            unmerged.append(path)
        elif summary.startswith(b"160000") and (on_disk / ".git").exists():
            nested.append(path)
        else:
            if tag.islower():
                assumed.append(path)
            if tag in b"Ss" and os.path.lexists(on_disk):
                present.append(path)
    if unmerged:
        raise Problem(
            f"{source.root} has unresolved conflicts: {name_some(dict.fromkeys(unmerged))}",
            "Resolve them and `git add` the files.",
        )

    for flag, paths in (
        ("--no-assume-unchanged", assumed),
        ("--no-skip-worktree", present),
        ("--force-remove", nested),
    ):
        if paths:
            git("update-index", flag, "-z", "--stdin", stdin=joined(paths))
    git("add", "-u")
    if untracked:
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(untracked))
    for path in nested:
        if inner := _nested_checkout(source, path):
            git("read-tree", b"--prefix=" + path + b"/", _tree(store, inner, scratch))
            if _conversions(inner) != _conversions(source):
                # Its files are written with the outer repository's filters, so they must be read with those.
                grafted = git.records("ls-files", "-z", "--", b":(literal)" + path)
                git("update-index", "--remove", "-z", "--stdin", stdin=joined(grafted))
    # A sparse, partial clone has not fetched every file.
    return store.write_tree(git, "--missing-ok")


def _conversions(checkout: Checkout) -> bytes:
    return Git(checkout.root).attempt("config", "--get-regexp", f"^({CONVERSIONS})$").stdout


def _nested_checkout(outer: Checkout, path: bytes) -> Checkout | None:
    """The repository at a path, unless it is broken or only another worktree of the outer one."""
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
