"""Putting what the store holds into the user's repository, and committing it there in their name."""

import re

from syncmill.snapshots.pin import share_lfs_objects
from syncmill.snapshots.source import lfs_storage
from syncmill.snapshots.store import GITLINK, Store
from syncmill.system.git import Git, GitFailed, repeat_option
from syncmill.system.own_git import OwnGit
from syncmill.system.problem import Problem
from syncmill.system.text import one_line


def send_tree(store: Store, known: str, tree: str) -> None:
    """Give the user's repository a tree, with whatever it has beyond a tree that is there already."""
    git = store.as_user(store.checkout.root, store.directory / "no-index")
    changed = store.differences(known, tree, directories=True)
    objects = {entry.new_object for entry in changed if entry.new_object.strip("0") and entry.new_mode != GITLINK}
    listing = "".join(f"{name}\n" for name in {store.tree(tree), *objects})
    pack = git("pack-objects", "-q", "--stdout", stdin=listing.encode())
    Git(store.checkout.root)("unpack-objects", "-q", stdin=pack)
    if (store.directory / "lfs").exists():
        pointers = re.findall(rb"^\+oid sha256:(\w{64})$", store.patch(known, tree), re.MULTILINE)
        storage = store.checkout.common_dir / lfs_storage(store.checkout)
        share_lfs_objects(store.directory / "lfs", storage, {oid.decode() for oid in pointers})


def commit_as_user(git: OwnGit, tree: str, parent: str | None, message: bytes) -> str:
    """Make a commit with the user's identity, signed if their commits are. No ref leads to it yet."""
    options = [*repeat_option("-p", [parent] if parent else []), *(["-S"] if _signs(git) else [])]
    try:
        return git("commit-tree", tree, *options, stdin=message)
    except GitFailed as error:
        raise Problem(
            f"git could not make the commit: {one_line(error.complaint, 400)}",
            "Nothing was changed. Check your name, your address and your signing key in `git config --list`.",
        ) from None


def is_commit_of(git: OwnGit, commit: str, tree: str, parent: str, message: bytes) -> bool:
    """True if the user's repository has this commit, with just that tree, parent and message, in their present name."""
    header, _, text = git.attempt("cat-file", "commit", commit).stdout.partition(b"\n\n")
    author = git.attempt("var", "GIT_AUTHOR_IDENT").stdout.rpartition(b">")[0]
    is_alike = header.startswith(f"tree {tree}\nparent {parent}\nauthor ".encode() + author + b">") and text == message
    return is_alike and (b"\ngpgsig" in header) == _signs(git)


def _signs(git: OwnGit) -> bool:
    return git.attempt("config", "--bool", "commit.gpgsign").stdout.strip() == b"true"
