"""Three-way merges in the store, with the user's merge settings."""

from typing import NamedTuple

from syncmill.snapshots.store import Difference, Store
from syncmill.system.git import Git, GitFailed


class Merge(NamedTuple):
    """The result of a merge, and the paths that are in conflict."""

    tree: str
    """It has markers in it, if there are conflicts."""
    conflicts: tuple[bytes, ...] = ()


def merge_trees(store: Store, base: str, ours: str, theirs: str, labels: tuple[str, str] = ("ours", "theirs")) -> Merge:
    """Merge three trees, or the trees of three commits."""
    revisions = [f"{name}^{{tree}}" for name in (base, ours, theirs)]
    base, ours, theirs = store.git.line("rev-parse", *revisions).split()
    if base == ours or ours == theirs:
        return Merge(theirs)
    # Before git 2.40, merge-tree has no --merge-base and must find one in the history.
    root = store.commit(base, "base")
    sides = (store.commit(ours, "ours", root), store.commit(theirs, "theirs", root))
    git = store.as_user(store.checkout.root, store.directory / "no-index")
    merged = git.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
    tree, *conflicts = merged.stdout.rstrip(b"\0").split(b"\0")
    if not tree or merged.returncode not in (0, 1):
        raise GitFailed("merge-tree", merged.stderr.decode(errors="replace"))
    if not conflicts and merged.returncode == 0:
        return Merge(tree.decode())
    if not conflicts:
        # Some conflicts over renamed directories belong to no single file.
        return Merge(tree.decode(), (b"a renamed directory",))
    names = dict(zip(sides, labels, strict=True))
    return Merge(_with_readable_markers(store, git, tree.decode(), ours, conflicts, names), tuple(conflicts))


def _with_readable_markers(
    store: Store, git: Git, tree: str, ours: str, conflicts: list[bytes], names: dict[str, str]
) -> str:
    """Return the merged tree with labels in its conflict markers, where git wrote the ids in `names`."""
    fields = git.records("check-attr", "-z", "filter", "--", *conflicts)
    filters = dict(zip(fields[::3], fields[2::3], strict=True))
    # Markers in a file's stored form, such as an LFS pointer, would destroy it, so ours stays.
    filtered = {path for path, name in filters.items() if name not in (b"unspecified", b"unset")}
    edits = [entry for entry in store.differences(tree, ours) if entry.path in filtered]
    marked = set(conflicts) - {entry.path for entry in edits}
    for entry in store.differences(ours, tree):
        if entry.path in marked and entry.new_mode.startswith("100"):
            content = store.git("cat-file", "blob", entry.new_object)
            for commit, label in names.items():
                content = content.replace(commit.encode(), label.encode())
            edits.append(Difference(entry.path, entry.old_mode, entry.new_mode, store.write_blob(content)))
    return store.overlay(tree, edits)
