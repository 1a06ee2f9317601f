"""New files that git ignores, so that `git status` would not show them after an apply."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.system.git import joined


def newly_hidden(store: Store, trees: Trees, old: str, new: str) -> list[str]:
    """List the files that a change adds although they are ignored, by the rules that it leaves."""
    changed = trees.changed(old, new)
    added = [path for path in changed if path not in trees.files(old) and not _is_in_a_submodule(store, path)]
    if not added:
        return []
    removed = [path for path in changed if path not in trees.files(new)]
    ignored = _ignored(store, trees, new, [*added, *removed])
    # A tracked file that an ignore rule happens to match may be renamed like any other.
    renamed = {_kind(path) for path in removed if path in ignored}
    return [path for path in added if path in ignored and _kind(path) not in renamed]


def _kind(path: str) -> tuple[str, str]:
    return os.path.dirname(path), os.path.splitext(path)[1]


def _is_in_a_submodule(store: Store, path: str) -> bool:
    """True if the rules of another repository than the project's decide about a path."""
    return any(os.path.lexists(store.checkout.root / folder / ".git") for folder in PurePosixPath(path).parents[:-1])


def _ignored(store: Store, trees: Trees, tree: str, paths: Sequence[str]) -> set[str]:
    files = trees.files(tree)
    rule_files = {str(folder / ".gitignore") for path in paths for folder in PurePosixPath(path).parents}
    trees.preload(map(files.get, rule_files))
    with store.scratch() as scratch:
        for name in rule_files.intersection(files):
            with suppress(OSError):  # a name that this file system cannot hold
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_bytes(trees.text(files[name]).encode(errors="surrogateescape"))
        git = store.as_user(scratch, store.directory / "no-index")
        asked = joined(b"./" + os.fsencode(path) for path in paths)
        listed = git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked).stdout
    return {os.fsdecode(path.removeprefix(b"./")) for path in listed.split(b"\0")}
