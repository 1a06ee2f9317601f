"""Reading paths as git does: from the folder where the user stands, with its wildcards and `:` forms."""

from collections.abc import Sequence

from syncmill.snapshots.store import Store
from syncmill.system.git import GitFailed
from syncmill.system.problem import Problem
from syncmill.system.text import one_line


def changed_under(store: Store, old: str, new: str, pathspecs: Sequence[str], folder: str) -> set[bytes]:
    """List the paths that differ between two trees and that match. `folder` is where the user stands."""
    root = store.checkout.root
    git = store.as_user(root, store.directory / "no-index")
    arguments = ("-C", str(root / folder), "diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
    try:
        return set(git.records(*arguments, "--", *pathspecs))
    except GitFailed as error:
        cause = one_line(error.complaint.removeprefix("fatal: "), 300)
        raise Problem(cause, "Name paths in this repository, as you would for `git diff`.") from None
