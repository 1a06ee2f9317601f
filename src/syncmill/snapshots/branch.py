"""Committing a result to a new branch: the one thing that writes to the user's repository."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.pin import pin, share_lfs_objects
from syncmill.snapshots.source import lfs_storage
from syncmill.snapshots.store import GITLINK, IDENTITY, Store
from syncmill.system.git import Git, repeat_option
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


class Draft(NamedTuple):
    """A branch that is about to be made."""

    start: str
    """What the user has committed."""
    uncommitted: list[bytes]
    """The files whose uncommitted edits come first, in a commit of their own."""
    before: str
    """The start, with those edits."""
    tip: str


def create_branch(
    store: Store,
    name: str,
    head: str | None,
    base: str,
    result: str,
    message: str,
    check: Callable[[Draft], None],
) -> str:
    """Put the change from `base` to `result` on top of `head`, and return the new commit.

    Uncommitted work stays out, unless the change cannot do without it; then the user's edits to
    the files that it touches come first, in a commit of their own. `check` may refuse, before anything
    reaches the user's repository.
    """
    user = Git(store.checkout.root)
    if not _is_valid_name(user, name):
        raise Problem(f"{name!r} is not a valid branch name", "Choose one like `fix/parser`.")
    existing = user.resolve(f"refs/heads/{name}")
    taken = Problem(f"the branch {name} already exists", "Choose another name.")
    if _is_checked_out(user, name):
        raise taken
    # An apply that died before it could record its branch has left one with this very message.
    if existing and not user("cat-file", "-p", existing).endswith(message.encode()):
        raise taken
    pin(store, store.checkout)
    if head and not user.resolve(f"{head}^{{commit}}"):
        head = user.resolve("HEAD")
    start = head or store.git.line("mktree")
    touched = {entry.path for entry in store.differences(base, result)}
    uncommitted = store.differences(start, base)
    submodules = tuple(entry.path + b"/" for entry in uncommitted if entry.old_mode == GITLINK)
    inside = sorted(path for path in touched if path.startswith(submodules))
    if inside:
        raise Problem(
            f"a branch cannot hold changes inside a submodule: {name_some(inside)}",
            "Apply the result to the checkout instead.",
        )

    git = store.as_user(store.checkout.root, store.directory / "no-index")
    if git.attempt("var", "GIT_COMMITTER_IDENT").returncode:
        git = git.using(**IDENTITY)

    def commit(tree: str, parent: str | None, text: str) -> str:
        parents = [parent] if parent else []
        return git.line("commit-tree", tree, *repeat_option("-p", parents), stdin=text.encode())

    merge = merge_trees(store, base, start, result)
    if merge.conflicts:
        needed = [entry for entry in uncommitted if entry.path in touched]
        with_needed = store.overlay(start, needed)
        parent: str | None = commit(with_needed, head, "Uncommitted work that the next commit builds on\n")
        tree = store.overlay(with_needed, store.differences(base, result))
    else:
        needed = []
        with_needed = start
        parent = head
        tree = merge.tree
    tip = commit(tree, parent, message)
    if existing and user.resolve(f"{existing}^{{tree}}") != tree:
        raise taken
    check(Draft(start, [entry.path for entry in needed], with_needed, tip))

    if existing:
        return existing
    revisions = f"{tip}\n"
    if head:
        revisions += f"^{head}\n"
    pack = git("pack-objects", "-q", "--revs", "--stdout", stdin=revisions.encode())
    user("unpack-objects", "-q", stdin=pack)
    if (store.directory / "lfs").exists():
        _share_new_lfs_objects(store, store.patch(start, base) + store.patch(base, result))
    user("update-ref", "-m", "syncmill apply", f"refs/heads/{name}", tip, "")
    return tip


def _is_valid_name(user: Git, name: str) -> bool:
    if name.startswith("-") or name == "HEAD":
        return False
    return user.attempt("check-ref-format", f"refs/heads/{name}").returncode == 0


def _share_new_lfs_objects(store: Store, patch: bytes) -> None:
    """Give the user's repository the content behind each Git LFS pointer that a patch adds."""
    contents = {oid.decode() for oid in re.findall(rb"^\+oid sha256:(\w{64})$", patch, re.MULTILINE)}
    share_lfs_objects(store.directory / "lfs", store.checkout.common_dir / lfs_storage(store.checkout), contents)


def delete_branch(store: Store, name: str, tip: str) -> bool:
    """Delete a branch that `create_branch` made, or refuse if the user has taken it up since. False if it is gone."""
    user = Git(store.checkout.root)
    now = user.resolve(f"refs/heads/{name}")
    if not now:
        return False
    if now != tip or _is_checked_out(user, name):
        raise Problem(
            f"the branch {name} is checked out or has new commits",
            f"If you no longer want it, remove it with `git branch -D {name}` and undo again.",
        )
    user("update-ref", "-d", f"refs/heads/{name}", tip)
    return True


def _is_checked_out(user: Git, name: str) -> bool:
    return os.fsencode(f"branch refs/heads/{name}") in user.records("worktree", "list", "--porcelain", "-z")
