"""Keeping what a person left in a workspace that no checkpoint holds: ignored or large files, stashes and branches."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from syncmill.sessions.session import Session
from syncmill.snapshots.capture import Captured, uncaptured
from syncmill.snapshots.edits import rescued_workspaces
from syncmill.snapshots.oversize import set_aside
from syncmill.snapshots.store import Store
from syncmill.snapshots.workspace import Workspace
from syncmill.system import files
from syncmill.system.git import Git

_AS_A_PATCH = ("--patch", "--binary", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")


def rescue_leftovers(store: Store, session: Session, workspace: Workspace, captured: Captured | None) -> Path | None:
    """Return where they are, if there were any."""
    kept = files.private_directory(rescued_workspaces(store)) / f"session-{session.id}"
    if captured:
        _rescue_inside(store, workspace, captured, kept)
    # Such as what `git worktree add ../idea` makes.
    for path in {*workspace.directory.parent.glob("*")} - {workspace.directory, workspace.state}:
        shutil.move(path, files.private_directory(kept / "beside-the-workspace"))
    return kept if kept.exists() else None


def _rescue_inside(store: Store, workspace: Workspace, captured: Captured, kept: Path) -> None:
    here = workspace.directory

    def is_news(name: bytes) -> bool:
        path, original = (folder / os.fsdecode(name) for folder in (here, store.checkout.root))
        return path.is_file() and not (original.is_file() and filecmp.cmp(path, original, shallow=False))

    set_aside(here, {*filter(is_news, uncaptured(workspace)), *captured.oversize}, kept)
    for name, patch in _work_set_aside(Git(here, {"GIT_DIR": here / ".git"})):
        (files.private_directory(kept) / f"{name}.patch").write_bytes(patch)


def _work_set_aside(git: Git) -> Iterator[tuple[str, bytes]]:
    for number, stash in enumerate(git.attempt("rev-list", "--walk-reflogs", "refs/stash", "--").stdout.split()):
        yield f"stash-{number}", git("stash", "show", "--include-untracked", *_AS_A_PATCH, stash)
    unmerged = git.attempt("for-each-ref", "--no-merged=HEAD", "--format=%(refname)", "refs/heads").stdout
    for branch in map(os.fsdecode, unmerged.splitlines()):
        if patch := git.attempt("diff", *_AS_A_PATCH, f"HEAD...{branch}", "--").stdout:
            yield "branch-" + branch.removeprefix("refs/heads/").replace("/", "%2F"), patch
