"""Capturing a workspace's files as a tree."""

import filecmp
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from syncmill.snapshots.source import SKIP_BY_PRODUCTS
from syncmill.snapshots.store import Store
from syncmill.system.git import Git, joined
from syncmill.system.stash import unstash
from syncmill.workspaces.oversize import Allowance
from syncmill.workspaces.workspace import Workspace, anchored

_PATHSPECS_MAX = 200
_INDEX = "capture"


class Captured(NamedTuple):
    tree: str
    left_out: list[bytes]
    """New files that git ignores."""
    oversize: list[bytes]
    """Files that would take the change over its limit. The tree has them as they were before."""


def capture(store: Store, workspace: Workspace) -> Captured:
    unstash(workspace.directory, workspace.stash)
    # On a copy, so that the next reset still sees which files were touched.
    index = workspace.state / _INDEX
    index.with_suffix(".lock").unlink(missing_ok=True)
    shutil.copy2(workspace.index, index)
    git = workspace.git(index)
    marked = (*workspace.marked("furnishings"), *workspace.marked("included"))
    skipped = [*SKIP_BY_PRODUCTS, *(f"--exclude={anchored(path)}" for path in marked)]

    # First, because a directory is not listed while the index has a file of its name.
    allowance = Allowance(workspace.directory, store.max_changed_bytes)
    oversize = _add_tracked(git, allowance, workspace.marked("submodules"))
    untracked = git.records("ls-files", "-z", "-o", "--directory", "--no-empty-directory", *skipped)
    new = _not_ignored(store, git, untracked, skipped) if untracked else []
    new = _without_copies(store, workspace, new)
    taken = set(new)
    ignored = [path for path in untracked if path not in taken]
    wanted = set(_force_added(workspace, skipped))
    if any(not path.endswith(b"/") or not any(each.startswith(path) for each in new) for path in ignored):
        wanted |= {
            *_renamed_under_an_ignore_rule(workspace, skipped),
            *_ignored_only_outside(workspace, ignored, skipped),
        }
    oversize += allowance.spend_on(taken | wanted)
    if added := (taken | wanted).difference(oversize):
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(sorted(added)))
    filled = [
        os.fsencode(path + "/")
        for path in workspace.marked("submodules")
        if any((workspace.directory / path).glob("*"))
    ]
    left_out = [path for path in ignored if path not in wanted and not path.endswith(b"/")]
    return Captured(store.write_tree(git), left_out + filled, oversize)


def uncaptured(workspace: Workspace) -> Iterator[bytes]:
    """Each file that the last capture did not take, but for furnishings, dependencies and caches."""
    furnishings = (f"--exclude={anchored(path)}" for path in workspace.marked("furnishings"))
    skipped = (*SKIP_BY_PRODUCTS, "--exclude=node_modules/", *furnishings)
    listed = workspace.git(workspace.state / _INDEX).records("ls-files", "-z", "-o", *skipped)
    root = os.fsencode(workspace.directory)
    # Git does not look inside another repository.
    for name in (*listed, *(os.fsencode(path + "/") for path in workspace.marked("submodules"))):
        if not name.endswith(b"/"):
            yield name
        elif not os.path.islink(folder := os.path.join(root, name[:-1])):
            for inside, _, names in os.walk(folder):
                yield from (os.path.relpath(os.path.join(inside, each), root) for each in names)


def _add_tracked(git: Git, allowance: Allowance, submodules: Sequence[str]) -> list[bytes]:
    """Return those that are too large to add."""
    # To see whether a submodule at its own commit is dirty, git would run the filters of an agent's clone of it.
    if not (changed := git.records("diff-files", "-z", "--name-only", "--ignore-submodules=dirty")):
        return []
    if not allowance.fits(changed):  # some may only have been touched, which is slower to tell
        changed = [*set(changed).intersection(git.records("ls-files", "-z", "-m"))]
    oversize = allowance.spend_on(changed)
    unmoved = set(map(os.fsencode, submodules)).difference(changed)
    but = joined(b":(exclude,literal)" + path for path in (*oversize, *unmoved))
    only = joined(b":(literal)" + path for path in changed) if len(changed) <= _PATHSPECS_MAX else b""
    add = ("add", "-u", "--pathspec-from-file=-", "--pathspec-file-nul")
    # Naming them saves a look at every file, but git refuses a name that now lies beyond a link.
    if not only or git.attempt(*add, stdin=only + but).returncode:
        git(*add, stdin=but)
    return oversize


def _not_ignored(store: Store, git: Git, untracked: Sequence[bytes], skipped: Sequence[str]) -> list[bytes]:
    within = [b":(literal)" + path for path in untracked] if len(untracked) <= _PATHSPECS_MAX else []
    placeholders: list[bytes] = []
    while True:
        new = git.records("ls-files", "-z", "-o", "--exclude-standard", *skipped, "--", *within)
        # Git looks inside a nested repository once the index has a path in it.
        if not (more := [path + b".syncmill-absent" for path in new if path.endswith(b"/")]):
            break
        entry = f"100644 {store.write_blob(b'')}\t".encode()
        git("update-index", "-z", "--index-info", stdin=joined(entry + path for path in more))
        placeholders += more
    if placeholders:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(placeholders))
    return new


def _without_copies(store: Store, workspace: Workspace, new: list[bytes]) -> list[bytes]:
    """An editor's backup of an included file holds the same secrets."""
    originals = [store.checkout.root / name for name in workspace.marked("included")]
    originals = [path for path in originals if path.is_file() and path.stat().st_size]

    def is_copy(path: Path) -> bool:
        return path.is_file() and any(filecmp.cmp(path, original, shallow=False) for original in originals)

    return [path for path in new if not (originals and is_copy(workspace.directory / os.fsdecode(path)))]


def _force_added(workspace: Workspace, skipped: Sequence[str]) -> list[bytes]:
    """Ignored files that the agent put in its own index."""
    theirs = workspace.directory / ".git/index"
    if not theirs.is_file() or theirs.stat().st_mtime_ns == workspace.index.stat().st_mtime_ns:
        return []

    def matching(*patterns: str) -> set[bytes]:
        return set(workspace.git(theirs).attempt("ls-files", "-z", "-c", "-i", *patterns).stdout.split(b"\0"))

    paths = matching("--exclude-standard") - matching(*skipped)
    on_disk = {path: workspace.directory / os.fsdecode(path) for path in paths}
    return [path for path, file in on_disk.items() if file.is_file() and file.parent.resolve() == file.parent]


def _renamed_under_an_ignore_rule(workspace: Workspace, skipped: Sequence[str]) -> list[bytes]:
    """Where a tracked file that git would ignore is gone, new files of its kind beside it."""

    def kind(path: bytes) -> tuple[bytes, bytes]:
        return os.path.dirname(path), os.path.splitext(path)[1]

    git = workspace.git(workspace.index)
    deleted = git.records("ls-files", "-z", "-d")
    matched = git.attempt(
        "check-ignore", "--no-index", "-z", "--stdin", stdin=joined(b"./" + p for p in deleted)
    ).stdout
    kinds = {kind(path[2:]) for path in matched.split(b"\0")[:-1]}
    beside = {b":(literal)" + (folder or b".") for folder, _ in kinds}
    found = git.records("ls-files", "-z", "-o", *skipped, "--", *beside) if kinds else []
    return [path for path in found if kind(path) in kinds and not path.endswith(b"/")]


def _ignored_only_outside(workspace: Workspace, ignored: Sequence[bytes], skipped: Sequence[str]) -> Iterator[bytes]:
    """A submodule's files that its own rules do not ignore."""
    if not (workspace.directory / ".gitmodules").exists():
        return
    git = workspace.git(workspace.index)
    listed = git.attempt("config", "-z", "--no-includes", "-f", ".gitmodules", "--get-regexp", r"\.path$").stdout
    for submodule in (entry.partition(b"\n")[2] + b"/" for entry in listed.split(b"\0")[:-1]):
        inside = [path for path in ignored if path.startswith(submodule)]
        if 0 < len(inside) <= _PATHSPECS_MAX:
            found = git.records("ls-files", "-z", "-o", *skipped, "--", *(b":(literal)" + path for path in inside))
            names = {b"./" + path.removeprefix(submodule): path for path in found if not path.endswith(b"/")}
            its_own = git.within(workspace.directory / os.fsdecode(submodule))
            its_ignored = its_own.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=joined(names)).stdout
            yield from (names[name] for name in names.keys() - set(its_ignored.split(b"\0")))
