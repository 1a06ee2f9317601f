"""One of the user's commits as a snapshot, for a run that starts there and not from the checkout."""

import os

from syncmill.snapshots.pin import pin
from syncmill.snapshots.source import lfs_storage
from syncmill.snapshots.store import GITLINK, Store
from syncmill.system.checkout import Checkout, NotACheckout, find_checkout
from syncmill.system.git import Git, joined
from syncmill.system.problem import Problem, nearest


def find_commit(checkout: Checkout, revision: str) -> str:
    """Return the commit that a branch, a tag or any other revision names."""
    git = Git(checkout.root)
    is_a_name = revision.isprintable() and not revision.startswith(("-", "^"))
    # In two steps, since a suffix would become part of a search such as `:/fix`.
    found = git.resolve(revision) if is_a_name else None
    commit = git.resolve(f"{found}^{{commit}}") if found else None
    if commit:
        return commit
    names = git.line("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes", "refs/tags").split()
    on_a_remote = [name for name in names if name.endswith(f"/{revision}")]
    closest = on_a_remote[0] if on_a_remote else nearest(revision, names)
    hint = "Name a branch, a tag or a commit that you have fetched."
    raise Problem(
        f"{revision!r} names no commit in this repository", f"Did you mean `{closest}`? {hint}" if closest else hint
    )


def snapshot_of(store: Store, commit: str) -> tuple[str, list[bytes]]:
    """Commit a commit's files to the store. Return that, and the submodules that had to stay empty."""
    tree, lacking = _tree(store, store.checkout, commit)
    return store.commit(tree, "Snapshot"), lacking


def _tree(store: Store, source: Checkout, commit: str) -> tuple[str, list[bytes]]:
    """Write a commit's tree with each submodule that the user has checked out as a folder, as a snapshot has it."""
    pin(store, source, lfs_storage(source))
    tree = Git(source.root).line("rev-parse", f"{commit}^{{tree}}")
    lacking = []
    grafts = {}
    for row in store.git.records("ls-tree", "-r", "-d", "-z", tree):
        summary, path = row.split(b"\t", 1)
        mode, _, wanted = summary.decode().split()
        inner = _checked_out(source, path) if mode == GITLINK else None
        if inner and Git(inner.root).resolve(f"{wanted}^{{commit}}"):
            grafts[path], lacking_inside = _tree(store, inner, wanted)
            lacking += [path + b"/" + name for name in lacking_inside]
        elif inner:
            lacking.append(path)
    if not grafts:
        return tree, lacking
    with store.scratch() as scratch:
        git = store.as_user(scratch, scratch / "index")
        git("read-tree", tree)
        git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(grafts))
        for path, inner_tree in grafts.items():
            git("read-tree", b"--prefix=" + path + b"/", inner_tree)
        return store.write_tree(git, "--missing-ok"), lacking


def _checked_out(outer: Checkout, path: bytes) -> Checkout | None:
    """Return the repository of a submodule, if the user has it."""
    directory = outer.root / os.fsdecode(path)
    if not (directory / ".git").exists():
        return None
    try:
        inner = find_checkout(directory)
    except NotACheckout:
        return None
    return inner if inner.root == directory and inner.object_format == outer.object_format else None
