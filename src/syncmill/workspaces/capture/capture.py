"""Capturing a workspace's files as a tree."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from syncmill.snapshots.source import SKIP_BY_PRODUCTS
from syncmill.snapshots.spelling import Spellings
from syncmill.snapshots.store import Store
from syncmill.system.git import Git, GitFailed, joined
from syncmill.system.regex import regex
from syncmill.system.stash import unstash
from syncmill.workspaces.capture.included_edits import edited_included
from syncmill.workspaces.capture.omissions import Omissions
from syncmill.workspaces.capture.oversize import Allowance
from syncmill.workspaces.capture.setup_additions import work_in_setup_folders
from syncmill.workspaces.included.included import is_rewritten_copy
from syncmill.workspaces.workspace import Workspace, anchored

_PATHSPECS_MAX = 200
# Instructions and version files, of which a task may well ask for a tracked copy.
_HOLDS_NO_SECRET = regex(r"\.mdc?$|(^|/)\.(nvmrc|tool-versions|\w+-version)$")
_INDEX = "capture"
_DENIED = "Permission denied"


class Captured(NamedTuple):
    """A workspace's files as a tree, and what the tree lacks."""

    tree: str
    left_out: list[bytes]
    """New files and folders that git ignores or cannot hold, and edited copies of included files."""
    oversize: list[bytes]
    """Files that would take the change over its limit. The tree has them as they were before."""
    products: Sequence[bytes] = ()
    """Those of the files left out that git would take, but that a person's tools made."""


def capture(store: Store, workspace: Workspace) -> Captured:
    """Write a workspace's files to the store as a tree, without its dependencies and what git ignores."""
    unstash(workspace.directory, workspace.stash)
    try:
        return _capture(store, workspace, may_skip_folders=False)
    except (GitFailed, PermissionError) as error:
        if _DENIED not in getattr(error, "complaint", str(error)):
            raise
    _make_readable(workspace.directory)
    return _capture(store, workspace, may_skip_folders=True)


def _make_readable(top: Path) -> None:
    """Give ourselves back the right to read what an agent has locked. Git keeps no such mode anyway."""
    paths = [top]
    while paths:
        path = paths.pop()
        with suppress(OSError):  # it is another user's
            mode = path.lstat().st_mode
            needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
            if not stat.S_ISLNK(mode) and mode & needed != needed:
                path.chmod(stat.S_IMODE(mode) | needed)
            if stat.S_ISDIR(mode):
                paths += path.iterdir()


def _list_untracked(git: Git, *options: str | bytes, may_skip_folders: bool) -> list[bytes]:
    """List untracked paths. Of a folder that it cannot open, git only warns."""
    listed = git.attempt("ls-files", "-z", "-o", *options)
    complaint = listed.stderr.decode(errors="replace")
    if listed.returncode or (_DENIED in complaint and not may_skip_folders):
        raise GitFailed("ls-files", complaint)
    return listed.stdout.split(b"\0")[:-1]


def _capture(store: Store, workspace: Workspace, *, may_skip_folders: bool) -> Captured:
    # On a copy, so that the next reset still sees which files were touched.
    index = workspace.state / _INDEX
    index.with_suffix(".lock").unlink(missing_ok=True)
    shutil.copy2(workspace.index, index)
    git = workspace.git(index)
    marked = (*workspace.marked("dependencies"), *workspace.marked("included"))
    skipped = [*SKIP_BY_PRODUCTS, *(f"--exclude={anchored(path)}" for path in marked)]

    twins = _follow_case(git) if store.ignores_case(workspace.directory) else []
    # First, because a directory is not listed while the index has a file of its name.
    allowance = Allowance(workspace.directory, store.max_changed_bytes)
    beside_setup = work_in_setup_folders(workspace)
    submodules = workspace.marked("submodules")
    oversize = _add_tracked(git, allowance, submodules, _as_set_up(workspace, submodules, beside_setup))
    untracked = _list_untracked(git, "--directory", *skipped, may_skip_folders=may_skip_folders)
    new = _not_ignored(store, git, untracked, skipped, may_skip_folders) if untracked else []
    new = without_copies(store, workspace, new)
    taken = set(new)
    ignored = [path for path in untracked if path not in taken]
    wanted = set(_force_added(workspace, skipped))
    if any(_is_wholly_ignored(path, new) for path in ignored):
        wanted.update(_renamed_under_an_ignore_rule(workspace, skipped))
        wanted.update(_ignored_only_outside(workspace, ignored, skipped))
    oversize += allowance.spend_on(taken | wanted)
    added = (taken | wanted).difference(oversize)
    if added:
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(sorted(added)))

    tree = store.write_tree(git)
    if added and any(path.endswith(b"/") for path in untracked):  # a new folder may have been taken only in part
        untracked = _list_untracked(git, "--directory", *skipped, may_skip_folders=True)
    omitted = Omissions(store, workspace, git).find([path for path in untracked if path not in added], tree)
    left_out = {*omitted, *twins, *beside_setup, *edited_included(workspace)}.difference(oversize)
    return Captured(tree, sorted(left_out), oversize)


def _follow_case(git: Git) -> list[bytes]:
    """Put renames that change only case in the index, and return the new files that git takes for tracked ones."""
    spellings = Spellings(git)
    spellings.update_index()
    return spellings.twins()


def _is_wholly_ignored(untracked: bytes, new: Sequence[bytes]) -> bool:
    """True for an untracked path that was not taken, unless it is a directory from which some file was."""
    is_directory = untracked.endswith(b"/")
    return not (is_directory and any(path.startswith(untracked) for path in new))


def uncaptured(workspace: Workspace) -> Iterator[bytes]:
    """Yield each file that the last capture did not take, but for dependencies and caches."""
    dependencies = [f"--exclude={anchored(path)}" for path in workspace.marked("dependencies")]
    skipped = (*SKIP_BY_PRODUCTS, "--exclude=node_modules/", *dependencies)
    listed = workspace.git(workspace.state / _INDEX).records("ls-files", "-z", "-o", *skipped)
    root = os.fsencode(workspace.directory)
    # Git does not look inside another repository.
    listed += [os.fsencode(path + "/") for path in workspace.marked("submodules")]
    for path in listed:
        if not path.endswith(b"/"):
            yield path
            continue
        folder = os.path.join(root, path[:-1])
        if os.path.islink(folder):
            continue
        for parent, _, names in os.walk(folder):
            for name in names:
                yield os.path.relpath(os.path.join(parent, name), root)


def _as_set_up(workspace: Workspace, submodules: Sequence[str], work: Sequence[bytes]) -> set[bytes]:
    """Name the submodules that are as the set-up left them, which may be at another commit than the recorded one."""
    fetched = map(os.fsencode, set(submodules).difference(workspace.empty_submodules()))
    return {name for name in fetched if not any(path.startswith(name + b"/") for path in work)}


def _add_tracked(git: Git, allowance: Allowance, submodules: Sequence[str], as_set_up: set[bytes]) -> list[bytes]:
    """Add the changes to tracked files to the index, and return the files that are too large to add."""
    # To see whether a submodule at its own commit is dirty, git would run the filters of an agent's clone of it.
    changed = git.records("diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
    changed = [path for path in changed if path not in as_set_up]
    if not changed:
        return []
    if not allowance.fits(changed):  # some may only have been touched, which is slower to tell
        changed = [*set(changed).intersection(git.records("ls-files", "-z", "-m"))]
    oversize = allowance.spend_on(changed)
    unmoved = set(map(os.fsencode, submodules)).difference(changed)
    excluded = joined(b":(exclude,literal)" + path for path in (*oversize, *unmoved))
    add = ("add", "-u", "--pathspec-from-file=-", "--pathspec-file-nul")
    # Naming them saves a look at every file, but git refuses a name that now lies beyond a link.
    if 0 < len(changed) <= _PATHSPECS_MAX:
        named = joined(b":(literal)" + path for path in changed)
        if git.attempt(*add, stdin=named + excluded).returncode == 0:
            return oversize
    git(*add, stdin=excluded)
    return oversize


def _not_ignored(
    store: Store, git: Git, untracked: Sequence[bytes], skipped: Sequence[str], may_skip_folders: bool
) -> list[bytes]:
    """List the untracked files that git does not ignore, those in nested repositories too."""
    within = [b":(literal)" + path for path in untracked] if len(untracked) <= _PATHSPECS_MAX else []
    placeholders: list[bytes] = []
    while True:
        new = _list_untracked(git, "--exclude-standard", *skipped, "--", *within, may_skip_folders=may_skip_folders)
        # Git looks inside a nested repository once the index has a path in it.
        more = [path + b".syncmill-absent" for path in new if path.endswith(b"/")]
        if not more:
            break
        entry = f"100644 {store.write_blob(b'')}\t".encode()
        git("update-index", "-z", "--index-info", stdin=joined(entry + path for path in more))
        placeholders += more
    if placeholders:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(placeholders))
    return new


def without_copies(store: Store, workspace: Workspace, new: list[bytes]) -> list[bytes]:
    """Drop the copies of included files: an editor's backup of one holds the same secrets."""
    names = [name for name in workspace.marked("included") if not _HOLDS_NO_SECRET.search(name)]
    originals = [store.checkout.root / name for name in names]
    originals = [path for path in originals if path.is_file() and path.stat().st_size]
    if not originals:
        return new

    def is_copy(path: Path) -> bool:
        if not path.is_file():
            return False
        is_exact = any(filecmp.cmp(path, original, shallow=False) for original in originals)
        return is_exact or is_rewritten_copy(workspace, path)

    return [path for path in new if not is_copy(workspace.directory / os.fsdecode(path))]


def _force_added(workspace: Workspace, skipped: Sequence[str]) -> list[bytes]:
    """List the ignored files that the agent put in its own index."""
    theirs = workspace.directory / ".git/index"
    if not theirs.is_file() or theirs.stat().st_mtime_ns == workspace.index.stat().st_mtime_ns:
        return []

    def matching(*patterns: str) -> set[bytes]:
        listed = workspace.git(theirs).attempt("ls-files", "-z", "-c", "-i", *patterns).stdout
        return set(listed.split(b"\0"))

    paths = matching("--exclude-standard") - matching(*skipped)
    on_disk = {path: workspace.directory / os.fsdecode(path) for path in paths}
    return [path for path, file in on_disk.items() if file.is_file() and file.parent.resolve() == file.parent]


def _renamed_under_an_ignore_rule(workspace: Workspace, skipped: Sequence[str]) -> list[bytes]:
    """List the new files that stand beside a deleted one of their kind, which was tracked though git ignores it."""

    def kind(path: bytes) -> tuple[bytes, bytes]:
        return os.path.dirname(path), os.path.splitext(path)[1]

    git = workspace.git(workspace.index)
    deleted = git.records("ls-files", "-z", "-d")
    asked = joined(b"./" + path for path in deleted)
    matched = git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked).stdout
    kinds = {kind(path.removeprefix(b"./")) for path in matched.split(b"\0")[:-1]}
    if not kinds:
        return []
    beside = {b":(literal)" + (folder or b".") for folder, _ in kinds}
    found = git.records("ls-files", "-z", "-o", *skipped, "--", *beside)
    return [path for path in found if kind(path) in kinds and not path.endswith(b"/")]


def _ignored_only_outside(workspace: Workspace, ignored: Sequence[bytes], skipped: Sequence[str]) -> Iterator[bytes]:
    """Yield a submodule's files that the outer repository ignores, and its own rules do not."""
    if not (workspace.directory / ".gitmodules").exists():
        return
    git = workspace.git(workspace.index)
    listed = git.attempt("config", "-z", "--no-includes", "-f", ".gitmodules", "--get-regexp", r"\.path$").stdout
    for entry in listed.split(b"\0")[:-1]:
        submodule = entry.partition(b"\n")[2] + b"/"
        inside = [b":(literal)" + path for path in ignored if path.startswith(submodule)]
        if not inside or len(inside) > _PATHSPECS_MAX:
            continue
        found = git.records("ls-files", "-z", "-o", *skipped, "--", *inside)
        names = {b"./" + path.removeprefix(submodule): path for path in found if not path.endswith(b"/")}
        its_own = git.within(workspace.directory / os.fsdecode(submodule))
        its_ignored = its_own.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=joined(names)).stdout
        for name in names.keys() - set(its_ignored.split(b"\0")):
            yield names[name]
